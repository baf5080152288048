package observe

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// idleClockSlack is how far Ray's idle clock may drift from the logged one before it counts as reset.
const idleClockSlack = time.Second

// Ray notes how a view differs from the state.
func (o *Observer) Ray(view View, began, ended time.Duration) {
	cluster := o.state.Cluster()
	o.port, o.headAddresses = view.Port, view.HeadAddresses
	if view.ClusterID != cluster.RayID {
		o.note(&events.RayClusterChanged{ClusterID: view.ClusterID, Session: Clip(view.Session)})
	}
	o.noteVersionAndCalls(view)
	if rival := Clip(view.Rival); rival != cluster.Rival {
		o.note(&events.RivalChanged{Rival: rival})
	}
	// One pass finds the few nodes with news, as reading 10,000 of them is most of a step's cost.
	var changed []int
	heard := 0
	o.heardFrom = slices.Grow(o.heardFrom, max(0, len(view.Nodes)-len(o.heardFrom)))[:len(view.Nodes)]
	for i := range view.Nodes {
		seen := &view.Nodes[i]
		if !hasLife(o.heardFrom[i], seen.RayID) {
			o.heardFrom[i] = o.state.NodeOfLife(seen.RayID)
		}
		node := o.heardFrom[i]
		if !hasLife(node, seen.RayID) {
			o.heardFrom[i], changed = nil, append(changed, i)
			continue
		}
		heard++
		if _, news := o.heartbeat(node, seen, began, ended); news || totalChanged(node, seen) {
			changed = append(changed, i)
		}
	}
	// Losses come first, so that a new life finds its node free.
	o.noteLosses(view, heard)
	matcher := &matcher{state: o.state}
	for _, i := range changed {
		if node := o.heardFrom[i]; node == nil || totalChanged(node, &view.Nodes[i]) {
			o.heardFrom[i] = o.noteLife(matcher, view.Nodes[i].Life)
		}
	}
	for _, i := range changed {
		if node, seen := o.heardFrom[i], &view.Nodes[i]; node != nil && node.Life.RayID == seen.RayID {
			if seen.Activity == events.Draining {
				o.noteDrain(node, seen.DrainDeadlineMS)
			}
			if beat, news := o.heartbeat(node, seen, began, ended); news {
				o.note(new(beat))
			}
		}
	}
	o.demand(view.Demands)
}

func (o *Observer) noteVersionAndCalls(view View) {
	const mostCalls = 32
	cluster := o.state.Cluster()
	if version := events.RayVersion(Clip(string(view.Version))); version != cluster.RayVersion {
		o.note(&events.RayVersionSeen{Version: version})
	}
	var calls []events.FailingCall
	for _, each := range view.Failing[:min(len(view.Failing), mostCalls)] {
		calls = append(calls, events.FailingCall{Call: Clip(each.Call), Error: Clip(each.Error), Unknown: each.Unknown})
	}
	if !slices.Equal(calls, cluster.FailingCalls) {
		o.note(&events.RayCallsFailing{Calls: calls})
	}
}

func totalChanged(node *aggregate.Node, seen *Node) bool {
	return !slices.Equal(node.Life.Total, seen.Total) && !slices.Equal(node.Life.Total, boundedResources(seen.Total))
}

func hasLife(node *aggregate.Node, rayID string) bool {
	return node != nil && node.Alive && node.Life.RayID == rayID
}

// heartbeat returns what a view says of a node, and whether the log lacks that.
func (o *Observer) heartbeat(
	node *aggregate.Node, seen *Node, began, ended time.Duration,
) (beat events.Heartbeat, news bool) {
	beat = events.Heartbeat{Node: node.ID, Activity: seen.Activity, InUse: boundedResources(seen.InUse)}
	beat.Door, beat.Reserved = seen.Door, seen.Reserved && node.Instance.Replica != ""
	if seen.Activity == events.Idle {
		now := o.state.Now().Time
		beat.IdleFor = (max(0, min(seen.IdleFor, 1<<60)) + max(0, now-ended)).Truncate(time.Millisecond)
		news = (now - beat.IdleFor - node.IdleSince).Abs() > idleClockSlack+ended-began
	}
	news = news || node.Activity != seen.Activity || node.Reserved != beat.Reserved || node.Door != beat.Door
	return beat, news || !slices.Equal(node.InUse, beat.InUse)
}

func (o *Observer) noteLosses(view View, heard int) {
	for _, node := range o.state.Nodes() {
		if node.Alive {
			heard--
		}
	}
	if heard == 0 {
		return
	}
	present := make(map[*aggregate.Node]bool, len(o.heardFrom))
	for _, node := range o.heardFrom {
		present[node] = true
	}
	for _, node := range slices.Clone(o.state.Nodes()) {
		if node.Alive && !present[node] {
			death := view.Deaths[node.Life.RayID]
			if death == events.DeathPreempted {
				// An idle node leaves at once, before any view has shown its drain.
				o.noteDrain(node, 0)
			}
			o.note(&events.RayLost{Node: node.ID, Death: death})
		}
	}
}

// noteLife matches a life with its node, or makes a new node. It returns nil for a life that the log knows to have
// ended.
func (o *Observer) noteLife(matcher *matcher, life events.Life) *aggregate.Node {
	node := o.state.NodeOfLife(life.RayID)
	known := node != nil
	if !known {
		node = matcher.nodeFor(life)
	}
	id := o.state.NextNodeID()
	switch {
	case life.RayID == "":
		return nil
	case node == nil, node.Phase == aggregate.Terminated && node.Instance.ID == "":
		// A node that only Ray knew is back, as when the daemon has been beside another Ray meanwhile.
	case node.Phase == aggregate.Terminated && node.Instance.Loose && o.state.Now().Since(node.Ended) > listingLag:
		// The provider has lost track of a machine that still runs Ray. It becomes a new node, so that it shows.
	case life.Head && node.Phase != aggregate.Terminated && !node.Alive:
		id = node.ID
	case node.Phase == aggregate.Terminated || (known && node.Life.RayID != life.RayID):
		// Ray takes a while to notice a death.
		return nil
	case !known && node.Alive && life.StartedMS != 0 && life.StartedMS < node.Life.StartedMS:
		return nil
	default:
		id = node.ID
	}
	if policy := o.state.Policy(); policy.ReadOnly && life.Type == "" {
		life.Type = guessType(policy, life)
	}
	o.note(&events.RayJoined{Node: id, Life: boundedLife(life)})
	return o.state.Node(id)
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
