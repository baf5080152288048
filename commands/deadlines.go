package commands

import "github.com/tidelog/tidelog/events"

// enforceStartDeadlines removes the nodes that will not join: their set-up failed, or their time is up.
// One that only reports a problem, such as a pod that cannot be scheduled, may yet start, so it stays
// while other types are tried.
func (d *decision) enforceStartDeadlines() {
	for _, n := range d.unsteady {
		switch {
		case n.leaving || !n.Phase.Starting():
		case n.Update.Error != "":
			n.useless = true
			d.remove(n, events.RemovedSetupFailed, evict)
		case d.overdue(n, n.Created, d.startTimeout(n.kind)):
			n.useless = true
			d.remove(n, events.RemovedStartTimeout, evict)
		case !n.Troubled.IsZero() && n.kind != nil && d.overdue(nil, n.Troubled, d.policy.BlockedTimeout):
			n.useless, n.kind.blocked = true, true
		}
	}
}
