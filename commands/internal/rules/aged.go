package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// aged removes the units that are older than max_node_age_s once they are idle. One that the plan still needs gets a
// successor first, and is spare once that has joined.
func aged(f *fleet.Fleet) (proposals []Proposal) {
	for i := 0; f.Policy.MaxNodeAge != nil && !f.Policy.ReadOnly && i < len(f.Units); i++ {
		switch unit := &f.Units[i]; {
		case !unit.Aged || unit.Standing > fleet.Serving || unit.Reasons.Has(events.KeepReplacement):
		case unit.Reasons.Has(kept):
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, Must))
		default:
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, IfSpare))
			if mayBeReplaced(f, unit) {
				proposals = append(proposals, remove(unit, events.RemovedMaxAge, AfterReplacement))
			}
		}
	}
	return proposals
}
