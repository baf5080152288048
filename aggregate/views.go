package aggregate

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// How long a view counts as fresh after it was last read.
const (
	rayFreshFor      = 15 * time.Second
	providerFreshFor = time.Minute
)

// ViewState is how recently Ray or the provider was read.
type ViewState struct {
	// Seen says that this daemon has read the view since it last failed. SeenAt is a log time.
	Seen   bool          `cbor:"1,keyasint,omitempty"`
	SeenAt time.Duration `cbor:"2,keyasint,omitempty"`
	// SeenFresh is the same instant as a [Moment]'s Fresh.
	SeenFresh time.Duration `cbor:"3,keyasint,omitempty"`
	// Failing is since when reads fail, and Problem is the latest error.
	Failing Moment         `cbor:"4,keyasint,omitzero"`
	Problem events.Problem `cbor:"5,keyasint,omitzero"`
}

// View returns the state of one view.
func (c *Cluster) View(view events.View) *ViewState {
	if view == events.ViewRay {
		return &c.Ray
	}
	return &c.Provider
}

// FreshUntil returns the log time at which a view turns stale unless it is read again.
func (s *State) FreshUntil(view events.View) time.Duration {
	state := s.is.Cluster.View(view)
	switch {
	case view == events.ViewProvider && s.is.Policy.ReadOnly:
		return 1<<63 - 1
	case !state.Seen:
		return 0
	case view == events.ViewRay:
		return state.SeenAt + rayFreshFor
	}
	return state.SeenAt + providerFreshFor
}

// BothFreshUntil returns the log time at which the first of the two views turns stale.
func (s *State) BothFreshUntil() time.Duration {
	return min(s.FreshUntil(events.ViewRay), s.FreshUntil(events.ViewProvider))
}

// Fresh reports whether both views can be acted on.
func (s *State) Fresh() bool { return s.is.Now.Time < s.BothFreshUntil() }
