package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// An operation is a command that the operator gives.
type operation struct {
	// Action is pin, unpin, remove, pause or resume.
	Action string `json:"action,omitzero"`
	// Kept picks the oldest worker that is kept for this reason. Without it, it is the oldest of all.
	Kept  string `json:"kept,omitzero"`
	Force bool   `json:"force,omitzero"`
	For   span   `json:"for,omitzero"`
	Why   string `json:"why,omitzero"`
	// Within has a node that is to be removed closed now, and evicted after that long.
	Within span `json:"within,omitzero"`
	// Only limits a pause to launches or to removals.
	Only string `json:"only,omitzero"`
	// Skip passes over this many of the workers that could be picked.
	Skip int `json:"skip,omitzero"`
}

func (o *operation) check() error {
	switch {
	case o == nil:
	case !slices.Contains([]string{"pin", "unpin", "remove", "pause", "resume"}, o.Action):
		return fmt.Errorf("operator: %q is no action: use pin, unpin, remove, pause or resume", o.Action)
	case o.Only != "" && (o.Action != "pause" || (o.Only != "launches" && o.Only != "removals")):
		return errors.New("operator: only goes with a pause, and is launches or removals")
	case o.Within < 0 || (o.Within > 0 && (o.Action != "remove" || o.Force)):
		return errors.New("operator: within goes with a remove that has no force, and is a length of time")
	case o.Kept != "" && !slices.Contains(keepCodes, o.Kept):
		return fmt.Errorf("operator: kept: %q is none of %s", o.Kept, keepCodes)
	case o.Skip < 0:
		return errors.New("operator: skip: write 0 or more")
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
			return &events.Paused{
				Launches: o.Only != "removals", Removals: o.Only != "launches", For: time.Duration(o.For), By: by,
			}, nil
		case "resume":
			return &events.Resumed{By: by}, nil
		}
		for _, node := range state.Nodes() {
			switch {
			case state.RoleOf(node) != events.RoleWorker || node.Phase.Leaving():
			case o.Kept != "" && node.Verdict.Reasons.String() != o.Kept:
			case o.Skip > 0:
				o.Skip--
			case o.Action == "pin":
				return &events.Pinned{Node: node.ID, For: time.Duration(o.For), By: by}, nil
			case o.Action == "unpin":
				return &events.Unpinned{Node: node.ID, By: by}, nil
			default:
				within := time.Duration(o.Within)
				return &events.RemovalRequested{Node: node.ID, Force: o.Force, Within: within, By: by}, nil
			}
		}
		return nil, errors.New("there is no such node")
	})
}
