package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// outdated removes the units whose type is gone or has another node_config: as soon as they are idle, or after
// the grace where one is set. The plan then replaces those that are needed.
func outdated(f *fleet.Fleet) (proposals []Proposal) {
	if f.Policy.ReadOnly {
		return nil
	}
	for _, unit := range f.Attention {
		if unit.Type != nil && !f.Policy.CheckOutdated {
			continue
		}
		for _, host := range unit.Hosts {
			if host.Outdated.IsZero() || host.Phase.Leaving() {
				continue
			}
			proposal := remove(unit, events.RemovedOutdated, Must)
			if grace := f.Policy.OutdatedGrace; grace != nil && f.Overdue(host.Outdated, *grace) {
				proposal.Manner = Evict
			} else if grace != nil && f.Fresh {
				proposal.GraceEnds = f.Deadline(host.Outdated, *grace)
			}
			proposals = append(proposals, proposal)
			break
		}
	}
	return proposals
}
