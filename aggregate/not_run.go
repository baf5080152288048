package aggregate

import "github.com/tidelog/tidelog/events"

// notRun takes a command back. Whatever kept it from running has also made the view of Ray too old to act on.
func (s *State) notRun(fact *events.NotRun) {
	s.is.Cluster.Ray.Seen = false
	if launch := s.Launch(fact.Launch); launch != nil && !fact.Launch.IsZero() {
		s.launchNotRun(launch, fact.Why)
	}
	if fact.Command == "sweep" {
		s.endSweep()
	}
	if expiry := s.Expiry(fact.Job); expiry != nil && fact.Command == "expire" {
		expiry.InFlight = false
	}
	s.onNode(fact.Node, func(node *Node) {
		switch {
		case fact.Command == "close" || fact.Command == "reopen":
			node.Resize.InFlight = false
		case fact.Command == "drain" && node.DrainInFlight():
			node.Phase, node.Removal, node.Vacating = Running, Removal{}, nil
		case fact.Command == "terminate" && node.Phase == Terminating && node.Removal.InFlight:
			terminateNotRun(node)
		case fact.Command == "update" && node.Update.InFlight:
			if node.Phase == Recovering {
				node.Phase = node.Update.From
			}
			s.updaterCutOff(node)
		}
	})
}

func (s *State) launchNotRun(launch *Launch, why string) {
	launch.InFlight = false
	if launch.Uncertain {
		s.settleIfGranted(launch)
		return
	}
	launch.Problem = events.Problem{Class: events.ProblemThrottled, Code: "not_run", Message: why}
	s.settle(launch)
}

func terminateNotRun(node *Node) {
	node.Removal.InFlight = false
	keepIfRejoined(node)
	if node.Phase != Terminating {
		return
	}
	node.Phase = node.Removal.From
	if !node.Phase.Leaving() {
		node.Removal = Removal{}
	}
}
