package fleet

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// providersTurn is how long past its deadline a provider is left to end an instance. AWS charges nothing for a
// spot instance that it takes back in its first hour, unless the customer ends it first.
const providersTurn = time.Minute

// assessInterrupted stops counting on a host whose end has been announced, and lets its work run. It reports false if
// the announced end is overdue and Ray still uses the node, which is then assessed like any other.
func (f *Fleet) assessInterrupted(h *Host, t *events.NodeType) bool {
	notice := h.Interruption
	h.Doomed = f.State.Doomed(h.Node)
	f.WakeAt(f.Deadline(notice.At, notice.Believed()))
	if h.Alive && h.Activity != events.Draining && !h.Doomed {
		return false
	}
	if h.Alive {
		f.assessAlive(h, t)
		h.Reasons &^= events.KeepIdleTimeoutNotReached
	}
	h.Standing, h.Fault, h.Due, h.yields = Stalled, events.RemovedInterrupted, 0, false
	ownEnd := notice.Notice == events.NoticeDrain || notice.DeadlineMS == 0
	if !h.Alive && (ownEnd || f.overdue(h, notice.At, notice.Lasts()+providersTurn)) {
		h.breaks(events.RemovedInterrupted)
		return true
	}
	h.Reasons |= events.KeepInterrupted
	return true
}
