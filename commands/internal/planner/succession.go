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

// leastSuccessors is how many may be starting at a time, however small the removal budget is.
const leastSuccessors = 5

// succeed plans a successor for each aged unit that is still needed, and for each unit of a fallback type, as far as
// the limits have room. So a cluster that stays at max_workers does not return to a preferred type. An aged unit for
// which they have none goes first, and is replaced as any other is.
func (p *planner) succeed() (cohorts []Cohort) {
	space, turns, starting := p.Room.Now, max(leastSuccessors, p.Fleet.Budget()), 0
	for _, unit := range p.Fleet.Attention {
		if unit.Standing == fleet.Coming || unit.Standing == fleet.Leaving {
			starting += len(unit.Hosts)
		}
	}
	var skipped map[*fleet.Unit]bool
	for _, proposal := range p.Input.Proposals {
		unit := proposal.Unit
		if proposal.Need != rules.AfterReplacement || proposal.Reason == events.RemovedIdle || unit.Type == nil {
			continue
		}
		if skipped == nil {
			skipped = p.needNoSuccessor()
		}
		if skipped[unit] || starting >= turns {
			continue
		}
		typeIndex, hosts := unit.TypeIndex, unit.Size()
		if proposal.Reason == events.RemovedReplaced {
			typeIndex, hosts = p.preferred(unit, space)
		}
		if hosts == 0 || !sound(&p.Types[typeIndex]) || space.Bars(typeIndex) {
			continue
		}
		switch left, _ := p.Room.Limit(space, typeIndex); {
		case left >= hosts:
			replaces := []events.NodeID{unit.Hosts[0].ID}
			cohorts = append(cohorts, Cohort{Type: typeIndex, Nodes: hosts, Replaces: replaces})
			space = space.Take(typeIndex, hosts)
		case starting < p.Fleet.Budget() && !p.Fleet.LaunchesPaused && !p.Types[typeIndex].Doubtful:
			p.Plan.Proposals = slices.Insert(p.Plan.Proposals, 0, proposal)
		default:
			continue
		}
		starting, skipped[unit] = starting+hosts, true
	}
	return cohorts
}

// needNoSuccessor returns the units that go anyway, and the idle ones that are about to get work.
func (p *planner) needNoSuccessor() map[*fleet.Unit]bool {
	skipped := map[*fleet.Unit]bool{}
	for _, proposal := range p.Plan.Proposals {
		if proposal.Update == "" {
			skipped[proposal.Unit] = true
		}
	}
	runs := func(load packing.Load) bool {
		kind := p.Queue.Works[load.Work].Kind
		return kind == packing.Task || kind == packing.Bundle
	}
	for i, unit := range p.Units {
		if unit != nil && unit.Standing == fleet.Idle && slices.ContainsFunc(p.Loads[i], runs) {
			skipped[unit] = true
		}
	}
	return skipped
}

func sound(t *health.Type) bool { return t.Access == health.Open && t.Retry == 0 && !t.Behind }

// preferred returns the best type that a unit's work could return to, and how many of its hosts that takes, or 0.
func (p *planner) preferred(unit *fleet.Unit, space room.Space) (typeIndex, hosts int) {
	var works []packing.Work
	for _, host := range unit.Hosts {
		for _, piece := range demand.PiecesOf(host) {
			need := events.Demand{Shape: piece.Shape}.Need(0)
			works = append(works, packing.Work{Kind: packing.Task, Need: need, Count: piece.Count})
		}
	}
	var least float64
	for i := range p.Types {
		if !p.isPreferred(i, unit) {
			continue
		}
		needed := p.hostsFor(works, i)
		left, _ := p.Room.Limit(space, i)
		price, priority := p.problem.Types[i].Price*float64(needed), p.Types[i].Priority
		worthwhile := priority > unit.Type.Priority || price <= worthwhileShare*p.price(unit)
		best := hosts == 0 || priority > p.Types[typeIndex].Priority ||
			(priority == p.Types[typeIndex].Priority && price < least)
		if needed > 0 && needed <= left && worthwhile && best {
			typeIndex, hosts, least = i, needed, price
		}
	}
	return typeIndex, hosts
}

// isPreferred reports whether a type would have been bought in a unit's place: for its priority, because it could
// not be had then, or as the same machine for less.
func (p *planner) isPreferred(typeIndex int, unit *fleet.Unit) bool {
	t, own := &p.Types[typeIndex], &p.Types[unit.TypeIndex]
	if typeIndex == unit.TypeIndex || !sound(t) || (t.Spared(p.Fleet) && !own.Spared(p.Fleet)) {
		return false
	}
	instead := unit.Hosts[0].Instead
	alike := t.Resources.Get(events.CPU) >= own.Resources.Get(events.CPU) &&
		t.Resources.Accelerators() >= own.Resources.Accelerators()
	missed := instead != nil && instead.Type == t.Name
	return t.Priority > own.Priority || (t.Priority == own.Priority && (alike || missed))
}

// hostsFor returns how many hosts of a type hold some works, or 0 if none do.
func (p *planner) hostsFor(works []packing.Work, typeIndex int) (hosts int) {
	t, offer := &p.Types[typeIndex], p.offerOf(typeIndex, healthy)
	offer.Type = 0
	result := packing.Solve(packing.Problem{
		Works: works, Offers: []packing.Offer{offer}, Slots: events.Unlimited, Quick: true,
		Types: []packing.Type{{Hosts: t.Size(), Slice: t.Slice, Price: 1, Room: events.Unlimited}},
	})
	if slices.ContainsFunc(result.Unserved, func(left int) bool { return left > 0 }) {
		return 0
	}
	for _, cohort := range result.New {
		hosts += cohort.Nodes
	}
	return hosts
}
