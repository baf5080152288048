package events

import (
	"fmt"
	"slices"
	"strings"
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

// String gives the form "mon-fri 08:00-19:00 Europe/Berlin".
func (s Schedule) String() string {
	hours := fmt.Sprintf(" %02d:%02d-%02d:%02d", s.From/60, s.From%60, s.To/60, s.To%60)
	if s.From == 0 && s.To == minutesPerDay {
		hours = ""
	}
	return daysText(s.Days) + hours + " " + s.Zone
}

func daysText(days []time.Weekday) string {
	// The week begins on Monday.
	has := func(i int) bool { return i < 7 && slices.Contains(days, time.Weekday((i+1)%7)) }
	name := func(i int) string { return strings.ToLower(time.Weekday((i + 1) % 7).String()[:3]) }
	var runs []string
	for i := 0; i < 7; i++ {
		if !has(i) {
			continue
		}
		first := i
		for has(i + 1) {
			i++
		}
		switch i - first {
		case 0:
			runs = append(runs, name(i))
		case 6:
			return "daily"
		default:
			runs = append(runs, name(first)+"-"+name(i))
		}
	}
	return strings.Join(runs, ",")
}

// Changes gives what the schedule sets, in the form "{idle_timeout_minutes: 30, consolidate: false}".
func (s Schedule) Changes() string {
	parts := make([]string, len(s.Set))
	for i, setting := range s.Set {
		parts[i] = setting.Key + ": " + setting.Value
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Covers reports whether the schedule is in force at a time, which must be in its zone. It turns when the clock first
// reaches From and To, so an hour that is repeated does not turn it back, and a time that is skipped counts as the
// moment of the change.
func (s Schedule) Covers(local time.Time) bool {
	reading := latestClockReading(local)
	minute, today := reading.Hour()*60+reading.Minute(), reading.Weekday()
	if s.From < s.To {
		return slices.Contains(s.Days, today) && s.From <= minute && minute < s.To
	}
	yesterday := reading.Add(-minutesPerDay * time.Minute).Weekday()
	return (slices.Contains(s.Days, today) && minute >= s.From) || (slices.Contains(s.Days, yesterday) && minute < s.To)
}

// latestClockReading returns the latest local time that the zone's clocks have shown so far, as if it were in UTC. That
// differs from the current one only just after they were put back.
func latestClockReading(local time.Time) time.Time {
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
	changed.Types = slices.Clone(p.Types)
	for i, schedule := range p.Schedules {
		if !slices.Contains(active, i) {
			continue
		}
		for _, setting := range schedule.Set {
			// The setting was checked when the config was read. One that only a later version knows is ignored.
			_ = changed.setInPlace(setting.Key, setting.Value)
		}
	}
	return changed
}
