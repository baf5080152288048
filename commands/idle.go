package commands

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// uses are the reasons that the plan gives for a node.
const uses = events.KeepMinWorkers | events.KeepRequestedResources | events.KeepPendingPlacementGroup | events.KeepPendingDemand

// startIdleClocks finds the workers that have been idle for longer than their timeout. Idle means that
// Ray says so and no driver runs there; free resources alone prove nothing.
func (d *decision) startIdleClocks() {
	multiHost := false
	for _, n := range d.workers {
		if n.leaving || !n.Alive || n.Phase != aggregate.Running || n.reasons.Has(events.KeepBusy|events.KeepDriver) {
			continue
		}
		if d.drainRefused(n) {
			n.reasons |= events.KeepDrainRefused
		}
		// Strictly longer, as in Ray, and log time counts milliseconds.
		if due := n.LastUsed() + d.idleTimeout(n) + time.Millisecond; !d.reached(due) {
			n.reasons |= events.KeepIdleTimeoutNotReached
			n.dueBy(due)
			continue
		}
		n.expired = !n.reasons.Has(events.KeepPinned | events.KeepDrainRefused)
		multiHost = multiHost || n.Instance.Replica != ""
	}
	if multiHost {
		d.keepReplicas(func(n *node) bool { return !n.expired })
	}
}

// keepReplicas keeps every expired host of a replica in which some host is in use.
func (d *decision) keepReplicas(inUse func(*node) bool) {
	kept := d.replicasWhere(func(n *node) bool { return !n.leaving && (n.Alive || n.Phase.Starting()) && inUse(n) })
	if len(kept) == 0 {
		return
	}
	for _, n := range d.workers {
		if n.expired && kept[n.Instance.Replica] && !inUse(n) {
			n.expired = false
			n.reasons |= events.KeepReplicaInUse
		}
	}
}

// removeIdle drains the expired workers that the plan can do without.
func (d *decision) removeIdle() {
	d.keepReplicas(func(n *node) bool { return !n.expired })
	for _, n := range d.workers {
		if n.expired {
			d.remove(n, events.RemovedIdle, ifIdle)
		}
	}
}

// cancelUnneeded gives up the starting nodes that no plan has had a use for during an idle timeout.
func (d *decision) cancelUnneeded() {
	needed := d.replicasWhere(func(n *node) bool { return !n.leaving && (n.reasons.Has(uses) || n.Alive) })
	for _, n := range d.unsteady {
		if n.leaving || !n.Phase.Starting() || n.reasons.Has(uses) || needed[n.Instance.Replica] {
			continue
		}
		since := n.Unneeded
		if since.IsZero() {
			since = d.now
		}
		// Demand flickers while Ray moves it between queues, so even a timeout of zero waits that out.
		if d.overdue(n, since, max(d.idleTimeout(n), 2*d.policy.SettleWindow, time.Millisecond)) {
			d.remove(n, events.RemovedNotNeeded, evict)
		}
	}
}
