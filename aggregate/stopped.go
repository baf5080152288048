package aggregate

import (
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// Stopped is a worker that the provider keeps stopped.
type Stopped struct {
	Worker events.StoppedWorker `cbor:"1,keyasint"`
	// Since is when it was first listed with this prospect.
	Since Moment `cbor:"2,keyasint"`
	// InFlight says that it is being swept. Sweeps counts the sweeps of it that have ended, the latest at Swept.
	InFlight bool   `cbor:"3,keyasint,omitempty"`
	Sweeps   int    `cbor:"4,keyasint,omitempty"`
	Swept    Moment `cbor:"5,keyasint,omitzero"`
	// Terminated says that the latest succeeded, which listings have yet to show. Otherwise it may have a Problem.
	Terminated bool           `cbor:"6,keyasint,omitempty"`
	Problem    events.Problem `cbor:"7,keyasint,omitzero"`
}

// Stopped returns the stopped workers, sorted by instance.
func (s *State) Stopped() []*Stopped { return s.is.Stopped }

// StoppedInstance returns the stopped worker with an id, or nil.
func (s *State) StoppedInstance(instance string) *Stopped {
	if at, found := s.findStopped(instance); found {
		return s.is.Stopped[at]
	}
	return nil
}

func (s *State) findStopped(instance string) (int, bool) {
	byInstance := func(each *Stopped, instance string) int { return strings.Compare(each.Worker.Instance, instance) }
	return slices.BinarySearchFunc(s.is.Stopped, instance, byInstance)
}

func (s *State) stoppedChanged(change *events.StoppedChanged) {
	for _, instance := range change.Gone {
		if at, found := s.findStopped(instance); found {
			s.is.Stopped = slices.Delete(s.is.Stopped, at, at+1)
		}
	}
	for _, worker := range change.Set {
		at, found := s.findStopped(worker.Instance)
		switch {
		case found && s.is.Stopped[at].Worker.Prospect == worker.Prospect:
			s.is.Stopped[at].Worker = worker
		case found:
			s.is.Stopped[at] = &Stopped{Worker: worker, Since: s.is.Now}
		case len(s.is.Stopped) < MaxNodes:
			s.is.Stopped = slices.Insert(s.is.Stopped, at, &Stopped{Worker: worker, Since: s.is.Now})
		}
	}
}

func (s *State) sweep(command *events.Sweep) {
	s.is.Cluster.Sweeping = true
	for _, worker := range command.Workers {
		if at, found := s.findStopped(worker.Instance); found {
			s.is.Stopped[at].InFlight = true
		}
	}
}

func (s *State) swept(outcome *events.Swept) {
	for _, each := range s.is.Stopped {
		if !each.InFlight {
			continue
		}
		each.Sweeps, each.Swept, each.Problem = each.Sweeps+1, s.is.Now, events.Problem{}
		each.Terminated = slices.Contains(outcome.Terminated, each.Worker.Instance)
		if !each.Terminated {
			each.Problem = outcome.Problem
		}
	}
	s.endSweep()
}

func (s *State) endSweep() {
	s.is.Cluster.Sweeping = false
	for _, each := range s.is.Stopped {
		each.InFlight = false
	}
}
