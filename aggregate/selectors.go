package aggregate

import (
	"strings"

	"github.com/tidelog/tidelog/events"
)

// selectorsFor returns the label selectors of the first of a new node's work that has any, or those of the node that it
// replaces.
func (s *State) selectorsFor(node *Node) []events.Selector {
	if old := s.living(node.Replaces); old != nil {
		return old.Selectors
	}
	for _, share := range node.Purpose {
		if selectors := s.selectorsOf(share); len(selectors) > 0 {
			return selectors
		}
	}
	return nil
}

func (s *State) selectorsOf(share events.Share) []events.Selector {
	if waiting := s.Demand(share.Demand); waiting != nil {
		for _, shape := range waiting.Demand.Need(share.Bundle).Where {
			if len(shape.Selectors) > 0 {
				return shape.Selectors
			}
		}
		return nil
	}
	// Displaced work is not among Ray's demands. Its key ends with the selectors of the interrupted node that it runs
	// on.
	noResources := events.Resources{}.String()
	for i := 0; !strings.HasSuffix(string(share.Demand), "}") && i < len(s.is.Nodes); i++ {
		old := s.is.Nodes[i]
		if old.Interruption == nil || len(old.Selectors) == 0 {
			continue
		}
		ending := strings.TrimPrefix(events.Shape{Selectors: old.Selectors}.String(), noResources)
		if strings.HasSuffix(string(share.Demand), "}"+ending) {
			return old.Selectors
		}
	}
	return nil
}
