package sim

import (
	"slices"
	"time"
)

// putInForce makes the policy what the config and its schedules say now, and does so again at their next turn.
func (w *world) putInForce() {
	wall, earlier := w.clock.Now().Wall, w.policy
	w.noteExcess()
	w.cloud.billAll()
	active := w.written.SchedulesAt(wall)
	w.policy = w.written.InForce(active, nil)
	w.noteEdit(&earlier)
	w.edition++
	if len(w.written.Schedules) == 0 {
		return
	}
	turn, edition := wall.Truncate(time.Minute).Add(time.Minute), w.edition
	for turn.Sub(wall) < time.Hour && slices.Equal(w.written.SchedulesAt(turn), active) {
		turn = turn.Add(time.Minute)
	}
	w.clock.after(turn.Sub(wall), func() {
		if w.edition == edition {
			w.putInForce()
		}
	})
}
