package commands

import (
	"github.com/tidelog/tidelog/commands/internal/explain"
	"github.com/tidelog/tidelog/commands/internal/launch"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// Plan is one decision about a snapshot, with the placements that justify it.
type Plan struct {
	// Launch has the nodes that start now or, at a maximum, as soon as Terminate has made room.
	// Deferred has those that upscaling_speed holds back.
	Launch    map[string]int `json:"launch"`
	Deferred  map[string]int `json:"deferred"`
	Terminate []Termination  `json:"terminate"`
	// Placements say where each piece of work goes, and Infeasible lists all that goes nowhere.
	Placements []Placement `json:"placements"`
	Infeasible []Portion   `json:"infeasible"`
	// Kept has the reason for each node that stays, and Waiting for each demand, by its readable key.
	Kept    map[string]string                      `json:"kept"`
	Waiting map[events.DemandKey]events.WaitReason `json:"waiting"`
}

// Termination is a node that a plan removes.
type Termination struct {
	Node   string               `json:"node"`
	Reason events.RemovalReason `json:"reason"`
}

// Portion is some of a snapshot's work, named by its position in one of the three lists.
type Portion struct {
	Demand    *int `json:"demand,omitempty"`
	Requested *int `json:"requested,omitempty"`
	Group     *int `json:"group,omitempty"`
	Bundle    *int `json:"bundle,omitempty"`
	Count     int  `json:"count,omitempty"`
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
	p := &planWriter{snapshot: s, stages: stages, used: make([]int, len(stages.Queue.Works)), Plan: Plan{
		Launch: map[string]int{}, Deferred: map[string]int{}, Terminate: []Termination{}, Placements: []Placement{},
		Infeasible: []Portion{}, Kept: make(map[string]string, len(s.state.Nodes())),
		Waiting: map[events.DemandKey]events.WaitReason{},
	}}
	p.addVerdicts(decision.Events)
	for i, host := range stages.Plan.Hosts {
		for _, load := range stages.Plan.Loads[i] {
			for _, portion := range p.take(load) {
				p.Placements = append(p.Placements, Placement{Node: host.Name(), Portion: portion})
			}
		}
	}
	for i, pace := range stages.Launches.Paces {
		p.addNew(stages.Types[i].Name, pace)
	}
	p.addUnserved()
	return p.Plan
}

// planWriter translates a decision back into the snapshot's own numbering.
type planWriter struct {
	Plan
	snapshot *Snapshot
	stages   *explain.Stages
	// used counts, by work, the copies that are accounted for.
	used []int
}

// addVerdicts relies on a snapshot having no earlier ones, so that the decision has them all.
func (p *planWriter) addVerdicts(decided []events.Event) {
	for _, event := range decided {
		switch verdict := event.(type) {
		case *events.DemandVerdict:
			p.Waiting[verdict.Demand] = verdict.Reason
		case *events.NodeVerdict:
			node := p.snapshot.state.Node(verdict.Node)
			goes := verdict.Reasons == 0 || verdict.Reasons.Has(events.KeepRemovalQueue)
			if node != nil && verdict.Wanted != "" && goes {
				p.Terminate = append(p.Terminate, Termination{Node: node.Name(), Reason: verdict.Wanted})
			} else if node != nil {
				p.Kept[node.Name()] = verdict.Reasons.String()
			}
		}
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
	if w := &p.stages.Queue.Works[load.Work]; w.Kind != packing.Bundle && len(p.snapshot.entries[w.Of.Key]) == 1 {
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

// take accounts for the next copies of a work.
func (p *planWriter) take(load packing.Load) []Portion {
	w := &p.stages.Queue.Works[load.Work]
	from := p.used[load.Work]
	p.used[load.Work] += load.Count
	if w.Kind != packing.Bundle {
		return p.snapshot.portions(w.Of, from, load.Count)
	}
	bundles := w.Bundles
	if w.Of.Demand.Strategy != events.StrictPack {
		bundles = bundles[from : from+load.Count]
	}
	portions := make([]Portion, len(bundles))
	for i := range bundles {
		portions[i] = Portion{Group: &p.snapshot.entries[w.Of.Key][0].index, Bundle: &bundles[i]}
	}
	return portions
}

func (p *planWriter) addUnserved() {
	for _, each := range p.stages.Queue.Demands {
		switch {
		case each.Reason == "" && !p.stages.Unserved(each):
		case each.Demand.Kind == events.DemandGroup:
			p.Infeasible = append(p.Infeasible, Portion{Group: &p.snapshot.entries[each.Key][0].index})
		case len(each.Works) == 0:
			p.Infeasible = append(p.Infeasible, p.snapshot.portions(each, 0, each.Demand.Count)...)
		default:
			unserved := packing.Load{Work: each.First, Count: p.stages.Plan.Unserved[each.First]}
			p.Infeasible = append(p.Infeasible, p.take(unserved)...)
		}
	}
}
