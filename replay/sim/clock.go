package sim

import (
	"context"
	"iter"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
)

// clock is virtual time. Calls run as coroutines, one at a time and in a fixed order, so a run repeats exactly.
type clock struct {
	now time.Duration
	// epoch is the wall time at zero, as far as jumps have moved it.
	epoch  time.Time
	agenda queue[appointment]
	serial int
	// running has the current call. Runners are reused, as the race detector never frees a coroutine's memory.
	running       *runner
	runners, free []*runner
	// happened is the time of the latest appointment that was not a call's.
	happened time.Duration
	// changes goes up whenever anything has run that may have changed what a read gives, or what is made of that.
	changes int
	// leap, if set, may move the clock on while the loop waits. Until deafUntil, the loop is not woken.
	leap      func() bool
	deafUntil time.Duration
}

// A runner is a coroutine that runs one call after another.
type runner struct {
	call func()
	// reads says that the call has declared that it changes nothing.
	reads bool
	// pause suspends the call, and reports whether it is to go on. resume continues it, and stop ends the runner.
	pause        func() bool
	resume, stop func()
}

type appointment struct {
	at     time.Duration
	serial int
	run    func()
	ofCall bool
}

func (a appointment) Before(other appointment) bool {
	return a.at < other.at || (a.at == other.at && a.serial < other.serial)
}

func (c *clock) after(delay time.Duration, run func()) { c.book(delay, appointment{run: run}) }

func (c *clock) book(delay time.Duration, next appointment) {
	c.serial++
	next.at, next.serial = c.now+max(0, delay), c.serial
	c.agenda.push(next)
}

func (c *clock) Now() dispatch.Instant {
	return dispatch.Instant{Wall: c.epoch.Add(c.now), Monotonic: c.now}
}

func (c *clock) Go(call func()) {
	c.book(0, appointment{ofCall: true, run: func() {
		if len(c.free) == 0 {
			c.addRunner()
		}
		r := c.free[len(c.free)-1]
		c.free, r.call, r.reads = c.free[:len(c.free)-1], call, false
		r.resume()
	}})
}

func (c *clock) addRunner() {
	r := &runner{}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		r.pause = func() bool { return yield(struct{}{}) }
		for more := true; more; more = r.pause() {
			r.call()
			c.free = append(c.free, r)
		}
	})
	r.resume = func() {
		c.running = r
		next()
		if !r.reads {
			c.changes++
		}
	}
	r.stop = stop
	c.runners, c.free = append(c.runners, r), append(c.free, r)
}

// onlyRead declares that the call which is running changes nothing.
func (c *clock) onlyRead() { c.running.reads = true }

// sleep lets virtual time pass for the call that is running. It returns early, with an error, once ctx has ended.
func (c *clock) sleep(ctx context.Context, length time.Duration) error {
	for length > 0 && ctx.Err() == nil {
		nap := min(length, time.Second)
		c.book(nap, appointment{ofCall: true, run: c.running.resume})
		length -= nap
		if !c.running.pause() {
			return context.Canceled
		}
	}
	return ctx.Err()
}

func (c *clock) Wait(ctx context.Context, wake <-chan struct{}, until time.Duration) {
	for more := c.now < c.deafUntil; more && ctx.Err() == nil; {
		more = c.advanceUnheard(c.deafUntil)
	}
	for more := wake == nil; more && ctx.Err() == nil; {
		more = c.advanceUnheard(until)
	}
	for wake != nil && ctx.Err() == nil {
		select {
		case <-wake:
			return
		default:
		}
		if (c.leap != nil && c.leap()) || !c.advance(until) {
			return
		}
	}
}

// advance runs the next appointment. If none is due by a time, it moves the clock to that time and reports false.
func (c *clock) advance(until time.Duration) bool {
	if len(c.agenda) == 0 || c.agenda[0].at > max(until, c.now) {
		c.now = max(until, c.now)
		return false
	}
	next := c.agenda.pop()
	c.now = next.at
	if !next.ofCall {
		c.happened = c.now
		c.changes++
	}
	next.run()
	return true
}

// advanceUnheard is advance while the loop is not woken. It invalidates the cached answers, as the loop's state may
// change before it handles a read.
func (c *clock) advanceUnheard(until time.Duration) bool {
	c.changes++
	return c.advance(until)
}

func (c *clock) close() {
	for _, r := range c.runners {
		c.running = r
		r.stop()
	}
}
