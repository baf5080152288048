package rules

import (
	"cmp"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// inTheWay offers the places of idle, starting, blocked and lost units, in case the plan needs another type at a limit.
func inTheWay(f *fleet.Fleet) (proposals []Proposal) {
	if f.LaunchesPaused || f.RemovalsPaused || (len(f.State.Demands()) == 0 && !room.HasMinimums(f)) {
		return nil
	}
	for i := range f.Units {
		unit := &f.Units[i]
		reasons := unit.Reasons
		if unit.Standing == fleet.Idle && !unit.Aged {
			// A successor that has joined only waits for work.
			reasons &^= events.KeepReplacement
		}
		switch {
		case unit.Standing > fleet.Stalled || reasons.Has(kept):
		case unit.Yields:
			proposals = append(proposals, remove(unit, cmp.Or(unit.Fault, events.RemovedReplaced), IfInTheWay))
		case unit.Standing == fleet.Idle:
			f.WakeAt(f.YieldsAt(unit))
		}
	}
	return proposals
}
