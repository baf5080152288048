package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// An announced end is expected for at most longestNotice, and for lateEnd after that. Ray does nothing at a drain's
// deadline, so a node may outlast its notice, and must then count towards the limits again.
const longestNotice, lateEnd = time.Hour, 10 * time.Minute

// Interruption is the announced end of a node.
type Interruption struct {
	Notice events.Notice `cbor:"1,keyasint"`
	At     Moment        `cbor:"2,keyasint"`
	// DeadlineMS is when it is to end, as Unix time in milliseconds or 0, and Left how long after At that is.
	DeadlineMS int64         `cbor:"3,keyasint,omitempty"`
	Left       time.Duration `cbor:"4,keyasint,omitempty"`
	// Warnings counts the tries to tell Ray. The latest was at log time Warned, and Error is set if it failed.
	Warnings int           `cbor:"5,keyasint,omitempty"`
	Warned   time.Duration `cbor:"6,keyasint,omitempty"`
	Error    string        `cbor:"7,keyasint,omitempty"`
}

// Lasts returns how long after the notice the node is taken to end.
func (i *Interruption) Lasts() time.Duration {
	if i.DeadlineMS == 0 {
		return longestNotice
	}
	return min(i.Left, longestNotice)
}

// Believed returns how long after the notice, in time with fresh views, that end is still expected.
func (i *Interruption) Believed() time.Duration { return i.Lasts() + lateEnd }

// Doomed reports whether a node's end has been announced and is still expected. It then counts towards no limit.
func (s *State) Doomed(n *Node) bool {
	return n.Interruption != nil && s.is.Now.Fresh-n.Interruption.At.Fresh < n.Interruption.Believed()
}

func (s *State) interrupted(node *Node, fact *events.Interrupted) {
	node.Interruption = &Interruption{Notice: fact.Notice, At: s.is.Now, DeadlineMS: fact.DeadlineMS, Left: fact.Left}
	for i := 0; node.Instance.Replica != "" && i < len(s.is.Nodes); i++ {
		if other := s.is.Nodes[i]; other.Type == node.Type && other.Instance.Replica == node.Instance.Replica {
			other.PeerInterrupted = true
		}
	}
}

func (s *State) forewarn(node *Node) {
	if node.Interruption != nil {
		node.Interruption.Warnings++
		node.Interruption.Warned = s.is.Now.Time
	}
}

func forewarned(node *Node, outcome *events.Forewarned) {
	if node.Interruption != nil {
		node.Interruption.Error = outcome.Error
	}
}

func (n *Node) wasDrained() bool {
	return n.Interruption != nil && n.Interruption.Notice == events.NoticeDrain
}
