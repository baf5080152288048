package fleet

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// OpensForWork reports whether a node that is closed for a reason is reopened for waiting work, before any launch.
// Nodes that are closed for other reasons are to go even if work waits.
func OpensForWork(reason events.RemovalReason) bool {
	return reason == events.RemovedConsolidated || reason == events.RemovedReplaced
}

// StaysClosed reports whether the host is closed, and is not to be reopened for waiting work or cannot be.
func (h Host) StaysClosed() bool {
	switch {
	case h.Door == events.DoorOpen:
		return false
	case h.Closing == nil:
		return h.Resize.Error != ""
	}
	return !OpensForWork(h.Closing.Reason)
}

// DismissedWithin reports whether an operator has used remove --within on the host.
func (h Host) DismissedWithin() bool { return h.Dismissal != nil && h.Dismissal.Within > 0 }

// ClosedFor returns the reason for which tidelog keeps the unit closed, or "".
func (u *Unit) ClosedFor() events.RemovalReason {
	for _, host := range u.Hosts {
		if host.Closing != nil {
			return host.Closing.Reason
		}
	}
	return ""
}

// spareSince returns the log time from which an idle host's timeout runs. For a closed one that is since when the
// cluster has done without it.
func (h Host) spareSince() time.Duration {
	if h.Closing != nil && h.Door != events.DoorOpen {
		return min(h.Closing.Spare, h.LastUsed())
	}
	return h.LastUsed()
}
