package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// ownedListedAfter is how far Ray's tables lag behind what a node owns. A drain asks the node itself.
const ownedListedAfter = 2 * time.Second

func (w *work) checkOwns() error {
	switch {
	case cmp.Or(w.Kind, events.HolderTask) != events.HolderTask || w.Runs <= 0:
		return errors.New("owns: only a task with runs can leave something behind")
	case w.Owns.Kind != events.HolderActor && w.Owns.Kind != events.HolderObjects:
		return errors.New("owns: kind: write actor or objects")
	case w.Owns.Owns != nil || w.Owns.JobEnds != 0:
		return errors.New("owns: what is owned ends with its owner, and takes neither owns nor job_ends")
	case w.Owns.Job != "" || len(w.Owns.Metadata) > 0:
		return errors.New("owns: what is owned belongs to its owner's job, and takes neither job nor metadata")
	case max(1, w.Count)*min(w.Owns.Count, mostWork) > mostWork:
		return fmt.Errorf("owns: count: all copies together may leave %d", mostWork)
	}
	if err := w.Owns.check(); err != nil {
		return fmt.Errorf("owns: %w", err)
	}
	return nil
}

// names reports whether the work, or what it leaves behind, has this name.
func (w *work) names(name string) bool { return w != nil && (w.Name == name || w.Owns.names(name)) }

// leaveOwned submits what a task that has run on a node leaves behind.
func (r *ray) leaveOwned(j *job, owner *life) {
	owned := *j.Owns
	owned.Name = cmp.Or(owned.Name, j.Name)
	owned.App = cmp.Or(owned.App, j.App)
	left := r.enqueue(owned, j.run)
	left.owner = owner
	owner.left = append(slices.DeleteFunc(owner.left, (*job).isFinished), left)
}

// lives reports whether something of an owned job would end with its owner. An actor that waits for a node does.
func (j *job) lives() bool { return len(j.running) > 0 || (j.waiting > 0 && !j.isNeverDemand()) }

func (l *life) owns() bool { return len(l.owned) > 0 || slices.ContainsFunc(l.left, (*job).lives) }

// endOwned ends, for good, what a raylet owned.
func (r *ray) endOwned(owner *life) {
	for len(owner.owned) > 0 {
		r.killed++
		r.release(owner.owned[0])
	}
	for _, j := range owner.left {
		if !j.isNeverDemand() {
			r.killed += j.waiting
		}
		r.withdraw(j)
	}
}

// ownedBy lists what a node has owned elsewhere for at least some time.
func (r *ray) ownedBy(l *life, age time.Duration) (holders []events.Holder) {
	add := func(j *job, since time.Duration, count int) {
		if r.clock.now-since < age {
			return
		}
		holder := j.holder(r.world)
		holder.Owned = true
		at := slices.IndexFunc(holders, holder.Alike)
		if at < 0 {
			at, holders = len(holders), append(holders, holder)
		}
		holders[at].Count += count
	}
	for _, t := range l.owned {
		add(t.job, t.began, 1)
	}
	for _, j := range l.left {
		if j.waiting > 0 && !j.isNeverDemand() {
			add(j, j.submitted, j.waiting)
		}
	}
	return holders
}
