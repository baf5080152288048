package projections

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Unknown marks an answer about a moment that tidelog did not see. The rest of the answer is then the last known.
type Unknown struct {
	NotKnownSince time.Time `json:"not_known_since,omitzero"`
	// NotKnown says so in words, with the reason.
	NotKnown string `json:"not_known,omitempty"`
}

// unwatched reports whether no daemon was at work at the view's time.
func (v view) unwatched() bool {
	silent := v.at.Sub(v.Now().Wall())
	return v.late || silent > money.Silence || (silent > 0 && (v.deserted || !v.Cluster().Stopped.IsZero()))
}

// deserted reports whether the daemon died or hung between two records. The next may be the zero Header.
func deserted(last, next events.Header) bool {
	return next.Seq != 0 && (next.Epoch != last.Epoch || next.Time-last.Time > money.Silence)
}

// viewAfter is the view some time after a state's last commit.
func viewAfter(state *aggregate.State, last, next events.Header, after time.Duration) view {
	return view{State: state, at: last.Wall().Add(after), deserted: deserted(last, next)}
}

func (v view) unknown() Unknown {
	ray, since, why := v.Cluster().Ray, v.Now().Wall(), ""
	switch {
	case !ray.Failing.IsZero():
		since, why = ray.Failing.Wall(), "Ray did not answer: "+advice.Problem(ray.Problem)
	case v.unwatched() && !v.Cluster().Stopped.IsZero():
		why = "the daemon was stopped"
	case v.late:
		why = "the log ends there"
	case v.unwatched():
		why = "no daemon was at work"
	case !ray.Seen:
		why = "the daemon had not read Ray yet"
	case v.Now().Time >= v.FreshUntil(events.ViewRay):
		since, why = v.wallOf(ray.SeenAt), "Ray had not been read"
	default:
		return Unknown{}
	}
	text := "The cluster's state is not known since " + words.Clock(since) + ", as " + why
	return Unknown{NotKnownSince: since, NotKnown: text}
}

func (u Unknown) writeUnknown(page *words.Page) {
	if u.NotKnown != "" {
		page.Line("%s. What follows is the last that was seen.", u.NotKnown)
	}
}
