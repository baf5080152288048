package gate

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// What can hold a proposal back.
const (
	doubt    = events.KeepStaleView | events.KeepReadOnly
	operator = events.KeepPinned | events.KeepPaused
	work     = events.KeepWork | events.KeepDrainRefused | events.KeepUpdating
	budget   = events.KeepRemovalBudget
)

// heeds is the table of what holds back what.
func (g *gate) heeds(p rules.Proposal) events.KeepReasons {
	all := func(condition func(fleet.Host) bool) bool {
		return !slices.ContainsFunc(p.Hosts, func(h fleet.Host) bool { return !condition(h) })
	}
	budgeted := events.KeepReasons(0)
	if p.Unit.Standing != fleet.Leaving && p.Hosts[0].Budgeted(p.Reason) {
		budgeted = budget
	}
	switch {
	case p.Update != "" && !g.restarts(p):
		// It ends no work.
		return doubt
	case p.Update != "":
		return doubt | operator | work | budget
	case p.Manner == rules.Close && p.Unit.Any(fleet.Host.DismissedWithin):
		// A pause does not reopen it, as work that started there would be evicted when the pause ends.
		return doubt | events.KeepPinned
	case p.Manner == rules.Close:
		return doubt | operator
	case p.Manner == rules.Force && g.SomeoneElseSizes():
		return events.KeepReadOnly
	case p.Manner == rules.Force:
		return 0
	case all(func(h fleet.Host) bool { return h.Phase.Leaving() || h.Gone() }):
		// There is nothing left to keep.
		return doubt
	case p.Manner == rules.Evict:
		return doubt | operator | budgeted
	}
	return doubt | operator | work | budgeted
}

// holds returns what keeps a proposal waiting. What holds one host of a replica holds them all.
func (g *gate) holds(p rules.Proposal) events.KeepReasons {
	present := g.Doubt
	for _, host := range p.Unit.Hosts {
		own := host.Reasons & (operator | work)
		if p.Manner == rules.Reclaim && host.Reserved {
			own &^= events.KeepBusy
		}
		if !host.Phase.Leaving() && !host.Gone() {
			present |= own
		}
	}
	if g.RemovalsPaused {
		present |= events.KeepPaused
	}
	heeded := g.heeds(p)
	if present&heeded == 0 && g.budget <= 0 {
		present |= budget
	}
	return present & heeded
}

// holdsOn returns a unit's holds as they apply to one host. A host that waits because another is busy or pinned gets
// replica_in_use.
func holdsOn(host fleet.Host, holds events.KeepReasons) events.KeepReasons {
	const own = work | events.KeepPinned
	if holds&own != 0 && holds&own&host.Reasons == 0 {
		holds |= events.KeepReplicaInUse
	}
	return holds &^ own
}
