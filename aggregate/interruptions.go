package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// Interruption is the announced end of a node.
type Interruption struct {
	Notice events.Notice `cbor:"1,keyasint"`
	At     Moment        `cbor:"2,keyasint"`
	// DeadlineMS is when it is to end, as Unix time in milliseconds or 0, and Left how long after At that is.
	DeadlineMS int64         `cbor:"3,keyasint,omitempty"`
	Left       time.Duration `cbor:"4,keyasint,omitempty"`
	// Warnings counts the tries to tell Ray, of which the latest was at log time Warned, and may have an Error.
	Warnings int           `cbor:"5,keyasint,omitempty"`
	Warned   time.Duration `cbor:"6,keyasint,omitempty"`
	Error    string        `cbor:"7,keyasint,omitempty"`
}

func (s *State) interrupted(node *Node, fact *events.Interrupted) {
	node.Interruption = &Interruption{Notice: fact.Notice, At: s.is.Now, DeadlineMS: fact.DeadlineMS, Left: fact.Left}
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
