package rules

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// leaving carries on with the removals that have begun, and removes the other hosts of their replicas too.
func leaving(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Standing != fleet.Leaving || (unit.Slice && unit.Any(forced)) {
			continue
		}
		proposal := removeRest(f, unit)
		if unit.Any(forced) {
			proposal.Hosts = slices.DeleteFunc(slices.Clone(unit.Hosts), forced)
			proposal.Reason = events.RemovedReplicaBroken
		}
		if len(proposal.Hosts) > 0 {
			proposals = append(proposals, proposal)
		}
	}
	return proposals
}
