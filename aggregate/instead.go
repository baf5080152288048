package aggregate

import "github.com/tidelog/tidelog/events"

// Instead is a type that would have served a node's purpose, and could not be had when the node was launched.
type Instead struct {
	Type  string              `cbor:"1,keyasint"`
	Class events.ProblemClass `cbor:"2,keyasint,omitempty"`
	Code  string              `cbor:"3,keyasint,omitempty"`
}

// noteNewcomer sets Instead for a node that is being launched, from the latest verdict on its demand.
func (s *State) noteNewcomer(node *Node) {
	if len(node.Purpose) == 0 {
		return
	}
	if s.newcomers == nil {
		s.newcomers = map[events.DemandKey][]*Node{}
	}
	demand := node.Purpose[0].Demand
	node.Instead, s.newcomers[demand] = s.insteadOf(node), append(s.newcomers[demand], node)
}

// reviseInstead sets Instead again for this step's new nodes, as the verdict on their demand is logged after their
// launch.
func (s *State) reviseInstead(demand events.DemandKey) {
	for _, node := range s.newcomers[demand] {
		if node.Phase != Terminated {
			node.Instead = s.insteadOf(node)
		}
	}
}

// insteadOf picks the cheapest of the unavailable types.
func (s *State) insteadOf(node *Node) (instead *Instead) {
	waiting := s.Demand(node.Purpose[0].Demand)
	if waiting == nil {
		return nil
	}
	var price events.Amount
	for _, verdict := range waiting.Verdict.Types {
		if verdict.Reason != events.TypeUnavailable || verdict.Type == node.Type {
			continue
		}
		t, problem := s.is.Policy.Type(verdict.Type), s.Type(verdict.Type).Setback.Problem
		if t != nil && (instead == nil || t.PricePerHour < price) {
			instead, price = &Instead{Type: t.Name, Class: problem.Class, Code: problem.Code}, t.PricePerHour
		}
	}
	return instead
}
