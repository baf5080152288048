package aggregate

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// MisfitCause is the way in which nodes failed to run a demand. The values are part of the stored format.
type MisfitCause uint8

// The causes.
const (
	Lacked  MisfitCause = iota // they were bought for it, and joined without what it needs
	Ignored                    // they stood idle and seemed to fit, and Ray did not place it
	Dropped                    // they were bought for a group, and given up when the rest did not come
)

// Misfit counts the times in a row that a type's nodes failed to run one demand, for one cause.
type Misfit struct {
	Type    string      `cbor:"1,keyasint"`
	Cause   MisfitCause `cbor:"2,keyasint,omitempty"`
	Strikes int         `cbor:"3,keyasint"`
	At      Moment      `cbor:"4,keyasint"`
	// Count is how many copies waited when idle nodes were last ignored.
	Count int `cbor:"7,keyasint,omitempty"`
	// Total and Labels are what the latest node that lacked something showed.
	Total  events.Resources `cbor:"5,keyasint,omitempty"`
	Labels events.Labels    `cbor:"6,keyasint,omitempty"`
}

func (w *Waiting) misfit(nodeType string, cause MisfitCause) *Misfit {
	at := slices.IndexFunc(w.Misfits, func(m Misfit) bool { return m.Type == nodeType && m.Cause == cause })
	if at < 0 {
		at, w.Misfits = len(w.Misfits), append(w.Misfits, Misfit{Type: nodeType, Cause: cause})
	}
	return &w.Misfits[at]
}

// checkPurpose compares a node that has just joined with what it was bought for. The hosts of a pool or of a
// replica differ among themselves, so one of them says little about the next.
func (s *State) checkPurpose(node *Node) {
	nodeType := s.is.Policy.Type(node.Type)
	if nodeType == nil || nodeType.Hosts > 1 || len(nodeType.Pool) > 0 {
		return
	}
	if node.Created.Seq < s.Type(node.Type).Edited.Seq {
		return
	}
	for _, share := range node.Purpose {
		s.onDemand(share.Demand, func(w *Waiting) {
			// Ray Data copies the memory that one node measured, and the next may well have less.
			if w.Demand.Form != "" || w.Demand.Need(share.Bundle).FitsEmpty(node.Life.Total, node.Life.Labels) {
				lacked := func(m Misfit) bool { return m.Type == node.Type && m.Cause == Lacked }
				w.Misfits = slices.DeleteFunc(w.Misfits, lacked)
				return
			}
			// The first two nodes each count. After that, nodes that were asked for together count once.
			misfit := w.misfit(node.Type, Lacked)
			if misfit.Strikes < 2 || node.Created.Seq > misfit.At.Seq {
				misfit.Strikes++
			}
			misfit.At, misfit.Total, misfit.Labels = s.is.Now, node.Life.Total, node.Life.Labels
		})
	}
}

// dropped notes a node that is given up while the group that it was bought for still waits.
func (s *State) dropped(node *Node) {
	switch node.Removal.Reason {
	case events.RemovedIdle, events.RemovedNotNeeded, events.RemovedReplaced, events.RemovedReplicaBroken,
		events.RemovedConsolidated:
	default:
		return
	}
	if node.Instance.ID == "" || !node.Troubled.IsZero() || s.Slow(node) {
		return
	}
	for _, share := range node.Purpose {
		s.onDemand(share.Demand, func(w *Waiting) {
			if w.Demand.Kind != events.DemandGroup || node.Created.Seq < w.Since.Seq {
				return
			}
			if misfit := w.misfit(node.Type, Dropped); node.Created.Seq > misfit.At.Seq {
				misfit.Strikes, misfit.At = misfit.Strikes+1, s.is.Now
			}
		})
	}
}

func (s *State) fitExpired(waiting *Waiting, types []string) {
	waiting.FitsSince, waiting.Crowded = Moment{}, true
	for _, name := range types {
		misfit := waiting.misfit(name, Ignored)
		misfit.Strikes, misfit.At, misfit.Count = misfit.Strikes+1, s.is.Now, waiting.Demand.Count
	}
}

// moved notes that Ray has placed some of a demand. Room on busy nodes counts again, unless nodes that were launched
// for the demand are still starting.
func (s *State) moved(waiting *Waiting) {
	waiting.Moved, waiting.FitsSince, waiting.Nudges = s.is.Now, Moment{}, 0
	waiting.Crowded = waiting.Crowded && slices.ContainsFunc(s.is.Nodes, func(n *Node) bool {
		isIt := func(share events.Share) bool { return share.Demand == waiting.Key }
		return n.Phase.Starting() && slices.ContainsFunc(n.Purpose, isIt)
	})
}

// forgive forgets a type's misfits of some causes.
func (s *State) forgive(nodeType string, causes ...MisfitCause) {
	forgiven := func(m Misfit) bool { return m.Type == nodeType && slices.Contains(causes, m.Cause) }
	for _, waiting := range s.is.Demands {
		waiting.Misfits = slices.DeleteFunc(waiting.Misfits, forgiven)
	}
}

// Stuck reports whether idle nodes have not taken the demand, and no copy has been placed or added since.
func (w *Waiting) Stuck() bool {
	return slices.ContainsFunc(w.Misfits, func(m Misfit) bool {
		return m.Cause == Ignored && m.At.Seq >= w.Moved.Seq && w.Demand.Count <= m.Count
	})
}

// Passed reports whether Ray has left the demand waiting while this life of a node was idle.
func (w *Waiting) Passed(node *Node) bool {
	return slices.ContainsFunc(w.Misfits, func(m Misfit) bool {
		return m.Cause == Ignored && m.Type == node.Type && node.LifeBegan().Seq <= m.At.Seq
	})
}
