package room

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Surplus is a unit above a limit.
type Surplus struct {
	Unit  *fleet.Unit
	Limit events.RemovalReason
}

// Excess picks the most expendable units above each type's limit, and then above the cluster's, where it spares the
// minimums for as long as it can. A pinned unit still counts, so another goes in its place.
func Excess(f *fleet.Fleet) (excess []Surplus) {
	space, have := limits(f), make([]int, len(f.Types))
	for i := range f.Units {
		if unit := &f.Units[i]; staying(unit) {
			space.take(unit, places(unit))
		}
	}
	if space.Slots >= 0 && !slices.ContainsFunc(space.ByType, func(room int) bool { return room < 0 }) {
		return nil
	}
	var units []*fleet.Unit
	for i := range f.Units {
		if unit := &f.Units[i]; staying(unit) {
			units = append(units, unit)
			have = addCounted(have, unit, 1)
		}
	}
	slices.SortStableFunc(units, fleet.ByExpendability)
	pick := func(limit events.RemovalReason, above func(*fleet.Unit) bool) {
		units = slices.DeleteFunc(units, func(unit *fleet.Unit) bool {
			if !above(unit) {
				return false
			}
			space.take(unit, -places(unit))
			excess, have = append(excess, Surplus{unit, limit}), addCounted(have, unit, -1)
			return true
		})
	}
	overTypeLimit := func(u *fleet.Unit) bool { return u.Type != nil && space.ByType[u.TypeIndex] < 0 }
	pick(events.RemovedMaxWorkersPerType, overTypeLimit)
	pick(events.RemovedMaxWorkers, func(u *fleet.Unit) bool {
		forMinimum := u.Type != nil && u.Counts() && have[u.TypeIndex]-u.Size() < u.Type.MinWorkers
		return space.Slots < 0 && !forMinimum
	})
	pick(events.RemovedMaxWorkers, func(*fleet.Unit) bool { return space.Slots < 0 })
	return excess
}

// staying reports whether a unit counts towards an excess. A delisted host does not, as delisting it is what lowered
// the limit. Nor does an interrupted unit or what is left of it, as its replacement may be launched above the limit.
func staying(unit *fleet.Unit) bool {
	remains := func(h fleet.Host) bool { return h.PeerInterrupted || (h.Interruption != nil && !h.Alive) }
	interrupted := unit.Doomed || (unit.Standing >= fleet.Stalled && unit.Any(remains))
	return unit.Standing != fleet.Leaving && !unit.Delisted && !interrupted && places(unit) > 0
}

// places counts a unit's hosts, without those whose instances have failed. Ray may show such a host as busy for half a
// minute more, and its replacement must not be removed as the excess.
func places(unit *fleet.Unit) int {
	count := len(unit.Hosts)
	for i := 0; unit.Standing == fleet.Broken && i < len(unit.Hosts); i++ {
		if unit.Hosts[i].Instance.State == events.InstanceFailed {
			count--
		}
	}
	return count
}

func addCounted(have []int, unit *fleet.Unit, sign int) []int {
	if unit.Type != nil && unit.Counts() {
		have[unit.TypeIndex] += sign * unit.Size()
	}
	return have
}
