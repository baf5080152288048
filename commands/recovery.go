package commands

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// recoverLostNodes restarts Ray, once, on a node that Ray has lost, and removes the node if that does
// not bring it back. A new head will never hear from the old workers, so they need not be waited for.
func (d *decision) recoverLostNodes() {
	for _, n := range d.unsteady {
		if n.leaving || n.Alive || n.Phase.Starting() || n.Phase == aggregate.Updating {
			continue
		}
		if !d.policy.CheckLiveness {
			n.reasons |= events.KeepLivenessOff
			n.useless = true
			continue
		}
		n.reasons |= events.KeepRecovering
		n.useless = n.useless || !d.policy.Updaters || n.kind == nil
		switch tried := n.Phase == aggregate.Recovering; {
		case tried && n.Update.InFlight:
		case tried && n.Update.Error != "":
			d.giveUpOn(n)
		case tried && n.Update.Exited.IsZero():
			d.update(n, events.UpdateRecover)
		case !tried && n.CutOff && !n.useless:
			d.update(n, events.UpdateRecover)
		case !d.overdue(n, n.Lost, d.policy.HeartbeatTimeout):
		case tried || n.useless:
			d.giveUpOn(n)
		default:
			d.update(n, events.UpdateRecover)
		}
	}
}

func (d *decision) giveUpOn(n *node) {
	reason := events.RemovedLostContact
	if n.Death == events.DeathPreempted {
		reason = events.RemovedPreempted
	}
	n.reasons &^= events.KeepRecovering
	n.useless = true
	d.remove(n, reason, evict)
}
