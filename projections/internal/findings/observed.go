package findings

import (
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
)

// Nodes are some nodes, and the spend on them.
type Nodes struct {
	Count int `json:"nodes"`
	money.Spend
}

// Observed totals where tidelog would have acted sooner or otherwise than the autoscaler that it watched.
type Observed struct {
	// RemovedSooner is the time for which nodes stayed after tidelog would have removed them.
	RemovedSooner Nodes `json:"removed_sooner"`
	// NeverUsed are the nodes that came and went without running anything, apart from that time.
	NeverUsed Nodes `json:"never_used"`
	// Kept counts the nodes that were removed as idle while tidelog had a use for them.
	Kept int `json:"kept"`
	// LaunchAdvisedHours is the time in which tidelog would have had nodes on the way. It cannot see
	// whether the other autoscaler had.
	LaunchAdvisedHours float64 `json:"launch_advised_hours"`
}

// Compare returns nil for a history in which tidelog never only watched.
func Compare(ledger money.Ledger, notes Notes) *Observed {
	if !notes.Watched {
		return nil
	}
	observed := &Observed{LaunchAdvisedHours: notes.Advised.Hours()}
	var late, unused money.Sum
	for id, account := range ledger.Nodes {
		fate, ended := notes.Fates[id]
		inVain, stayed := ended && !fate.Launched && !fate.Worked, false
		for spell, charge := range ledger.Charges(account) {
			if spell.Standing.Tag.Code == wouldRemove {
				late.Add(charge)
				stayed = true
			} else if inVain {
				unused.Add(charge)
			}
		}
		if stayed {
			observed.RemovedSooner.Count++
		}
		if inVain {
			observed.NeverUsed.Count++
		}
		if ended && fate.Planned && fate.Removal == events.RemovedIdle {
			observed.Kept++
		}
	}
	observed.RemovedSooner.Spend, observed.NeverUsed.Spend = late.Spend(), unused.Spend()
	return observed
}
