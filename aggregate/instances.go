package aggregate

import "github.com/tidelog/tidelog/events"

func (s *State) instanceSeen(seen *events.InstanceSeen) {
	if seen.Instance.ID == "" {
		return
	}
	node := s.livingOrNew(seen.Node)
	if node == nil {
		return
	}
	if node.Instance.ID != "" && node.Instance.ID != seen.Instance.ID {
		node.Note = "it was reported with a second instance, " + seen.Instance.ID
		return
	}
	first := node.Instance.ID == ""
	s.noteQueue(node, &seen.Instance)
	node.Instance, node.Missing = seen.Instance, Moment{}
	s.mark(&node.Troubled, seen.Instance.Problem != events.Problem{})
	if first {
		s.grant(node)
	}
	switch {
	case seen.Instance.State == events.InstanceGone:
		s.instanceGone(node)
	case seen.Instance.State == events.InstanceRunning && node.Phase == Booting && !s.is.Policy.Updaters:
		node.Phase = Joining
	case node.Phase == Booting:
		s.mark(&node.Queued, seen.Instance.State == events.InstanceRunning)
	}
}

func (s *State) grant(node *Node) {
	// An instance is one node at a time, so its being granted again proves that the earlier node has ended.
	if earlier := s.byInstance[node.Instance.ID]; earlier != nil && earlier.Phase != Terminated {
		s.end(earlier, events.RemovedVanished)
	}
	s.byInstance[node.Instance.ID] = node
	node.Granted = s.is.Now
	if node.Phase == Requested {
		node.Phase = Booting
	}
	if !node.Launch.IsZero() {
		s.settleIfGranted(s.Launch(node.Launch))
		return
	}
	node.Type = node.Instance.Type
	s.takeBaseline(node)
	ready := node.Instance.SetUp && node.Instance.State == events.InstanceRunning
	switch {
	case node.Alive && s.RoleOf(node) == events.RoleWorker:
		s.learn(node)
	case node.Phase == Booting && ready && s.is.Policy.Updaters:
		// It was set up before, so all that it lacks is a running Ray.
		node.Phase, node.Lost = Running, s.is.Now
	}
}

func (s *State) instanceGone(node *Node) {
	reason := events.RemovedVanished
	if node.Instance.Preempted {
		reason = events.RemovedPreempted
	}
	if node.Phase.Starting() {
		s.failedToStart(node, reason)
	} else if node.Alive {
		s.died(node, string(reason))
	}
	if node.Interruption != nil {
		reason = events.RemovedInterrupted
	}
	s.end(node, reason)
}

// merge drops a node from the indexes too, so that its instance and its life go to the node it really is.
func (s *State) merge(node *Node, into events.NodeID) {
	s.end(node, events.RemovedVanished)
	s.unindex(node)
	node.MergedInto, node.Instance, node.Life, node.FormerLives = into, events.Instance{}, events.Life{}, nil
}
