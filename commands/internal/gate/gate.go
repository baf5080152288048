// Package gate grants all that can end a node's processes. It is the only maker of drains, terminations, updates,
// closings and expiries.
package gate

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// Ruling is what the gate made of the proposals for one node.
type Ruling struct {
	// Wanted is the reason of its removal. Begun says that this decision begins it, and Holds is what keeps it waiting.
	Wanted events.RemovalReason
	Begun  bool
	Holds  events.KeepReasons
	// RemovalWaits is all that holds the unit's removal back. Unlike Holds, it includes the hosts' own reasons, such as
	// busy.
	RemovalWaits events.KeepReasons
	// Due is the log time at which something is tried or a grace ends, or zero.
	Due time.Duration
	// Updating says that this decision begins an update in place, and UpdateWaits is what keeps one waiting.
	Updating    bool
	UpdateWaits events.KeepReasons
}

// Outcome is the gate's answer to a list of proposals.
type Outcome struct {
	// Commands come first in the decision.
	Commands []events.Event
	Rulings  map[events.NodeID]Ruling
	// Going says, by unit, whether its removal is granted, and waits only for calls to finish.
	Going []bool
	// NeedsView says that something waits for the next view of Ray.
	NeedsView bool
	// KeepsClosed says that some closing is granted.
	KeepsClosed bool
}

// gate is one pass over the proposals.
type gate struct {
	*fleet.Fleet
	Outcome
	// budget is how many more hosts may go as lost or outdated, or be restarted. drains, updaters and closings
	// are how many more calls of each kind may be under way.
	budget, drains, updaters, closings int
	// vacated counts the hosts that are being drained for an update, and will each need an updater.
	vacated int
	// counted says that the counts above have been made. granted says, by host, whether a proposal for it has been
	// granted.
	counted bool
	granted []bool
	// ruling is scratch space for rule, which saves an allocation for each change.
	ruling Ruling
}

// drainsAtOnce keeps the scale-down of a large cluster from flooding its head. The rest are not queued as calls,
// but decided again when their turn comes. A share of the nodes bounds the number of those decisions.
func (g *gate) drainsAtOnce() int {
	const least, percent = 64, 4
	return max(least, len(g.State.Nodes())*percent/100)
}

// Foresee says, by unit, which ones will go whatever the plan. It grants nothing.
func Foresee(f *fleet.Fleet, proposals []rules.Proposal) []bool {
	g := newGate(f)
	for _, proposal := range proposals {
		if proposal.Need == rules.Must && proposal.Update == "" && proposal.Manner != rules.Close {
			g.take(proposal)
		}
	}
	return g.Going
}

// Pass grants or holds proposals in their order. Their needs must have been met. It then reopens the closed units that
// no granted proposal keeps closed. needed are those that the plan has work for.
func Pass(f *fleet.Fleet, proposals []rules.Proposal, needed map[*fleet.Unit]bool) Outcome {
	g := newGate(f)
	g.Rulings = make(map[events.NodeID]Ruling, len(proposals))
	for _, proposal := range proposals {
		g.take(proposal)
	}
	for _, unit := range f.Attention {
		for _, host := range unit.Hosts {
			g.reopen(host, needed[unit])
			g.forewarn(unit, host)
		}
	}
	return g.Outcome
}

func newGate(f *fleet.Fleet) *gate {
	going, granted := make([]bool, len(f.Units)), make([]bool, len(f.State.Nodes()))
	return &gate{Fleet: f, Outcome: Outcome{Going: going}, granted: granted}
}

func (g *gate) take(proposal rules.Proposal) {
	if !g.counted {
		g.count()
	}
	switch {
	case g.granted[proposal.Hosts[0].Index]:
	case proposal.Update != "":
		g.update(proposal)
	case proposal.Manner == rules.Close:
		g.close(proposal)
	default:
		g.remove(proposal)
	}
}

func (g *gate) count() {
	// With a budget, a wrong view or a mistake in the config costs a share of the workers a minute, and not all at
	// once.
	g.budget, g.counted = g.Budget(), true
	for _, at := range g.State.Cluster().BudgetSpent {
		if !g.Reached(at + aggregate.BudgetPeriod) {
			g.budget--
		}
	}
	g.drains, g.updaters, g.closings = g.drainsAtOnce(), g.Policy.MaxConcurrentUpdates, g.drainsAtOnce()
	for _, unit := range g.Attention {
		for _, host := range unit.Hosts {
			if host.DrainInFlight() {
				g.drains--
			}
			if host.Resize.InFlight {
				g.closings--
			}
			if host.Update.InFlight {
				g.updaters--
			} else if host.Vacating != nil && host.Alive {
				g.vacated++
			}
		}
	}
}

// rule changes a node's ruling, unless the gate only foresees.
func (g *gate) rule(host fleet.Host, change func(*Ruling)) {
	if g.Rulings != nil {
		g.ruling = g.Rulings[host.ID]
		change(&g.ruling)
		g.Rulings[host.ID] = g.ruling
	}
}

func (r *Ruling) dueBy(due time.Duration) { r.Due = fleet.Sooner(r.Due, due) }
