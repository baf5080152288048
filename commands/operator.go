package commands

import "github.com/tidelog/tidelog/events"

// obeyOperator removes the nodes that an operator has asked for. Force overrides doubt, pins and
// pauses, but not another autoscaler being in charge.
func (d *decision) obeyOperator() {
	for _, n := range d.unsteady {
		switch {
		case n.leaving || n.Dismissal == nil:
		case n.Dismissal.Force && !d.onlyWatching():
			d.begin(n, events.RemovedOperator, evict)
		default:
			d.remove(n, events.RemovedOperator, ifIdle)
		}
	}
}
