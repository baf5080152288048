package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var _ dispatch.Expirer = (*ray)(nil)

// leftBy reports whether the work is an actor or a group that a job, which has ended, left behind.
func (j *job) leftBy(w *world, id string) bool {
	return j.run.id == id && j.waiting+len(j.running) > 0 && j.holder(w).Leftover()
}

func (r *ray) EndLeftovers(
	ctx context.Context, id string, unused time.Duration,
) (ended []events.Holder, inUse string, err error) {
	r.beginExpire(id, unused)
	if wrong, err := r.reach(ctx); err != nil || wrong {
		return nil, "", errors.Join(errors.New("the job was not found"), err)
	}
	r.finish(func(j *job) bool {
		if !j.leftBy(r.world, id) {
			return false
		}
		if j.StillUsed {
			inUse = j.Name + " has been called lately"
			return false
		}
		holder := j.holder(r.world)
		holder.Count = j.waiting + len(j.running)
		if j.isGroup() {
			holder.Count = 1
		}
		ended, r.expired = append(ended, holder), r.expired+holder.Count
		return true
	})
	return ended, inUse, nil
}

func (r *ray) DropRequest(ctx context.Context, unused time.Duration) (inUse string, err error) {
	r.beginExpire("", unused)
	if wrong, err := r.reach(ctx); err != nil || wrong {
		return "", errors.Join(errors.New("the request was not found"), err)
	}
	ranLately := func(run *rayJob) bool { return !run.ending || r.clock.now-run.ends < unused }
	if at := slices.IndexFunc(r.runs, ranLately); at >= 0 {
		return "job " + r.runs[at].id + " has run lately", nil
	}
	if len(r.requested) > 0 {
		r.requested = nil
		r.expired++
		r.noteChange()
	}
	return "", nil
}
