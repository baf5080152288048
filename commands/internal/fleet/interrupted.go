package fleet

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// An announced end is expected for at most longestNotice, and for lateEnd after that.
	longestNotice, lateEnd = time.Hour, 10 * time.Minute
	// providersTurn is how long past its deadline a provider is left to end an instance. AWS charges nothing for a
	// spot instance that it takes back in its first hour, unless the customer ends it first.
	providersTurn = time.Minute
)

// assessInterrupted no longer counts on a host whose end has been announced, and leaves it to its work.
// It reports false for a notice that has come to nothing, on a node that Ray still uses.
func (f *Fleet) assessInterrupted(h *Host, t *events.NodeType) bool {
	notice, left := h.Interruption, min(h.Interruption.Left, longestNotice)
	if notice.DeadlineMS == 0 {
		left = longestNotice
	}
	h.Doomed = !f.Reached(f.Deadline(notice.At, left+lateEnd))
	if h.Alive && h.Activity != events.Draining && !h.Doomed {
		return false
	}
	if h.Alive {
		f.assessAlive(h, t)
		h.Reasons &^= events.KeepIdleTimeoutNotReached
	}
	h.Standing, h.Fault, h.Due, h.yields = Stalled, events.RemovedInterrupted, 0, false
	ownEnd := notice.Notice == events.NoticeDrain || notice.DeadlineMS == 0
	if !h.Alive && (ownEnd || f.overdue(h, notice.At, left+providersTurn)) {
		h.breaks(events.RemovedInterrupted)
		return true
	}
	h.Reasons |= events.KeepInterrupted
	return true
}
