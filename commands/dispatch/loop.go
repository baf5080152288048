package dispatch

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

// Options are what a loop runs on.
type Options struct {
	Log Log
	// Journal says where the log ends and who writes now.
	Journal commands.JournalOptions
	Policy  events.Policy
	Started events.DaemonStarted

	Ray Ray
	// Provider is nil for a read-only policy, and Updater for one without updaters.
	Provider Provider
	Updater  Updater
	// Silent keeps the loop from reporting to Ray.
	Silent bool

	// The rest is optional. Clock defaults to the machine's.
	Clock Clock
	// RayInterval is the least time between views of Ray; 100 ms by default.
	RayInterval time.Duration
	// Output opens the place for what an updater prints.
	Output func(events.NodeID) io.WriteCloser
	// Redact removes secrets from the text of errors before they are logged.
	Redact func(string) string
	// Observe is called, on the loop's goroutine, after each step that was appended.
	Observe func(Step)
	// Stalled is called with the error when the log cannot be appended to, and with nil when it can again.
	Stalled func(error)
	// Warning returns what else is wrong, for `ray status`, or "". It must not block.
	Warning func() string
}

// Step is a step that is in the log. Its State must not be kept.
type Step struct {
	State  *aggregate.State
	Events []events.Event
	// Thinking is the time that folding, deciding and sealing took, and Appending that of the log.
	Thinking, Appending time.Duration
}

// Loop owns a cluster's state and takes the steps. Pollers and command runners only send it results,
// so no slow call delays a decision.
type Loop struct {
	options Options
	clock   Clock
	journal *commands.Journal
	state   *aggregate.State
	// offset turns the monotonic clock into log time. asleep is how much time in suspend has been logged.
	offset, asleep time.Duration
	decision       commands.Decision
	// gathered is the earliest log time for the next step. Results pile up until then.
	gathered time.Duration
	// committed has the functions to call once the current step is in the log.
	committed []func(events.Seq)

	mailbox struct {
		sync.Mutex
		results []func()
	}
	wake chan struct{}
	// done is closed when Run returns.
	done chan struct{}
	// turned is the monotonic time at which the loop last came round.
	turned atomic.Int64

	observer *observe.Observer
	// stalls counts the appends that have failed.
	stalls        int
	notRunBackoff notRunBackoff
	// watching says that Ray has been told that it is only watched.
	watching bool
	// resizing counts the calls that are closing or reopening a node, and stopping says that no more may begin.
	resizing atomic.Int64
	stopping atomic.Bool

	calls    []*call
	updaters map[events.NodeID]*updater
	// terminating has the terminate call under way for each node that Ray did not see, to be cancelled if the node
	// joins.
	terminating map[events.NodeID]*call
	ray         poller
	provider    poller
	holders     poller
	prices      poller
	admitting   poller
	reporting   reporter
}

// New prepares a loop.
func New(options Options) *Loop {
	if options.RayInterval == 0 {
		options.RayInterval = 100 * time.Millisecond
	}
	l := &Loop{
		options: options, clock: options.Clock, journal: commands.NewJournal(options.Journal),
		wake: make(chan struct{}, 1), done: make(chan struct{}),
		updaters: map[events.NodeID]*updater{}, terminating: map[events.NodeID]*call{},
	}
	if l.clock == nil {
		l.clock = newSystemClock()
	}
	l.turn()
	l.state = l.journal.State()
	l.observer = observe.New(l.state, l.journal.Note, l.cleanProblem)
	return l
}

// Run takes steps until ctx ends, which is no error, or the log is lost. It ends its calls and
// updaters before it returns, reopens the nodes that it has closed, and removes nothing.
func (l *Loop) Run(ctx context.Context) error {
	defer close(l.done)
	defer l.endCalls()
	instant, last := l.clock.Now(), l.state.Now()
	l.offset, l.asleep = last.Time-instant.Monotonic, instant.Suspended
	err := l.step(ctx, func() {
		if !last.IsZero() {
			away := max(0, instant.Wall.Sub(last.Wall())).Truncate(time.Millisecond)
			l.journal.Note(&events.Gap{Cause: "restart", Length: away})
		}
		l.journal.Note(&l.options.Started)
		l.notePolicy(l.options.Policy)
	})
	for err == nil && ctx.Err() == nil {
		l.turn()
		l.clock.Wait(ctx, l.wake, l.startPolls()-l.offset)
		if l.now() < l.gathered {
			l.clock.Wait(ctx, nil, l.gathered-l.offset)
		}
		err = l.checkLease()
		if !errors.Is(err, ErrFenced) && ctx.Err() == nil {
			err = l.step(ctx, l.receive)
		}
	}
	if ctx.Err() == nil {
		return err
	}
	closed := l.closedLives()
	if err == nil {
		l.logStop(ctx)
	}
	if !errors.Is(err, ErrFenced) {
		l.reopenAll(closed)
	}
	return nil
}

func (l *Loop) turn() { l.turned.Store(int64(l.clock.Now().Monotonic)) }

// Silence returns how long ago the loop last came round. A healthy loop does so every second, and after each try to
// append. It may be called from any goroutine.
func (l *Loop) Silence() time.Duration {
	return l.clock.Now().Monotonic - time.Duration(l.turned.Load())
}

// now returns the log time.
func (l *Loop) now() time.Duration { return l.clock.Now().Monotonic + l.offset }

// step folds what gather notes, decides, appends, and only then acts.
func (l *Loop) step(ctx context.Context, gather func()) error {
	began := l.clock.Now()
	l.journal.Begin(began.Wall, began.Monotonic+l.offset)
	gather()
	l.observer.Schedules(l.state.Written().SchedulesAt(began.Wall))
	l.noteSuspend(l.clock.Now())
	viewed := l.ray.unlogged != nil
	due := l.decision.Wake != 0 && l.state.Now().Time >= l.decision.Wake
	if !l.noteViews() && !due {
		return nil
	}
	l.observer.Identity()
	l.decision = l.journal.Decide()
	l.gathered = l.state.Now().Time + gathering(l.state)
	permit := l.newPermit()
	step := Step{State: l.state, Events: l.journal.Noted()}
	records, err := l.journal.Seal()
	if err != nil || len(records) == 0 {
		return err
	}
	step.Thinking = l.clock.Now().Monotonic - began.Monotonic
	if err := l.appendAll(ctx, records); err != nil {
		return err
	}
	step.Appending = l.clock.Now().Monotonic - began.Monotonic - step.Thinking

	// After a slow decision Ray is polled later, so that deciding takes at most about a third of a core.
	if viewed {
		l.ray.next = max(l.ray.next, l.now()+min(2*step.Thinking, longestRayPause/2))
	}
	l.watchIfForeign()
	l.act(l.decision.Events, l.afterAppend(permit))
	l.gatherNews(step.Events)
	for _, tell := range l.committed {
		tell(l.state.Now().Seq)
	}
	l.committed = nil
	if l.options.Observe != nil {
		l.options.Observe(step)
	}
	if !l.journal.CheckpointDue() {
		return nil
	}
	records, err = l.journal.Checkpoint()
	if err != nil {
		return err
	}
	return l.appendAll(ctx, records)
}

// gathering returns the least time between two decisions. Each looks at every node and demand, so in a large cluster
// the outcomes of a burst of calls must share them.
func gathering(state *aggregate.State) time.Duration {
	const perMillisecond, longest = 100, 250 * time.Millisecond
	return min(longest, time.Duration((len(state.Nodes())+len(state.Demands()))/perMillisecond)*time.Millisecond)
}

// appendAll stores records, trying for as long as it takes: with no log there is no action.
func (l *Loop) appendAll(ctx context.Context, records []events.Record) error {
	const firstRetry, longestRetry = 100 * time.Millisecond, 5 * time.Second
	for _, record := range records {
		header, err := record.Header()
		if err != nil {
			return err
		}
		for failures := 0; ; failures++ {
			err := l.options.Log.Append(ctx, header.Seq, record)
			if errors.Is(err, ErrFenced) || (err != nil && ctx.Err() != nil) {
				return err
			}
			if (err != nil || failures > 0) && l.options.Stalled != nil {
				l.options.Stalled(err)
			}
			if err == nil {
				break
			}
			l.turn()
			l.stalls++
			l.reportStall(err)
			pause := fleet.Backoff(failures+1, firstRetry, longestRetry, header.Epoch)
			l.clock.Wait(ctx, nil, l.clock.Now().Monotonic+pause)
		}
	}
	return nil
}

// logStop logs an orderly stop. It tries only once, so that a failing log does not hold the stop up.
func (l *Loop) logStop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	l.journal.Begin(l.clock.Now().Wall, l.now())
	l.journal.Note(&events.DaemonStopped{})
	if records, err := l.journal.Seal(); err == nil {
		_ = l.options.Log.Append(ctx, l.state.Now().Seq, records[0])
	}
}

// suspendNoise is the most by which the clocks differ without the machine having slept.
const suspendNoise = time.Second

func (l *Loop) noteSuspend(instant Instant) {
	if slept := instant.Suspended - l.asleep; slept > suspendNoise {
		l.asleep = instant.Suspended
		l.journal.Note(&events.Gap{Cause: "suspend", Length: slept.Truncate(time.Millisecond)})
		l.ray.distrust()
		l.provider.distrust()
	}
}

func (l *Loop) watchIfForeign() {
	if claimant, ok := l.options.Ray.(Claimant); ok && l.watching != (l.state.Cluster().Foreign != "") {
		l.watching = !l.watching
		claimant.WatchOnly(l.watching)
	}
}

func (l *Loop) checkLease() error {
	if leased, ok := l.options.Log.(Leased); ok {
		return leased.CheckLease()
	}
	return nil
}

// post hands the loop a result to take into its next step.
func (l *Loop) post(result func()) {
	l.mailbox.Lock()
	l.mailbox.results = append(l.mailbox.results, result)
	l.mailbox.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Loop) receive() {
	l.mailbox.Lock()
	results := l.mailbox.results
	l.mailbox.results = nil
	l.mailbox.Unlock()
	for _, result := range results {
		result()
	}
}
