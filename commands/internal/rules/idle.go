package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// idle removes the units that have been idle for longer than their timeout.
func idle(f *fleet.Fleet) (proposals []Proposal) {
	for i := range f.Units {
		if unit := &f.Units[i]; unit.Expired && !unit.Reasons.Has(kept) {
			reason := events.RemovedIdle
			if closedFor := unit.ClosedFor(); fleet.OpensForWork(closedFor) {
				reason = closedFor
			}
			proposals = append(proposals, remove(unit, reason, IfSpare))
		}
	}
	return proposals
}
