package rules

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// broken removes the units that will not serve again.
// A vanished one is terminated too, in case the listings were wrong.
func broken(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Standing == fleet.Broken {
			proposals = append(proposals, removeRest(f, unit))
		}
	}
	return proposals
}

// removeRest removes what is left of a unit. A group that has lost one host of a replica keeps its bundles on the
// others while it waits, and would so keep the replica from being replaced.
func removeRest(f *fleet.Fleet, unit *fleet.Unit) Proposal {
	proposal := remove(unit, unit.Fault, Must)
	isGroup := func(w *aggregate.Waiting) bool { return w.Demand.Kind == events.DemandGroup }
	if unit.Any(func(h fleet.Host) bool { return h.Reserved }) && slices.ContainsFunc(f.State.Demands(), isGroup) {
		proposal.Manner = Reclaim
	}
	return proposal
}
