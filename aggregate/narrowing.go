package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// A grant lifts the limit on a launch's size if it was asked for narrowingLasts or more after the last such refusal.
const narrowingLasts = time.Minute

// Narrowing limits the size of a type's launches, after the provider has refused one as too large.
type Narrowing struct {
	// Most is half of the smallest call that was refused for its size, or 0 if none was. At is the latest refusal.
	Most int    `cbor:"1,keyasint,omitempty"`
	At   Moment `cbor:"2,keyasint,omitzero"`
	// PerCall says that the limit is on one call, so that several add up. Under a quota they do not.
	PerCall bool `cbor:"3,keyasint,omitempty"`
}

// narrow halves a type's calls after a refusal, and reports whether a smaller one is worth a try.
func (s *State) narrow(state *TypeState, command *events.Launch, problem events.Problem) bool {
	size, perCall := 1, !isShortage(problem.Class)
	if t := s.is.Policy.Type(state.Name); t != nil {
		size = max(1, t.Hosts)
	}
	half := command.Count / size / 2 * size
	if !problem.TooMany || half <= 0 || (command.Whole && !perCall) {
		return false
	}
	if most := state.Narrowing.Most; most > 0 {
		half = min(half, most)
	}
	state.Narrowing = Narrowing{Most: half, At: s.is.Now, PerCall: perCall}
	state.endRound(s.is.Now)
	return true
}

// widen lifts the limit at a grant that follows a back-off or narrowingLasts, as the provider may have more by then.
func (t *TypeState) widen(launch *Launch) {
	afterBackoff := t.Setback.At.Seq > t.Narrowing.At.Seq && launch.Began.Seq > t.Setback.At.Seq
	if afterBackoff || launch.Began.Time-t.Narrowing.At.Time >= narrowingLasts {
		t.Narrowing = Narrowing{}
	}
}
