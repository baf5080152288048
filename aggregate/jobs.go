package aggregate

import (
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// Jobs returns the current head's jobs that run, or that still hold or await something, sorted by id.
func (s *State) Jobs() []events.Job { return s.is.Jobs }

// Job returns one of [State.Jobs]. Of any other, only the id is known.
func (s *State) Job(id string) events.Job {
	if at, found := s.findJob(id); found {
		return s.is.Jobs[at]
	}
	return events.Job{ID: id}
}

// JobSince returns where one of [State.Jobs] was first logged, or 0. That tells apart the submissions with one id,
// which users may give again once they have deleted the first.
func (s *State) JobSince(id string) events.Seq { return s.is.JobsSince[id] }

func (s *State) findJob(id string) (int, bool) {
	byID := func(job events.Job, id string) int { return strings.Compare(job.ID, id) }
	return slices.BinarySearchFunc(s.is.Jobs, id, byID)
}

func (s *State) jobsChanged(changed *events.JobsChanged) {
	for _, job := range changed.Set {
		at, found := s.findJob(job.ID)
		if !found {
			s.is.Jobs = slices.Insert(s.is.Jobs, at, job)
		}
		if !found || (s.is.Jobs[at].Ended && !job.Ended) {
			if s.is.JobsSince == nil {
				s.is.JobsSince = map[string]events.Seq{}
			}
			s.is.JobsSince[job.ID] = s.is.Now.Seq
		}
		s.is.Jobs[at] = job
		s.is.Cluster.LastJobEndMS = max(s.is.Cluster.LastJobEndMS, job.EndedMS)
	}
	for _, id := range changed.Gone {
		if at, found := s.findJob(id); found {
			s.is.Jobs = slices.Delete(s.is.Jobs, at, at+1)
			delete(s.is.JobsSince, id)
		}
	}
}
