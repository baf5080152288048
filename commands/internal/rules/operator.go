package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// operator removes what an operator has asked for. Force ends the work of the named host alone.
func operator(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		for i, host := range unit.Hosts {
			if forced(host) {
				proposals = append(proposals, Proposal{
					Unit: unit, Hosts: unit.Hosts[i : i+1], Reason: events.RemovedOperator, Manner: Force,
				})
			}
		}
		dismissed := func(h fleet.Host) bool { return h.Dismissal != nil }
		if unit.Standing != fleet.Leaving && unit.Any(dismissed) && !unit.Any(forced) {
			proposals = append(proposals, remove(unit, events.RemovedOperator, Must))
		}
	}
	return proposals
}

func forced(h fleet.Host) bool { return h.Dismissal != nil && h.Dismissal.Force }
