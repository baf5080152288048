package events_test

import (
	"strings"
	"testing"
	"time"
)

func TestSchedulesTurnOnceAcrossClockChanges(t *testing.T) {
	const spring, autumn = "2026-03-28", "2026-10-24" // the Saturdays before Europe's clocks change
	for _, c := range []struct{ name, day, schedule, turnsInUTC string }{
		{"the same hours by the clock", spring, "from: 8:00, to: 19:00, zone: Europe/Berlin", "Sat 07:00, Sat 18:00, Sun 06:00, Sun 17:00"},
		{"a shorter night", spring, "days: sat, from: 22:00, to: 6:00, zone: Europe/Berlin", "Sat 21:00, Sun 04:00"},
		{"a longer night", autumn, "days: sat, from: 22:00, to: 6:00, zone: Europe/Berlin", "Sat 20:00, Sun 05:00"},
		{"a start that is skipped", spring, "days: sun, from: 2:30, to: 4:00, zone: Europe/Berlin", "Sun 01:00, Sun 02:00"},
		{"an end that is skipped", spring, "days: sun, from: 1:00, to: 2:30, zone: Europe/Berlin", "Sun 00:00, Sun 01:00"},
		{"all of it skipped", spring, "days: sun, from: 2:10, to: 2:50, zone: Europe/Berlin", ""},
		{"a start that is repeated", autumn, "days: sun, from: 2:30, to: 4:00, zone: Europe/Berlin", "Sun 00:30, Sun 03:00"},
		{"an end that is repeated", autumn, "days: sun, from: 1:00, to: 2:30, zone: Europe/Berlin", "Sat 23:00, Sun 00:30"},
		{"a day of 25 hours", autumn, "days: sun, zone: Europe/Berlin", "Sat 22:00, Sun 23:00"},
		{"from the same as to", autumn, "days: sat, from: 8:00, to: 8:00, zone: UTC", "Sat 08:00, Sun 08:00"},
		{"a midnight that is skipped", "2026-09-05", "days: sat, from: 20:00, to: 24:00, zone: America/Santiago", "Sun 00:00, Sun 04:00"},
		{"a change by half an hour", "2026-04-04", "days: sun, from: 1:00, to: 1:45, zone: Australia/Lord_Howe", "Sat 14:00, Sat 14:45"},
	} {
		policy := twoTypes(t, "schedules={"+c.schedule+", set: {max_workers: 1}}")
		start, _ := time.Parse(time.DateOnly, c.day)
		var turns []string
		was := false
		for at := start; at.Sub(start) < 48*time.Hour; at = at.Add(5 * time.Minute) {
			is := len(policy.SchedulesAt(at)) > 0
			if is != was {
				turns, was = append(turns, at.Format("Mon 15:04")), is
			}
		}
		if got := strings.Join(turns, ", "); got != c.turnsInUTC {
			t.Errorf("%s: turned at %s, want %s", c.name, got, c.turnsInUTC)
		}
	}
}
