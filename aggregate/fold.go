package aggregate

import "github.com/tidelog/tidelog/events"

// Fold applies a whole commit.
func (s *State) Fold(commit events.Commit) {
	s.Begin(commit.Header)
	for _, event := range commit.Events {
		s.Apply(event)
	}
}

// Begin moves the state to a commit's moment. Passing through moments at which nothing was logged
// leaves the same state as skipping them, so a step with nothing to say needs no commit.
func (s *State) Begin(header events.Header) {
	now := &s.is.Now
	time := max(header.Time, now.Time)
	now.Fresh += max(0, min(time, s.BothFreshUntil())-now.Time)
	if now.Seq != header.Step() {
		s.newcomers = nil
	}
	now.Seq, now.Time, now.WallMS = header.Step(), time, header.WallMS
	s.is.Epoch, s.firstPolicy = header.Epoch, header.PolicyVersion == 1
	s.forgetOldNodes()
}

// Apply folds one event of the commit that was begun last.
func (s *State) Apply(event events.Event) {
	switch e := event.(type) {
	case *events.Heartbeat:
		s.onNode(e.Node, func(n *Node) { s.heartbeat(n, e) })
	case *events.NodeVerdict:
		s.onNode(e.Node, func(n *Node) { s.nodeVerdict(n, e) })
	case *events.HoldersChanged:
		s.onNode(e.Node, func(n *Node) { s.holdersChanged(n, e.Holders) })
	case *events.RayJoined:
		s.rayJoined(e)
	case *events.RayLost:
		s.onNode(e.Node, func(n *Node) { s.rayLost(n, e.Death) })
	case *events.RayClusterChanged:
		s.rayClusterChanged(e)

	case *events.DemandChanged:
		s.demandChanged(e)
	case *events.DemandVerdict:
		s.onDemand(e.Demand, func(w *Waiting) { s.demandVerdict(w, e) })
	case *events.WaitersChanged:
		s.onDemand(e.Demand, func(w *Waiting) { w.Waiters = e.Waiters })
	case *events.Shortfall:
		s.onDemand(e.Demand, func(w *Waiting) { s.shortfall(w, e) })
	case *events.Fit:
		s.onDemand(e.Demand, func(w *Waiting) { s.mark(&w.FitsSince, e.Fits) })
	case *events.FitExpired:
		s.onDemand(e.Demand, func(w *Waiting) { s.fitExpired(w, e.Types) })
	case *events.Outcome:
		s.onNode(e.Node, func(n *Node) { s.outcome(n, e.Failure) })
	case *events.Nudge:
		s.onNode(e.Node, func(n *Node) { s.nudge(n, e) })
	case *events.Nudged:
		s.onNode(e.Node, func(n *Node) { nudged(n, e) })
	case *events.NotRun:
		s.notRun(e)

	case *events.Launch:
		s.launch(e)
	case *events.RepeatLaunch:
		s.repeatLaunch(e.Launch)
	case *events.AbandonLaunch:
		s.settle(s.Launch(e.Launch))
	case *events.LaunchSucceeded:
		s.launchSucceeded(e.Launch)
	case *events.LaunchFailed:
		s.launchFailed(e)
	case *events.InstanceSeen:
		s.instanceSeen(e)
	case *events.InstanceMissing:
		s.onNode(e.Node, func(n *Node) { s.mark(&n.Missing, true) })
	case *events.NodeMerged:
		s.onNode(e.Node, func(n *Node) { s.merge(n, e.Into) })

	case *events.Update:
		s.onNode(e.Node, func(n *Node) { s.update(n, e) })
	case *events.UpdaterStep:
		s.onNode(e.Node, func(n *Node) { s.updaterStep(n, e) })
	case *events.UpdaterExited:
		s.onNode(e.Node, func(n *Node) { s.updaterExited(n, e) })

	case *events.Drain:
		s.onNode(e.Node, func(n *Node) { s.drain(n, e) })
	case *events.DrainAnswered:
		s.onNode(e.Node, func(n *Node) { s.drainAnswered(n, e) })
	case *events.Terminate:
		s.onNode(e.Node, func(n *Node) { s.terminate(n, e.Reason) })
	case *events.Terminated:
		s.onNode(e.Node, func(n *Node) { s.end(n, events.RemovedVanished) })
	case *events.TerminateFailed:
		s.onNode(e.Node, func(n *Node) { s.terminateFailed(n, e.Problem) })

	case *events.Close:
		s.onNode(e.Node, func(n *Node) { s.closeNode(n, e.Reason) })
	case *events.Reopen:
		s.onNode(e.Node, func(n *Node) { s.reopen(n, e.Needed) })
	case *events.Resized:
		s.onNode(e.Node, func(n *Node) { s.resized(n, e) })
	case *events.Interrupted:
		s.onNode(e.Node, func(n *Node) { s.interrupted(n, e) })
	case *events.Forewarn:
		s.onNode(e.Node, s.forewarn)
	case *events.Forewarned:
		s.onNode(e.Node, func(n *Node) { forewarned(n, e) })
	case *events.ExpiryWarning:
		s.expiryWarning(e)
	case *events.Expire:
		s.expire(e.Job)
	case *events.Expired:
		s.expired(e)

	case *events.StoppedChanged:
		s.stoppedChanged(e)
	case *events.Sweep:
		s.sweep(e)
	case *events.Swept:
		s.swept(e)

	case *events.Pinned:
		s.onNode(e.Node, func(n *Node) { n.Pin, n.Dismissal = s.intervention(e.By, e.For), nil })
	case *events.Unpinned:
		s.onNode(e.Node, func(n *Node) { n.Pin = nil })
	case *events.RemovalRequested:
		dismissal := &Dismissal{At: s.is.Now, By: e.By, Force: e.Force, Within: e.Within}
		s.onNode(e.Node, func(n *Node) { n.Dismissal, n.Pin = dismissal, nil })
	case *events.RemovalCancelled:
		s.onNode(e.Node, func(n *Node) { n.Dismissal = nil })

	default:
		s.applyToCluster(event)
	}
}

// onNode passes over events about a node that has ended: outcomes often arrive after that.
func (s *State) onNode(id events.NodeID, apply func(*Node)) {
	if node := s.living(id); node != nil {
		apply(node)
	}
}

func (s *State) onDemand(key events.DemandKey, apply func(*Waiting)) {
	if waiting := s.Demand(key); waiting != nil {
		apply(waiting)
	}
}

// mark keeps in *since the moment at which a condition began, and zero while it does not hold.
func (s *State) mark(since *Moment, applies bool) {
	switch {
	case !applies:
		*since = Moment{}
	case since.IsZero():
		*since = s.is.Now
	}
}
