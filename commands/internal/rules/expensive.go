package rules

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// The waits before a unit that is still there after one replacement gets another.
const firstReplacementRetry, longestReplacementRetry = 10 * time.Minute, 24 * time.Hour

// expensive proposes cheaper nodes for the idle units that only request_resources or headroom has kept for an idle
// timeout, and would keep for good. They stay until the new ones have joined, as the cluster must not fall below what
// is asked for, and then go as idle.
func expensive(f *fleet.Fleet) (proposals []Proposal) {
	for i := range f.Units {
		unit := &f.Units[i]
		if !unit.Expired || unit.Reasons.Has(kept) {
			continue
		}
		due := unit.Any(func(h fleet.Host) bool {
			requested := h.Verdict.Reasons.First().Has(events.KeepRequestedResources | events.KeepHeadroom)
			return requested && f.Reached(h.ReasonSince.Time+f.IdleTimeout(unit))
		})
		if due && mayBeReplaced(f, unit) {
			proposals = append(proposals, remove(unit, events.RemovedIdle, AfterReplacement))
		}
	}
	return proposals
}

func mayBeReplaced(f *fleet.Fleet, unit *fleet.Unit) bool {
	first := unit.Hosts[0]
	pause := fleet.Doubled(firstReplacementRetry, first.Successors-1, longestReplacementRetry)
	if every := f.Policy.ReturnToPreferred; every != nil {
		pause = min(pause, returnPause(first, *every))
	}
	return first.Successors == 0 || f.Reached(first.Succeeded+pause)
}
