package work

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A part is the alike copies or bundles of a demand.
type part struct {
	events.Need
	copies int
	// apart says that no node takes more than one bundle of its group.
	apart bool
}

// partsOf returns the largest first. A group of very many shapes is judged by the first of them.
func partsOf(demand events.Demand) []part {
	const mostParts = 64
	if demand.Kind != events.DemandGroup || demand.Strategy == events.StrictPack {
		return []part{{Need: demand.Need(0), copies: max(1, demand.Count)}}
	}
	var parts []part
	places := map[string]int{}
	for i, bundle := range demand.Bundles {
		key := bundle.String()
		if _, known := places[key]; !known {
			if len(parts) == mostParts {
				continue
			}
			places[key] = len(parts)
			parts = append(parts, part{Need: demand.Need(i), apart: demand.Strategy == events.StrictSpread})
		}
		parts[places[key]].copies++
	}
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Or(trueFirst(a.needsLead(), b.needsLead()),
			cmp.Compare(b.Resources.Accelerators(), a.Resources.Accelerators()),
			cmp.Compare(b.Resources.Get(events.CPU), a.Resources.Get(events.CPU)))
	})
	return parts
}

// into returns how many copies some room holds.
func (p part) into(room events.Resources, labels events.Labels) int {
	if !p.Accepts(labels) {
		return 0
	}
	copies := p.copies
	if p.apart {
		copies = 1
	}
	for _, need := range p.Resources {
		// The resources that name a node are in no total.
		if need.Amount > 0 && !strings.HasPrefix(need.Name, "node:") {
			copies = int(min(events.Amount(copies), room.Get(need.Name)/need.Amount))
		}
	}
	return copies
}

func (p part) on(node *aggregate.Node, room events.Resources) int {
	for _, need := range p.Resources {
		address, names := strings.CutPrefix(need.Name, "node:")
		here := address == node.Life.IP || (address == "__internal_head__" && node.Life.Head)
		if names && !here && !strings.HasPrefix(need.Name, events.ImplicitPrefix) {
			return 0
		}
	}
	labels := node.Life.Labels
	if slices.ContainsFunc(p.Where, func(s events.Shape) bool { return len(s.Selectors) > 0 }) {
		labels = events.Labels{"ray.io/node-id": node.Life.RayID}
		maps.Copy(labels, node.Life.Labels)
	}
	return p.into(room, labels)
}

// Capacity returns what a node of a type has: what the latest one showed, or else what the config says.
func Capacity(state *aggregate.State, t *events.NodeType) (events.Resources, events.Labels) {
	labels := events.Labels{"ray.io/node-group": t.Name}
	maps.Copy(labels, t.Labels)
	known := state.Type(t.Name)
	if len(known.Shown) > 0 {
		maps.Copy(labels, known.Shown[len(known.Shown)-1].Labels)
	}
	if len(known.Learnt) > 0 {
		return known.Learnt, labels
	}
	return t.Resources, labels
}

// A Limit is a max_workers that is too low. That of the whole cluster has no Type. It counts a slice as one.
type Limit struct {
	Type        string
	Now, Enough int
}

// Size is what a demand that waits at a limit would take.
type Size struct {
	// Nodes is how many workers it needs, with a slice as one, and Hosts how many machines those are.
	Nodes, Hosts int
	// Never says that the limits forbid that many even in an empty cluster.
	Never bool
	// Until is the turn of a schedule that ends that, as in "the schedule daily 02:00-04:00 UTC ends", or "".
	Until string
	// Limits are all that are in its way, with values at which it runs beside the work that runs now.
	Limits []Limit
	Caps   []Cap
}

// SizeOf packs a demand onto empty nodes of the types that only a limit keeps from it.
func SizeOf(state *aggregate.State, waiting *aggregate.Waiting) Size {
	policy, parts := state.Policy(), partsOf(waiting.Demand)
	needed := nodesFor(state, waiting, parts)
	have, lacking := map[string]int{}, map[string]int{}
	stays := func(node *aggregate.Node) bool {
		forIt := slices.ContainsFunc(node.Verdict.Shares, func(s events.Share) bool { return s.Demand == waiting.Key })
		usable := needed[node.Type] > 0 && (node.Phase.Starting() || (node.Activity == events.Idle && forIt))
		return !node.Phase.Leaving() && !state.Doomed(node) && !usable
	}
	for _, node := range state.Nodes() {
		if state.RoleOf(node) == events.RoleWorker && stays(node) {
			have[node.Type]++
		}
	}
	size := Size{Nodes: workersIn(policy, needed)}
	for _, t := range policy.Types {
		nodes := needed[t.Name]
		size.Hosts += nodes
		size.Never = size.Never || nodes > t.MaxWorkers
		// A minimum counts towards the limits even while its nodes are missing.
		hosts := max(1, t.Hosts)
		lacking[t.Name] = max(0, min(roundUp(t.MinWorkers, hosts)*hosts, t.MaxWorkers)-have[t.Name]-nodes)
		if nodes > 0 && have[t.Name]+nodes > t.MaxWorkers {
			limit := Limit{Type: t.Name, Now: t.Workers(t.MaxWorkers), Enough: t.Workers(have[t.Name] + nodes)}
			size.Limits = append(size.Limits, limit)
		}
	}
	workers := workersIn(policy, have) + workersIn(policy, lacking)
	if size.Nodes > 0 && workers+size.Nodes > policy.MaxWorkers {
		size.Limits = append(size.Limits, Limit{Now: policy.MaxWorkers, Enough: workers + size.Nodes})
	}
	size.Caps = capsInTheWay(state, waiting, stays, needed, lacking)
	for _, c := range size.Caps {
		c.Used = 0
		size.Never = size.Never || c.Exceeded()
	}
	if len(size.Limits) == 0 {
		size.Limits = limitsNamed(policy, waiting, needed, size.Nodes)
	}
	size.Never = size.Never || size.Nodes > policy.MaxWorkers
	if waiting.Demand.Kind == events.DemandTasks {
		// Tasks take turns, so one node will do in the end.
		launchable := func(t *events.NodeType) bool { return allowed(t) && withinCaps(state, policy, oneOf(t)) }
		possible := policy.MaxWorkers > 0 && slices.ContainsFunc(fitting(state, waiting), launchable)
		size.Never = size.Nodes > 0 && !possible
	}
	if size.Never {
		size.Until = turnThatAllows(state, waiting, needed)
	}
	return size
}

// limitsNamed is for a demand that seems to fit, but whose room the plan gives to other work. It raises the limits that
// the verdict names by all the nodes that the demand needs.
func limitsNamed(policy *events.Policy, waiting *aggregate.Waiting, needed map[string]int, nodes int) (limits []Limit) {
	for _, verdict := range waiting.Verdict.Types {
		if more := needed[verdict.Type]; more > 0 && verdict.Reason == events.TypeMaxWorkersPerType {
			t := policy.Type(verdict.Type)
			now := t.Workers(t.MaxWorkers)
			limits = append(limits, Limit{Type: verdict.Type, Now: now, Enough: now + t.Workers(more)})
		}
	}
	if nodes > 0 && waiting.Verdict.Reason == events.WaitMaxWorkers {
		limits = append(limits, Limit{Now: policy.MaxWorkers, Enough: policy.MaxWorkers + nodes})
	}
	return limits
}

// planned returns what a new node of a type is assumed to have: no more than the config says, even if its nodes have
// shown more.
func planned(state *aggregate.State, t *events.NodeType) (events.Resources, events.Labels) {
	room, labels := Capacity(state, t)
	for _, stated := range t.Resources {
		room = room.With(stated.Name, min(stated.Amount, room.Get(stated.Name)))
	}
	return room, labels
}

func allowed(t *events.NodeType) bool { return t.MaxWorkers > 0 }

func fitting(state *aggregate.State, waiting *aggregate.Waiting) (types []*events.NodeType) {
	for _, verdict := range waiting.Verdict.Types {
		t := state.Policy().Type(verdict.Type)
		lacks := verdict.Reason == events.TypeLacksResource || verdict.Reason == events.TypeLacksLabel
		if t != nil && !lacks && verdict.Reason != events.TypeDidNotServe && !NeedsPrice(state.Policy(), t) {
			types = append(types, t)
		}
	}
	return types
}

// bins are alike nodes with the same room left.
type bins struct {
	count  int
	room   events.Resources
	labels events.Labels
}

// nodesFor returns the hosts of each type that the parts fill, once a group has used the nodes that are not workers.
func nodesFor(state *aggregate.State, waiting *aggregate.Waiting, parts []part) map[string]int {
	var open []bins
	for _, node := range state.Nodes() {
		if waiting.Demand.Kind != events.DemandTasks && node.Alive && state.RoleOf(node) != events.RoleWorker {
			open = append(open, bins{count: 1, room: node.Life.Total, labels: node.Life.Labels})
		}
	}
	needed := map[string]int{}
	for _, p := range parts {
		var left int
		open, left = fill(open, p, p.copies)
		t := bestType(state, fitting(state, waiting), p, left, needed)
		if left == 0 || t == nil {
			continue
		}
		room, labels := planned(state, t)
		hosts := max(1, t.Hosts)
		nodes := roundUp(p.hostsFor(t, left, p.into(room, labels)), hosts) * hosts
		needed[t.Name] += nodes
		added, _ := fill(binsOf(t, nodes, room, labels), p, left)
		open = append(open, added...)
	}
	return needed
}

func roundUp(total, each int) int { return (total + each - 1) / each }

// fill puts copies into bins, and returns the bins after that and the copies that found none.
func fill(open []bins, p part, left int) (after []bins, unplaced int) {
	for _, b := range open {
		for b.count > 0 && left > 0 {
			each := min(left, p.into(b.room, b.labels))
			if each == 0 {
				break
			}
			used := min(b.count, left/each)
			b.count, left = b.count-used, left-used*each
			if !p.apart {
				after = append(after, bins{used, b.room.Minus(p.Resources.Times(each)), b.labels})
			}
		}
		if b.count > 0 {
			after = append(after, b)
		}
	}
	return after, left
}

// bestType prefers a type whose own limit allows it, then one without needless accelerators, then the fewest nodes.
func bestType(
	state *aggregate.State, types []*events.NodeType, p part, copies int, taken map[string]int,
) *events.NodeType {
	types = slices.DeleteFunc(types, func(t *events.NodeType) bool { return p.into(planned(state, t)) == 0 })
	if len(types) == 0 {
		return nil
	}
	nodes := func(t *events.NodeType) int { return p.hostsFor(t, copies, p.into(planned(state, t))) }
	within := func(t *events.NodeType) bool {
		all := taken[t.Name] + nodes(t)
		return all <= min(t.MaxWorkers, t.HostsIn(state.Policy().MaxWorkers)) &&
			withinCaps(state, state.Policy(), map[string]int{t.Name: all})
	}
	plain := func(t *events.NodeType) bool {
		return p.Resources.Accelerators() > 0 || t.Resources.Accelerators() == 0
	}
	return slices.MinFunc(types, func(a, b *events.NodeType) int {
		return cmp.Or(
			trueFirst(within(a), within(b)), trueFirst(plain(a), plain(b)),
			trueFirst(allowed(a), allowed(b)), cmp.Compare(nodes(a), nodes(b)),
		)
	})
}
