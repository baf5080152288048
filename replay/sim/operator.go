package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// An operation is the operator's hand.
type operation struct {
	// Action is pin, unpin, remove, pause or resume.
	Action string `json:"action"`
	// Kept picks the oldest worker that is kept for this reason. Without it, it is the oldest of all.
	Kept  string `json:"kept"`
	Force bool   `json:"force"`
	For   span   `json:"for"`
	Why   string `json:"why"`
}

func (o *operation) check() error {
	if o != nil && !slices.Contains([]string{"pin", "unpin", "remove", "pause", "resume"}, o.Action) {
		return fmt.Errorf("operator: %q is no action: use pin, unpin, remove, pause or resume", o.Action)
	}
	return nil
}

func (w *world) operate(o operation) {
	if w.loop == nil {
		return
	}
	by := events.Author{User: "operator", Why: o.Why}
	w.loop.Intervene(func(state *aggregate.State) (events.Event, error) {
		switch o.Action {
		case "pause":
			return &events.Paused{Launches: true, Removals: true, For: time.Duration(o.For), By: by}, nil
		case "resume":
			return &events.Resumed{By: by}, nil
		}
		for _, node := range state.Nodes() {
			switch {
			case state.RoleOf(node) != events.RoleWorker || node.Phase.Leaving() || (o.Kept != "" && node.Verdict.Reasons.String() != o.Kept):
			case o.Action == "pin":
				return &events.Pinned{Node: node.ID, For: time.Duration(o.For), By: by}, nil
			case o.Action == "unpin":
				return &events.Unpinned{Node: node.ID, By: by}, nil
			default:
				return &events.RemovalRequested{Node: node.ID, Force: o.Force, By: by}, nil
			}
		}
		return nil, errors.New("there is no such node")
	})
}
