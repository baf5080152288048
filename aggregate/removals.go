package aggregate

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// BudgetPeriod is the time over which the removal budget is counted.
const BudgetPeriod = time.Minute

// Removal is the progress of a node's removal.
type Removal struct {
	Reason events.RemovalReason `cbor:"1,keyasint,omitempty"`
	Began  Moment               `cbor:"2,keyasint,omitzero"`
	// InFlight says that a drain or terminate call is under way.
	InFlight bool `cbor:"3,keyasint,omitempty"`
	Evict    bool `cbor:"4,keyasint,omitempty"`
	// Rejoined says that Ray has started on the node since it was to be terminated.
	Rejoined bool `cbor:"9,keyasint,omitempty"`
	// Drained is the log time at which Ray answered the drain.
	Drained time.Duration `cbor:"8,keyasint,omitempty"`
	// Failures counts the terminate calls that failed; FailedAt and Problem are of the latest.
	Failures int            `cbor:"5,keyasint,omitempty"`
	FailedAt Moment         `cbor:"6,keyasint,omitzero"`
	Problem  events.Problem `cbor:"7,keyasint,omitzero"`
	// From is the phase that the node had before the latest terminate call.
	From Phase `cbor:"10,keyasint,omitempty"`
}

// Refusal is a drain that Ray refused or did not answer.
type Refusal struct {
	At      Moment `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
	// Count is the number of them in a row.
	Count int `cbor:"3,keyasint,omitempty"`
	// Pending is the reason of a drain that got no answer, and so may have taken effect.
	Pending events.RemovalReason `cbor:"4,keyasint,omitempty"`
	// Unchecked says that the node's drivers or what it owns could not be looked up.
	Unchecked bool `cbor:"5,keyasint,omitempty"`
}

func (s *State) beginRemoval(node *Node, reason events.RemovalReason) {
	if node.Phase.Leaving() {
		return
	}
	node.Removal = Removal{Reason: reason, Began: s.is.Now}
	s.dropped(node)
	s.spareLeaves(node)
	if node.Budgeted(reason) {
		s.spendBudget()
	}
}

// Budgeted reports whether removing the node for this reason counts towards the removal budget. The budget limits the
// harm of a wrong view or edit, so it does not apply to nodes that were lost with the head, or whose type keeps dying.
func (n *Node) Budgeted(reason events.RemovalReason) bool {
	return reason == events.RemovedOutdated || (reason == events.RemovedLostContact && !n.CutOff && !n.DiedInARun)
}

// KeepsDying reports whether Ray has died young on the node once more after it was started again.
func (n *Node) KeepsDying() bool { return n.YoungDeaths > 1 }

func (s *State) spendBudget() {
	now, spent := s.is.Now.Time, &s.is.Cluster.BudgetSpent
	*spent = append(slices.DeleteFunc(*spent, func(at time.Duration) bool { return now-at >= BudgetPeriod }), now)
}

// DrainInFlight reports whether a drain of the node awaits its answer.
func (n *Node) DrainInFlight() bool {
	vacating := n.Phase == Updating && n.Vacating != nil && n.Vacating.InFlight
	return vacating || (n.Phase == Draining && n.Removal.InFlight)
}

func (s *State) drain(node *Node, command *events.Drain) {
	if node.Phase == Terminating {
		node.Note = "a drain was ordered while the node was terminating"
		return
	}
	if command.ForUpdate {
		if !node.Phase.Leaving() {
			node.Phase, node.Vacating = Updating, &Vacating{InFlight: true}
			s.spendBudget()
		}
		return
	}
	s.beginRemoval(node, command.Reason)
	node.Phase, node.Removal.InFlight, node.Removal.Evict = Draining, true, command.Evict
}

// drainAnswered leaves a node draining, with no call in flight, only if it may now be terminated.
func (s *State) drainAnswered(node *Node, answer *events.DrainAnswered) {
	switch {
	case answer.RayID != node.Life.RayID:
	case node.Phase == Updating && node.Vacating != nil && answer.Accepted:
		node.Vacating, node.RestedSince = &Vacating{Accepted: s.is.Now}, new(node.LastUsed())
	case node.Phase == Updating && node.Vacating != nil:
		s.drainRefused(node, answer)
	case node.Phase != Draining:
	case answer.Accepted || node.Removal.Evict:
		node.Removal.InFlight, node.Removal.Drained = false, s.is.Now.Time
	default:
		s.drainRefused(node, answer)
	}
}

func (s *State) drainRefused(node *Node, answer *events.DrainAnswered) {
	refusal := &Refusal{At: s.is.Now, Message: answer.Message, Count: 1, Unchecked: answer.Unchecked}
	if node.Refusal != nil {
		refusal.Count += node.Refusal.Count
	}
	if answer.Unanswered {
		refusal.Pending = node.Removal.Reason
	}
	node.Phase, node.Removal, node.Vacating, node.Refusal = Running, Removal{}, nil, refusal
}

// failsToStart reports whether removing the node for this reason counts as a failure of its type.
func (s *State) failsToStart(n *Node, reason events.RemovalReason) bool {
	switch reason {
	case events.RemovedSetupFailed, events.RemovedStartTimeout, events.RemovedVanished:
		return n.Phase.Starting()
	case events.RemovedPreempted:
		return n.Phase.Starting() && !s.firstPolicy
	case events.RemovedReplaced:
		return (n.Phase.Starting() && !n.Troubled.IsZero()) || s.Slow(n)
	case events.RemovedNotNeeded:
		// No plan counts on a blocked node, so it is unneeded even while its work still waits.
		blocked := !n.Troubled.IsZero() && s.is.Now.Fresh-n.Troubled.Fresh >= s.Policy().BlockedTimeout
		return (n.Phase.Starting() && blocked && !s.firstPolicy) || s.Slow(n)
	}
	return false
}

func (s *State) terminate(node *Node, reason events.RemovalReason) {
	if s.failsToStart(node, reason) {
		s.failedToStart(node, reason)
	}
	s.beginRemoval(node, reason)
	node.Removal.From = node.Phase
	node.Phase, node.Removal.InFlight = Terminating, node.Instance.ID != ""
}

func (s *State) terminateFailed(node *Node, problem events.Problem) {
	if node.Phase != Terminating {
		node.Note = "a terminate call failed that nobody had ordered"
		return
	}
	removal := &node.Removal
	removal.InFlight, removal.FailedAt, removal.Problem = false, s.is.Now, problem
	removal.Failures++
	keepIfRejoined(node)
}

// keepIfRejoined takes back the removal of a node that has joined while no terminate call got through.
// It may have taken work, so the rules judge it afresh, and drain it if it is still to go.
func keepIfRejoined(node *Node) {
	if node.Removal.Rejoined && node.Alive && !node.Removal.InFlight {
		node.Phase, node.Removal = Running, Removal{}
	}
}
