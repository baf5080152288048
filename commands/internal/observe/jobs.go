package observe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

const (
	// mostJobs bounds those in the state. Beyond it, a holder's job is known only by its id.
	mostJobs = 10_000
	// One read logs this many of the jobs that it finds already ended, the latest first. If the log has no ended job of
	// this head, the head may have run for months without tidelog, so the lower bound applies.
	mostBriefJobs, mostOldJobs = 1000, 50
	longestMetadata            = 200
)

// Work is what runs and waits in a cluster, and whose it is.
type Work struct {
	// ClusterID is that of the head which answered.
	ClusterID string
	// Holders are by Ray id.
	Holders map[string][]events.Holder
	// Waiters are by the key of their demand, the most important first.
	Waiters map[events.DemandKey][]events.Holder
	// Jobs come in any order, ended ones too. Their metadata is whole, and may hold secrets.
	Jobs []events.Job
}

// Work notes how jobs, holders and waiters differ from the state. A job is in the state while anything names it.
func (o *Observer) Work(work Work) {
	if work.ClusterID != o.state.Cluster().RayID {
		return
	}
	changes, named := []events.Event{}, map[string]bool{}
	name := func(holders []events.Holder) {
		for i := range holders {
			named[holders[i].Job] = true
		}
	}
	for _, node := range o.state.Nodes() {
		holders := node.Holders
		if node.Alive {
			holders = BoundedHolders(worthLogging(node, work.Holders[node.Life.RayID]))
		}
		if !slices.EqualFunc(holders, node.Holders, sameHolder) {
			changes = append(changes, &events.HoldersChanged{Node: node.ID, Holders: holders})
		}
		name(holders)
	}
	room := mostWaiters
	for _, waiting := range o.state.Demands() {
		waiters := work.Waiters[waiting.Key]
		waiters = BoundedHolders(waiters[:min(len(waiters), room)])
		room -= len(waiters)
		if !slices.EqualFunc(waiters, waiting.Waiters, sameWaiter) {
			changes = append(changes, &events.WaitersChanged{Demand: waiting.Key, Waiters: waiters})
		}
		name(waiters)
	}
	current, over := o.sortJobs(work.Jobs, named)
	o.noteJobs(current, false)
	for _, change := range changes {
		o.note(change)
	}
	o.noteJobs(over, true)
}

// sortJobs returns the jobs that the state is to keep, and the ended ones that are yet to be logged as gone.
func (o *Observer) sortJobs(listed []events.Job, named map[string]bool) (current, over []events.Job) {
	unlisted := make(map[string]bool, len(o.state.Jobs()))
	for _, job := range o.state.Jobs() {
		unlisted[job.ID] = true
	}
	var fresh, brief []events.Job
	lastEnd := o.state.Cluster().LastJobEndMS
	for _, job := range listed {
		job.ID = Clip(job.ID)
		logged, stays := unlisted[job.ID], !job.Ended || named[job.ID]
		delete(unlisted, job.ID)
		switch {
		case job.ID == "":
		case logged && stays:
			current = append(current, job)
		case logged:
			over = append(over, job)
		case stays:
			fresh = append(fresh, job)
		case job.EndedMS > lastEnd:
			brief = append(brief, job)
		}
	}
	// Ray forgets a submission that is deleted, which it allows only after its end.
	for _, job := range o.state.Jobs() {
		job.Ended = true
		switch {
		case !unlisted[job.ID]:
		case named[job.ID]:
			current = append(current, job)
		default:
			over = append(over, job)
		}
	}
	slices.SortFunc(fresh, byID)
	current = append(current, fresh[:min(len(fresh), max(0, mostJobs-len(current)))]...)

	most := mostBriefJobs
	if lastEnd == 0 {
		most = mostOldJobs
	}
	slices.SortFunc(brief, func(a, b events.Job) int { return cmp.Or(cmp.Compare(b.EndedMS, a.EndedMS), byID(a, b)) })
	return current, append(over, brief[:min(len(brief), most)]...)
}

func byID(a, b events.Job) int { return strings.Compare(a.ID, b.ID) }

// noteJobs logs what is new about jobs and, if they are gone, that too.
func (o *Observer) noteJobs(jobs []events.Job, gone bool) {
	slices.SortFunc(jobs, byID)
	change, size := &events.JobsChanged{}, 0
	for _, job := range jobs {
		job = o.allowed(job)
		if !o.isLogged(job) {
			change.Set = append(change.Set, job)
			size += sizeOfJob(job)
		}
		if gone {
			change.Gone = append(change.Gone, job.ID)
			size += 2 + len(job.ID)
		}
		if size > largestRecord {
			o.note(change)
			change, size = &events.JobsChanged{}, 0
		}
	}
	if size > 0 {
		o.note(change)
	}
}

// allowed returns a job with only the metadata that job_metadata_keys allows, cut to length.
func (o *Observer) allowed(job events.Job) events.Job {
	all := job.Metadata
	job.Submission, job.Metadata = Clip(job.Submission), nil
	for _, key := range o.state.Policy().JobMetadataKeys {
		if all[key] == "" {
			continue
		}
		if job.Metadata == nil {
			job.Metadata = events.Labels{}
		}
		job.Metadata[key] = clipTo(all[key], longestMetadata)
	}
	return job
}

func (o *Observer) isLogged(job events.Job) bool {
	_, found := slices.BinarySearchFunc(o.state.Jobs(), job, byID)
	logged := o.state.Job(job.ID)
	return found && job.Submission == logged.Submission && maps.Equal(job.Metadata, logged.Metadata) &&
		job.Ended == logged.Ended && job.StartedMS == logged.StartedMS && job.EndedMS == logged.EndedMS
}

func sizeOfJob(job events.Job) int {
	size := 32 + len(job.ID) + len(job.Submission)
	for _, key := range slices.Sorted(maps.Keys(job.Metadata)) {
		size += 4 + len(key) + len(job.Metadata[key])
	}
	return size
}
