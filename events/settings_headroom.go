package events

import "slices"

// headroomIsSetHere reports whether the headroom is set in the same place as the limits under review. A schedule that
// only lowers the limits may well be meant to give up the headroom.
func (r *review) headroomIsSetHere() bool {
	setsIt := func(i int) bool {
		return slices.ContainsFunc(r.Schedules[i].Set, func(s Setting) bool { return s.Key == headroomKey })
	}
	return len(r.active) == 0 || slices.ContainsFunc(r.active, setsIt)
}

// mostRoom returns an upper bound on the copies of a headroom's shape that fit in an empty cluster at its limits.
func (r *review) mostRoom(headroom Headroom) int {
	onHead, onWorkers, best := 0, 0, 0
	for _, t := range r.Types {
		copies := r.copiesOn(t, headroom)
		if t.Name == r.HeadType {
			onHead = copies
		}
		if nodes := min(r.mostNodes(t), headroom.Count); nodes > 0 {
			copies = t.HostsIn(copies)
			onWorkers, best = onWorkers+copies*nodes, max(best, copies)
		}
	}
	onWorkers = min(onWorkers, best*min(r.MaxWorkers, headroom.Count))
	for _, need := range headroom.Resources {
		if limit, capped := r.MaxResources[need.Name]; capped {
			onWorkers = min(onWorkers, int(limit/need.Amount))
		}
	}
	return onHead + onWorkers
}

// copiesOn returns how many copies a node may hold. Where one type states an accelerator, the others are taken to
// lack it.
func (r *review) copiesOn(t NodeType, headroom Headroom) int {
	copies := headroom.Count
	for _, need := range headroom.Resources {
		states := func(other NodeType) bool { return other.Resources.Get(need.Name) > 0 }
		if states(t) || !r.mayHave(t, need) || IsAccelerator(need.Name) && slices.ContainsFunc(r.Types, states) {
			copies = min(copies, int(t.Resources.Get(need.Name)/need.Amount))
		}
	}
	return copies
}

// mostNodes returns how many workers of a type its limit and the caps allow.
func (r *review) mostNodes(t NodeType) int {
	nodes := t.MaxWorkers
	if r.MaxCostPerHour != nil && t.PricePerHour > 0 {
		nodes = min(nodes, int(*r.MaxCostPerHour/t.PricePerHour))
	}
	for _, has := range t.Resources {
		if limit, capped := r.MaxResources[has.Name]; capped && has.Amount > 0 {
			nodes = min(nodes, int(limit/has.Amount)/t.HostsPerWorker())
		}
	}
	return nodes
}
