package commands

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// runUpdaters sets new nodes up, then updates in place those whose mounts or commands have changed.
// An updater that a restart cut off runs again.
func (d *decision) runUpdaters() {
	if !d.policy.Updaters {
		return
	}
	for _, n := range d.unsteady {
		ready := n.Phase == aggregate.Booting && n.Instance.State == events.InstanceRunning
		if (ready || n.Phase == aggregate.SettingUp) && n.Update.Error == "" {
			d.update(n, events.UpdateSetup)
		}
	}
	for _, n := range d.workers {
		switch {
		case n.kind == nil || n.Update.InFlight:
		case n.Phase == aggregate.Updating:
			d.update(n, n.Update.Mode)
		case n.Phase != aggregate.Running || !n.Alive || n.wanted != "":
		case n.SetupHash != n.kind.SetupHash:
			d.updateAfterBackoff(n, events.UpdateInPlace)
		case n.FilesHash != d.policy.FilesHash && d.policy.FilesHash != "":
			d.updateAfterBackoff(n, events.UpdateSync)
		}
	}
}

// updateAfterBackoff retries a failed update later and later. The node stays: it still does its work.
func (d *decision) updateAfterBackoff(n *node, mode events.UpdateMode) {
	last := &n.Update
	edited := d.state.Cluster().Configured.Seq > last.Exited.Seq
	if last.Failures == 0 || edited || d.reached(last.Exited.Time+Backoff(last.Failures, d.policy.BackoffMin, d.policy.BackoffMax, last.ID)) {
		d.update(n, mode)
	}
}

func (d *decision) update(n *node, mode events.UpdateMode) {
	if n.leaving || n.kind == nil || n.Update.InFlight || !d.mayAct() || d.updaters >= d.policy.MaxConcurrentUpdates {
		return
	}
	d.updaters++
	d.emit(&events.Update{ID: d.nextID(), Node: n.ID, Mode: mode})
	if mode == events.UpdateInPlace || mode == events.UpdateSync {
		n.reasons |= events.KeepUpdating
	}
}
