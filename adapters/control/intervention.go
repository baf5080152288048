package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// The actions of an Intervention.
const (
	Pin           = "pin"
	Unpin         = "unpin"
	Remove        = "remove"
	CancelRemoval = "cancel"
	Pause         = "pause"
	Resume        = "resume"
	// RemoveWithin is an action of its own, so that an older daemon refuses it and does not drop the deadline.
	RemoveWithin = "remove_within"
)

// Intervention is an operator's request.
type Intervention struct {
	Action string        `json:"action"`
	Node   string        `json:"node,omitempty"`
	By     events.Author `json:"by"`
	For    time.Duration `json:"for_ns,omitempty"`
	Force  bool          `json:"force,omitempty"`
	// Within goes with RemoveWithin.
	Within time.Duration `json:"within_ns,omitempty"`
	// Launches and Removals say what a pause stops.
	Launches bool `json:"launches,omitempty"`
	Removals bool `json:"removals,omitempty"`
}

// Outcome says where an intervention was logged, and which node it is about.
type Outcome struct {
	Action string     `json:"action"`
	Seq    events.Seq `json:"seq"`

	Node    string          `json:"node,omitempty"`
	Type    string          `json:"type,omitempty"`
	IP      string          `json:"ip,omitempty"`
	Holders []events.Holder `json:"holders,omitzero"`
	// HeldBy has the holders in words.
	HeldBy []string `json:"held_by,omitempty"`
	// Notes say what limits the request's effect, such as a pause.
	Notes []string `json:"notes,omitempty"`
}

// fact turns a request into what is to be logged, or says why it would have no effect.
func (r Intervention) fact(state *aggregate.State) (events.Event, Outcome, error) {
	outcome := Outcome{Action: r.Action}
	if r.Action == RemoveWithin {
		outcome.Action = Remove
	}
	undoes := r.Action == Resume || r.Action == Unpin || r.Action == CancelRemoval
	switch {
	case state.Policy().ReadOnly && !undoes:
		return nil, outcome, fmt.Errorf(
			"tidelog only watches this cluster, so %s would have no effect on the autoscaler that sizes it",
			outcome.Action)
	case r.Action == Pause:
		return &events.Paused{Launches: r.Launches, Removals: r.Removals, For: r.For, By: r.By}, outcome, nil
	case r.Action == Resume:
		return &events.Resumed{By: r.By}, outcome, nil
	}
	node, err := projections.Find(state, r.Node)
	if err != nil {
		return nil, outcome, err
	}
	if role := state.RoleOf(node); role != events.RoleWorker {
		return nil, outcome, fmt.Errorf("%s is the cluster's %s node, which tidelog never removes", node.Name(), role)
	}
	seen := projections.Explain(state, node)
	outcome.Node, outcome.Type, outcome.IP = seen.Node, seen.Type, seen.IP
	outcome.Holders, outcome.HeldBy = seen.Holders, seen.HeldBy
	if r.Action == RemoveWithin {
		outcome.Notes = notesOnClosing(state, node)
	}
	fact, err := r.factAbout(node, state)
	return fact, outcome, err
}

func notesOnClosing(state *aggregate.State, node *aggregate.Node) (notes []string) {
	if why := projections.CannotClose(state, node); why != "" {
		notes = append(notes, "it cannot be closed, and may take new work until it is evicted: "+why)
	}
	if state.Cluster().RemovalsPaused.InForce(state.Now()) || state.Policy().Suspended {
		notes = append(notes, "removals are paused: it is neither closed nor evicted before that ends")
	}
	return notes
}

func (r Intervention) factAbout(node *aggregate.Node, state *aggregate.State) (events.Event, error) {
	name := node.Name()
	switch r.Action {
	case Unpin:
		return &events.Unpinned{Node: node.ID, By: r.By}, nil
	case Pin:
		if node.Phase.Leaving() {
			return nil, fmt.Errorf("it is too late to pin %s: it is already %s", name, node.Phase)
		}
		return &events.Pinned{Node: node.ID, For: r.For, By: r.By}, nil
	case CancelRemoval:
		if node.Phase.Leaving() {
			return nil, fmt.Errorf("it is too late to keep %s: it is already %s", name, node.Phase)
		} else if node.Dismissal == nil {
			return nil, fmt.Errorf("nobody has asked to remove %s; `tidelog pin` keeps it from the rules", name)
		}
		return &events.RemovalCancelled{Node: node.ID, By: r.By}, nil
	case Remove, RemoveWithin:
		if r.Action == RemoveWithin && (r.Force || r.Within <= 0) || r.Action == Remove && r.Within != 0 {
			return nil, errors.New("a removal within some time needs a time above zero, and cannot be forced")
		}
		if rival := state.Cluster().Rival; rival != "" {
			return nil, fmt.Errorf("tidelog removes nothing while another autoscaler is live: %s", rival)
		} else if node.Pin.InForce(state.Now()) && !r.Force {
			return nil, fmt.Errorf("%s is pinned: unpin it first, or add --force", name)
		}
		return &events.RemovalRequested{Node: node.ID, Force: r.Force, Within: r.Within, By: r.By}, nil
	}
	return nil, fmt.Errorf("this daemon does not know the action %q", r.Action)
}
