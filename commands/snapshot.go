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
	// One moment cannot settle, and the question is what tidelog would do if it were in charge.
	policy.SettleWindow, policy.ReadOnly, policy.Updaters = 0, false, false
	s := &snapshotBuilder{
		Snapshot: Snapshot{state: aggregate.New(), entries: map[events.DemandKey][]entry{}},
		hosts:    map[string]int{},
		demands:  map[events.DemandKind][]events.Demand{},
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
	s.applyDemands()
	return new(s.Snapshot), nil
}

// A snapshotBuilder checks the records of a file as they are read.
type snapshotBuilder struct {
	Snapshot
	hasHead bool
	// hosts counts the nodes of each multi-host type so far. Consecutive ones form a replica.
	hosts map[string]int
	// bundles are those of the group that is being read.
	bundles []events.Shape
	// demands wait for the end of the file, so that the order of its lists cannot change the plan.
	demands map[events.DemandKind][]events.Demand
}

func (s *snapshotBuilder) addNode(node snapshotfile.Node) error {
	policy := s.state.Policy()
	switch {
	case node.ID == "" || s.state.NodeOfInstance(node.ID) != nil:
		return fmt.Errorf("id %.64q is empty or used twice; give each node its own", node.ID)
	case policy.Type(node.Type) == nil:
		return fmt.Errorf("the config has no node type %.64q; `tidelog check` lists its types", node.Type)
	case node.State != "running" && node.State != "pending":
		return fmt.Errorf(`state is %.64q; write "running" or "pending"`, node.State)
	case node.IdleSeconds < 0:
		return fmt.Errorf("idle_seconds is %g; write 0 for a busy node", node.IdleSeconds)
	}
	id := s.state.NextNodeID()
	instance := events.Instance{ID: node.ID, Type: node.Type, Role: events.RoleWorker, State: events.InstancePending}
	head := !s.hasHead && node.Type == policy.HeadType
	if head {
		instance.Role, s.hasHead = events.RoleHead, true
	} else if hosts := policy.Type(node.Type).Hosts; hosts > 1 {
		instance.Replica = strconv.Itoa(s.hosts[node.Type] / hosts)
		s.hosts[node.Type]++
	}
	s.state.Apply(&events.InstanceSeen{Node: id, Instance: instance})
	if node.State == "pending" {
		return nil
	}
	total, available, err := resourcesOfNode(node, policy.Type(node.Type))
	if err != nil {
		return err
	}
	life := events.Life{RayID: node.ID, Head: head, Total: total, Labels: node.Labels}
	s.state.Apply(&events.RayJoined{Node: id, Life: life})
	beat := &events.Heartbeat{Node: id, InUse: total.Minus(available)}
	if node.IdleSeconds > 0 {
		beat.Activity = events.Idle
		beat.IdleFor = time.Duration(min(node.IdleSeconds, events.Unlimited) * float64(time.Second))
	}
	s.state.Apply(beat)
	return nil
}

func resourcesOfNode(node snapshotfile.Node, nodeType *events.NodeType) (total, available events.Resources, err error) {
	if total, err = checkedResources(node.Total); err != nil {
		return nil, nil, err
	}
	if available, err = checkedResources(node.Available); err != nil {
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
	s.addDemand(index, events.Demand{
		Kind: events.DemandGroup, Count: 1, Group: strconv.Itoa(index),
		Strategy: events.Strategy(strategy), Bundles: s.bundles,
	})
	s.bundles = nil
	return nil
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
	s.addDemand(index, demand)
	return nil
}

func (s *snapshotBuilder) addDemand(index int, demand events.Demand) {
	key := demand.Key()
	if s.entries[key] == nil {
		s.demands[demand.Kind] = append(s.demands[demand.Kind], demand)
	}
	s.entries[key] = append(s.entries[key], entry{index: index, count: demand.Count})
}

func (s *snapshotBuilder) applyDemands() {
	for _, kind := range []events.DemandKind{events.DemandGroup, events.DemandTasks, events.DemandRequest} {
		for _, demand := range s.demands[kind] {
			demand.Count = 0
			for _, each := range s.entries[demand.Key()] {
				demand.Count += each.count
			}
			s.state.Apply(&events.DemandChanged{Set: []events.Demand{demand}})
		}
	}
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
