package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// machineNotes are what a log shows of its node types.
type machineNotes struct {
	kinds map[string]machineKind
	boots map[string][]time.Duration
	peaks map[string]int
	// fixed has a type for each node that runs work and is no worker, such as a head with CPUs.
	fixed []events.NodeType
	// launches has the types of the calls that have no outcome yet.
	launches  map[events.UUID]string
	shortages []*shortage
	// refusedAt has the types that were granted no launch since a refusal for capacity or quota, and when that was.
	// refusedFor adds up the earlier such times.
	refusedAt, refusedFor map[string]time.Duration
}

// A shortage is a time in which the launches of a type were refused for want of capacity or quota.
type shortage struct {
	nodeType    string
	from, until time.Duration
	over        bool
}

func newMachineNotes() machineNotes {
	return machineNotes{
		kinds: map[string]machineKind{}, boots: map[string][]time.Duration{},
		peaks: map[string]int{}, launches: map[events.UUID]string{},
		refusedAt: map[string]time.Duration{}, refusedFor: map[string]time.Duration{},
	}
}

// settleTime is how long a daemon that has just started may take to see all that was there before it.
const settleTime = time.Minute

// addTrack begins the history of a node that Ray sees.
func (t *tape) addTrack(state *aggregate.State, node *aggregate.Node) *track {
	settling := node.Launch.IsZero() && t.now < settleTime && state.Now().Since(state.Cluster().Started) < settleTime
	n := &track{
		node: node, total: node.Life.Total, labels: node.Life.Labels, stood: t.now == 0 || settling,
		worker: state.RoleOf(node) == events.RoleWorker, idleSince: node.IdleSince,
	}
	if !n.stood {
		n.boot = t.bootOf(node)
	}
	t.byNode[node.ID], t.tracks = n, append(t.tracks, n)
	return n
}

// sortNodes gives the tracks their types, and drops those that a simulation cannot have. It comes last, as Ray may
// show a worker before the provider does.
func (t *tape) sortNodes(end *aggregate.State) {
	t.tracks = slices.DeleteFunc(t.tracks, func(n *track) bool {
		n.worker = n.worker || end.RoleOf(n.node) == events.RoleWorker
		return n.node.MergedInto != 0 || (!n.worker && !n.stood)
	})
	// leaving has, by type, the times at which the workers that are up will go.
	leaving := map[string]queue[moment]{}
	for _, n := range t.tracks {
		n.nodeType = n.node.Type
		if n.worker {
			up := leaving[n.nodeType]
			for len(up) > 0 && time.Duration(up[0]) <= n.samples[0].at {
				up.pop()
			}
			up.push(moment(n.until()))
			leaving[n.nodeType], t.peaks[n.nodeType] = up, max(t.peaks[n.nodeType], len(up))
		} else {
			n.nodeType = fmt.Sprintf("~fixed-%05d", len(t.fixed))
			t.fixed = append(t.fixed, events.NodeType{
				Name: n.nodeType, Resources: n.total, Labels: n.labels, MinWorkers: 1, MaxWorkers: 1, Free: true,
			})
		}
		kind := t.kinds[n.nodeType]
		total := n.total
		if nodeType := end.Policy().Type(n.nodeType); nodeType != nil && nodeType.Slice {
			// The work asks for the head resource and for the names of the real slices, which no one host shows.
			total = total.Max(kind.resources)
		}
		kind.resources, kind.labels = total, n.labels
		if n.stood {
			kind.running++
		} else if n.boot > 0 {
			t.boots[n.nodeType] = append(t.boots[n.nodeType], n.boot)
		}
		t.kinds[n.nodeType] = kind
	}
}

type moment time.Duration

func (m moment) Before(other moment) bool { return m < other }

func (n *track) until() time.Duration {
	if n.alive {
		return never
	}
	return n.samples[len(n.samples)-1].at
}

// bootOf returns how long a node that has just joined took to start, or 0 if the log does not tell.
func (t *tape) bootOf(node *aggregate.Node) time.Duration {
	if node.Launch.IsZero() {
		return t.shortestWaitFor(node.Life)
	}
	// The raylet's own start is more exact than the view that showed it, unless the two machines' clocks differ.
	const longestView = 10 * time.Second
	seen := node.Joined.Since(node.Created)
	if own := time.UnixMilli(node.Life.StartedMS).Sub(node.Created.Wall()); own <= seen && own > seen-longestView {
		seen = own
	}
	return max(time.Millisecond, seen-callTime)
}

// shortestWaitFor dates the launch of a node by another autoscaler: that was presumably when the latest work that it
// can hold began to wait. It returns 0 if there is no such work.
func (t *tape) shortestWaitFor(life events.Life) (wait time.Duration) {
	for _, q := range t.open {
		own := t.now - q.counts[0].at
		if q.demand.Need(0).FitsEmpty(life.Total, life.Labels) && (wait == 0 || own < wait) {
			wait = own
		}
	}
	return wait
}

func (m *machineNotes) noteLaunch(event events.Event, now time.Duration) {
	switch e := event.(type) {
	case *events.Launch:
		m.launches[e.ID] = e.Type
	case *events.LaunchSucceeded:
		if s := m.shortageOf(m.launches[e.Launch], now); s != nil {
			s.until, s.over = (s.until+now)/2, true
		}
		m.endRefusal(m.launches[e.Launch], now)
		delete(m.launches, e.Launch)
	case *events.LaunchFailed:
		nodeType := m.launches[e.Launch]
		if nodeType == "" || !isShortage(e.Problem) {
			return
		}
		m.endRefusal(nodeType, now)
		m.refusedAt[nodeType] = now
		if m.shortageOf(nodeType, now) == nil {
			m.shortages = append(m.shortages, &shortage{nodeType: nodeType, from: now, until: now})
		}
		m.shortageOf(nodeType, now).until = now
		delete(m.launches, e.Launch)
	}
}

func isShortage(problem events.Problem) bool {
	return problem.Class == events.ProblemCapacity || problem.Class == events.ProblemQuota
}

// noteEarlierRefusals is for those that stand at the start.
func (m *machineNotes) noteEarlierRefusals(state *aggregate.State) {
	for _, known := range state.Types() {
		if known.Setback.Failures > 0 && isShortage(known.Setback.Problem) {
			m.refusedAt[known.Name] = 0
		}
	}
}

func (m *machineNotes) endRefusal(nodeType string, now time.Duration) {
	if since, refused := m.refusedAt[nodeType]; refused {
		m.refusedFor[nodeType] += now - since
		delete(m.refusedAt, nodeType)
	}
}

// scarceTypes returns those whose latest launch stood refused for a noticeable part of a time.
func (m *machineNotes) scarceTypes(length time.Duration) (names []string) {
	const noticeable = 0.05
	for nodeType := range m.refusedAt {
		m.endRefusal(nodeType, length)
	}
	for _, nodeType := range slices.Sorted(maps.Keys(m.refusedFor)) {
		if m.refusedFor[nodeType].Seconds() > noticeable*length.Seconds() {
			names = append(names, nodeType)
		}
	}
	return names
}

// shortageOf returns that of a type which may still last, or nil.
func (m *machineNotes) shortageOf(nodeType string, now time.Duration) *shortage {
	const forgotten = 30 * time.Minute
	for _, s := range slices.Backward(m.shortages) {
		if now-s.until > forgotten {
			break
		}
		if s.nodeType == nodeType && !s.over {
			return s
		}
	}
	return nil
}

func (m *machineNotes) shortageEntries() (story []entry) {
	// margin lets a simulated launch come a little earlier or later than the real one.
	const margin = 5 * time.Second
	for _, s := range m.shortages {
		from := max(0, s.from-margin)
		lasts := &fault{Kind: noCapacity, Type: s.nodeType, For: span(s.until + margin - from)}
		story = append(story, entry{At: span(from), Fault: lasts})
	}
	return story
}

// policies makes the story's policies fit for a simulation, and returns them. As in an audit, a type without a price
// gets the next one that it was given.
func (t *tape) policies(end *aggregate.State) (all []events.Policy) {
	later := map[string]events.NodeType{}
	for _, c := range slices.Backward(t.story) {
		if c.policy == nil {
			continue
		}
		t.takeCharge(c.policy, end)
		for i := range c.policy.Types {
			each := &c.policy.Types[i]
			if !each.Priced() {
				each.PricePerHour, each.Free = later[each.Name].PricePerHour, later[each.Name].Free
			}
			// From here on a price that was looked up counts as written.
			each.PriceSource = ""
			later[each.Name] = *each
		}
		all = append(all, *c.policy)
	}
	slices.Reverse(all)
	return all
}

// takeCharge makes a policy one that the simulation can run, and fills in what the log never showed of its types.
func (m *machineNotes) takeCharge(policy *events.Policy, state *aggregate.State) {
	policy.Types = slices.Clone(policy.Types)
	if policy.ReadOnly {
		for _, known := range state.Types() {
			if policy.Type(known.Name) == nil {
				learnt := events.NodeType{Name: known.Name, Resources: known.Learnt, MaxWorkers: mostNodes}
				policy.Types = append(policy.Types, learnt)
			}
		}
		slices.SortFunc(policy.Types, func(a, b events.NodeType) int { return cmp.Compare(a.Name, b.Name) })
	}
	policy.ReadOnly, policy.Updaters, policy.MaxWorkers = false, false, min(policy.MaxWorkers, mostNodes)
	anyBoot := slices.Concat(slices.Collect(maps.Values(m.boots))...)
	if len(anyBoot) == 0 {
		anyBoot = []time.Duration{assumedBoot}
	}
	for i := range policy.Types {
		t := &policy.Types[i]
		kind := m.kinds[t.Name]
		if kind.resources == nil {
			kind.resources, kind.labels = t.Resources, t.Labels
		}
		kind.boot = medianOf(anyBoot)
		if len(m.boots[t.Name]) > 0 {
			kind.boot = medianOf(m.boots[t.Name])
		}
		// The simulated cloud has no hosts of these names, and the type's limit already counts them.
		m.kinds[t.Name], t.Pool = kind, nil
	}
}

// assumedBoot stands in where a log shows no node start.
const assumedBoot = time.Minute

// withFixed returns a policy that also keeps the nodes which are no workers, outside its limits.
func withFixed(policy events.Policy, fixed []events.NodeType) events.Policy {
	policy.Types, policy.MaxWorkers = slices.Concat(policy.Types, fixed), policy.MaxWorkers+len(fixed)
	policy.MaxResources = maps.Clone(policy.MaxResources)
	for name := range policy.MaxResources {
		for _, t := range fixed {
			policy.MaxResources[name] += t.Resources.Get(name)
		}
	}
	return policy
}

// numberPlaces gives the nodes that stood at the start their positions in a simulation, which makes them by type.
func (t *tape) numberPlaces(first events.Policy) {
	var stood []*track
	for _, nodeType := range slices.Concat(first.Types, t.fixed) {
		for _, n := range t.tracks {
			if n.stood && n.nodeType == nodeType.Name {
				n.place, stood = len(stood), append(stood, n)
			}
		}
	}
	if len(stood) > 0 {
		// A place of 0 is none, and the search for room wraps around.
		stood[0].place = len(stood)
	}
}
