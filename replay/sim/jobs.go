package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// mostJobsOver is how many finished jobs the head lists. The limit keeps a long story fast.
const mostJobsOver = 100

// A rayJob is a row of Ray's job table.
type rayJob struct {
	id, submission string
	metadata       events.Labels
	// ends is when it ends or ended, if ending says that this is known.
	began, ends time.Duration
	ending      bool
	// unfinished counts its work that runs or waits, and toCome what the story has yet to submit.
	unfinished, toCome int
}

func (run *rayJob) over() bool { return run.unfinished+run.toCome == 0 }

func (run *rayJob) endBy(at time.Duration) {
	if !run.ending || at < run.ends {
		run.ends, run.ending = at, true
	}
}

func (run *rayJob) row(w *world) events.Job {
	row := events.Job{
		ID: run.id, Submission: run.submission, Metadata: run.metadata, StartedMS: w.start.Add(run.began).UnixMilli(),
	}
	if run.ending && w.clock.now >= run.ends {
		row.Ended, row.EndedMS = true, w.start.Add(run.ends).UnixMilli()
	}
	return row
}

// join makes work part of a Ray job.
func (r *ray) join(j *job, run *rayJob) {
	if run == nil {
		run = r.runOf(j)
		run.toCome = max(0, run.toCome-1)
	}
	j.run = run
	run.unfinished++
	if len(j.Metadata) > 0 {
		// The daemon may still be reading the earlier map.
		merged := maps.Clone(j.Metadata)
		maps.Copy(merged, run.metadata)
		run.metadata = merged
	}
	if j.JobEnds > 0 {
		run.endBy(j.submitted + time.Duration(j.JobEnds))
	}
}

func (r *ray) runOf(j *job) *rayJob {
	if run := r.bySubmissionID[j.Job]; run != nil {
		return run
	}
	run := &rayJob{id: j.id, submission: j.Job, began: r.clock.now}
	if j.Job != "" {
		run.toCome, r.bySubmissionID[j.Job] = r.workOfJob[j.Job], run
	}
	r.runs = append(r.runs, run)
	return run
}

func (j *job) isFinished() bool { return j.waiting+j.staleWaiting+len(j.running) == 0 }

// noteEnd is called when a copy of some work has ended, or no longer waits.
func (r *ray) noteEnd(j *job) {
	if j.isFinished() {
		r.ending = append(r.ending, j)
	}
}

// dropFinished forgets the work that neither runs nor waits, and ends the jobs that have no other.
func (r *ray) dropFinished() {
	for _, j := range r.ending {
		if _, listed := slices.BinarySearchFunc(r.jobs, j, bySubmission); !listed || !j.isFinished() {
			continue
		}
		r.jobs = removed(r.jobs, j, bySubmission)
		j.run.unfinished--
		if j.run.over() {
			j.run.endBy(r.clock.now)
		}
	}
	r.ending = nil
}

// restarts reports whether anyone is left to start the work again when it loses its node.
func (j *job) restarts() bool { return j.JobEnds == 0 || j.App != "" }

// holder describes one copy of the work, or one bundle.
func (j *job) holder(w *world) events.Holder {
	holder := events.Holder{
		Kind: j.Kind, Name: j.Name, Job: j.run.id, Bytes: j.Bytes, Namespace: j.Namespace, App: j.App,
		Detached: (j.JobEnds > 0 || j.App != "") && !j.isNeverDemand() && j.Kind != events.HolderTask,
	}
	if !j.isNeverDemand() {
		holder.Resources = j.takes
	}
	switch {
	case j.isGroup():
		holder.ID = j.groupID()
	case j.RayData && j.Kind == events.HolderTask:
		holder.Name = "_map_task"
	case j.RayData:
		holder.Name, holder.Class = "", "MapWorker(MapBatches("+j.Name+"))"
	case j.Kind != events.HolderActor:
	case j.App != "":
		holder.Name, holder.Class = "", "ServeReplica:"+j.App+":"+j.Name
	case j.Namespace != "":
		holder.Class = j.Name
	default:
		holder.Name, holder.Class = "", j.Name
		if holder.Detached && j.Count == 1 {
			holder.ID = fmt.Sprintf("%024x%s", len(j.Name), j.id)
		}
	}
	if row := j.run.row(w); j.App == "" {
		holder.JobEnded, holder.JobEndedMS = row.Ended, row.EndedMS
	}
	return holder
}

func (r *ray) Work(ctx context.Context) (dispatch.RayWork, error) {
	r.hurry.workRead = r.clock.now
	if wrong, err := r.read(ctx); err != nil || wrong {
		return dispatch.RayWork{ClusterID: otherHead.ClusterID}, err
	}
	if r.answers.workIsLogged && r.answers.work.holds(r.clock) {
		return dispatch.RayWork{}, errNoNews
	}
	r.answers.workIsLogged = true
	return r.answers.work.get(r.clock, r.workNow), nil
}

// workNow returns what runs and waits, which holds until a job's time is up. What is owned shows only after a time.
func (r *ray) workNow() (work dispatch.RayWork, until time.Duration) {
	r.trimJobTable()
	work = dispatch.RayWork{
		ClusterID: fmt.Sprint(r.cluster), Holders: r.holders(), Waiters: r.waiters(),
		Jobs: make([]events.Job, len(r.runs)),
	}
	until = never
	for i, run := range r.runs {
		work.Jobs[i] = run.row(r.world)
		if run.ending && run.ends > r.clock.now {
			until = min(until, run.ends)
		}
	}
	if slices.ContainsFunc(r.lives, (*life).owns) {
		until = r.clock.now
	}
	return work, until
}

func (r *ray) trimJobTable() {
	over := slices.DeleteFunc(slices.Clone(r.runs), func(run *rayJob) bool { return !run.over() })
	if len(over) > mostJobsOver {
		slices.SortFunc(over, func(a, b *rayJob) int { return cmp.Compare(b.ends, a.ends) })
		oldest := over[mostJobsOver-1].ends
		r.forgetRuns(func(run *rayJob) bool { return run.over() && run.ends < oldest })
	}
}

func (r *ray) forgetRuns(which func(*rayJob) bool) {
	r.runs = slices.DeleteFunc(r.runs, func(run *rayJob) bool {
		if which(run) {
			delete(r.bySubmissionID, run.submission)
		}
		return which(run)
	})
}

// workByJob counts the submissions of each job that the story names.
func (s *Scenario) workByJob() map[string]int {
	counts := map[string]int{}
	for _, c := range s.story {
		if c.Submit != nil {
			counts[c.Submit.Job]++
		}
	}
	return counts
}

func (r *ray) waiters() map[events.DemandKey][]events.Holder {
	type kin struct {
		key       events.DemandKey
		job, name string
	}
	waiters, positions := map[events.DemandKey][]events.Holder{}, map[kin][]int{}
	for _, j := range r.jobs {
		if j.waiting == 0 || j.isNeverDemand() {
			continue
		}
		waiter := j.holder(r.world)
		waiter.Count = j.waiting
		if j.isGroup() {
			waiter.Count, waiter.Resources = j.missing, nil
		}
		key := j.demand(j.waiting).Key()
		same := kin{key, waiter.Job, waiter.Name + waiter.Class}
		alike := func(position int) bool { return waiters[key][position].Alike(waiter) }
		if at := slices.IndexFunc(positions[same], alike); at >= 0 {
			waiters[key][positions[same][at]].Count += waiter.Count
		} else {
			positions[same], waiters[key] = append(positions[same], len(waiters[key])), append(waiters[key], waiter)
		}
	}
	return waiters
}
