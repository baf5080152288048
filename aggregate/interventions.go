package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// Intervention is an operator's pin or pause.
type Intervention struct {
	Since Moment        `cbor:"1,keyasint"`
	By    events.Author `cbor:"2,keyasint"`
	// Until is a log time, or zero for no end.
	Until time.Duration `cbor:"3,keyasint,omitempty"`
}

// InForce reports whether the pin or pause exists and has not run out.
func (i *Intervention) InForce(now Moment) bool {
	return i != nil && (i.Until == 0 || now.Time < i.Until)
}

// Dismissal is an operator's request to remove a node.
type Dismissal struct {
	At    Moment        `cbor:"1,keyasint"`
	By    events.Author `cbor:"2,keyasint"`
	Force bool          `cbor:"3,keyasint,omitempty"`
	// Within is how long after At its work is evicted, or zero for never.
	Within time.Duration `cbor:"4,keyasint,omitempty"`
}

func (s *State) intervention(by events.Author, length time.Duration) *Intervention {
	made := &Intervention{Since: s.is.Now, By: by}
	if length > 0 {
		made.Until = s.is.Now.Time + length
	}
	return made
}
