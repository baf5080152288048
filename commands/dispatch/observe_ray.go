package dispatch

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// idleClockSlack is how far Ray's idle clock may drift from the logged one before it counts as reset.
const idleClockSlack = time.Second

// observeRay notes how a view differs from the state.
func (l *Loop) observeRay(view RayView, began, ended time.Duration) {
	cluster := l.state.Cluster()
	if view.ClusterID != cluster.RayID {
		l.journal.Note(&events.RayClusterChanged{ClusterID: view.ClusterID, Session: clip(view.Session)})
	}
	if rival := clip(view.Rival); rival != cluster.Rival {
		l.journal.Note(&events.RivalChanged{Rival: rival})
	}
	// One pass finds the few nodes with news, as reading 10,000 of them is most of a step's cost.
	var changed []int
	heard := 0
	l.heardFrom = slices.Grow(l.heardFrom, max(0, len(view.Nodes)-len(l.heardFrom)))[:len(view.Nodes)]
	for i := range view.Nodes {
		seen := &view.Nodes[i]
		if !hasLife(l.heardFrom[i], seen.RayID) {
			l.heardFrom[i] = l.state.NodeOfLife(seen.RayID)
		}
		node := l.heardFrom[i]
		if !hasLife(node, seen.RayID) {
			l.heardFrom[i], changed = nil, append(changed, i)
			continue
		}
		heard++
		if _, news := l.heartbeat(node, seen, began, ended); news || !slices.Equal(node.Life.Total, seen.Total) {
			changed = append(changed, i)
		}
	}
	// Losses come first, so that a new life finds its node free.
	l.noteLosses(view, heard)
	matcher := &matcher{state: l.state}
	for _, i := range changed {
		if node := l.heardFrom[i]; node == nil || !slices.Equal(node.Life.Total, view.Nodes[i].Total) {
			l.heardFrom[i] = l.noteLife(matcher, view.Nodes[i].Life)
		}
	}
	for _, i := range changed {
		if node, seen := l.heardFrom[i], &view.Nodes[i]; node != nil && node.Life.RayID == seen.RayID {
			if beat, news := l.heartbeat(node, seen, began, ended); news {
				l.journal.Note(new(beat))
			}
		}
	}
	l.observeDemand(view.Demands)
}

func hasLife(node *aggregate.Node, rayID string) bool {
	return node != nil && node.Alive && node.Life.RayID == rayID
}

// heartbeat returns what a view says of a node, and whether the log lacks that.
func (l *Loop) heartbeat(node *aggregate.Node, seen *RayNode, began, ended time.Duration) (beat events.Heartbeat, news bool) {
	beat = events.Heartbeat{Node: node.ID, Activity: seen.Activity, InUse: seen.InUse}
	if seen.Activity == events.Idle {
		now := l.state.Now().Time
		beat.IdleFor = (max(0, min(seen.IdleFor, 1<<60)) + max(0, now-ended)).Truncate(time.Millisecond)
		news = (now - beat.IdleFor - node.IdleSince).Abs() > idleClockSlack+ended-began
	}
	return beat, news || node.Activity != seen.Activity || !slices.Equal(node.InUse, seen.InUse)
}

func (l *Loop) noteLosses(view RayView, heard int) {
	for _, node := range l.state.Nodes() {
		if node.Alive {
			heard--
		}
	}
	if heard == 0 {
		return
	}
	present := make(map[*aggregate.Node]bool, len(l.heardFrom))
	for _, node := range l.heardFrom {
		present[node] = true
	}
	for _, node := range slices.Clone(l.state.Nodes()) {
		if node.Alive && !present[node] {
			l.journal.Note(&events.RayLost{Node: node.ID, Death: view.Deaths[node.Life.RayID]})
		}
	}
}

// noteLife gives a life its node, and returns nil for one that the log has left behind.
func (l *Loop) noteLife(matcher *matcher, life events.Life) *aggregate.Node {
	node := l.state.NodeOfLife(life.RayID)
	known := node != nil
	if !known {
		node = matcher.nodeFor(life)
	}
	id := l.state.NextNodeID()
	switch {
	case life.RayID == "" || sizeOfLife(life) > largestRecord:
		return nil
	case node == nil:
	case node.Phase == aggregate.Terminated || (known && node.Life.RayID != life.RayID):
		// Ray takes a while to notice a death.
		return nil
	case !known && node.Alive && life.StartedMS != 0 && life.StartedMS < node.Life.StartedMS:
		return nil
	default:
		id = node.ID
	}
	if policy := l.state.Policy(); policy.ReadOnly && life.Type == "" {
		life.Type = guessType(policy, life)
	}
	l.journal.Note(&events.RayJoined{Node: id, Life: life})
	return l.state.Node(id)
}

// guessType names the type of a node that does not tell its own, as those of Ray's first autoscaler do not.
func guessType(policy *events.Policy, life events.Life) string {
	if life.Head {
		return policy.HeadType
	}
	for _, t := range policy.Types {
		same := func(r events.Resource) bool { return r.Name == events.Memory || life.Total.Get(r.Name) == r.Amount }
		if t.MaxWorkers > 0 && !slices.ContainsFunc(t.Resources, func(r events.Resource) bool { return !same(r) }) {
			return t.Name
		}
	}
	name := life.Total.Get(events.CPU).String() + "cpu"
	if gpus := life.Total.Get(events.GPU); gpus > 0 {
		name += "_" + gpus.String() + "gpu"
	}
	return name
}

func (l *Loop) observeHolders(byRayID map[string][]events.Holder) {
	const mostHolders = 16
	for _, node := range l.state.Nodes() {
		if !node.Alive || node.Life.Head {
			continue
		}
		var holders []events.Holder
		for _, holder := range byRayID[node.Life.RayID] {
			// Ray's tables lag, and only a driver can be on a node that is idle.
			if len(holders) < mostHolders && (node.Activity != events.Idle || holder.Kind == events.HolderDriver) {
				holder.Name, holder.Class = clip(holder.Name), clip(holder.Class)
				holders = append(holders, holder)
			}
		}
		if !slices.EqualFunc(holders, node.Holders, sameHolder) {
			l.journal.Note(&events.HoldersChanged{Node: node.ID, Holders: holders})
		}
	}
}

// sameHolder ignores how many copies of a task run, which changes by the second.
func sameHolder(a, b events.Holder) bool {
	if a.Kind == events.HolderTask {
		a.Count = b.Count
	}
	return a == b
}
