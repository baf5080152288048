package gate

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// endsNoOtherRaylet reports whether terminating the hosts is sure to end no other raylet's work. Where raylets do not
// name their instance, one that is matched to another node at the same address, or to none, may really run on this one.
// The check comes after the drain, so that two such nodes do not wait for each other.
func (g *gate) endsNoOtherRaylet(p rules.Proposal) bool {
	inDoubt := func(h fleet.Host) bool {
		exists := h.Instance.State != events.InstanceFailed && h.Missing.IsZero() && h.Phase != aggregate.Terminating
		return h.Instance.Loose && exists && h.Life.InstanceID == "" &&
			slices.ContainsFunc(g.State.Nodes(), func(other *aggregate.Node) bool {
				return mayRunOn(other, h.Node) && g.mayHaveWork(other)
			})
	}
	if p.Manner == rules.Force || !slices.ContainsFunc(p.Hosts, inDoubt) {
		return true
	}
	for _, host := range p.Hosts {
		g.rule(host, func(r *Ruling) { r.Holds |= events.KeepUnclearRaylet })
	}
	return false
}

func mayRunOn(raylet, node *aggregate.Node) bool {
	unowned := raylet.Instance.ID == ""
	switch {
	case raylet == node || !raylet.Alive || raylet.Life.Head || raylet.Life.InstanceID != "" && !unowned:
		return false
	case node.Instance.IP != "":
		return raylet.Life.IP == node.Instance.IP
	}
	return unowned && node.Joined.IsZero() && raylet.Created.Seq > node.Created.Seq
}

// mayHaveWork counts a raylet as in use until its idle timeout, as it may only be between two tasks.
func (g *gate) mayHaveWork(raylet *aggregate.Node) bool {
	if raylet.Phase.Leaving() && raylet.Removal.Evict {
		return false
	}
	return raylet.HasWork() || !g.Reached(raylet.LastUsed()+g.Policy.IdleTimeoutOf(g.Policy.Type(raylet.Type)))
}
