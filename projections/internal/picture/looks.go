package picture

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
)

// A Tone is one of the few kinds of state that the page tells apart by colour and pattern.
type Tone string

// The tones.
const (
	leftover Tone = "leftover"
	trouble  Tone = "trouble"
	starting Tone = "starting"
	closed   Tone = "closed"
	held     Tone = "held"
	idle     Tone = "idle"
	leaving  Tone = "leaving"
	busy     Tone = "busy"
	fixed    Tone = "fixed"
)

// concerns weigh the time of each tone, so that the nodes that wasted most sort first.
var concerns = map[Tone]float64{leftover: 8, trouble: 8, starting: 1, leaving: 1, closed: 0.5, held: 0.5, idle: 0.5}

// A Look is how a node is drawn.
type Look struct {
	State  string `json:"state"`
	Reason string `json:"reason"`
	Tone   Tone   `json:"tone"`
	// Closed is why the node takes no new work, or "".
	Closed events.RemovalReason `json:"closed,omitempty"`
}

func lookOf(state *aggregate.State, node *aggregate.Node, reason string) Look {
	look := Look{State: node.Phase.String(), Reason: reason, Tone: held}
	if node.Phase == aggregate.Running && node.Closing != nil {
		look.State, look.Closed = "closed", node.Closing.Reason
	}
	switch tag, first := findings.TagOf(state, node), node.Verdict.Reasons.First(); {
	case findings.IsLeak(tag):
		look.Tone = leftover
	case findings.IsFault(tag):
		look.Tone = trouble
	case node.Phase.Leaving() || first == events.KeepInterrupted:
		look.Tone = leaving
	case look.Closed != "":
		look.Tone = closed
	case first.Has(events.KeepHead | events.KeepUnmanaged):
		look.Tone = fixed
	case first.Has(events.KeepStarting|events.KeepUpdating) || node.Phase.Starting():
		look.Tone = starting
	case first.Has(events.KeepWork):
		look.Tone = busy
	case first == events.KeepIdleTimeoutNotReached:
		look.Tone = idle
	}
	return look
}
