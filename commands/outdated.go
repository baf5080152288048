package commands

import "github.com/tidelog/tidelog/events"

// replaceOutdated removes the nodes whose type is gone or has another node_config: as soon as they are
// idle, or after the grace period where one is set. The plan then replaces those that are needed.
func (d *decision) replaceOutdated() {
	if d.policy.ReadOnly {
		return
	}
	for _, n := range d.unsteady {
		if n.leaving || n.Outdated.IsZero() || (n.kind != nil && !d.policy.CheckOutdated) {
			continue
		}
		how := ifIdle
		if grace := d.policy.OutdatedGrace; grace != nil && d.overdue(n, n.Outdated, *grace) {
			how = evict
		}
		d.remove(n, events.RemovedOutdated, how)
	}
}
