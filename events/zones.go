package events

import (
	"sync"
	"time"
)

// zones keeps each *time.Location by name, as loading one reads a file.
var zones sync.Map

// SchedulesAt returns the positions of the schedules that are in force at a time.
func (p *Policy) SchedulesAt(wall time.Time) (active []int) {
	for i, schedule := range p.Schedules {
		if zone := zoneNamed(schedule.Zone); zone != nil && schedule.Covers(wall.In(zone)) {
			active = append(active, i)
		}
	}
	return active
}

// zoneNamed returns nil for a name that is not known, which no config that loads has.
func zoneNamed(name string) *time.Location {
	zone, known := zones.Load(name)
	if !known {
		zone, _ = time.LoadLocation(name)
		zones.Store(name, zone)
	}
	return zone.(*time.Location)
}
