package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

const (
	// underUse is the share in use below which a unit may be closed.
	underUse = 0.75
	// A unit stays open for firstRest after it has joined or been reopened for work. That doubles with each closing
	// that was in vain.
	firstRest, longestRest = 30 * time.Second, 30 * time.Minute
)

// underUsed closes the under-used units whose load the open nodes have room for as well. Ray spreads tasks over all
// nodes, so a few tasks would otherwise keep every node.
func underUsed(f *fleet.Fleet, others []Proposal) (proposals []Proposal) {
	if !f.Policy.Consolidate {
		return nil
	}
	going := map[*fleet.Unit]bool{}
	for _, other := range others {
		going[other.Unit] = true
	}
	above := room.AboveMinimum(f, func(unit *fleet.Unit) bool { return going[unit] })
	prices := pricesOf(f)
	open := newOpenRoom(f, going, prices)
	for _, unit := range candidates(f, going, prices) {
		switch {
		case above[unit.TypeIndex] < unit.Size():
			continue
		case unit.ClosedFor() == "" && open.takesOver(unit):
			open.close(unit)
		case unit.ClosedFor() == "" || (unit.Standing == fleet.Serving && !open.existsFor(unit)):
			continue
		}
		above[unit.TypeIndex] -= unit.Size()
		proposals = append(proposals, closing(unit, events.RemovedConsolidated, IfUnused))
	}
	return proposals
}

// candidates returns the units that are closed, and then those that could be: lowest priority first, then the most
// expensive, then the emptiest.
func candidates(f *fleet.Fleet, going map[*fleet.Unit]bool, prices []float64) []*fleet.Unit {
	type candidate struct {
		*fleet.Unit
		open            int
		price, fullness float64
	}
	var found []candidate
	for i := range f.Units {
		unit := &f.Units[i]
		stays := unit.Reasons.Has(events.KeepPinned|events.KeepDriver) || unit.Predecessor != nil
		if unit.Type == nil || going[unit] || stays || !closable(f, unit) {
			continue
		}
		each := candidate{Unit: unit, price: prices[unit.TypeIndex], fullness: fullness(unit)}
		switch {
		case unit.ClosedFor() == events.RemovedConsolidated:
			found = append(found, each)
		case unit.ClosedFor() == "" && each.fullness < underUse && !unit.Expired && hasRested(f, unit):
			each.open = 1
			found = append(found, each)
		}
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.open, b.open), cmp.Compare(a.Type.Priority, b.Type.Priority),
			cmp.Compare(b.price, a.price), cmp.Compare(a.fullness, b.fullness), cmp.Compare(b.Index, a.Index))
	})
	units := make([]*fleet.Unit, len(found))
	for i := range found {
		units[i] = found[i].Unit
	}
	return units
}

func pricesOf(f *fleet.Fleet) []float64 {
	resources := make([]events.Resources, len(f.Types))
	for i, t := range f.Types {
		resources[i] = t.Resources.Max(f.State.Type(t.Name).Learnt)
	}
	return packing.Prices(f.Types, resources)
}

func hasRested(f *fleet.Fleet, unit *fleet.Unit) bool {
	return !unit.Any(func(h fleet.Host) bool {
		rest := fleet.Doubled(firstRest, h.Resize.InVain, longestRest)
		return h.Door != events.DoorOpen || !f.Reached(max(h.LifeBegan().Time, h.Resize.Needed.Time)+rest)
	})
}

func capacityOf(unit *fleet.Unit) (total events.Resources) {
	for _, host := range unit.Hosts {
		total = total.Plus(host.Life.Total)
	}
	return total
}

// useOf leaves out objects, which stay where they are.
func useOf(unit *fleet.Unit) (inUse events.Resources) {
	for _, host := range unit.Hosts {
		inUse = inUse.Plus(host.InUse)
	}
	return inUse.With(events.ObjectStoreMemory, 0)
}

// fullness is the largest share in use of a unit's CPUs, memory and accelerators.
func fullness(unit *fleet.Unit) (share float64) {
	total := capacityOf(unit)
	for _, each := range useOf(unit) {
		if each.Name == events.CPU || each.Name == events.Memory || events.IsAccelerator(each.Name) {
			share = max(share, float64(each.Amount)/float64(max(1, total.Get(each.Name))))
		}
	}
	return share
}
