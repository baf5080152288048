package fleet

import (
	"cmp"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// ByExpendability puts first what costs least to lose: broken units and those that are due to go anyway, then
// requests, units that start or are lost, the longest idle, the least used, and last the pinned.
func ByExpendability(a, b *Unit) int {
	x, y := a.Hosts[0], b.Hosts[0]
	order := cmp.Compare(a.expendability(), b.expendability())
	if order == 0 && a.Standing == Idle && b.Standing == Idle {
		order = cmp.Compare(x.LastUsed(), y.LastUsed())
	}
	if order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(x.InUse.Accelerators(), y.InUse.Accelerators()),
		cmp.Compare(x.InUse.Get(events.CPU), y.InUse.Get(events.CPU)),
		cmp.Compare(y.ID, x.ID))
}

func (u *Unit) expendability() int {
	first, inUse := u.Hosts[0], u.Reasons.Has(events.KeepWork|events.KeepDrainRefused)
	switch {
	case u.Reasons.Has(events.KeepInterrupted):
		// It takes no new work, so it goes before any other that is in use.
		return 5
	case u.Reasons.Has(events.KeepPinned):
		return 7
	case inUse && first.Verdict.Wanted.OverLimit():
		// Once a busy unit is picked it stays picked, or its grace would begin again.
		return 5
	case inUse:
		return 6
	case u.Standing == Broken || u.Standing == Stalled || !first.Outdated.IsZero() || first.Dismissal != nil:
		return 1
	case first.Phase == aggregate.Requested:
		return 2
	case u.Standing == Coming:
		return 3
	}
	return 4
}
