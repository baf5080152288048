// Package planner gives the packer the waiting work, the existing units and the room under the limits, and turns its
// answer into a plan.
package planner

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// Input is what the earlier stages have found.
type Input struct {
	Fleet *fleet.Fleet
	Types []health.Type
	Queue *demand.Queue
	Room  *room.Room
	// Going says, by unit, which ones go whatever the plan.
	Going     []bool
	Proposals []rules.Proposal
}

// Plan is where the work goes, and what follows from that.
type Plan struct {
	// Hosts are the nodes at hand that the plan was made with. Units, which are nil for all but workers, and
	// Loads go by host.
	Hosts []*fleet.Host
	Units []*fleet.Unit
	Loads [][]packing.Load
	// Unserved counts, by work, the copies that go nowhere.
	Unserved []int
	New      []Cohort
	// Successors are the starting units that replace more expensive ones. No work is planned on them until they have
	// joined.
	Successors []*fleet.Unit
	// Proposals are those whose need is met.
	Proposals []rules.Proposal
	// Needed are the units that are not to be closed, as there is work for them.
	Needed map[*fleet.Unit]bool
}

// Cohort is some new hosts of a type, each with the same loads.
type Cohort struct {
	Type, Nodes int
	Loads       []packing.Load
	// Lead says that each must be the first host of a slice.
	Lead bool
	// Later says that the type is backing off, and is waited for.
	Later bool
	// Probe says that nobody knows what the node will have. Hosts are those of a pool that will do.
	Probe bool
	Hosts []string
	// Replaces are the nodes that may go once these have joined.
	Replaces []events.NodeID
}

// planner makes one plan.
type planner struct {
	Input
	Plan
	problem packing.Problem
	// sources has, by offer, the template for its cohorts.
	sources []Cohort
	// fates go by host.
	fates []packing.Fate
}

// Make plans.
func Make(in Input) Plan {
	p := solve(in)
	if futile := p.futileSwaps(); len(futile) > 0 {
		in.Proposals = p.withoutSwapsOf(futile)
		p = solve(in)
	}
	p.keepProposals()
	if len(p.New) == 0 {
		p.New = p.succeed()
	}
	if len(p.New) == 0 && len(p.Successors) == 0 {
		p.New = p.replaceExpensive(p.fates)
	}
	return p.Plan
}

// pack makes one plan, in which some copies of each work are left out, and so unserved.
func pack(in Input, leftOut []int) *planner {
	p := &planner{Input: in}
	p.problem = packing.Problem{Slots: in.Room.Soon.Slots, Caps: capsLeft(in.Room.Soon), Types: p.limits()}
	p.problem.Works = make([]packing.Work, len(in.Queue.Works))
	for i := range in.Queue.Works {
		p.problem.Works[i] = in.Queue.Works[i].Work
	}
	for w, copies := range leftOut {
		p.problem.Works[w].Count -= copies
	}
	p.addOffers()
	p.addNodes()
	result := packing.Solve(p.problem)
	if p.addProbes(p.withoutWishes(result.Unserved)) {
		result = packing.Solve(p.problem)
	}
	p.Loads, p.Unserved, p.New = result.Loads, result.Unserved, p.cohorts(result.New)
	p.fates = result.Fates
	for w, copies := range leftOut {
		p.Unserved[w] += copies
	}
	return p
}

func (p *planner) limits() []packing.Type {
	resources := make([]events.Resources, len(p.Types))
	for i := range p.Types {
		resources[i] = p.Types[i].Resources
	}
	types := make([]packing.Type, len(p.Types))
	for i, price := range packing.Prices(p.Fleet.Types, resources) {
		types[i] = packing.Type{
			Hosts: p.Types[i].Size(), Slice: p.Types[i].Slice, Price: price, Spared: p.Types[i].Spared(p.Fleet),
			Have: p.Room.Have[i], Min: p.Room.Min[i], Room: p.Room.Soon.ByType[i],
		}
		for _, each := range p.Room.Soon.Caps {
			types[i].Takes = append(types[i].Takes, each.Takes[i])
		}
	}
	return types
}

func capsLeft(space room.Space) (left []events.Amount) {
	for _, each := range space.Caps {
		left = append(left, each.Left)
	}
	return left
}

func (p *planner) cohorts(packed []packing.Cohort) (cohorts []Cohort) {
	for _, each := range packed {
		cohort := p.sources[each.Offer]
		cohort.Nodes, cohort.Loads, cohort.Lead = each.Nodes, each.Loads, each.Lead
		cohorts = append(cohorts, cohort)
	}
	return cohorts
}

func (p *planner) keepProposals() {
	met := make([]rules.Need, len(p.Fleet.Units))
	for i, fate := range p.fates {
		switch fate {
		case packing.Released:
			met[p.Units[i].Index] = rules.IfSpare
		case packing.Displaced:
			// A unit that has only just gone idle does not yield yet, but is spare if its timeout is that short.
			met[p.Units[i].Index] = rules.IfInTheWay
			if !p.Units[i].Yields || p.Fleet.LaunchesPaused || p.Fleet.RemovalsPaused {
				met[p.Units[i].Index] = rules.IfSpare
			}
		}
	}
	p.findNeeded()
	p.Plan.Proposals = slices.DeleteFunc(slices.Clone(p.Input.Proposals), func(each rules.Proposal) bool {
		if each.Manner == rules.Close {
			return p.Needed[each.Unit]
		}
		return each.Need != rules.Must && each.Need != met[each.Unit.Index]
	})
}
