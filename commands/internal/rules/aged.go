package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// aged removes the units that are older than max_node_age_s once they are idle. One that the plan still needs gets a
// successor first, and is spare once that has joined.
func aged(f *fleet.Fleet) (proposals []Proposal) {
	if f.Policy.MaxNodeAge == nil || f.Policy.ReadOnly {
		return nil
	}
	early := succeededBeforeClosing(f)
	for i := range f.Units {
		unit := &f.Units[i]
		switch {
		case !unit.Aged || unit.Standing > fleet.Serving:
			continue
		case !unit.Counts():
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, Must))
			continue
		case unit.Reasons.Has(events.KeepReplacement):
			continue
		case !unit.Reasons.Has(kept):
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, IfSpare))
		case !early[unit]:
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, Must))
			continue
		}
		if mayBeReplaced(f, unit) {
			proposals = append(proposals, remove(unit, events.RemovedMaxAge, AfterReplacement))
		}
	}
	return proposals
}

// succeededBeforeClosing returns the busy aged units that must get a successor before they are closed: min_workers
// needs them, and the limits have room for one.
func succeededBeforeClosing(f *fleet.Fleet) map[*fleet.Unit]bool {
	if !f.Policy.Consolidate || !room.HasMinimums(f) {
		return nil
	}
	early, space := map[*fleet.Unit]bool{}, room.Count(f, make([]bool, len(f.Units)))
	unreplaced := func(unit *fleet.Unit) bool { return unit.Aged && !unit.Reasons.Has(events.KeepReplacement) }
	above := room.AboveMinimum(f, unreplaced)
	for i := range f.Units {
		unit := &f.Units[i]
		busy := unit.Standing == fleet.Serving && !unit.Reasons.Has(events.KeepPinned|events.KeepReplacement)
		if !unit.Aged || !busy || unit.Type == nil || !closable(f, unit) || above[unit.TypeIndex] >= 0 {
			continue
		}
		if left, _ := space.Limit(space.Now, unit.TypeIndex); left >= unit.Size() {
			early[unit] = true
			above[unit.TypeIndex] += unit.Size()
		}
	}
	return early
}
