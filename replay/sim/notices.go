package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var _ dispatch.Forewarner = (*ray)(nil)

const (
	// usualNotice is the length of EC2's spot notice.
	usualNotice = 2 * time.Minute
	// exitTime is how long a draining raylet stays once it is idle.
	exitTime = 200 * time.Millisecond
)

// giveNotice announces the end of a machine, and preempts it then.
func (c *cloud) giveNotice(m *machine, length time.Duration) {
	length = cmp.Or(length, usualNotice)
	m.Notice, m.DeadlineMS, m.noticed = events.NoticeSpot, c.trueTime().Add(length).UnixMilli(), c.clock.now
	c.noteChange()
	c.clock.after(length, func() { c.preempt(m) })
}

func (c *cloud) preempt(m *machine) {
	m.Preempted = m.Preempted || !m.gone()
	c.end(m)
}

// restock changes how many instances of a type can exist, and takes the newest back if there are more.
func (c *cloud) restock(nodeType string, stock int) {
	c.stock[nodeType] = &stock
	staying := slices.DeleteFunc(c.living(), func(m *machine) bool { return m.Type != nodeType || m.Notice != "" })
	for _, m := range staying[min(stock, len(staying)):] {
		c.giveNotice(m, usualNotice)
	}
}

// announce gives a notice to, or drains, the oldest workers that run and have had neither.
func (w *world) announce(f fault) {
	victims := slices.DeleteFunc(w.cloud.living(), func(m *machine) bool {
		return (f.Type != "" && m.Type != f.Type) || !m.alive() || m.interrupted()
	})
	for _, m := range victims[:min(len(victims), max(1, f.Times))] {
		if f.Kind == spotNotice {
			w.cloud.giveNotice(m, time.Duration(f.By))
		} else {
			w.drainByOther(m, f)
		}
	}
}

// drainByOther is `ray drain-node`. Only with ends does anything happen at the deadline.
func (w *world) drainByOther(m *machine, f fault) {
	var deadline time.Time
	if f.By > 0 {
		deadline = w.trueTime().Add(time.Duration(f.By))
	}
	w.ray.markDraining(m.life, deadline)
	if f.Ends {
		w.clock.after(time.Duration(f.By), func() { w.cloud.end(m) })
	}
}

func (r *ray) Forewarn(ctx context.Context, rayID string, deadline time.Time) error {
	r.beginForewarn(rayID, deadline)
	l, err := r.reachWorker(ctx, rayID)
	if err == nil {
		r.markDraining(l, deadline)
	}
	return err
}

func (r *ray) markDraining(l *life, deadline time.Time) {
	l.draining, l.deadlineMS = true, 0
	r.touch(l)
	if !deadline.IsZero() {
		l.deadlineMS = deadline.UnixMilli()
	}
	r.noteChange()
	r.exitIfIdle(l)
	r.schedule()
}

// exitIfIdle ends a draining raylet that has nothing left to run. Neither a driver nor what it owns keeps it.
func (r *ray) exitIfIdle(l *life) {
	if !l.draining || l.dead || l.busy() {
		return
	}
	r.clock.after(exitTime, func() {
		if !l.dead {
			r.stop(l)
			r.declareDead(l, events.DeathPreempted)
			r.schedule()
		}
	})
}

// interrupted reports whether the end of the machine, or of its raylet, has been announced.
func (m *machine) interrupted() bool { return m.Notice != "" || (m.life != nil && m.life.draining) }
