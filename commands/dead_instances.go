package commands

import "github.com/tidelog/tidelog/events"

// removeDeadInstances removes the nodes whose instances have failed, or have been missing from good
// listings for long enough. A vanished one is terminated too, in case the listings were wrong.
func (d *decision) removeDeadInstances() {
	for _, n := range d.unsteady {
		switch {
		case n.leaving:
		case n.Instance.State == events.InstanceFailed:
			n.useless = true
			d.remove(n, causeOfFailure(n), evict)
		case !n.Missing.IsZero() && !n.Alive:
			// A node that Ray hears from exists, whatever the listings say.
			d.Missing = true
			if d.state.Cluster().Provider.SeenFresh-n.Missing.Fresh >= d.policy.VanishTimeout {
				n.useless = true
				d.remove(n, events.RemovedVanished, evict)
			}
		}
	}
}

func causeOfFailure(n *node) events.RemovalReason {
	switch {
	case n.Instance.Preempted:
		return events.RemovedPreempted
	case n.Phase.Starting():
		return events.RemovedSetupFailed
	}
	return events.RemovedLostContact
}
