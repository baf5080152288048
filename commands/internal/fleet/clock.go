package fleet

import (
	"encoding/binary"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Clock is the time of one decision. It remembers the earliest deadline that was asked about and has not come,
// so that no stage can wait for something without being woken for it.
type Clock struct {
	Now aggregate.Moment
	// Fresh says that both views can be acted on.
	Fresh bool
	wake  time.Duration
}

// Wake returns the log time by which to decide again, or zero.
func (c *Clock) Wake() time.Duration { return c.wake }

// WakeAt asks for another decision by a log time. Times that have passed are ignored.
func (c *Clock) WakeAt(at time.Duration) {
	if at > c.Now.Time && (c.wake == 0 || at < c.wake) {
		c.wake = at
	}
}

// WakeSoon asks for another decision once this one has been folded.
func (c *Clock) WakeSoon() { c.WakeAt(c.Now.Time + time.Millisecond) }

// Reached reports whether a log time has come.
func (c *Clock) Reached(at time.Duration) bool {
	c.WakeAt(at)
	return c.Now.Time >= at
}

// Deadline returns the log time at which a wait runs out. It counts only time with fresh views, so it stands still
// during an outage of Ray or the provider.
func (c *Clock) Deadline(since aggregate.Moment, timeout time.Duration) time.Duration {
	return c.Now.Time + since.Fresh + timeout - c.Now.Fresh
}

// Overdue reports whether a wait has run out.
func (c *Clock) Overdue(since aggregate.Moment, timeout time.Duration) bool {
	return c.Fresh && c.Reached(c.Deadline(since, timeout))
}

// Sooner returns the earlier of two log times, where zero stands for none.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// Backoff returns the wait after some failures in a row. It doubles from first up to longest, less up
// to a fifth of jitter that derives from an id.
func Backoff(failures int, first, longest time.Duration, id events.UUID) time.Duration {
	wait := Doubled(first, failures-1, longest)
	const steps = 1000
	jitter := time.Duration((uint64(binary.BigEndian.Uint16(id[:])) + uint64(failures)*617) % steps)
	return (wait - wait/5/steps*jitter).Truncate(time.Millisecond)
}

// Doubled doubles a wait some times, up to a limit.
func Doubled(wait time.Duration, times int, longest time.Duration) time.Duration {
	for ; times > 0 && wait > 0 && wait < longest; times-- {
		wait *= 2
	}
	return min(wait, longest)
}
