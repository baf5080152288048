package work

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A Blocker is a holder that has what waiting work needs: resources, or a node's place under a limit.
type Blocker struct {
	events.Holder
	Node *aggregate.Node
	// Decisive says that it is a leftover, and that ending the node's leftovers would make room for the work.
	Decisive bool
}

// Blockers returns who is in the way of a demand that no new node can be had for, decisive leftovers first.
func Blockers(state *aggregate.State, waiting *aggregate.Waiting) []Blocker {
	reason := waiting.Verdict.Reason
	blocked := AtLimit(reason) || reason == events.WaitTypeUnavailable || reason == events.WaitPinnedToBusyNode
	if !blocked || waiting.Demand.Kind == events.DemandRequest || OnlyUnpricedFit(state, waiting) {
		return nil
	}
	parts := partsOf(waiting.Demand)
	var blockers, places []Blocker
	for _, node := range state.Nodes() {
		if !node.Alive || len(node.Holders) == 0 || node.Phase.Leaving() {
			continue
		}
		holders := On(node)
		if direct := blockersOn(node, holders, parts); len(direct) > 0 {
			blockers = append(blockers, direct...)
			continue
		}
		if state.RoleOf(node) != events.RoleWorker || !HoldsPlace(waiting, node) || fitsSome(node, parts) {
			continue
		}
		for _, holder := range holders {
			places = append(places, Blocker{Holder: holder, Node: node, Decisive: OnlyLeftovers(holders)})
		}
	}
	blockers = append(blockers, places...)
	if takesTurns(state, waiting, blockers) {
		for i := range blockers {
			blockers[i].Decisive = false
		}
	}
	slices.SortStableFunc(blockers, func(a, b Blocker) int {
		return cmp.Or(trueFirst(a.Decisive, b.Decisive), trueFirst(App(a.Holder) == "", App(b.Holder) == ""))
	})
	return blockers
}

// ClosedWithRoom returns the closed nodes that would take some of a demand if they were open.
func ClosedWithRoom(state *aggregate.State, waiting *aggregate.Waiting) (nodes []*aggregate.Node) {
	if waiting.Demand.Kind == events.DemandRequest {
		return nil
	}
	parts := partsOf(waiting.Demand)
	for _, node := range state.Nodes() {
		hasRoom := func(p part) bool { return p.on(node, node.Life.Total.Minus(node.InUse)) > 0 }
		if node.Closing != nil && node.Alive && !node.Phase.Leaving() && slices.ContainsFunc(parts, hasRoom) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// LongWait is how long work may get nowhere before that needs a person.
const LongWait = 15 * time.Minute

// takesTurns reports whether the waiting tasks make progress in spite of any leftovers.
func takesTurns(state *aggregate.State, waiting *aggregate.Waiting, blockers []Blocker) bool {
	ownTask := func(b Blocker) bool {
		same := func(w events.Holder) bool { return w.Kind == b.Kind && w.Job == b.Job && w.Name == b.Name }
		return b.Kind == events.HolderTask && slices.ContainsFunc(waiting.Waiters, same)
	}
	recent := state.Now().Since(cmp.Or(waiting.Moved, waiting.Since)) < LongWait
	moved := !waiting.Moved.IsZero() && len(waiting.Waiters) == 0
	return recent && waiting.Demand.Kind == events.DemandTasks && (moved || slices.ContainsFunc(blockers, ownTask))
}

// AtLimit reports whether the reason is a max_workers or a cap.
func AtLimit(reason events.WaitReason) bool {
	return reason == events.WaitMaxWorkers || reason == events.WaitMaxWorkersPerType ||
		reason == events.WaitMaxCost || reason == events.WaitMaxResources
}

// HoldsPlace reports whether a worker counts towards the limit that a demand waits for.
func HoldsPlace(waiting *aggregate.Waiting, node *aggregate.Node) bool {
	return waiting.Verdict.Reason == events.WaitMaxWorkers || waiting.Verdict.Reason == events.WaitMaxCost ||
		slices.ContainsFunc(waiting.Verdict.Types, func(t events.TypeVerdict) bool {
			return t.Type == node.Type && t.Reason == events.TypeMaxWorkersPerType ||
				t.Reason == events.TypeMaxResources && node.Life.Total.Get(t.Detail) > 0
		})
}

func fitsSome(node *aggregate.Node, parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.on(node, node.Life.Total) > 0 })
}

// blockersOn returns the holders without which a node would take more of some part.
func blockersOn(node *aggregate.Node, holders []events.Holder, parts []part) (blockers []Blocker) {
	free := node.Life.Total.Minus(node.InUse)
	gains := func(room events.Resources) bool {
		return slices.ContainsFunc(parts, func(p part) bool { return p.on(node, room) > p.on(node, free) })
	}
	if !gains(node.Life.Total) {
		return nil
	}
	withoutLeftovers := free
	for _, holder := range holders {
		if Leftover(holder) {
			withoutLeftovers = withoutLeftovers.Plus(Reserved(holder))
		}
	}
	decisive := OnlyLeftovers(holders) || gains(withoutLeftovers)
	// A log of format 1 does not say what a holder reserves.
	told := slices.ContainsFunc(holders, func(h events.Holder) bool { return len(h.Resources) > 0 })
	for _, holder := range holders {
		wanted := slices.ContainsFunc(parts, func(p part) bool { return len(p.Resources.Min(holder.Resources)) > 0 })
		mayReserve := holder.Kind != events.HolderDriver && holder.Kind != events.HolderObjects && !holder.Owned
		if wanted || (!told && mayReserve) {
			blockers = append(blockers, Blocker{Holder: holder, Node: node, Decisive: decisive && Leftover(holder)})
		}
	}
	return blockers
}
