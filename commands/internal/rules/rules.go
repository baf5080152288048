// Package rules proposes which units to remove, close or update. A rule reads only the fleet. The plan and the gate
// decide whether a proposal is carried out.
package rules

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Need is how much a proposal depends on the plan.
type Need uint8

// The needs.
const (
	Must             Need = iota
	IfSpare               // only if the plan can do without the unit
	IfInTheWay            // only if the plan needs its place under a limit
	AfterReplacement      // once other nodes have joined, if the plan finds any
	IfUnused              // only if the plan puts no work on the unit
	UnlessStarved         // unless work that gets no node at all would fit on the unit
)

// Manner is how a unit is taken from Ray.
type Manner uint8

// The manners.
const (
	IfIdle  Manner = iota // by a drain that Ray refuses if the unit is in use
	Close                 // it takes no new work, and another proposal removes it
	Reclaim               // like IfIdle, but bundles in which nothing runs do not count as use
	Evict                 // whatever runs on it, as a grace that the user set has run out
	Force                 // like Evict, and in spite of pins, pauses and stale views
)

// Proposal is a removal, a closing or, with an Update, the run of an updater.
type Proposal struct {
	Unit *fleet.Unit
	// Hosts are the unit's, unless the proposal concerns just one of them.
	Hosts  []fleet.Host
	Reason events.RemovalReason
	Update events.UpdateMode
	Need   Need
	Manner Manner
	// GraceEnds is the log time at which the manner will become Evict, or zero.
	GraceEnds time.Duration
}

// Propose runs the rules. Where several want a unit gone, the first that is granted gives the reason.
func Propose(f *fleet.Fleet) []Proposal {
	removals := slices.Concat(
		operator(f),
		leaving(f),
		broken(f),
		outdated(f),
		overLimit(f),
		aged(f),
		idle(f),
		fallback(f),
		unneeded(f),
		inTheWay(f),
		expensive(f),
	)
	closings := waitingToGo(f, removals)
	return append(removals, slices.Concat(updates(f), closings, underUsed(f, closings))...)
}

func remove(unit *fleet.Unit, reason events.RemovalReason, need Need) Proposal {
	return Proposal{Unit: unit, Hosts: unit.Hosts, Reason: reason, Need: need}
}

// kept are the reasons for which a unit is not offered to the plan as one that could go.
const kept = events.KeepPinned | events.KeepWork | events.KeepDrainRefused | events.KeepUpdating |
	events.KeepInterrupted | events.KeepReplacement
