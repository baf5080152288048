package rules

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	// An outdated or aged unit's turn to be closed lasts firstPatience. After that it is reopened if work that fits it
	// gets no other node, and then stays open for reprieveFactor times as long. Both times double with each reopening.
	firstPatience, longestPatience = 10 * time.Minute, 24 * time.Hour
	reprieveFactor                 = 6
)

// waitingToGo closes the units that are to be removed once idle, as a stream of tasks would keep them busy for ever.
// Outdated and aged ones take turns, removal_budget_percent at a time, so that an edit does not close the whole
// cluster.
func waitingToGo(f *fleet.Fleet, removals []Proposal) (proposals []Proposal) {
	turns, proposed := f.Budget(), map[*fleet.Unit]bool{}
	for _, unit := range f.Attention {
		if takesTurns(unit.ClosedFor()) && !outOfPatience(f, unit) {
			turns -= len(unit.Hosts)
		}
	}
	// A limit or an operator comes before the reasons that can wait.
	for _, urgent := range []bool{true, false} {
		for _, removal := range removals {
			unit, reason := removal.Unit, removal.Reason
			asked := f.Policy.Consolidate || (reason == events.RemovedOperator && unit.Any(fleet.Host.DismissedWithin))
			if !asked || removal.Need != Must || proposed[unit] || !closable(f, unit) {
				continue
			}
			proposal := closing(unit, reason, Must)
			switch {
			case urgent != (reason == events.RemovedOperator || reason.OverLimit()):
				continue
			case urgent:
			case unit.Reasons.Has(events.KeepDriver | events.KeepPinned):
				continue
			case reason == events.RemovedReplaced && (unit.ClosedFor() != "" || hasRested(f, unit)):
				proposal.Need = IfUnused
			case !takesTurns(reason):
				continue
			case takesTurns(unit.ClosedFor()) && outOfPatience(f, unit):
				proposal.Need = UnlessStarved
			case takesTurns(unit.ClosedFor()):
			case turns > 0 && !reprieved(f, unit):
				turns -= len(unit.Hosts)
			default:
				continue
			}
			proposals, proposed[unit] = append(proposals, proposal), true
		}
	}
	return proposals
}

func takesTurns(reason events.RemovalReason) bool {
	return reason == events.RemovedOutdated || reason == events.RemovedMaxAge
}

func outOfPatience(f *fleet.Fleet, unit *fleet.Unit) bool {
	return unit.Any(func(h fleet.Host) bool {
		patience := fleet.Doubled(firstPatience, h.Resize.Reprieves, longestPatience)
		return h.Closing != nil && f.Overdue(h.Closing.Since, patience)
	})
}

func reprieved(f *fleet.Fleet, unit *fleet.Unit) bool {
	return unit.Any(func(h fleet.Host) bool {
		open := reprieveFactor * fleet.Doubled(firstPatience, h.Resize.Reprieves-1, longestPatience)
		return h.Resize.Reprieves > 0 && !f.Reached(h.Resize.Needed.Time+open)
	})
}

func closing(unit *fleet.Unit, reason events.RemovalReason, need Need) Proposal {
	return Proposal{Unit: unit, Hosts: unit.Hosts, Reason: reason, Need: need, Manner: Close}
}

// closable reports whether every host of a unit is alive in Ray and has CPUs, and Ray can resize nodes.
func closable(f *fleet.Fleet, unit *fleet.Unit) bool {
	lacks := func(h fleet.Host) bool {
		return !h.Alive || h.Activity == events.Draining || h.Life.Total.Get(events.CPU) == 0
	}
	return f.State.Cluster().CannotResize == "" && unit.Standing <= fleet.Serving && !unit.Any(lacks)
}
