package rules

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// overLimit removes the units above a limit or off the list of hosts: as soon as they are idle, or after the
// grace where one is set.
func overLimit(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Delisted && unit.Standing != fleet.Leaving {
			proposals = append(proposals, withGrace(f, unit, events.RemovedDelisted))
		}
	}
	for _, each := range room.Excess(f) {
		proposals = append(proposals, withGrace(f, each.Unit, each.Limit))
	}
	return proposals
}

func withGrace(f *fleet.Fleet, unit *fleet.Unit, reason events.RemovalReason) Proposal {
	proposal, grace := remove(unit, reason, Must), f.Policy.OverLimitGrace
	if grace == nil || !f.Fresh {
		return proposal
	}
	since := f.Now
	if first := unit.Hosts[0]; first.Verdict.Wanted.OverLimit() {
		since = first.WantedSince
	}
	if f.Overdue(since, *grace) {
		proposal.Manner = Evict
	} else {
		proposal.GraceEnds = f.Deadline(since, *grace)
	}
	return proposal
}
