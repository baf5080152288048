package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// A closing was in vain if the node is needed again within briefClosing.
const briefClosing = 2 * time.Minute

// Closing says that tidelog has decided to close a node, whether or not Ray shows that yet.
type Closing struct {
	Reason events.RemovalReason `cbor:"1,keyasint"`
	Since  Moment               `cbor:"2,keyasint"`
	// Spare is the log time since which the cluster has done without the node. A resize restarts Ray's idle clock.
	Spare time.Duration `cbor:"3,keyasint,omitempty"`
}

// Resize is the state of the calls that close and reopen a node's current life.
type Resize struct {
	InFlight bool `cbor:"1,keyasint,omitempty"`
	// At is the log time at which the latest call ended or, while it is in flight, began.
	At time.Duration `cbor:"2,keyasint,omitempty"`
	// Tries counts the calls since Ray last showed the node as closed or open as intended. Error is the latest call's.
	Tries int    `cbor:"3,keyasint,omitempty"`
	Error string `cbor:"4,keyasint,omitempty"`
	// Needed is when it was last reopened for work. InVain counts the closings in a row that ended so within
	// briefClosing. Reprieves counts how often it was reopened for work while it was closed for a reason other than
	// under-use.
	Needed    Moment `cbor:"5,keyasint,omitzero"`
	InVain    int    `cbor:"6,keyasint,omitempty"`
	Reprieves int    `cbor:"7,keyasint,omitempty"`
}

func (s *State) closeNode(node *Node, reason events.RemovalReason) {
	if node.Closing == nil {
		node.Closing = &Closing{Since: s.is.Now, Spare: s.is.Now.Time}
		node.Resize.Tries = 0
		if node.Activity == events.Idle {
			node.Closing.Spare = node.LastUsed()
		}
	}
	node.Closing.Reason = reason
	s.beginResize(node)
}

func (s *State) reopen(node *Node, needed bool) {
	closing, resize := node.Closing, &node.Resize
	if closing != nil {
		resize.Tries = 0
	}
	if closing != nil && needed {
		resize.Needed = s.is.Now
		resize.InVain++
		if s.is.Now.Time-closing.Since.Time >= briefClosing {
			resize.InVain = 0
		}
		if closing.Reason != events.RemovedConsolidated {
			resize.Reprieves++
		}
	}
	node.Closing = nil
	s.beginResize(node)
}

func (s *State) beginResize(node *Node) {
	node.Resize.InFlight, node.Resize.At = true, s.is.Now.Time
	node.Resize.Tries++
}

func (s *State) resized(node *Node, outcome *events.Resized) {
	node.Resize.InFlight, node.Resize.At, node.Resize.Error = false, s.is.Now.Time, outcome.Error
	// A resize restarts Ray's idle clock, which must not be taken for a sign of work.
	node.Rested = false
	if outcome.Unsupported {
		s.is.Cluster.CannotResize, node.Closing = outcome.Error, nil
	}
}

func (n *Node) sawDoor(door events.Door) {
	n.Door = door
	if n.DoorIsAsMeant() {
		n.Resize.Tries, n.Resize.Error = 0, ""
	}
}

// Closed reports whether tidelog has decided to close the node, or Ray still shows it closed.
func (n *Node) Closed() bool { return n.Closing != nil || n.Door != events.DoorOpen }

// DoorIsAsMeant reports whether Ray shows the node wholly closed if it is to be, and open if not.
// A full node has no CPU that a resize could take.
func (n *Node) DoorIsAsMeant() bool {
	if n.Closing != nil {
		return n.Door == events.DoorClosed || n.InUse.Get(events.CPU) >= n.Life.Total.Get(events.CPU)
	}
	return n.Door == events.DoorOpen
}
