package rules

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// fallback moves work back to a preferred type. A unit that has run for return_to_preferred_s gets a successor, if the
// plan finds such a type, and goes as soon as it is idle once that has joined.
func fallback(f *fleet.Fleet) (proposals []Proposal) {
	if f.Policy.ReturnToPreferred == nil || f.Policy.ReadOnly {
		return nil
	}
	above := room.AboveMinimum(f, func(*fleet.Unit) bool { return false })
	for _, succeeded := range []bool{true, false} {
		for i := range f.Units {
			unit := &f.Units[i]
			eligible := unit.Type != nil && unit.Standing <= fleet.Serving && above[unit.TypeIndex] >= unit.Size()
			if !eligible || hasSuccessor(f, unit) != succeeded {
				continue
			}
			switch {
			case !succeeded && !isDueToReturn(f, unit):
				continue
			case !succeeded:
				proposals = append(proposals, remove(unit, events.RemovedReplaced, AfterReplacement))
			case unit.Successor.Standing > fleet.Serving:
			case unit.Reasons.Has(kept):
				proposals = append(proposals, remove(unit, events.RemovedReplaced, Must))
			default:
				proposals = append(proposals, remove(unit, events.RemovedReplaced, IfSpare))
			}
			above[unit.TypeIndex] -= unit.Size()
		}
	}
	return proposals
}

// hasSuccessor is false again once the successor has filled up with other work, and the unit is still needed beside it.
func hasSuccessor(f *fleet.Fleet, unit *fleet.Unit) bool {
	next := unit.Successor
	if next == nil || next.TypeIndex == unit.TypeIndex {
		return false
	}
	const half = 0.5
	bothNeeded := unit.ClosedFor() == "" && fullness(next) >= half && fullness(unit) >= half
	return !bothNeeded || !f.HasRunFor(next, f.Policy.ReturnToPreferred)
}

// isDueToReturn leaves out the units that would outlast a successor: actors, groups and drivers do not move.
func isDueToReturn(f *fleet.Fleet, unit *fleet.Unit) bool {
	settled := func(h events.Holder) bool { return h.Kind != events.HolderTask && h.Kind != events.HolderObjects }
	movable := !unit.Any(func(h fleet.Host) bool { return slices.ContainsFunc(h.Holders, settled) })
	if !movable || fullness(unit) == 0 || unit.ClosedFor() != "" || unit.Reasons.Has(events.KeepPinned) {
		return false
	}
	first, every := unit.Hosts[0], *f.Policy.ReturnToPreferred
	return f.HasRunFor(unit, &every) && (first.Successors == 0 || f.Reached(first.Succeeded+returnPause(first, every)))
}

// returnPause is the wait before the next try. It doubles with each successor that joined in vain. A refused launch
// costs nothing, and does not lengthen it.
func returnPause(host fleet.Host, every time.Duration) time.Duration {
	return max(every, fleet.Doubled(every, host.Outlasted, longestReplacementRetry))
}
