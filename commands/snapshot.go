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
	// hosts counts the nodes of each multi-host type so far. Consecutive ones form a replica.
	hosts map[string]int
}

type entry struct{ index, count int }

// ReadSnapshot reads the JSON that `tidelog plan` takes, and folds it into a state as facts.
// The name is for errors.
func ReadSnapshot(policy events.Policy, name string, from io.Reader) (*Snapshot, error) {
	file, err := snapshotfile.Read(name, from)
	if err != nil {
		return nil, err
	}
	// One moment cannot settle, and the question is what tidelog would do if it were in charge.
	policy.SettleWindow, policy.ReadOnly, policy.Updaters = 0, false, false
	s := &Snapshot{state: aggregate.New(), entries: map[events.DemandKey][]entry{}, hosts: map[string]int{}}
	s.state.Begin(events.Header{Seq: 1})
	s.state.Apply(&events.ConfigChanged{Policy: policy})
	s.state.Apply(&events.ViewSeen{View: events.ViewRay})
	s.state.Apply(&events.ViewSeen{View: events.ViewProvider})
	head := slices.IndexFunc(file.Nodes, func(n snapshotfile.Node) bool { return n.Type == policy.HeadType })
	for i, node := range file.Nodes {
		if err := s.addNode(node, i == head); err != nil {
			return nil, fmt.Errorf("%s: nodes[%d]: %w", name, i, err)
		}
	}
	for i, group := range file.Groups {
		if err := s.addGroup(i, group); err != nil {
			return nil, fmt.Errorf("%s: placement_groups[%d]: %w", name, i, err)
		}
	}
	for i, counted := range file.Demands {
		if err := s.addCounted(events.DemandTasks, i, counted); err != nil {
			return nil, fmt.Errorf("%s: demands[%d]: %w", name, i, err)
		}
	}
	for i, counted := range file.Requested {
		if err := s.addCounted(events.DemandRequest, i, counted); err != nil {
			return nil, fmt.Errorf("%s: requested[%d]: %w", name, i, err)
		}
	}
	return s, nil
}

func (s *Snapshot) addNode(node snapshotfile.Node, head bool) error {
	switch {
	case node.ID == "" || s.state.NodeOfInstance(node.ID) != nil:
		return fmt.Errorf("id %q is empty or used twice; give each node its own", node.ID)
	case s.state.Policy().Type(node.Type) == nil:
		return fmt.Errorf("the config has no node type %q", node.Type)
	case node.State != "running" && node.State != "pending":
		return fmt.Errorf(`state is %q; write "running" or "pending"`, node.State)
	case node.IdleSeconds < 0:
		return fmt.Errorf("idle_seconds is %g; write 0 for a busy node", node.IdleSeconds)
	}
	id := s.state.NextNodeID()
	instance := events.Instance{ID: node.ID, Type: node.Type, Role: events.RoleWorker, State: events.InstancePending}
	if head {
		instance.Role = events.RoleHead
	} else if hosts := s.state.Policy().Type(node.Type).Hosts; hosts > 1 {
		instance.Replica = strconv.Itoa(s.hosts[node.Type] / hosts)
		s.hosts[node.Type]++
	}
	s.state.Apply(&events.InstanceSeen{Node: id, Instance: instance})
	if node.State == "pending" {
		return nil
	}
	total, err := checkedResources(node.Total)
	if err != nil {
		return err
	}
	available, err := checkedResources(node.Available)
	if err != nil {
		return err
	}
	if node.Total == nil {
		total = s.state.Policy().Type(node.Type).Resources
	}
	if node.Available == nil && node.IdleSeconds > 0 {
		available = total
	}
	for _, free := range available {
		if most := total.Get(free.Name); free.Amount > most {
			return fmt.Errorf("%s %q are available of a total of %s; correct one of the two", free.Amount, free.Name, most)
		}
	}
	s.state.Apply(&events.RayJoined{Node: id, Life: events.Life{RayID: node.ID, Head: head, Total: total, Labels: node.Labels}})
	beat := &events.Heartbeat{Node: id, InUse: total.Minus(available)}
	if node.IdleSeconds > 0 {
		beat.Activity, beat.IdleFor = events.Idle, time.Duration(min(node.IdleSeconds, events.Unlimited)*float64(time.Second))
	}
	s.state.Apply(beat)
	return nil
}

func (s *Snapshot) addGroup(index int, group snapshotfile.Group) error {
	demand := events.Demand{Kind: events.DemandGroup, Count: 1, Group: strconv.Itoa(index), Strategy: events.Strategy(group.Strategy)}
	if !slices.Contains([]events.Strategy{events.Pack, events.Spread, events.StrictPack, events.StrictSpread}, demand.Strategy) {
		return fmt.Errorf("strategy is %q; write PACK, SPREAD, STRICT_PACK or STRICT_SPREAD", group.Strategy)
	}
	for _, bundle := range group.Bundles {
		resources, err := checkedResources(bundle)
		if err != nil {
			return err
		}
		demand.Bundles = append(demand.Bundles, events.Shape{Resources: resources})
	}
	s.addDemand(index, demand)
	return nil
}

func (s *Snapshot) addCounted(kind events.DemandKind, index int, counted snapshotfile.Counted) error {
	if counted.Count == nil || *counted.Count < 0 || *counted.Count > events.Unlimited || *counted.Count != math.Trunc(*counted.Count) {
		return fmt.Errorf("give a count, as a whole number from 0 to %d", events.Unlimited)
	}
	resources, err := checkedResources(counted.Resources)
	if err != nil || *counted.Count == 0 {
		return err
	}
	demand := events.Demand{Kind: kind, Count: int(*counted.Count), Shape: events.Shape{Resources: resources}}
	var selector events.Selector
	for _, key := range slices.Sorted(maps.Keys(counted.Selector)) {
		term := events.ParseTerm(key, counted.Selector[key])
		if slices.ContainsFunc(term.Values, func(value string) bool { return strings.ContainsAny(value, "(),") }) {
			return fmt.Errorf("label_selector: %q is none of a, !a, in(a,b) and !in(a,b)", counted.Selector[key])
		}
		selector = append(selector, term)
	}
	if len(selector) > 0 {
		demand.Shape.Selectors = []events.Selector{selector}
	}
	s.addDemand(index, demand)
	return nil
}

func (s *Snapshot) addDemand(index int, demand events.Demand) {
	key := demand.Key()
	s.entries[key] = append(s.entries[key], entry{index: index, count: demand.Count})
	if earlier := s.state.Demand(key); earlier != nil {
		demand.Count += earlier.Demand.Count
	}
	s.state.Apply(&events.DemandChanged{Set: []events.Demand{demand}})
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
