package fleet

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// The waits before a refused drain is tried again.
	firstDrainRetry, longestDrainRetry = 5 * time.Second, time.Minute
	// lostPatience is how long a lost node is counted on, however long heartbeat_timeout_s lets it stay.
	lostPatience = 2 * time.Minute
	// A node must be idle for yieldWindows settle windows before it gives up its place under a limit. Until then it may
	// only be between two tasks.
	yieldWindows = 8
	// longestGate is how long an instance may wait to be admitted. One that its queue has forgotten would otherwise
	// keep its type shut for ever.
	longestGate = 24 * time.Hour
)

// assess gives a worker its standing. The type may be nil.
func (f *Fleet) assess(h *Host, t *events.NodeType) {
	if !f.Fresh {
		h.Reasons |= events.KeepStaleView
	}
	if h.Phase.Leaving() {
		h.Standing, h.Fault = Leaving, h.Removal.Reason
		h.Doomed = h.Fault == events.RemovedInterrupted && h.Removal.Failures == 0
		return
	}
	if h.Door != events.DoorOpen {
		h.Reasons |= events.KeepClosed
	}
	switch {
	case h.Interruption != nil && f.assessInterrupted(h, t):
	case h.Phase.Starting():
		f.assessStarting(h, t)
	case h.Phase == aggregate.Updating && (h.Vacating != nil || !h.Alive):
		h.Standing, h.Reasons = Coming, h.Reasons|events.KeepUpdating
		if t == nil || !f.Policy.Updaters {
			h.Standing, h.Fault = Broken, events.RemovedOutdated
		}
	case h.Alive:
		f.assessAlive(h, t)
	default:
		f.assessLost(h, t)
	}
	switch {
	case h.Instance.State == events.InstanceFailed:
		h.breaks(causeOfFailure(h))
	case !h.Missing.IsZero() && !h.Alive:
		// A node that Ray hears from exists, whatever the listings say.
		f.NeedsListing = true
		if f.State.Cluster().Provider.SeenFresh-h.Missing.Fresh >= f.Policy.VanishTimeout {
			h.breaks(events.RemovedVanished)
		}
	}
	h.attention = h.Phase != aggregate.Running || h.Dismissal != nil || h.Instance.Delisted || !h.Outdated.IsZero() ||
		f.LacksCommands(h.Node, t) || f.LacksFiles(h.Node) || h.Closed()
}

func (h *Host) breaks(fault events.RemovalReason) {
	h.Standing, h.Fault, h.Due, h.NeedsRecovery, h.yields = Broken, fault, 0, false, false
	h.Reasons &^= events.KeepRecovering | events.KeepIdleTimeoutNotReached | events.KeepInterrupted
}

func causeOfFailure(h *Host) events.RemovalReason {
	switch {
	case h.Interruption != nil:
		return events.RemovedInterrupted
	case h.Instance.Preempted:
		return events.RemovedPreempted
	case h.Phase.Starting():
		return events.RemovedSetupFailed
	}
	return events.RemovedLostContact
}

// overdue is Overdue for a host that Ray lacks. It also records a deadline which has not come as the host's Due.
func (f *Fleet) overdue(h *Host, began aggregate.Moment, timeout time.Duration) bool {
	since, runs := f.State.AwaitedSince(began)
	if !runs {
		return false
	}
	if f.Overdue(since, timeout) {
		return true
	}
	if f.Fresh {
		h.dueBy(f.Deadline(since, timeout))
	}
	return false
}

func (f *Fleet) assessStarting(h *Host, t *events.NodeType) {
	h.Standing, h.Reasons, h.yields = Coming, h.Reasons|events.KeepStarting, true
	// Waiting for one of tidelog's own updaters says nothing about the node.
	queued := !h.Queued.IsZero() && f.Policy.Updaters && t != nil
	began, timeout := h.Created, f.Policy.StartTimeoutOf(t)+h.QueueTime+h.GateTime
	if !h.Gated.IsZero() {
		began, timeout = h.Gated, max(longestGate, f.Policy.StartTimeoutOf(t))
	}
	switch {
	case h.Update.Error != "":
		h.breaks(events.RemovedSetupFailed)
	case !queued && f.overdue(h, began, timeout):
		h.breaks(events.RemovedStartTimeout)
	case !h.Troubled.IsZero() && f.Overdue(h.Troubled, f.Policy.BlockedTimeout), f.slow(h):
		// A pod that cannot be scheduled may yet start, so it stays while other types are tried.
		h.Standing, h.Fault = Stalled, events.RemovedReplaced
	}
}

// slow is [aggregate.State.Slow], and also sets a wake-up for when that becomes true.
func (f *Fleet) slow(h *Host) bool {
	limit := f.Policy.SlowStart
	since, runs := f.State.AwaitedSince(h.StartBegan())
	return limit != nil && runs && f.Overdue(since, *limit+h.QueueTime) && f.State.Slow(h.Node)
}

// assessAlive goes by Ray's own idle flag. Free resources prove nothing: a node is busy with an actor that uses none,
// or with an object or a bundle.
func (f *Fleet) assessAlive(h *Host, t *events.NodeType) {
	if h.Phase == aggregate.Updating {
		h.Reasons |= events.KeepUpdating
	}
	if h.Activity != events.Idle {
		h.Reasons |= events.KeepBusy
	}
	if h.HasDriver() {
		h.Reasons |= events.KeepDriver
	}
	if h.Activity == events.Idle && h.IsOwner() {
		h.Reasons |= events.KeepOwner
	}
	if h.Reasons.Has(events.KeepWork) {
		h.Standing = Serving
		return
	}
	if h.Refusal != nil {
		retry := h.Refusal.At.Time + Backoff(h.Refusal.Count, firstDrainRetry, longestDrainRetry, h.Launch)
		if !f.Reached(retry) {
			h.Reasons |= events.KeepDrainRefused
			h.dueBy(retry)
		}
	}
	// Strictly longer, as in Ray, and log time counts milliseconds.
	timeout := f.Policy.IdleTimeoutOf(t)
	if due := h.spareSince() + timeout + time.Millisecond; !f.Reached(due) {
		h.Reasons |= events.KeepIdleTimeoutNotReached
		h.dueBy(due)
	}
	h.yields = f.Now.Time >= h.LastUsed()+yieldWindows*f.Policy.SettleWindow
}

// YieldsAt returns the log time from which an idle unit gives up its place.
func (f *Fleet) YieldsAt(unit *Unit) (at time.Duration) {
	for _, host := range unit.Hosts {
		at = max(at, host.LastUsed()+yieldWindows*f.Policy.SettleWindow)
	}
	return at
}

// assessLost decides when Ray is restarted on a node that Ray has lost, and gives the node up if one restart does not
// bring it back. A new head will never hear from the old workers, so they are restarted at once.
func (f *Fleet) assessLost(h *Host, t *events.NodeType) {
	h.Standing, h.Fault = Stalled, events.RemovedLostContact
	if h.Death == events.DeathPreempted {
		h.Fault = events.RemovedPreempted
	}
	if h.Refusal != nil && h.Refusal.Pending != "" {
		// Ray did not answer the drain, but the node has left it since.
		h.breaks(h.Refusal.Pending)
		return
	}
	givenUp := f.Overdue(h.Lost, lostPatience)
	if !f.Policy.CheckLiveness {
		h.Reasons, h.yields = h.Reasons|events.KeepLivenessOff, givenUp
		return
	}
	h.Reasons |= events.KeepRecovering
	tried := h.Phase == aggregate.Recovering
	recoverable := f.Policy.Updaters && t != nil && !h.KeepsDying()
	// It was tidelog's own drain, for an update that then failed or was cut off.
	vacated := h.Death == events.DeathIdleDrain && (h.Update.Error != "" || h.Update.Exited.Seq < h.Lost.Seq)
	switch {
	case tried && h.Update.InFlight:
		h.Standing = Coming
	case tried && h.Update.Error != "":
		h.breaks(h.Fault)
	case recoverable && ((tried && h.Update.Exited.IsZero()) || (!tried && (h.CutOff || vacated))):
		h.Standing, h.NeedsRecovery = Coming, true
	case f.overdue(h, h.Lost, f.Policy.HeartbeatTimeout):
		h.Standing, h.NeedsRecovery = Coming, true
		if tried || !recoverable {
			h.breaks(h.Fault)
		}
	case recoverable && !givenUp:
		h.Standing = Coming
	default:
		h.yields = givenUp
	}
}

// LacksCommands reports whether a node's mounts or commands have changed since it was set up.
func (f *Fleet) LacksCommands(node *aggregate.Node, t *events.NodeType) bool {
	return f.Policy.Updaters && t != nil && node.SetupHash != t.SetupHash
}

// LacksFiles reports whether the contents of the files that are kept in sync have changed.
func (f *Fleet) LacksFiles(node *aggregate.Node) bool {
	return f.Policy.Updaters && f.Policy.FilesHash != "" && node.FilesHash != f.Policy.FilesHash
}
