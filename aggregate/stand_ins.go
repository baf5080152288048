package aggregate

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Instead is a type that would have served a node's purpose, and could not be had when the node was launched.
type Instead struct {
	Type  string              `cbor:"1,keyasint"`
	Class events.ProblemClass `cbor:"2,keyasint,omitempty"`
	Code  string              `cbor:"3,keyasint,omitempty"`
}

// noteStandIns copies from the verdict on a demand what this step's new nodes for it stand in for.
func (s *State) noteStandIns(demand events.DemandKey) {
	for _, node := range slices.Backward(s.is.Nodes) {
		if node.Created.Seq != s.is.Now.Seq {
			return
		}
		if len(node.Purpose) > 0 && node.Purpose[0].Demand == demand {
			node.Instead = s.insteadOf(node)
		}
	}
}

// insteadOf picks the cheapest of the unavailable types.
func (s *State) insteadOf(node *Node) (instead *Instead) {
	if len(node.Purpose) == 0 {
		return nil
	}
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
