package projections

import "github.com/tidelog/tidelog/events"

// NodeOf returns the one node that an event is about, or 0.
func NodeOf(event events.Event) events.NodeID {
	switch e := event.(type) {
	case *events.Heartbeat:
		return e.Node
	case *events.NodeVerdict:
		return e.Node
	case *events.HoldersChanged:
		return e.Node
	case *events.RayJoined:
		return e.Node
	case *events.RayLost:
		return e.Node
	case *events.InstanceSeen:
		return e.Node
	case *events.InstanceMissing:
		return e.Node
	case *events.NodeMerged:
		return e.Node
	case *events.Update:
		return e.Node
	case *events.UpdaterStep:
		return e.Node
	case *events.UpdaterExited:
		return e.Node
	case *events.Drain:
		return e.Node
	case *events.DrainAnswered:
		return e.Node
	case *events.Terminate:
		return e.Node
	case *events.Terminated:
		return e.Node
	case *events.TerminateFailed:
		return e.Node
	case *events.Pinned:
		return e.Node
	case *events.Unpinned:
		return e.Node
	case *events.RemovalCancelled:
		return e.Node
	case *events.RemovalRequested:
		return e.Node
	case *events.Nudge:
		return e.Node
	case *events.Nudged:
		return e.Node
	case *events.NotRun:
		return e.Node
	case *events.Outcome:
		return e.Node
	case *events.Close:
		return e.Node
	case *events.Reopen:
		return e.Node
	case *events.Resized:
		return e.Node
	case *events.Interrupted:
		return e.Node
	case *events.Forewarn:
		return e.Node
	case *events.Forewarned:
		return e.Node
	}
	return 0
}
