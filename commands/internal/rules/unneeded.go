package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// unneeded gives up the starting units that no plan has had a use for during an idle timeout.
func unneeded(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Standing > fleet.Stalled || unit.Reasons.Has(kept) || !unit.Reasons.Has(events.KeepStarting) {
			continue
		}
		timeout := f.UnneededTimeout(unit)
		needed := unit.Any(func(h fleet.Host) bool {
			if h.Phase.Starting() {
				return h.Unneeded.IsZero() || !f.Overdue(h.Unneeded, timeout)
			}
			return h.Reasons.Has(events.KeepIdleTimeoutNotReached)
		})
		if !needed {
			proposals = append(proposals, remove(unit, events.RemovedNotNeeded, IfSpare))
		}
	}
	return proposals
}
