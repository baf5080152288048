package planner

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/rules"
)

// closings numbers the units that are proposed for closing, from 1 for the most expendable.
func (p *planner) closings() map[*fleet.Unit]int {
	places := map[*fleet.Unit]int{}
	for _, proposal := range p.Input.Proposals {
		if proposal.Manner == rules.Close {
			places[proposal.Unit] = len(places) + 1
		}
	}
	return places
}

// findNeeded finds the units that are proposed for closing, but that the plan has work for.
func (p *planner) findNeeded() {
	var loaded map[*fleet.Unit]bool
	p.Needed = map[*fleet.Unit]bool{}
	starved := p.withoutWishes(p.Unserved)
	for _, proposal := range p.Input.Proposals {
		switch unit := proposal.Unit; proposal.Need {
		case rules.IfUnused:
			if loaded == nil {
				loaded = p.loadedUnits()
			}
			p.Needed[unit] = loaded[unit] || unit.Any(p.isNamed)
		case rules.UnlessStarved:
			p.Needed[unit] = unit.Any(func(h fleet.Host) bool { return p.hasRoomFor(h, starved) })
		}
	}
}

func (p *planner) loadedUnits() map[*fleet.Unit]bool {
	loaded := map[*fleet.Unit]bool{}
	for i, loads := range p.Loads {
		if len(loads) > 0 {
			loaded[p.Units[i]] = true
		}
	}
	return loaded
}

// hasRoomFor reports whether a closed host has room for any work that the plan leaves unserved.
func (p *planner) hasRoomFor(host fleet.Host, unserved []int) bool {
	free := host.Life.Total.Minus(host.InUse)
	for w, left := range unserved {
		work := &p.Queue.Works[w]
		if left > 0 && work.Kind != packing.Requested && work.FitsEmpty(free, host.Life.Labels) {
			return true
		}
	}
	return false
}
