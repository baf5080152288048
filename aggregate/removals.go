package aggregate

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// BudgetPeriod is the time over which removals of lost and outdated nodes are counted.
const BudgetPeriod = time.Minute

func (s *State) beginRemoval(node *Node, reason events.RemovalReason) {
	if node.Phase.Leaving() {
		return
	}
	node.Removal = Removal{Reason: reason, Began: s.is.At}
	if reason == events.RemovedOutdated || (reason == events.RemovedLostContact && !node.CutOff) {
		now, spent := s.is.At.Time, &s.is.Summary.BudgetSpent
		*spent = append(slices.DeleteFunc(*spent, func(at time.Duration) bool { return now-at >= BudgetPeriod }), now)
	}
}

func (s *State) drain(node *Node, command *events.Drain) {
	if node.Phase == Terminating {
		node.Note = "a drain was ordered while the node was terminating"
		return
	}
	s.beginRemoval(node, command.Reason)
	node.Phase, node.Removal.InFlight, node.Removal.Evict = Draining, true, command.Evict
}

// drainAnswered leaves a node draining, with no call in flight, only if it may now be terminated.
func (s *State) drainAnswered(node *Node, answer *events.DrainAnswered) {
	if node.Phase != Draining || answer.RayID != node.Life.RayID {
		return
	}
	node.Removal.InFlight, node.Removal.Drained = false, s.is.At.Time
	if answer.Accepted || node.Removal.Evict {
		return
	}
	refusal := &Refusal{At: s.is.At, Message: answer.Message, Count: 1}
	if node.Refusal != nil {
		refusal.Count += node.Refusal.Count
	}
	if answer.Unanswered {
		refusal.Pending = node.Removal.Reason
	}
	node.Phase, node.Removal, node.Refusal = Running, Removal{}, refusal
}

// FailsToStart reports whether removing the node for this reason counts as a failure of its type.
func (n *Node) FailsToStart(reason events.RemovalReason) bool {
	return n.Phase.Starting() && (reason == events.RemovedSetupFailed || reason == events.RemovedStartTimeout || reason == events.RemovedVanished)
}

func (s *State) terminate(node *Node, reason events.RemovalReason) {
	if node.FailsToStart(reason) {
		s.failedToStart(node, reason)
	}
	s.beginRemoval(node, reason)
	node.Phase, node.Removal.InFlight = Terminating, node.Instance.ID != ""
}

func (s *State) terminateFailed(node *Node, problem events.Problem) {
	if node.Phase != Terminating {
		node.Note = "a terminate call failed that nobody had ordered"
		return
	}
	removal := &node.Removal
	removal.InFlight, removal.FailedAt, removal.Problem = false, s.is.At, problem
	removal.Failures++
	reprieve(node)
}

// reprieve takes back the removal of a node that has joined while no terminate call got through.
// It may have taken work, so the rules judge it afresh, and drain it if it is still to go.
func reprieve(node *Node) {
	if node.Removal.Rejoined && node.Alive && !node.Removal.InFlight {
		node.Phase, node.Removal = Running, Removal{}
	}
}
