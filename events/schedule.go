package events

import (
	"slices"
	"time"
)

const minutesPerDay = 24 * 60

// Schedule changes some settings for a part of the week.
type Schedule struct {
	// Days are those on which it begins.
	Days []time.Weekday `cbor:"1,keyasint" json:"days"`
	// From and To are minutes after local midnight. If To is not after From, it is on the next day.
	From int `cbor:"2,keyasint" json:"from_minute"`
	To   int `cbor:"3,keyasint" json:"to_minute"`
	// Zone is a name in the IANA database.
	Zone string    `cbor:"4,keyasint" json:"zone"`
	Set  []Setting `cbor:"5,keyasint" json:"set"`
}

// Setting is a key and a value that [Policy.Set] takes.
type Setting struct {
	Key   string `cbor:"1,keyasint" json:"key"`
	Value string `cbor:"2,keyasint" json:"value"`
}

// SchedulesTurned says which of the policy's schedules are in force from now on, by position.
// A ConfigChanged ends them all.
type SchedulesTurned struct {
	Active []int `cbor:"1,keyasint,omitempty" json:"active"`
}

// Covers reports whether the schedule is in force at a time, which must be in its zone.
// It turns when the clock first reaches From and To, so an hour that is repeated does not turn it back.
func (s Schedule) Covers(local time.Time) bool {
	reading := furthestReading(local)
	minute, today := reading.Hour()*60+reading.Minute(), reading.Weekday()
	if s.From < s.To {
		return slices.Contains(s.Days, today) && s.From <= minute && minute < s.To
	}
	yesterday := reading.Add(-minutesPerDay * time.Minute).Weekday()
	return (slices.Contains(s.Days, today) && minute >= s.From) || (slices.Contains(s.Days, yesterday) && minute < s.To)
}

// furthestReading returns the latest that the zone's clocks have shown by a time, as a time in UTC.
func furthestReading(local time.Time) time.Time {
	reading := func(at time.Time) time.Time {
		_, offset := at.Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	now := reading(local)
	changed, _ := local.ZoneBounds()
	if changed.IsZero() {
		return now
	}
	if before := reading(changed.Add(-time.Second)); before.After(now) {
		return before
	}
	return now
}

// During returns the policy with the settings of some of its schedules, of which the later wins.
func (p *Policy) During(active []int) Policy {
	changed := *p
	for i, schedule := range p.Schedules {
		if !slices.Contains(active, i) {
			continue
		}
		for _, setting := range schedule.Set {
			// It was checked when the config was read. One that only a later version knows changes nothing.
			_ = changed.Set(setting.Key, setting.Value)
		}
	}
	return changed
}
