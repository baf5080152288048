// Package explain gives each node and each waiting demand a verdict, from what the other stages returned.
package explain

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/gate"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/launch"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// Stages is what each stage of one decision returned.
type Stages struct {
	Fleet    *fleet.Fleet
	Types    []health.Type
	Queue    *demand.Queue
	Plan     planner.Plan
	Gate     gate.Outcome
	Room     *room.Room
	Launches launch.Outcome
}

// Advice returns the changes in what a tidelog that only watches would launch.
func (s *Stages) Advice() (changes []events.Event) {
	for i := range s.Types {
		advice := 0
		if s.Fleet.SomeoneElseSizes() {
			advice = s.Launches.Paces[i].Planned
		}
		if t := &s.Types[i]; s.Fleet.Fresh && advice != t.Known.Advice {
			changes = append(changes, &events.Advice{Type: t.Name, Launch: advice})
		}
	}
	return changes
}

// Headroom returns the change, if any, in how much of it the plan has no room for.
func (s *Stages) Headroom() []events.Event {
	var short []events.Share
	for w, left := range s.Plan.Unserved {
		if work := &s.Queue.Works[w]; left > 0 && work.Of.Demand.Kind == events.DemandHeadroom {
			short = append(short, work.Share(left))
		}
	}
	if !s.Fleet.Fresh || slices.Equal(short, s.Fleet.State.Cluster().HeadroomShort) {
		return nil
	}
	return []events.Event{&events.HeadroomShort{Shares: short}}
}
