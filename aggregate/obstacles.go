package aggregate

import (
	"cmp"

	"github.com/tidelog/tidelog/events"
)

// noteQueue times an instance's waits for admission and for capacity. It must be called before node.Instance is
// updated.
func (s *State) noteQueue(node *Node, seen *events.Instance) {
	if !seen.Gated && !node.Gated.IsZero() {
		node.GateTime += s.is.Now.Fresh - node.Gated.Fresh
	}
	s.mark(&node.Gated, seen.Gated)
	if node.Instance.Problem.Class == events.ProblemCapacity && seen.Problem.Class != events.ProblemCapacity {
		node.Placed = s.is.Now
	}
}

// StartBegan is when the node was asked for or, if it had to wait for capacity, when it got some.
func (n *Node) StartBegan() Moment { return cmp.Or(n.Placed, n.Created) }

// AwaitedSince returns the start of a wait for a node to show up in Ray. No node shows up in another cluster's Ray, so
// beside one the wait does not run, and afterwards it begins again.
func (s *State) AwaitedSince(began Moment) (_ Moment, runs bool) {
	cluster := &s.is.Cluster
	if cluster.Recognised.Seq > began.Seq {
		began = cluster.Recognised
	}
	return began, cluster.Foreign == ""
}

// Slow reports whether a node has been starting for longer than slow_start_s.
func (s *State) Slow(n *Node) bool {
	limit := s.Policy().SlowStart
	since, runs := s.AwaitedSince(n.StartBegan())
	return limit != nil && runs && n.Phase.Starting() && n.Queued.IsZero() &&
		s.is.Now.Fresh-since.Fresh >= *limit+n.QueueTime
}

// Obstacle returns what keeps a starting node from joining, if anything is known to.
func (s *State) Obstacle(n *Node) (_ events.Problem, found bool) {
	switch {
	case n.Phase.Starting() && !n.Troubled.IsZero():
		return n.Instance.Problem, true
	case s.Slow(n):
		return SlowStart(n), true
	}
	return events.Problem{}, false
}

// SlowStart is the problem of a node that is or was [State.Slow].
func SlowStart(n *Node) events.Problem {
	return events.Problem{
		Class: events.ProblemUnknown, Code: "slow_start", Message: n.Name() + " had not joined within slow_start_s",
		Fix: "look at the events and the output of such a node, and raise slow_start_s if a start does take that long",
	}
}
