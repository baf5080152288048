package sim

import (
	"slices"
	"time"
)

// timetable is the world's own reading of the config's schedules.
type timetable struct {
	zones  map[string]*time.Location
	active []int
	// edition counts the edits and the jumps of the clock, each of which sets the next turn anew.
	edition int
}

// schedulesAt returns the positions of the schedules that cover a time.
func (w *world) schedulesAt(wall time.Time) (active []int) {
	zones := w.timetable.zones
	for i, schedule := range w.written.Schedules {
		if zones[schedule.Zone] == nil {
			zones[schedule.Zone], _ = time.LoadLocation(schedule.Zone)
		}
		if zone := zones[schedule.Zone]; zone != nil && schedule.Covers(wall.In(zone)) {
			active = append(active, i)
		}
	}
	return active
}

// putInForce makes the policy what the config and its schedules say now, and does so again at their next turn.
func (w *world) putInForce() {
	t, wall, earlier := &w.timetable, w.clock.Now().Wall, w.policy
	w.noteExcess()
	w.cloud.billAll()
	t.active = w.schedulesAt(wall)
	w.policy = w.written.During(t.active)
	w.noteEdit(&earlier)
	t.edition++
	if len(w.written.Schedules) == 0 {
		return
	}
	turn, edition := wall.Truncate(time.Minute).Add(time.Minute), t.edition
	for turn.Sub(wall) < time.Hour && slices.Equal(w.schedulesAt(turn), t.active) {
		turn = turn.Add(time.Minute)
	}
	w.clock.after(turn.Sub(wall), func() {
		if t.edition == edition {
			w.putInForce()
		}
	})
}
