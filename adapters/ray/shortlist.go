package ray

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// A list has at most maxHolders entries. Holders of accelerators may extend it to maxWithAccelerators.
const maxHolders, maxWithAccelerators = 8, 16

var kindOrder = []events.HolderKind{
	events.HolderDriver, events.HolderActor, events.HolderPlacementGroup, events.HolderTask, events.HolderObjects,
}

// compareHolders ignores counts, which change. Within a kind, what an ended job left behind comes first.
func compareHolders(a, b events.Holder) int {
	order := cmp.Or(
		cmp.Compare(slices.Index(kindOrder, a.Kind), slices.Index(kindOrder, b.Kind)),
		trueFirst(a.JobEnded, b.JobEnded), trueFirst(a.Detached, b.Detached),
		strings.Compare(a.Job, b.Job), strings.Compare(a.Class, b.Class), strings.Compare(a.Name, b.Name),
		strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.ID, b.ID), strings.Compare(a.App, b.App),
	)
	if order != 0 {
		return order
	}
	return strings.Compare(a.Resources.String(), b.Resources.String())
}

// weight is how much of a node a holder takes: its accelerators, and its largest share of any resource.
func weight(holder events.Holder, total events.Resources) (accelerators, share float64) {
	// A group's resources are a sum already. The number of tasks changes by the second, and the list must not.
	copies := 1.0
	if holder.Kind == events.HolderActor {
		copies = float64(holder.Count)
	}
	for _, need := range holder.Resources {
		share = max(share, need.Amount.Float()/max(amountIn(total, need.Name), need.Amount).Float())
	}
	return copies * holder.Resources.Accelerators().Float(), copies * share
}

func heaviestFirst(holders []events.Holder, total events.Resources) []events.Holder {
	type weighed struct {
		at                  int
		accelerators, share float64
	}
	order := make([]weighed, len(holders))
	for i, holder := range holders {
		accelerators, share := weight(holder, total)
		order[i] = weighed{i, accelerators, share}
	}
	slices.SortFunc(order, func(a, b weighed) int {
		return cmp.Or(cmp.Compare(b.accelerators, a.accelerators), cmp.Compare(b.share, a.share), a.at-b.at)
	})
	sorted := make([]events.Holder, len(holders))
	for i, each := range order {
		sorted[i] = holders[each.at]
	}
	return sorted
}

// shortlist sorts holders and keeps those that reserve most. It keeps at least one of each kind, for running jobs and
// for ended ones.
func shortlist(holders []events.Holder, total events.Resources) []events.Holder {
	slices.SortFunc(holders, compareHolders)
	if len(holders) <= maxHolders {
		return holders
	}
	var kept, others []events.Holder
	for _, holder := range heaviestFirst(holders, total) {
		sameSort := func(h events.Holder) bool { return h.Kind == holder.Kind && h.JobEnded == holder.JobEnded }
		if slices.ContainsFunc(kept, sameSort) {
			others = append(others, holder)
		} else {
			kept = append(kept, holder)
		}
	}
	for _, holder := range others {
		if len(kept) < maxHolders || (len(kept) < maxWithAccelerators && holder.Resources.Accelerators() > 0) {
			kept = append(kept, holder)
		}
	}
	slices.SortFunc(kept, compareHolders)
	return kept
}
