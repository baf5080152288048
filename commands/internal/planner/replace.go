package planner

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

const (
	// mostReplaced bounds the units that one round replaces.
	mostReplaced = 100
	// worthwhileShare is the most that the new nodes may cost, as a share of the old.
	worthwhileShare = 0.9
)

// A tenant is a unit that holds nothing but parts of the request, or headroom.
type tenant struct {
	unit  *fleet.Unit
	loads []packing.Load
}

// replaceExpensive plans cheaper nodes for the units that are to go after a replacement, as many as there is room for.
func (p *planner) replaceExpensive(fates []packing.Fate) []Cohort {
	byType := p.tenants(fates)
	for typeIndex, tenants := range byType {
		offers := p.cheaperOffers(typeIndex, len(tenants) > 0)
		for count := min(len(tenants), mostReplaced); count > 0 && len(offers) > 0; count /= 2 {
			if cohorts := p.replace(tenants[:count], offers); cohorts != nil {
				return cohorts
			}
		}
	}
	return nil
}

// tenants returns, by type, those that their type's minimum can do without.
func (p *planner) tenants(fates []packing.Fate) [][]tenant {
	proposed := map[*fleet.Unit]bool{}
	for _, proposal := range p.Input.Proposals {
		expensive := proposal.Need == rules.AfterReplacement && proposal.Reason == events.RemovedIdle
		if expensive && proposal.Unit.Type != nil {
			proposed[proposal.Unit] = true
		}
	}
	if len(proposed) == 0 {
		return nil
	}
	have := slices.Clone(p.Room.Have)
	for i, unit := range p.Units {
		if fates[i] != packing.Kept && unit.Type != nil && unit.Counts() {
			have[unit.TypeIndex]--
		}
	}
	byType := make([][]tenant, len(p.Types))
	// Ray Data would only add the new node to its echo.
	other := func(l packing.Load) bool {
		of := p.Queue.Works[l.Work].Of
		return (of.Demand.Kind != events.DemandRequest && of.Demand.Kind != events.DemandHeadroom) || of.Echo
	}
	for i, unit := range p.Units {
		if !proposed[unit] || p.Hosts[i] != &unit.Hosts[0] {
			continue
		}
		if have[unit.TypeIndex]-unit.Size() < p.Room.Min[unit.TypeIndex] {
			continue
		}
		loads := slices.Concat(p.Loads[i : i+len(unit.Hosts)]...)
		if len(loads) > 0 && !slices.ContainsFunc(loads, other) {
			byType[unit.TypeIndex] = append(byType[unit.TypeIndex], tenant{unit, loads})
			have[unit.TypeIndex] -= unit.Size()
		}
	}
	// Of alike units the packer releases the last, so those are the ones to replace.
	for _, tenants := range byType {
		slices.Reverse(tenants)
	}
	return byType
}

// cheaperOffers returns the offers of healthy types that may take over from a type.
func (p *planner) cheaperOffers(old int, wanted bool) (offers []packing.Offer) {
	for i := 0; wanted && i < len(p.Types); i++ {
		t := &p.Types[i]
		relieves := p.problem.Types[old].Spared && !p.problem.Types[i].Spared
		squanders := !p.problem.Types[old].Spared && p.problem.Types[i].Spared
		// A type that was sold out stays doubtful until a launch is granted, so return_to_preferred_s has to try it
		// anyway.
		retried := p.Fleet.Policy.ReturnToPreferred != nil && sound(t)
		available := (!t.Doubtful || retried) && !t.Behind && !p.Room.Now.Bars(i)
		if i != old && available && !squanders && (relieves || t.Priority >= p.Types[old].Priority) {
			offer := p.offerOf(i, healthy)
			offer.Displaces = false
			offers = append(offers, offer)
		}
	}
	return offers
}

// replace returns the new nodes that would hold what some tenants of one type do, if they are worth having.
func (p *planner) replace(tenants []tenant, offers []packing.Offer) (cohorts []Cohort) {
	problem := packing.Problem{
		Offers: offers, Slots: p.Room.Now.Slots, Caps: capsLeft(p.Room.Now), Types: slices.Clone(p.problem.Types),
		Quick: true,
	}
	for i := range problem.Types {
		problem.Types[i].Min, problem.Types[i].Room = 0, p.Room.Now.ByType[i]
	}
	// works has the queue's index of each work of the problem.
	var works []int
	var replaced []events.NodeID
	var before, after float64
	for _, each := range tenants {
		replaced, before = append(replaced, each.unit.Hosts[0].ID), before+p.price(each.unit)
		for _, load := range each.loads {
			at := slices.Index(works, load.Work)
			if at < 0 {
				at, works = len(works), append(works, load.Work)
				work := &p.Queue.Works[load.Work]
				problem.Works = append(problem.Works, packing.Work{Kind: work.Kind, Need: work.Need})
			}
			problem.Works[at].Count += load.Count
		}
	}
	result := packing.Solve(problem)
	old := tenants[0].unit
	// Without real prices, a move from accelerator nodes to plain ones always counts as a saving.
	relieved := problem.Types[old.TypeIndex].Spared
	for _, each := range result.New {
		typeIndex := offers[each.Offer].Type
		after += float64(problem.Types[typeIndex].Price * float64(each.Nodes))
		unpriced := !old.Type.Priced() || !p.Types[typeIndex].Priced()
		relieved = relieved && !problem.Types[typeIndex].Spared && !old.Type.Free && unpriced
		for i := range each.Loads {
			each.Loads[i].Work = works[each.Loads[i].Work]
		}
		cohorts = append(cohorts, Cohort{
			Type: typeIndex, Nodes: each.Nodes, Loads: each.Loads, Lead: each.Lead, Replaces: replaced,
		})
	}
	if slices.Max(result.Unserved) > 0 || (after > worthwhileShare*before && !relieved) {
		return nil
	}
	return cohorts
}
