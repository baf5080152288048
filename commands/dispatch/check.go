package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	// decisionLasts is how long after a decision its calls may begin, unless a view turns stale before.
	decisionLasts = 5 * time.Second
	// While calls keep failing the check, Ray is read again, and so anything is decided again, only after a back-off.
	firstNotRunPause, longestNotRunPause = 100 * time.Millisecond, 10 * time.Second
)

// A permit says until when, and on what conditions, the calls of one decision may begin.
type permit struct {
	// until is a log time, and asleep how long the machine had been suspended.
	until, asleep time.Duration
	stalls        int
	stalled       bool
}

// notRunBackoff counts the decisions in a row whose calls were not run, and has the end of their back-off.
type notRunBackoff struct {
	count int
	until time.Duration
}

func (l *Loop) newPermit() permit {
	p := permit{until: l.state.Now().Time + decisionLasts, asleep: l.asleep, stalls: l.stalls}
	// On stale views only a forced removal is decided, and that overrides doubt.
	if l.state.Fresh() {
		p.until = min(p.until, l.state.BothFreshUntil())
	}
	return p
}

// afterAppend voids the permit if an append has failed since the decision. After that, or after a slow append, both
// views are read again.
func (l *Loop) afterAppend(p permit) permit {
	p.stalled = l.stalls != p.stalls
	if p.stalled || l.now() > l.state.Now().Time+decisionLasts {
		l.ray.distrust()
		l.provider.distrust()
	}
	return p
}

// check must pass just before the call of any command begins. It may be called from any goroutine.
func (l *Loop) check(p permit) error {
	now := l.clock.Now()
	switch {
	case p.stalled:
		return errors.New("the log could not be written for a while after the decision")
	case now.Monotonic+l.offset >= p.until || now.Suspended-p.asleep > suspendNoise:
		return errors.New("the decision had grown old")
	}
	return l.checkLease()
}

// startChecked is start for a call that changes something. If the check fails, the commands are logged as not run.
func (l *Loop) startChecked(
	p permit, timeout time.Duration, commands []events.NotRun, run func(context.Context) func(),
) *call {
	return l.start(timeout, func(ctx context.Context) func() {
		err := l.check(p)
		if err == nil {
			result := run(ctx)
			return func() {
				l.notRunBackoff.count = 0
				result()
			}
		}
		return func() {
			for _, command := range commands {
				command.Why = l.clean(err.Error())
				l.journal.Note(&command)
			}
			l.ray.distrust()
			if l.now() >= l.notRunBackoff.until {
				l.notRunBackoff.count++
				pause := fleet.Backoff(l.notRunBackoff.count, firstNotRunPause, longestNotRunPause, l.state.Epoch())
				l.notRunBackoff.until = l.now() + pause
			}
		}
	})
}
