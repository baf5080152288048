package aggregate

import "github.com/tidelog/tidelog/events"

func (s *State) nodeVerdict(node *Node, verdict *events.NodeVerdict) {
	s.dateReason(node, verdict.Reasons)
	if before := node.Verdict.Wanted; before != verdict.Wanted && (!before.OverLimit() || !verdict.Wanted.OverLimit()) {
		node.WantedSince = Moment{}
	}
	s.mark(&node.WantedSince, verdict.Wanted != "")
	node.Verdict, node.VerdictSeq = *verdict, s.is.Now.Seq
	s.mark(&node.Unneeded, node.Phase.Starting() && !verdict.Reasons.Has(events.KeepPlanned))
}

// dateReason tracks since when a node's first reason has held. A reason that was masked for a while by one of higher
// precedence, as by stale_view at every restart, keeps its date.
func (s *State) dateReason(node *Node, reasons events.KeepReasons) {
	before, first := node.Verdict.Reasons.First(), reasons.First()
	if !reasons.Has(node.Masked) {
		node.Masked, node.MaskedSince = 0, Moment{}
	}
	switch {
	case first == before && !node.ReasonSince.IsZero():
	case first == node.Masked && first != 0:
		node.ReasonSince, node.Masked, node.MaskedSince = node.MaskedSince, 0, Moment{}
	default:
		if reasons.Has(before) && node.Masked == 0 {
			node.Masked, node.MaskedSince = before, node.ReasonSince
		}
		node.ReasonSince = s.is.Now
	}
}
