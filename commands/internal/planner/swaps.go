package planner

import (
	"maps"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/commands/internal/rules"
)

// futileSwaps returns the types that the plan takes a place from, and that the next plan would buy again.
// A swap takes two decisions, and the search may not find the same packing in the second. The type's nodes
// would then be removed and launched without end.
func (p *planner) futileSwaps() map[int]bool {
	wanted := 0
	for _, cohort := range p.New {
		wanted += cohort.Nodes
	}
	if wanted == 0 || (wanted <= p.Room.Soon.Slots && len(p.Room.Soon.Caps) == 0) {
		return nil
	}
	going, losing := slices.Clone(p.Going), map[int]bool{}
	for i, fate := range p.fates {
		if fate == packing.Kept {
			continue
		}
		unit := p.Units[i]
		going[unit.Index] = true
		if unit.Counts() && !p.buys(unit.TypeIndex) {
			losing[unit.TypeIndex] = true
		}
	}
	if len(losing) == 0 {
		return nil
	}
	after := p.Input
	after.Going, after.Room = going, room.Count(p.Fleet, going)
	next := solve(after)
	maps.DeleteFunc(losing, func(typeIndex int, _ bool) bool { return !next.buys(typeIndex) })
	return losing
}

func (p *planner) buys(typeIndex int) bool {
	return slices.ContainsFunc(p.New, func(cohort Cohort) bool { return cohort.Type == typeIndex })
}

// withoutSwapsOf returns the proposals, less those that would let a sound unit of the types give up its place.
func (p *planner) withoutSwapsOf(types map[int]bool) []rules.Proposal {
	return slices.DeleteFunc(slices.Clone(p.Input.Proposals), func(each rules.Proposal) bool {
		optional := each.Need == rules.IfSpare || each.Need == rules.IfInTheWay
		return optional && types[each.Unit.TypeIndex] && each.Unit.Counts()
	})
}
