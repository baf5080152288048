package commands

import (
	"fmt"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/explain"
	"github.com/tidelog/tidelog/commands/internal/launch"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// Plan is one decision, with the placements that justify it.
type Plan struct {
	// Launch has the nodes that start now or, at a maximum, as soon as Terminate has made room.
	// Deferred has those that upscaling_speed holds back.
	Launch   map[string]int `json:"launch"`
	Deferred map[string]int `json:"deferred"`
	// Launch and Deferred count hosts. SliceHosts has the hosts in one slice, for those of their types that are
	// multi-host slices.
	SliceHosts map[string]int `json:"slice_hosts,omitempty"`
	Terminate  []Termination  `json:"terminate"`
	// Placements say where each piece of work goes, and Infeasible lists all that goes nowhere.
	Placements []Placement `json:"placements"`
	Infeasible []Portion   `json:"infeasible"`
	// Kept has the reason for each node that stays, and Waiting for each demand, by its readable key.
	Kept    map[string]string                      `json:"kept"`
	Waiting map[events.DemandKey]events.WaitReason `json:"waiting"`
}

// Describe formats a number of hosts from Launch or Deferred, as in "3 x cpu" or "2 x tpu (8 hosts)".
func (p *Plan) Describe(nodeType string, hosts int) string {
	if each := p.SliceHosts[nodeType]; each > 0 {
		return fmt.Sprintf("%d x %s (%d hosts)", hosts/each, nodeType, hosts)
	}
	return fmt.Sprintf("%d x %s", hosts, nodeType)
}

// Termination is a node that a plan removes.
type Termination struct {
	Node   string               `json:"node"`
	Reason events.RemovalReason `json:"reason"`
}

// Portion is some of a snapshot's work, named by its position in one of the three lists.
// The work of a log is named by its Key.
type Portion struct {
	Key       events.DemandKey `json:"key,omitempty"`
	Demand    *int             `json:"demand,omitempty"`
	Requested *int             `json:"requested,omitempty"`
	Group     *int             `json:"group,omitempty"`
	Bundle    *int             `json:"bundle,omitempty"`
	Count     int              `json:"count,omitempty"`
}

// Placement puts a portion on an existing node, or on each of some new nodes of a type, numbered from 0.
type Placement struct {
	Node  string `json:"node,omitempty"`
	Type  string `json:"type,omitempty"`
	First *int   `json:"first,omitempty"`
	Nodes int    `json:"nodes,omitempty"`
	Portion
}

// Plan runs the daemon's rules on the snapshot.
func (s *Snapshot) Plan() Plan {
	decision, stages := decide(s.state)
	return writePlan(s.state, verdictsAfter(s.state, decision), stages, s)
}

// verdicts are those in force after a decision, which itself has only the ones that changed.
type verdicts struct {
	nodes   map[events.NodeID]*events.NodeVerdict
	demands map[events.DemandKey]events.WaitReason
}

func verdictsAfter(state *aggregate.State, decision Decision) verdicts {
	v := verdicts{
		nodes:   make(map[events.NodeID]*events.NodeVerdict, len(state.Nodes())),
		demands: map[events.DemandKey]events.WaitReason{},
	}
	for _, node := range state.Nodes() {
		v.nodes[node.ID] = &node.Verdict
	}
	for _, waiting := range state.Demands() {
		if waiting.Verdict.Reason != "" {
			v.demands[waiting.Key] = waiting.Verdict.Reason
		}
	}
	for _, event := range decision.Events {
		switch verdict := event.(type) {
		case *events.DemandVerdict:
			v.demands[verdict.Demand] = verdict.Reason
		case *events.NodeVerdict:
			v.nodes[verdict.Node] = verdict
		}
	}
	return v
}

// A numbering names work as the reader of a plan knows it.
type numbering interface {
	// portions names count copies of a demand, from the given one on.
	portions(of *demand.Demand, from, count int) []Portion
	group(of *demand.Demand) Portion
	// single reports whether all copies of a demand have one name.
	single(of *demand.Demand) bool
}

// byKey is the numbering of a log.
type byKey struct{}

func (byKey) portions(of *demand.Demand, _, count int) []Portion {
	if count == 0 {
		return nil
	}
	return []Portion{{Key: of.Key, Count: count}}
}
func (byKey) group(of *demand.Demand) Portion { return Portion{Key: of.Key} }
func (byKey) single(*demand.Demand) bool      { return true }

func writePlan(state *aggregate.State, verdicts verdicts, stages *explain.Stages, names numbering) Plan {
	p := &planWriter{names: names, stages: stages, used: make([]int, len(stages.Queue.Works)), Plan: Plan{
		Launch: map[string]int{}, Deferred: map[string]int{}, SliceHosts: map[string]int{},
		Terminate: []Termination{}, Placements: []Placement{},
		Infeasible: []Portion{}, Kept: make(map[string]string, len(state.Nodes())), Waiting: verdicts.demands,
	}}
	for _, node := range state.Nodes() {
		p.addVerdict(node, verdicts.nodes[node.ID])
	}
	for i, host := range stages.Plan.Hosts {
		for _, load := range stages.Plan.Loads[i] {
			for _, portion := range p.take(load) {
				p.Placements = append(p.Placements, Placement{Node: host.Name(), Portion: portion})
			}
		}
	}
	for i, pace := range stages.Launches.Paces {
		t := &stages.Types[i]
		p.addNew(t.Name, pace)
		if t.HostsPerWorker() > 1 && pace.Planned > 0 {
			p.SliceHosts[t.Name] = t.Hosts
		}
	}
	p.addUnserved()
	return p.Plan
}

// planWriter translates a decision into a plan.
type planWriter struct {
	Plan
	names  numbering
	stages *explain.Stages
	// used counts, by work, the copies that are accounted for.
	used []int
}

func (p *planWriter) addVerdict(node *aggregate.Node, verdict *events.NodeVerdict) {
	goes := verdict.Reasons == 0 || verdict.Reasons.Has(events.KeepRemovalQueue)
	switch {
	case verdict.Wanted != "" && goes:
		p.Terminate = append(p.Terminate, Termination{Node: node.Name(), Reason: verdict.Wanted})
	case verdict.Reasons != 0:
		p.Kept[node.Name()] = verdict.Reasons.String()
	}
}

func (p *planWriter) addNew(name string, pace launch.Pace) {
	if pace.Allowed > 0 {
		p.Launch[name] = pace.Allowed
	}
	if pace.Planned > pace.Allowed {
		p.Deferred[name] = pace.Planned - pace.Allowed
	}
	first := 0
	for _, cohort := range pace.Cohorts {
		for _, load := range cohort.Loads {
			p.addCohort(name, first, cohort.Nodes, load)
		}
		first += cohort.Nodes
	}
}

func (p *planWriter) addCohort(name string, first, nodes int, load packing.Load) {
	if w := &p.stages.Queue.Works[load.Work]; w.Kind != packing.Bundle && p.namesOf(w.Of).single(w.Of) {
		placement := Placement{Type: name, First: &first, Nodes: nodes, Portion: p.take(load)[0]}
		p.Placements = append(p.Placements, placement)
		p.used[load.Work] += (nodes - 1) * load.Count
		return
	}
	for i := range nodes {
		for _, portion := range p.take(load) {
			placement := Placement{Type: name, First: new(first + i), Nodes: 1, Portion: portion}
			p.Placements = append(p.Placements, placement)
		}
	}
}

// namesOf returns the numbering for a demand. Headroom and displaced work are in no snapshot, so they go by key.
func (p *planWriter) namesOf(of *demand.Demand) numbering {
	if of.Reserve() {
		return byKey{}
	}
	return p.names
}

// take accounts for the next copies of a work.
func (p *planWriter) take(load packing.Load) []Portion {
	w := &p.stages.Queue.Works[load.Work]
	from := p.used[load.Work]
	p.used[load.Work] += load.Count
	if w.Kind != packing.Bundle {
		return p.namesOf(w.Of).portions(w.Of, from, load.Count)
	}
	bundles := w.Bundles
	if w.Of.Demand.Strategy != events.StrictPack {
		bundles = bundles[from : from+load.Count]
	}
	portions := make([]Portion, len(bundles))
	for i := range bundles {
		portions[i] = p.names.group(w.Of)
		portions[i].Bundle = &bundles[i]
	}
	return portions
}

func (p *planWriter) addUnserved() {
	for _, each := range p.stages.Queue.Demands {
		switch {
		case each.Reserve(), each.Reason == "" && !p.stages.Unserved(each):
		case each.Demand.Kind == events.DemandGroup:
			p.Infeasible = append(p.Infeasible, p.names.group(each))
		case len(each.Works) == 0:
			p.Infeasible = append(p.Infeasible, p.names.portions(each, 0, each.Demand.Count)...)
		default:
			unserved := packing.Load{Work: each.First, Count: p.stages.Plan.Unserved[each.First]}
			p.Infeasible = append(p.Infeasible, p.take(unserved)...)
		}
	}
}
