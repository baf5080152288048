package commands

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/snapshotfile"
	"github.com/tidelog/tidelog/events"
)

// Snapshot is a cluster at one moment, with no history.
type Snapshot struct {
	state *aggregate.State
	// entries lists the places in the file that each demand stands for, as a shape may be listed twice.
	entries map[events.DemandKey][]entry
}

type entry struct{ index, count int }

// ReadSnapshot reads the JSON that `tidelog plan` takes, and folds it into a state as facts.
// The name is for errors.
func ReadSnapshot(policy events.Policy, name string, from io.Reader) (*Snapshot, error) {
	// A snapshot has no history in which demand could settle. It is planned as if tidelog were in charge.
	policy.SettleWindow, policy.ReadOnly, policy.Updaters = 0, false, false
	s := &snapshotBuilder{
		Snapshot: Snapshot{state: aggregate.New(), entries: map[events.DemandKey][]entry{}},
		ids:      map[string]bool{},
		places:   map[events.DemandKey]int{},
	}
	s.state.Begin(events.Header{Seq: 1})
	s.state.Apply(&events.ConfigChanged{Policy: policy})
	s.state.Apply(&events.ViewSeen{View: events.ViewRay})
	s.state.Apply(&events.ViewSeen{View: events.ViewProvider})
	err := snapshotfile.Read(name, from, snapshotfile.Records{
		Node: s.addNode, Bundle: s.addBundle, Group: s.addGroup,
		Demand:    func(i int, c snapshotfile.Counted) error { return s.addCounted(events.DemandTasks, i, c) },
		Requested: func(i int, c snapshotfile.Counted) error { return s.addCounted(events.DemandRequest, i, c) },
	})
	if err != nil {
		return nil, err
	}
	s.applyNodes()
	s.state.Apply(&events.DemandChanged{Set: s.demands})
	return new(s.Snapshot), nil
}

// mostInSnapshot bounds a snapshot's nodes, and its different shapes and groups.
const mostInSnapshot = 200_000

// A snapshotBuilder checks the records of a file as they are read, and folds them once all are known to be right.
// The state takes far more memory than the records, so this keeps a file that is wrong at its end cheap to refuse.
type snapshotBuilder struct {
	Snapshot
	nodes []checkedNode
	ids   map[string]bool
	// bundles are those of the group that is being read.
	bundles []events.Shape
	// places has the position of each of the demands.
	demands []events.Demand
	places  map[events.DemandKey]int
}

type checkedNode struct {
	id, typeName     string
	running          bool
	total, available events.Resources
	labels           events.Labels
	idleSeconds      float64
	// assumed says that its total is its type's.
	assumed bool
}

func (s *snapshotBuilder) addNode(node snapshotfile.Node) (err error) {
	nodeType := s.state.Policy().Type(node.Type)
	switch {
	case node.ID == "" || s.ids[node.ID]:
		return fmt.Errorf("id %.64q is empty or used twice; give each node its own", node.ID)
	case nodeType == nil:
		return fmt.Errorf("the config has no node type %.64q; `tidelog check` lists its types", node.Type)
	case node.State != "running" && node.State != "pending":
		return fmt.Errorf(`state is %.64q; write "running" or "pending"`, node.State)
	case node.IdleSeconds < 0:
		return fmt.Errorf("idle_seconds is %g; write 0 for a busy node", node.IdleSeconds)
	case len(s.nodes) == mostInSnapshot:
		return fmt.Errorf("a snapshot may hold %d nodes; leave some out", mostInSnapshot)
	}
	checked := checkedNode{
		id: node.ID, typeName: nodeType.Name, running: node.State == "running",
		labels: node.Labels, idleSeconds: node.IdleSeconds, assumed: node.Total == nil,
	}
	if checked.running {
		checked.total, checked.available, err = resourcesOfNode(node, nodeType)
	}
	s.ids[node.ID] = true
	s.nodes = append(s.nodes, checked)
	return err
}

func (s *snapshotBuilder) applyNodes() {
	policy := s.state.Policy()
	head := slices.IndexFunc(s.nodes, func(node checkedNode) bool { return node.typeName == policy.HeadType })
	// Consecutive nodes of a multi-host type form a replica.
	hostsSoFar, leads := map[string]int{}, map[string]string{}
	for i, node := range s.nodes {
		id := s.state.NextNodeID()
		instance := events.Instance{
			ID: node.id, Type: node.typeName, Role: events.RoleWorker, State: events.InstancePending,
		}
		switch t, place := policy.Type(node.typeName), hostsSoFar[node.typeName]; {
		case i == head:
			instance.Role = events.RoleHead
		case t.Hosts > 1 && t.Slice:
			if place%t.Hosts == 0 {
				leads[t.Name] = node.id
			} else if node.assumed {
				node.total, node.available = node.total.WithoutSliceHead(), node.available.WithoutSliceHead()
			}
			instance.Replica, hostsSoFar[t.Name] = leads[t.Name], place+1
		case t.Hosts > 1:
			instance.Replica, hostsSoFar[t.Name] = strconv.Itoa(place/t.Hosts), place+1
		}
		s.state.Apply(&events.InstanceSeen{Node: id, Instance: instance})
		if !node.running {
			continue
		}
		life := events.Life{RayID: node.id, Head: i == head, Total: node.total, Labels: node.labels}
		s.state.Apply(&events.RayJoined{Node: id, Life: life})
		beat := &events.Heartbeat{Node: id, InUse: node.total.Minus(node.available)}
		if node.idleSeconds > 0 {
			beat.Activity = events.Idle
			beat.IdleFor = time.Duration(min(node.idleSeconds, events.Unlimited) * float64(time.Second))
		}
		s.state.Apply(beat)
	}
}

func resourcesOfNode(node snapshotfile.Node, nodeType *events.NodeType) (total, available events.Resources, err error) {
	total, err = checkedResources(node.Total)
	if err != nil {
		return nil, nil, err
	}
	available, err = checkedResources(node.Available)
	if err != nil {
		return nil, nil, err
	}
	if node.Total == nil {
		total = nodeType.Resources
	}
	if node.Available == nil && node.IdleSeconds > 0 {
		available = total
	}
	for _, free := range available {
		if most := total.Get(free.Name); free.Amount > most {
			return nil, nil, fmt.Errorf("%s %q are available of a total of %s; correct one of the two",
				free.Amount, free.Name, most)
		}
	}
	return total, available, nil
}

func (s *snapshotBuilder) addBundle(amounts map[string]float64) error {
	resources, err := checkedResources(amounts)
	if err != nil {
		return err
	}
	s.bundles = append(s.bundles, events.Shape{Resources: resources})
	return nil
}

func (s *snapshotBuilder) addGroup(index int, strategy string) error {
	strategies := []events.Strategy{events.Pack, events.Spread, events.StrictPack, events.StrictSpread}
	if !slices.Contains(strategies, events.Strategy(strategy)) {
		return fmt.Errorf("strategy is %.64q; write PACK, SPREAD, STRICT_PACK or STRICT_SPREAD", strategy)
	}
	bundles := s.bundles
	s.bundles = nil
	return s.addDemand(index, events.Demand{
		Kind: events.DemandGroup, Count: 1, Group: strconv.Itoa(index),
		Strategy: events.Strategy(strategy), Bundles: bundles,
	})
}

func (s *snapshotBuilder) addCounted(kind events.DemandKind, index int, counted snapshotfile.Counted) error {
	count := counted.Count
	if count == nil || *count < 0 || *count > events.Unlimited || *count != math.Trunc(*count) {
		return fmt.Errorf("give a count, as a whole number from 0 to %d", events.Unlimited)
	}
	resources, err := checkedResources(counted.Resources)
	if err != nil || *count == 0 {
		return err
	}
	demand := events.Demand{Kind: kind, Count: int(*count), Shape: events.Shape{Resources: resources}}
	if kind == events.DemandRequest {
		demand.Form = events.FormOf(counted.Resources)
	}
	var selector events.Selector
	for _, key := range slices.Sorted(maps.Keys(counted.Selector)) {
		term := events.ParseTerm(key, counted.Selector[key])
		if slices.ContainsFunc(term.Values, func(value string) bool { return strings.ContainsAny(value, "(),") }) {
			return fmt.Errorf("label_selector: %.64q is none of a, !a, in(a,b) and !in(a,b)", counted.Selector[key])
		}
		selector = append(selector, term)
	}
	if len(selector) > 0 {
		demand.Shape.Selectors = []events.Selector{selector}
	}
	return s.addDemand(index, demand)
}

func (s *snapshotBuilder) addDemand(index int, demand events.Demand) error {
	key := demand.Key()
	switch at, known := s.places[key]; {
	case known:
		s.demands[at].Count += demand.Count
	case len(s.demands) == mostInSnapshot:
		return fmt.Errorf("a snapshot may hold %d different shapes and groups; leave some out", mostInSnapshot)
	default:
		s.places[key], s.demands = len(s.demands), append(s.demands, demand)
	}
	s.entries[key] = append(s.entries[key], entry{index: index, count: demand.Count})
	return nil
}

func checkedResources(values map[string]float64) (events.Resources, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] < 0 {
			return nil, fmt.Errorf("%q is %g; amounts cannot be negative", name, values[name])
		}
	}
	return events.ResourcesOf(values), nil
}

// portions names count copies of a demand, from the given one on, by their places in the file.
func (s *Snapshot) portions(of *demand.Demand, from, count int) []Portion {
	var portions []Portion
	entries := s.entries[of.Key]
	for i := range entries {
		if taken := min(count, entries[i].count-from); taken > 0 {
			portion := Portion{Demand: &entries[i].index, Count: taken}
			if of.Demand.Kind == events.DemandRequest {
				portion.Demand, portion.Requested = nil, portion.Demand
			}
			portions, count = append(portions, portion), count-taken
		}
		from = max(0, from-entries[i].count)
	}
	return portions
}

func (s *Snapshot) group(of *demand.Demand) Portion {
	return Portion{Group: &s.entries[of.Key][0].index}
}

func (s *Snapshot) single(of *demand.Demand) bool { return len(s.entries[of.Key]) == 1 }
