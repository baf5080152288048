package commands

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// enforceMaximums removes the workers above a type's limit, and then above the cluster's. The latter
// leaves room for every type's min_workers. Busy nodes go only when no other can.
func (d *decision) enforceMaximums() {
	total := d.countStaying()
	over := false
	for _, t := range d.types {
		total += max(0, t.MinWorkers-t.staying)
		over = over || t.staying > t.MaxWorkers
	}
	if !over && total <= d.policy.MaxWorkers {
		return
	}
	victims := d.workersWhere(func(n *node) bool { return !n.reasons.Has(events.KeepPinned) })
	slices.SortStableFunc(victims, byExpendability)
	for _, n := range victims {
		if n.kind != nil && n.kind.staying > n.kind.MaxWorkers {
			d.removeExcess(n, events.RemovedMaxWorkersPerType)
			total--
		}
	}
	for _, n := range victims {
		if total > d.policy.MaxWorkers && !n.leaving && (n.kind == nil || n.kind.staying > n.kind.MinWorkers) {
			d.removeExcess(n, events.RemovedMaxWorkers)
			total--
		}
	}
}

func (d *decision) removeExcess(n *node, reason events.RemovalReason) {
	how := ifIdle
	if n.reasons.Has(events.KeepBusy|events.KeepDriver|events.KeepUpdating) || n.Refusal != nil {
		how = evict
	}
	d.remove(n, reason, how)
	// Even if something holds it for now, the plan must not count on it.
	n.leaving = true
	if n.kind != nil {
		n.kind.staying--
	}
}

// byExpendability puts first what costs least to lose: requests, then nodes that start or are lost,
// then the longest idle, then the least used. The hosts of a replica stand together.
func byExpendability(a, b *node) int {
	rank := func(n *node) int {
		switch {
		case n.Phase == aggregate.Requested:
			return 0
		case !n.Alive:
			return 1
		case !n.reasons.Has(events.KeepBusy|events.KeepDriver) && n.Refusal == nil:
			return 2
		}
		return 3
	}
	order := cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Instance.Replica, b.Instance.Replica))
	if rank(a) == 2 {
		order = cmp.Or(order, cmp.Compare(a.LastUsed(), b.LastUsed()))
	}
	return cmp.Or(order,
		cmp.Compare(a.InUse.Get(events.GPU), b.InUse.Get(events.GPU)),
		cmp.Compare(a.InUse.Get(events.CPU), b.InUse.Get(events.CPU)),
		cmp.Compare(b.ID, a.ID))
}
