package commands

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// manner is how a living node is taken from Ray.
type manner int

const (
	// ifIdle lets Ray refuse.
	ifIdle manner = iota
	// evict removes the node whatever runs on it.
	evict
)

// The waits before a refused drain, and a failed terminate call, is tried again.
const (
	firstDrainRetry, longestDrainRetry         = 5 * time.Second, time.Minute
	firstTerminateRetry, longestTerminateRetry = 2 * time.Second, 2 * time.Minute
)

// remove begins a node's removal, unless something holds it. The verdict then says what does.
func (d *decision) remove(n *node, reason events.RemovalReason, how manner) {
	holds := d.removalHolds | n.reasons&events.KeepPinned
	if how == ifIdle {
		holds |= n.reasons & (events.KeepBusy | events.KeepDriver | events.KeepUpdating)
		if d.drainRefused(n) {
			holds |= events.KeepDrainRefused
		}
	}
	budgeted := reason == events.RemovedOutdated || (reason == events.RemovedLostContact && !n.CutOff)
	if budgeted && holds == 0 && d.budget <= 0 {
		holds = events.KeepRemovalBudget
	}
	if holds != 0 {
		n.reasons |= holds
		if n.wanted == "" {
			n.wanted = reason
		}
		return
	}
	if budgeted {
		d.budget--
	}
	d.begin(n, reason, how)
}

// begin drains a node that Ray knows, and terminates any other.
func (d *decision) begin(n *node, reason events.RemovalReason, how manner) {
	if n.Alive && d.fresh && n.Instance.State != events.InstanceFailed {
		d.emit(&events.Drain{Node: n.ID, Reason: reason, Evict: how == evict})
	} else {
		d.emit(&events.Terminate{Node: n.ID, Reason: reason})
	}
	n.leaving, n.reasons, n.due, n.wanted = true, 0, 0, reason
	if n.kind != nil && n.FailsToStart(reason) {
		// The fold starts the type's back-off with this command. It must hold for the rest of this decision too.
		n.kind.retry = max(n.kind.retry, d.now.Time+time.Millisecond)
		d.wakeAt(n.kind.retry)
	}
}

// drainRefused reports whether an idle node's last drain failed too recently to ask again.
func (d *decision) drainRefused(n *node) bool {
	if n.Refusal == nil || !n.Alive {
		return false
	}
	retry := n.Refusal.At.Time + Backoff(n.Refusal.Count, firstDrainRetry, longestDrainRetry, n.Launch)
	if d.reached(retry) {
		return false
	}
	n.dueBy(retry)
	return true
}

// finishRemovals carries on with the removals whose last call failed or had no outcome.
func (d *decision) finishRemovals() {
	for _, n := range d.unsteady {
		switch {
		case n.Phase == aggregate.Terminating:
			d.retryTerminate(n)
		case n.leaving:
			n.wanted = n.Removal.Reason
		case !n.Alive && n.Refusal != nil && n.Refusal.Pending != "":
			// Ray did not answer the drain, but the node has left it since.
			d.remove(n, n.Refusal.Pending, evict)
		}
	}
}

func (d *decision) retryTerminate(n *node) {
	removal := &n.Removal
	n.wanted = removal.Reason
	if removal.Failures > 0 {
		n.reasons |= events.KeepTerminationFailing
	}
	if removal.InFlight || n.Instance.ID == "" {
		return
	}
	retry := removal.FailedAt.Time + Backoff(removal.Failures, firstTerminateRetry, longestTerminateRetry, n.Launch)
	if removal.Failures > 0 && !d.reached(retry) {
		n.dueBy(retry)
		return
	}
	d.finish(n)
}

// finish terminates a node that Ray has given up or never had. Pins and pauses come too late for it,
// as it can do no more work.
func (d *decision) finish(n *node) {
	holds := d.removalHolds &^ events.KeepPaused
	if n.Dismissal != nil && n.Dismissal.Force {
		holds &= events.KeepReadOnly
	}
	if n.reasons |= holds; holds == 0 {
		d.emit(&events.Terminate{Node: n.ID, Reason: n.Removal.Reason})
	}
}

// terminateDrained terminates the nodes that Ray has given up. The hosts of a replica go together, unless one is evicted.
func (d *decision) terminateDrained() {
	var drained []*node
	for _, n := range d.unsteady {
		if n.Phase == aggregate.Draining && !n.Removal.InFlight {
			drained = append(drained, n)
		}
	}
	if len(drained) == 0 {
		return
	}
	unready := d.replicasWhere(func(n *node) bool { return n.Alive && (!n.Phase.Leaving() || n.Removal.InFlight) })
	for _, n := range drained {
		switch {
		case unready[n.Instance.Replica] && !n.Removal.Evict:
			n.reasons |= events.KeepReplicaInUse
		case !n.Removal.Evict && d.state.Cluster().Ray.SeenAt < n.Removal.Drained:
			// Ray also accepts the drain of a life that has ended, so look once more for a new one on the node.
			d.Settling = true
		default:
			d.finish(n)
		}
	}
}

// replicasWhere returns the multi-host replicas of which some host meets a condition.
func (d *decision) replicasWhere(condition func(*node) bool) map[string]bool {
	replicas := map[string]bool{}
	for _, n := range d.workers {
		if n.kind != nil && n.kind.Hosts > 1 && n.Instance.Replica != "" && condition(n) {
			replicas[n.Instance.Replica] = true
		}
	}
	return replicas
}
