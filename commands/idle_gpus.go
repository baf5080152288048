package commands

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// relieveIdleGPUs plans other nodes for a request that needs no GPUs and has kept idle GPU nodes for an
// idle timeout, which it would otherwise do for good. They stay until the others have joined, as the
// cluster must not fall below the request; the ordinary plan then releases them.
// The plan stands where there is no room to do this in, or where it has other work to place.
func (d *decision) relieveIdleGPUs(problem packing.Problem) {
	if !d.policy.ConserveGPUs {
		return
	}
	for w, left := range d.plan.Unserved {
		if d.works[w].Kind != packing.Requested && left < d.works[w].Count {
			return
		}
	}
	var relieved []int
	for i, n := range d.offered {
		if n.expired && n.Life.Total.Get(events.GPU) > 0 && d.holdsNoGPUWork(n) && d.reached(n.ReasonSince.Time+d.idleTimeout(n)) {
			relieved = append(relieved, i)
		}
	}
	if len(relieved) == 0 {
		return
	}
	for _, i := range relieved {
		problem.Nodes[i] = packing.Node{Type: problem.Nodes[i].Type}
	}
	for i := range problem.Types {
		if problem.Types[i].Resources.Get(events.GPU) > 0 {
			problem.Types[i].Room = -1
		}
	}
	plan := packing.Solve(problem)
	awaited := slices.ContainsFunc(plan.New, func(c packing.Cohort) bool { return len(c.Loads) > 0 })
	for i, n := range d.offered {
		awaited = awaited || (!n.Alive && len(plan.Loads[i]) > 0)
	}
	if !awaited || !slices.Equal(plan.Unserved, d.plan.Unserved) {
		return
	}
	for _, i := range relieved {
		n := d.offered[i]
		n.reasons, n.holds = n.reasons|events.KeepRequestedResources, slices.Clone(n.Verdict.Holds)
	}
	d.plan = plan
}

// holdsNoGPUWork reports whether a node has been kept just for parts of a request that need no GPU.
func (d *decision) holdsNoGPUWork(n *node) bool {
	return n.Verdict.Reasons.First() == events.KeepRequestedResources && !slices.ContainsFunc(n.Verdict.Holds, func(share events.Share) bool {
		each := d.demandNamed(share.Demand)
		return each == nil || each.Demand.Shape.Resources.Get(events.GPU) > 0
	})
}
