package events

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// ActiveAt returns the positions of the schedules that are in force at a time. It reads the database of zones, so
// no fold or decision may call it.
func (p *Policy) ActiveAt(at time.Time) []int { return p.activeIn(p.zones(), at) }

// zones has that of each schedule, or nil if this machine does not know it.
func (p *Policy) zones() []*time.Location {
	zones := make([]*time.Location, len(p.Schedules))
	for i, schedule := range p.Schedules {
		zones[i], _ = time.LoadLocation(schedule.Zone)
	}
	return zones
}

func (p *Policy) activeIn(zones []*time.Location, at time.Time) (active []int) {
	for i, schedule := range p.Schedules {
		if zones[i] != nil && schedule.Covers(at.In(zones[i])) {
			active = append(active, i)
		}
	}
	return active
}

// overlaps returns each set of schedules that is ever in force, the smaller first, and so first of all the empty one.
func (p *Policy) overlaps() [][]int {
	sets, seen := [][]int{nil}, map[string]bool{"[]": true}
	for _, zones := range p.seasons() {
		for _, at := range p.turns(zones) {
			active := p.activeIn(zones, at)
			if key := fmt.Sprint(active); !seen[key] {
				sets, seen[key] = append(sets, active), true
			}
		}
	}
	slices.SortFunc(sets, func(a, b []int) int { return cmp.Or(len(a)-len(b), slices.Compare(a, b)) })
	return sets
}

// sampleYear stands for any year, so that whether a config is valid does not depend on when it is read.
var sampleYear = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// seasons returns the schedules' zones as fixed offsets, once for each way in which their clocks stand in a year.
func (p *Policy) seasons() (seasons [][]*time.Location) {
	zones, seen := p.zones(), map[string]bool{}
	for day := range 365 {
		offsets, fixed := make([]int, len(zones)), make([]*time.Location, len(zones))
		for i, zone := range zones {
			_, offsets[i] = sampleYear.AddDate(0, 0, day).In(cmp.Or(zone, time.UTC)).Zone()
			fixed[i] = time.FixedZone("", offsets[i])
		}
		if key := fmt.Sprint(offsets); !seen[key] {
			seasons, seen[key] = append(seasons, fixed), true
		}
	}
	return seasons
}

// turns returns the times in one week at which a schedule may begin or end.
func (p *Policy) turns(zones []*time.Location) (turns []time.Time) {
	for i, schedule := range p.Schedules {
		for day := range 7 {
			for _, minute := range []int{schedule.From, schedule.To} {
				turns = append(turns, time.Date(sampleYear.Year(), time.January, 1+day, 0, minute, 0, 0, zones[i]))
			}
		}
	}
	return turns
}
