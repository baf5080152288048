package sim

import (
	"container/heap"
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
	agenda agenda
	serial int
	// pause suspends the call that is running, and resume continues it.
	pause  func() bool
	resume func()
	// stops ends the calls that are under way.
	stops map[int]func()
}

type appointment struct {
	at     time.Duration
	serial int
	run    func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].serial < a[j].serial)
}
func (a *agenda) Push(next any) { *a = append(*a, next.(appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (c *clock) after(delay time.Duration, run func()) {
	c.serial++
	heap.Push(&c.agenda, appointment{at: c.now + max(0, delay), serial: c.serial, run: run})
}

func (c *clock) Now() dispatch.Instant {
	return dispatch.Instant{Wall: c.epoch.Add(c.now), Monotonic: c.now}
}

func (c *clock) Go(call func()) {
	c.after(0, func() {
		var pause func() bool
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			pause = func() bool { return yield(struct{}{}) }
			c.pause = pause
			call()
		})
		id := c.serial
		c.serial++
		c.stops[id] = func() {
			c.pause = pause
			stop()
		}
		var resume func()
		resume = func() {
			c.pause, c.resume = pause, resume
			if _, more := next(); !more {
				delete(c.stops, id)
			}
		}
		resume()
	})
}

// sleep lets virtual time pass for the call that is running. It returns early, with an error, once ctx has ended.
func (c *clock) sleep(ctx context.Context, length time.Duration) error {
	for length > 0 && ctx.Err() == nil {
		nap := min(length, time.Second)
		c.after(nap, c.resume)
		length -= nap
		if !c.pause() {
			return context.Canceled
		}
	}
	return ctx.Err()
}

func (c *clock) Wait(ctx context.Context, wake <-chan struct{}, until time.Duration) {
	for ctx.Err() == nil {
		select {
		case <-wake:
			return
		default:
		}
		if len(c.agenda) == 0 || c.agenda[0].at > max(until, c.now) {
			c.now = max(until, c.now)
			return
		}
		next := heap.Pop(&c.agenda).(appointment)
		c.now = next.at
		next.run()
	}
}

func (c *clock) close() {
	for _, stop := range c.stops {
		stop()
	}
}
