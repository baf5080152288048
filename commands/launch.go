package commands

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// leastInFlight is how many nodes of a type may always be starting, whatever upscaling_speed says.
const leastInFlight = 5

// launch asks for the plan's new nodes, as far as the rate limit and the room under the maximums allow.
func (d *decision) launch() {
	d.countStaying()
	// A leaving node holds its place under the maximums until it is gone, as its drain may be refused.
	present := make([]int, len(d.types))
	slots, calls := d.policy.MaxWorkers-len(d.workers), d.policy.MaxConcurrentLaunches
	// Half of what a state can hold is left for the nodes that turn up unasked.
	slots = min(slots, aggregate.MaxNodes/2-len(d.nodes)-len(d.state.Ended()))
	for _, n := range d.workers {
		if n.kind != nil {
			present[n.kind.index]++
		}
	}
	for _, n := range d.unsteady {
		if n.Phase == aggregate.Requested {
			calls--
		}
	}
	next := d.state.NextNodeID()
	for _, t := range d.launchOrder() {
		cohorts := d.cohortsOf(t)
		count := d.limitRate(t, cohorts)
		limit := func(most int, reason events.WaitReason) {
			if most = max(0, most) / t.hosts() * t.hosts(); count > most {
				count, t.delay = most, reason
			}
		}
		limit(max(calls, min(calls, 1)*t.hosts()), events.WaitUpscalingSpeed)
		if t.known.Setback.AfterGrant {
			// Its last nodes were paid for and never joined, so one must succeed before more follow.
			limit(t.hosts()-t.starting, events.WaitTypeUnavailable)
		}
		limit(t.MaxWorkers-present[t.index], events.WaitMaxWorkersPerType)
		limit(slots, events.WaitMaxWorkers)
		if d.launchHold != "" {
			limit(0, d.launchHold)
		}
		t.launched, slots, calls = count, slots-count, calls-count
		d.noteCohorts(t, cohorts)
		for batch := max(1, d.policy.MaxLaunchBatch/t.hosts()) * t.hosts(); count > 0; count -= batch {
			batch = min(batch, count)
			command := &events.Launch{ID: d.nextID(), Type: t.Name, First: next, Count: batch, Subnet: t.subnet()}
			command.Purposes, cohorts = d.purposes(cohorts, batch)
			d.emit(command)
			d.judgeNewcomers(command, t)
			next += events.NodeID(batch)
		}
	}
}

// launchOrder puts the types that are below their minimum first, as slots may be short.
func (d *decision) launchOrder() []*nodeType {
	order := slices.Clone(d.types)
	slices.SortStableFunc(order, func(a, b *nodeType) int {
		return cmp.Compare(max(0, b.MinWorkers-b.staying), max(0, a.MinWorkers-a.staying))
	})
	return order
}

// cohortsOf returns a type's new nodes, those that the rate limit exempts first.
func (d *decision) cohortsOf(t *nodeType) []packing.Cohort {
	var exempt, others []packing.Cohort
	for _, cohort := range d.plan.New {
		switch {
		case cohort.Type != t.index:
		case slices.ContainsFunc(cohort.Loads, func(l packing.Load) bool {
			return d.works[l.Work].of.settling && d.works[l.Work].Kind == packing.Bundle
		}):
			// The plan keeps idle nodes for a group that is still settling, but launches nothing for it yet.
		case d.exempt(cohort):
			exempt = append(exempt, cohort)
		default:
			others = append(others, cohort)
		}
	}
	return slices.Concat(exempt, others, d.probe(t, len(exempt)+len(others)))
}

func (d *decision) exempt(cohort packing.Cohort) bool {
	return slices.ContainsFunc(cohort.Loads, func(l packing.Load) bool { return d.works[l.Work].Kind != packing.Task })
}

// probe plans one node of a type whose resources are unknown, if work is unserved, to learn them.
func (d *decision) probe(t *nodeType, planned int) []packing.Cohort {
	if len(t.resources) > 0 || planned > 0 || t.staying > 0 || t.MaxWorkers == 0 || t.unavailable() {
		return nil
	}
	for w, left := range d.plan.Unserved {
		if left > 0 && d.works[w].accepts(t.labels) {
			return []packing.Cohort{{Type: t.index, Nodes: 1, Loads: []packing.Load{{Work: w, Count: left}}}}
		}
	}
	return nil
}

// limitRate applies upscaling_speed, which spares the nodes for min_workers, requests and groups.
func (d *decision) limitRate(t *nodeType, cohorts []packing.Cohort) int {
	exempt := 0
	for _, cohort := range cohorts {
		t.planned += cohort.Nodes
		if d.exempt(cohort) {
			exempt += cohort.Nodes
		}
	}
	speed := min(d.policy.UpscalingSpeed, events.Unlimited)
	inFlight := max(leastInFlight, int(speed*events.Amount(max(1, t.staying-t.starting))/events.One))
	t.allowed = min(t.planned, max(inFlight-t.starting, exempt, t.MinWorkers-t.staying))
	t.delay = events.WaitUpscalingSpeed
	return (t.allowed + t.hosts() - 1) / t.hosts() * t.hosts()
}

func (d *decision) noteCohorts(t *nodeType, cohorts []packing.Cohort) {
	position := 0
	for _, cohort := range cohorts {
		position += cohort.Nodes
		for _, load := range cohort.Loads {
			each := d.works[load.Work].of
			each.awaited, each.chosen[t.index] = true, true
			if position > t.launched {
				each.delay = t.delay
			}
		}
	}
}

// purposes describes the next count nodes, and returns the cohorts that are left.
func (d *decision) purposes(cohorts []packing.Cohort, count int) ([]events.Purpose, []packing.Cohort) {
	var purposes []events.Purpose
	for count > 0 && len(cohorts) > 0 {
		purpose := events.Purpose{Nodes: min(count, cohorts[0].Nodes)}
		for _, load := range cohorts[0].Loads {
			purpose.Shares = append(purpose.Shares, d.works[load.Work].share(load.Count))
		}
		purposes, count = append(purposes, purpose), count-purpose.Nodes
		if cohorts[0].Nodes -= purpose.Nodes; cohorts[0].Nodes == 0 {
			cohorts = cohorts[1:]
		}
	}
	return purposes, cohorts
}

func (t *nodeType) subnet() string {
	if len(t.Subnets) == 0 {
		return ""
	}
	return t.Subnets[uint(t.known.SubnetTurn)%uint(len(t.Subnets))]
}
