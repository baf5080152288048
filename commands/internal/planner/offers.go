package planner

import (
	"maps"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// An offer's rank is its tier plus its type's priority. The tiers are so far apart that they outweigh any priority.
const (
	healthy = -iota << 33
	behind
	later
	unknown
)

// addOffers offers each type to the packer, at a rank that depends on its health.
func (p *planner) addOffers() {
	for i := range p.Types {
		if p.Room.Soon.Bars(i) {
			continue
		}
		t := &p.Types[i]
		offer := p.offerOf(i, healthy)
		if t.Failing() && p.Room.Short(i) > 0 && (t.Access != health.Shut || t.Patient) {
			p.addMinimumAlone(i)
		}
		switch {
		case t.Access == health.Shut && t.Patient:
			p.addOffer(p.offerOf(i, later), Cohort{Type: i, Later: true})
		case t.Access == health.Shut:
		case t.Access == health.Open && !t.Behind:
			p.addOffer(offer, Cohort{Type: i})
			if t.ShutToGroups && t.Patient {
				p.addOffer(p.offerOf(i, later), Cohort{Type: i, Later: true})
			}
		default:
			rest := p.offerOf(i, behind)
			rest.Unreliable = !t.Patient
			p.addOffer(rest, Cohort{Type: i})
			if !t.Behind && t.Unproven == 0 && p.Room.Short(i) == 0 {
				// One unit is tried at the type's own rank, and the other work goes to healthy types meanwhile.
				offer.Most = t.Size()
				p.addOffer(offer, Cohort{Type: i})
			}
		}
	}
}

// addMinimumAlone makes a separate offer, barred to all work, for a failing type's min_workers. Those nodes are
// launched anyway, so the packer would otherwise plan work on them, which would wait while they fail.
func (p *planner) addMinimumAlone(typeIndex int) {
	for w := range p.problem.Works {
		p.bar(w, len(p.problem.Offers))
	}
	p.addOffer(p.offerOf(typeIndex, behind), Cohort{Type: typeIndex})
}

func (p *planner) offerOf(typeIndex int, tier int64) packing.Offer {
	t := &p.Types[typeIndex]
	return packing.Offer{
		Type: typeIndex, Resources: t.Resources, Labels: t.Labels,
		Rank: tier + int64(t.Priority), Most: events.Unlimited, Displaces: t.Displaces,
	}
}

func (p *planner) addOffer(offer packing.Offer, source Cohort) {
	offer.Displaces = offer.Displaces && !source.Later
	for w := range p.problem.Works {
		bar := p.Types[offer.Type].BarFor(p.Fleet, p.Queue.Works[w].Of.Waiting)
		betterOff := p.Types[offer.Type].Failing() && p.hasHealthyType(w)
		of := p.Queue.Works[w].Of
		spared := p.Queue.Bars(of, offer.Type) || p.Queue.NotWorth(of, &p.Types[offer.Type])
		if bar.Misfit != nil || (bar.Until > 0 && !source.Later) || betterOff || spared {
			p.bar(w, len(p.problem.Offers))
		}
	}
	p.problem.Offers, p.sources = append(p.problem.Offers, offer), append(p.sources, source)
}

// hasHealthyType reports whether a task can have a node of a healthy type now. It is then not planned on a failing
// type's node that other work needs, although the room there would cost nothing.
func (p *planner) hasHealthyType(w int) bool {
	work := &p.Queue.Works[w]
	for i := 0; i < len(p.Types) && work.Of.Demand.Kind == events.DemandTasks; i++ {
		t := &p.Types[i]
		// The last place in the cluster may go to the failing type.
		room := p.Room.Soon.ByType[i] >= t.Size() && p.Room.Soon.Slots > t.Workers(t.Size())
		room = room && !p.Room.Soon.Bars(i)
		wasteful := t.Spared(p.Fleet) && work.Resources.Accelerators() == 0
		sound := t.Access == health.Open && !t.Behind && !t.Doubtful
		if sound && !wasteful && room && t.Fits(work.Need) && t.BarFor(p.Fleet, work.Of.Waiting).Until == 0 {
			return true
		}
	}
	return false
}

func (p *planner) bar(work, offer int) {
	p.problem.Works[work].Barred = append(p.problem.Works[work].Barred, offer)
}

// addProbes offers probes for the unserved work: nodes of a type with no known resources, or pool hosts that may hold
// it. It reports whether there are any.
func (p *planner) addProbes(unserved []int) (added bool) {
	var needs []events.Need
	nodes := 1
	for w, left := range unserved {
		if work := &p.Queue.Works[w]; left > 0 {
			needs = append(needs, work.Need)
			if work.Spread {
				nodes = max(nodes, len(work.Of.Demand.Bundles))
			}
		}
	}
	for i := 0; i < len(p.Types) && len(needs) > 0; i++ {
		t := &p.Types[i]
		hosts, worthwhile := t.Probe(p.Fleet, needs)
		if !worthwhile || t.Access == health.Shut || p.hasAll(i) || p.Room.Soon.Bars(i) {
			continue
		}
		offer := p.offerOf(i, unknown)
		offer.Resources, offer.Most, offer.Unreliable = p.sumOf(unserved), nodes*t.Size(), true
		for w, left := range unserved {
			if left == 0 || t.Fits(p.Queue.Works[w].Need) {
				p.bar(w, len(p.problem.Offers))
			}
		}
		p.addOffer(offer, Cohort{Type: i, Probe: true, Hosts: hosts})
		added = true
	}
	return added
}

// sumOf adds up some copies of each work.
func (p *planner) sumOf(copies []int) (sum events.Resources) {
	amounts := map[string]events.Amount{}
	for w, count := range copies {
		for _, part := range p.Queue.Works[w].Resources.Times(count) {
			amounts[part.Name] = min(events.MaxAmount, amounts[part.Name]+part.Amount)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		sum = append(sum, events.Resource{Name: name, Amount: amounts[name]})
	}
	return sum
}

// hasAll reports whether every host of a type's pool is a node already.
func (p *planner) hasAll(typeIndex int) bool {
	pool := len(p.Types[typeIndex].Pool)
	others := func(unit fleet.Unit) bool { return unit.TypeIndex != typeIndex }
	return pool > 0 && len(slices.DeleteFunc(slices.Clone(p.Fleet.Units), others)) >= pool
}
