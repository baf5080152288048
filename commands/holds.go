package commands

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// readHolds finds what stops all launches or all removals: doubt, a pause, or someone else being in charge.
func (d *decision) readHolds() {
	cluster := d.state.Cluster()
	paused := func(hold *aggregate.Hold) bool {
		if hold.InForce(d.now) {
			d.wakeAt(hold.Until)
			return true
		}
		return d.policy.Suspended
	}
	if d.onlyWatching() {
		d.removalHolds, d.launchHold = events.KeepReadOnly, events.WaitReadOnly
	}
	if paused(cluster.RemovalsPaused) {
		d.removalHolds |= events.KeepPaused
	}
	if paused(cluster.LaunchesPaused) {
		d.launchHold = events.WaitPaused
	}
	if !d.fresh {
		d.removalHolds |= events.KeepStaleView
		d.launchHold = events.WaitStaleView
		return
	}
	d.wakeAt(min(d.state.FreshUntil(events.ViewRay), d.state.FreshUntil(events.ViewProvider)))
}

// onlyWatching reports whether someone else sizes the cluster.
func (d *decision) onlyWatching() bool { return d.policy.ReadOnly || d.state.Cluster().Rival != "" }

// mayAct reports whether updaters and reports may run. A pause does not stop them.
func (d *decision) mayAct() bool { return d.fresh && !d.onlyWatching() }

// readBudget works out how many lost or outdated nodes may go now. A wrong view or a slip in the
// config then costs a share of the fleet a minute, and not all of it at once.
func (d *decision) readBudget() {
	d.budget = max(1, len(d.workers)*d.policy.RemovalBudgetPercent/100)
	for _, at := range d.state.Cluster().BudgetSpent {
		if !d.reached(at + aggregate.BudgetPeriod) {
			d.budget--
		}
	}
}
