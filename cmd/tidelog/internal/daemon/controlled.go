package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// roomForAStep is the free space, in bytes, that the log must have before an operator's request is accepted. A step
// needs far less.
const roomForAStep = 64 << 10

// controlled is a daemon as its control socket sees it.
type controlled struct{ *Daemon }

func (d controlled) Stop() { d.stop() }

func (d controlled) Health(ctx context.Context, thorough bool) control.Health {
	health := control.Health{
		PID: os.Getpid(), Ready: d.ready.Load(), Standby: d.standby.Load(), Hung: d.hung() != nil,
		Problems: d.loopProblems(),
	}
	if address := d.metrics.Load(); address != nil {
		health.Metrics = *address
	}
	if log := d.log.Load(); log != nil && thorough {
		if err := log.CanAppend(roomForAStep); err != nil && len(health.Problems) == 0 {
			health.Problems = []string{"the log cannot be written: " + err.Error()}
		}
		found := log.Examine(ctx)
		health.Problems = append(health.Problems, d.historyProblems(found)...)
		if errors.Is(found, events.ErrDamaged) {
			health.Damage = found.Error()
		}
	}
	return health
}

func (d controlled) notLeading() error {
	if d.standby.Load() {
		return errors.New("this daemon is standing by; ask the leader, or read the log with --from and the NATS URL")
	}
	return errors.New("the daemon is starting or stopping; ask again")
}

func (d controlled) Source() (events.Source, error) {
	if log := d.log.Load(); log != nil {
		return log, nil
	}
	return nil, d.notLeading()
}

func (d controlled) Loop() (*dispatch.Loop, error) {
	loop, log := d.loop.Load(), d.log.Load()
	if loop == nil || log == nil {
		return nil, d.notLeading()
	}
	if problems := d.loopProblems(); len(problems) > 0 {
		return nil, errors.New("nothing was done, as " + problems[0])
	}
	if err := log.CanAppend(roomForAStep); err != nil {
		return nil, fmt.Errorf("nothing was done, as the log cannot be written: %w", err)
	}
	return loop, nil
}
