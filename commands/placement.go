package commands

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// placeDemand packs the request, the groups and the tasks onto the nodes at hand and onto new ones.
// Afterwards a node is expired only if the plan can do without it.
func (d *decision) placeDemand() {
	problem := packing.Problem{Slots: d.policy.MaxWorkers - d.countStaying(), ConserveGPUs: d.policy.ConserveGPUs}
	for _, t := range d.types {
		room := t.MaxWorkers/t.hosts()*t.hosts() - t.staying
		if t.unavailable() {
			room = -1
		}
		problem.Types = append(problem.Types, packing.Type{
			Resources: t.resources, Labels: t.labels, Price: t.PricePerHour, Priority: t.Priority,
			Have: t.staying, Min: t.MinWorkers, Room: room,
		})
	}
	for i := range d.works {
		problem.Works = append(problem.Works, d.works[i].Work)
	}
	if d.offered = d.takingWork(); len(d.offered) > 0 {
		problem.Nodes = make([]packing.Node, len(d.offered))
	}
	for i, n := range d.offered {
		problem.Nodes[i] = d.asBin(n)
		problem.Nodes[i].Earlier = d.earlierLoads(n)
	}
	d.plan = packing.Solve(problem)
	d.relieveIdleGPUs(problem)

	for i, n := range d.offered {
		n.expired = d.plan.Released[i]
		d.noteLoads(n, d.plan.Loads[i])
	}
	for w, left := range d.plan.Unserved {
		d.works[w].of.unserved = d.works[w].of.unserved || left > 0
	}
	d.keepBlocked()
}

// takingWork returns the nodes that can take work, in the order in which they should: those that run
// and stay, the expired ones (without GPUs first, and from the most recently used on), and those that have yet to join.
// With no work, only the expired ones are of interest.
func (d *decision) takingWork() []*node {
	var staying, expired, starting []*node
	for i := range d.nodes {
		switch n := &d.nodes[i]; {
		case n.expired:
			expired = append(expired, n)
		case len(d.works) == 0 || n.leaving || n.useless:
		case n.Alive && n.Activity != events.Draining:
			staying = append(staying, n)
		case !n.Alive && n.kind != nil:
			starting = append(starting, n)
		}
	}
	slices.SortStableFunc(expired, func(a, b *node) int {
		return cmp.Or(cmp.Compare(min(1, a.Life.Total.Get(events.GPU)), min(1, b.Life.Total.Get(events.GPU))),
			cmp.Compare(a.Instance.Replica, b.Instance.Replica), cmp.Compare(b.LastUsed(), a.LastUsed()))
	})
	return slices.Concat(staying, expired, starting)
}

func (d *decision) asBin(n *node) packing.Node {
	bin := packing.Node{Type: packing.NoType, Running: n.Alive, Releasable: n.expired}
	if n.kind != nil {
		bin.Type = n.kind.index
	}
	if !n.Alive {
		bin.Total, bin.Labels = n.kind.resources, n.kind.labels
		return bin
	}
	bin.Total, bin.Labels = n.Life.Total, n.Life.Labels
	if !d.justJoined(n) {
		bin.InUse = n.InUse
	}
	return bin
}

// earlierLoads returns what the node's latest verdict has it hold, and the tasks that it was launched for.
func (d *decision) earlierLoads(n *node) []packing.Load {
	shares := n.Verdict.Holds
	if n.Phase.Starting() || (n.Alive && d.justJoined(n)) {
		shares = slices.Concat(shares, n.Purpose)
	}
	var loads []packing.Load
	for _, share := range shares {
		each := d.demandNamed(share.Demand)
		if each == nil {
			continue
		}
		for w := each.first; w < each.first+each.works; w++ {
			if d.works[w].share(0).Bundle == share.Bundle && !slices.ContainsFunc(loads, func(l packing.Load) bool { return l.Work == w }) {
				loads = append(loads, packing.Load{Work: w, Count: share.Count})
			}
		}
	}
	return loads
}

var useByKind = [...]events.KeepReasons{
	packing.Requested: events.KeepRequestedResources,
	packing.Bundle:    events.KeepPendingPlacementGroup,
	packing.Task:      events.KeepPendingDemand,
}

func (d *decision) noteLoads(n *node, loads []packing.Load) {
	for _, load := range loads {
		w := &d.works[load.Work]
		if !n.Alive {
			w.of.awaited, w.of.chosen[n.kind.index] = true, true
		}
		// What passes through a busy node changes by the second and keeps nothing, so it is not worth logging.
		if w.Kind != packing.Requested && (!n.worker || n.reasons.Has(events.KeepBusy)) {
			continue
		}
		n.reasons |= useByKind[w.Kind]
		if w.Kind != packing.Task {
			n.holds = append(n.holds, w.share(load.Count))
		}
	}
	slices.SortFunc(n.holds, func(a, b events.Share) int {
		return cmp.Or(cmp.Compare(a.Demand, b.Demand), cmp.Compare(a.Bundle, b.Bundle))
	})
}

// keepBlocked keeps the starting nodes that the plan could not count on while unserved work may fit them:
// those that report a problem, and those whose type's resources are not known yet.
func (d *decision) keepBlocked() {
	for _, t := range d.types {
		if t.starting == 0 || (!t.blocked && len(t.resources) > 0) {
			continue
		}
		wanted := false
		for w, left := range d.plan.Unserved {
			if each := &d.works[w]; left > 0 && (len(t.resources) == 0 || each.holdable(t.resources, t.labels)) {
				wanted = true
				each.of.chosen[t.index] = each.of.chosen[t.index] || !t.blocked
			}
		}
		for _, n := range d.unsteady {
			if wanted && n.kind == t && !n.leaving && n.Phase.Starting() {
				n.reasons |= events.KeepPendingDemand
			}
		}
	}
}
