package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// operator removes what an operator has asked for. Force ends the work of the named host alone, unless that
// is of a slice, which can only be deleted whole.
func operator(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Slice && unit.Any(forced) {
			proposal := remove(unit, events.RemovedOperator, Must)
			proposal.Manner = Force
			proposals = append(proposals, proposal)
			continue
		}
		for i, host := range unit.Hosts {
			if forced(host) {
				proposals = append(proposals, Proposal{
					Unit: unit, Hosts: unit.Hosts[i : i+1], Reason: events.RemovedOperator, Manner: Force,
				})
			}
		}
		dismissed := func(h fleet.Host) bool { return h.Dismissal != nil }
		if unit.Standing != fleet.Leaving && unit.Any(dismissed) && !unit.Any(forced) {
			proposals = append(proposals, dismiss(f, unit))
		}
	}
	return proposals
}

func forced(h fleet.Host) bool { return h.Dismissal != nil && h.Dismissal.Force }

// dismiss evicts once the time that the operator gave has run out.
func dismiss(f *fleet.Fleet, unit *fleet.Unit) Proposal {
	proposal := remove(unit, events.RemovedOperator, Must)
	for _, host := range unit.Hosts {
		switch {
		case !host.DismissedWithin() || !f.Fresh:
		case f.Overdue(host.Dismissal.At, host.Dismissal.Within):
			proposal.Manner = Evict
		default:
			proposal.GraceEnds = f.Deadline(host.Dismissal.At, host.Dismissal.Within)
		}
	}
	return proposal
}
