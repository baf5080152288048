package commands

import (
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
	d := decide(s.state)
	p := &planWriter{snapshot: s, d: d, used: make([]int, len(d.works)), Plan: Plan{
		Launch: map[string]int{}, Deferred: map[string]int{}, Terminate: []Termination{}, Placements: []Placement{},
		Infeasible: []Portion{}, Kept: make(map[string]string, len(d.nodes)), Waiting: map[events.DemandKey]events.WaitReason{},
	}}
	for i := range d.nodes {
		if n := &d.nodes[i]; n.leaving {
			p.Terminate = append(p.Terminate, Termination{Node: n.Name(), Reason: n.wanted})
		} else {
			p.Kept[n.Name()] = n.reasons.String()
		}
	}
	for i, n := range d.offered {
		for _, load := range d.plan.Loads[i] {
			for _, portion := range p.take(load) {
				p.Placements = append(p.Placements, Placement{Node: n.Name(), Portion: portion})
			}
		}
	}
	for _, t := range d.types {
		p.addNew(t)
	}
	p.addUnserved()
	for _, event := range d.Events {
		if verdict, ok := event.(*events.DemandVerdict); ok {
			p.Waiting[verdict.Demand] = verdict.Reason
		}
	}
	return p.Plan
}

// planWriter translates a decision back into the snapshot's own numbering.
type planWriter struct {
	Plan
	snapshot *Snapshot
	d        *decision
	// used counts, by work, the copies that are accounted for.
	used []int
}

func (p *planWriter) addNew(t *nodeType) {
	if t.allowed > 0 {
		p.Launch[t.Name] = t.allowed
	}
	if t.planned > t.allowed {
		p.Deferred[t.Name] = t.planned - t.allowed
	}
	first := 0
	for _, cohort := range p.d.cohortsOf(t) {
		for _, load := range cohort.Loads {
			if len(t.resources) > 0 {
				p.addCohort(t.Name, first, cohort.Nodes, load)
			}
		}
		first += cohort.Nodes
	}
}

func (p *planWriter) addCohort(name string, first, nodes int, load packing.Load) {
	if w := &p.d.works[load.Work]; w.Kind != packing.Bundle && len(p.snapshot.entries[w.of.Key]) == 1 {
		p.Placements = append(p.Placements, Placement{Type: name, First: &first, Nodes: nodes, Portion: p.take(load)[0]})
		p.used[load.Work] += (nodes - 1) * load.Count
		return
	}
	for i := range nodes {
		for _, portion := range p.take(load) {
			p.Placements = append(p.Placements, Placement{Type: name, First: new(first + i), Nodes: 1, Portion: portion})
		}
	}
}

// take accounts for the next copies of a work.
func (p *planWriter) take(load packing.Load) []Portion {
	w := &p.d.works[load.Work]
	from := p.used[load.Work]
	p.used[load.Work] += load.Count
	if w.Kind != packing.Bundle {
		return p.snapshot.portions(w.of, from, load.Count)
	}
	bundles := w.bundles
	if w.of.Demand.Strategy != events.StrictPack {
		bundles = bundles[from : from+load.Count]
	}
	portions := make([]Portion, len(bundles))
	for i := range bundles {
		portions[i] = Portion{Group: &p.snapshot.entries[w.of.Key][0].index, Bundle: &bundles[i]}
	}
	return portions
}

func (p *planWriter) addUnserved() {
	for _, each := range p.d.demands {
		switch {
		case each.reason == "" && !each.unserved:
		case each.Demand.Kind == events.DemandGroup:
			p.Infeasible = append(p.Infeasible, Portion{Group: &p.snapshot.entries[each.Key][0].index})
		case each.works == 0:
			p.Infeasible = append(p.Infeasible, p.snapshot.portions(each, 0, each.Demand.Count)...)
		default:
			p.Infeasible = append(p.Infeasible, p.take(packing.Load{Work: each.first, Count: p.d.plan.Unserved[each.first]})...)
		}
	}
}
