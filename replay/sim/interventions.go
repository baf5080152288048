package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// interventions is the simulation's own record of the operator's commands. A command counts from when the log has it.
type interventions struct {
	pins   map[events.NodeID]*hold
	forced map[events.NodeID]bool
	// evictable has the time from which remove --within lets a node's work end.
	evictable          map[events.NodeID]time.Duration
	launches, removals *hold
	// absence is how long no daemon has run. The daemon does not count that time towards the end of a pin or a pause.
	absence time.Duration
}

// A hold is a pin or a pause.
type hold struct{ until time.Duration }

func holdFor(length, now time.Duration) *hold {
	if length <= 0 {
		length = forever
	}
	// Log time counts whole milliseconds.
	return &hold{until: now + length - time.Millisecond}
}

func (h *hold) inForce(now time.Duration) bool { return h != nil && now < h.until }

func (h *interventions) note(event events.Event, now time.Duration) {
	switch e := event.(type) {
	case *events.Pinned:
		h.pins[e.Node] = holdFor(e.For, now)
	case *events.Unpinned:
		delete(h.pins, e.Node)
	case *events.RemovalRequested:
		h.forced[e.Node] = h.forced[e.Node] || e.Force
		if earlier, given := h.evictable[e.Node]; e.Within > 0 && (!given || now+e.Within < earlier) {
			h.evictable[e.Node] = now + e.Within - time.Millisecond
		}
		delete(h.pins, e.Node)
	case *events.Paused:
		if e.Launches {
			h.launches = holdFor(e.For, now)
		}
		if e.Removals {
			h.removals = holdFor(e.For, now)
		}
	case *events.Resumed:
		h.launches, h.removals = nil, nil
	}
}

// The holds on a node.
const byPin, byPause = "it was pinned", "removals were paused"

// holding returns the hold that is certain to be on a node, or "".
func (h *interventions) holding(node events.NodeID, now time.Duration) string {
	switch {
	case h.pins[node].inForce(now):
		return byPin
	case h.removals.inForce(now):
		return byPause
	}
	return ""
}

// mayHold reports whether the daemon may still count a hold as in force.
func (w *world) mayHold(h *hold) bool { return h.inForce(w.clock.now - w.watch.interventions.absence) }

func (w *world) mayBePinned(m *machine) bool { return w.mayHold(w.watch.interventions.pins[m.node()]) }

// evictableFrom returns the earliest time that remove --within has set for a machine or its replica, or forever.
func (w *world) evictableFrom(m *machine) time.Duration {
	earliest := forever
	for _, host := range slices.Concat(w.cloud.machines, w.cloud.departed) {
		for _, node := range host.nodes {
			if from, given := w.watch.interventions.evictable[node]; given && host.unit() == m.unit() {
				earliest = min(earliest, from)
			}
		}
	}
	return earliest
}

func (w *world) dismissedWithin(m *machine) bool { return w.evictableFrom(m) < forever }

func (h *interventions) isForced(m *machine) bool {
	return slices.ContainsFunc(m.nodes, func(node events.NodeID) bool { return h.forced[node] })
}
