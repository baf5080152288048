package aggregate

import "github.com/tidelog/tidelog/events"

// Nudge is an [events.Nudge] whose reservation may not have been released yet.
type Nudge struct {
	Command events.Nudge `cbor:"1,keyasint"`
	// RayID is the life on which it was made. The reservation ends with that life.
	RayID string `cbor:"2,keyasint"`
	// Undos counts the tries to give it back, and At is the latest, or the nudge itself.
	Undos int    `cbor:"3,keyasint,omitempty"`
	At    Moment `cbor:"4,keyasint"`
}

// OpenNudge returns the nudge that may still hold something of the node, or nil.
func (n *Node) OpenNudge() *Nudge {
	if n.Nudge == nil || !n.Alive || n.Nudge.RayID != n.Life.RayID {
		return nil
	}
	return n.Nudge
}

func (s *State) nudge(node *Node, command *events.Nudge) {
	next := &Nudge{Command: *command, RayID: node.Life.RayID, At: s.is.Now}
	if command.Undo && node.Nudge != nil {
		next.Undos = node.Nudge.Undos + 1
	}
	node.Nudge = next
	s.onDemand(command.Demand, func(w *Waiting) {
		if !command.Undo && w.Nudged.Seq != s.is.Now.Seq {
			w.Nudges, w.Nudged = w.Nudges+1, s.is.Now
		}
	})
}

func nudged(node *Node, outcome *events.Nudged) {
	if !outcome.Held {
		node.Nudge = nil
	}
}
