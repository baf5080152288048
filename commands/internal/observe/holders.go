package observe

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// mostHolders bounds the list of one node or demand, and mostWaiters those of all demands together.
	mostHolders, mostWaiters = 16, 10_000
	// largestHolding bounds the text of one holder's resources.
	largestHolding = 2 << 10
)

// Holders notes how what holds the nodes, by Ray id, differs from the state.
func (o *Observer) Holders(byRayID map[string][]events.Holder) {
	for _, node := range o.state.Nodes() {
		if node.Alive {
			o.HoldersOf(node, worthLogging(node, byRayID[node.Life.RayID]))
		}
	}
}

func worthLogging(node *aggregate.Node, holders []events.Holder) []events.Holder {
	return slices.DeleteFunc(slices.Clone(holders), func(holder events.Holder) bool {
		keepsIdleNode := holder.Kind == events.HolderDriver || holder.Owned
		if node.Life.Head {
			// The head stays anyway, so all that matters there is what takes room from other work.
			return keepsIdleNode || len(holder.Resources) == 0 || node.Activity == events.Idle
		}
		// Ray's tables lag, and a node that is idle can only host a driver or own something.
		return node.Activity == events.Idle && !keepsIdleNode
	})
}

// HoldersOf notes what holds one node, if the log has something else.
func (o *Observer) HoldersOf(node *aggregate.Node, holders []events.Holder) {
	holders = BoundedHolders(holders)
	if !slices.EqualFunc(holders, node.Holders, sameHolder) {
		o.note(&events.HoldersChanged{Node: node.ID, Holders: holders})
	}
}

// BoundedHolders returns as much of a list as is logged.
func BoundedHolders(holders []events.Holder) []events.Holder {
	if len(holders) == 0 {
		return nil
	}
	holders = slices.Clone(holders[:min(len(holders), mostHolders)])
	for i := range holders {
		h := &holders[i]
		for _, text := range []*string{&h.Name, &h.Class, &h.Job, &h.Namespace, &h.ID, &h.App} {
			*text = Clip(*text)
		}
		h.Resources = resourcesWithin(h.Resources, largestHolding)
	}
	return holders
}

// sameHolder lets the count of a task vary as sameWaiter does, since it changes by the second. Other counts must be
// equal.
func sameHolder(a, b events.Holder) bool {
	return sameWaiter(a, b) && (a.Kind == events.HolderTask || a.Count == b.Count)
}

// sameWaiter takes two counts for the same until one is twice the other.
func sameWaiter(a, b events.Holder) bool {
	return a.Alike(b) && (a.Count == b.Count || max(a.Count, b.Count) < 2*min(a.Count, b.Count))
}
