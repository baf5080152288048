package events

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// activeIn is [Policy.SchedulesAt] with other zones for the schedules.
func (p *Policy) activeIn(offsets []*time.Location, at time.Time) (active []int) {
	for i, schedule := range p.Schedules {
		if schedule.Covers(at.In(offsets[i])) {
			active = append(active, i)
		}
	}
	return active
}

// overlaps returns each set of schedules that is ever in force together, smallest first, beginning with the empty set.
func (p *Policy) overlaps() [][]int {
	sets, seen := [][]int{nil}, map[string]bool{"[]": true}
	for _, offsets := range p.seasons() {
		for _, at := range p.turns(offsets) {
			active := p.activeIn(offsets, at)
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

// seasons returns the schedules' zones as fixed offsets, once for each combination of offsets that occurs in a year.
func (p *Policy) seasons() (seasons [][]*time.Location) {
	seen := map[string]bool{}
	for day := range 365 {
		offsets, fixed := make([]int, len(p.Schedules)), make([]*time.Location, len(p.Schedules))
		for i, schedule := range p.Schedules {
			_, offsets[i] = sampleYear.AddDate(0, 0, day).In(cmp.Or(zoneNamed(schedule.Zone), time.UTC)).Zone()
			fixed[i] = time.FixedZone("", offsets[i])
		}
		if key := fmt.Sprint(offsets); !seen[key] {
			seasons, seen[key] = append(seasons, fixed), true
		}
	}
	return seasons
}

// turns returns the times in one week at which a schedule may begin or end.
func (p *Policy) turns(offsets []*time.Location) (turns []time.Time) {
	for i, schedule := range p.Schedules {
		for day := range 7 {
			for _, minute := range []int{schedule.From, schedule.To} {
				turns = append(turns, time.Date(sampleYear.Year(), time.January, 1+day, 0, minute, 0, 0, offsets[i]))
			}
		}
	}
	return turns
}
