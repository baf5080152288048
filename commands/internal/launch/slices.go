package launch

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/planner"
)

// bySlice orders a type's cohorts so that each lead is the first host of a slice. The hosts behind it are those
// that are ready or, when these run out, empty ones from the rest.
func bySlice(ready, rest []planner.Cohort, size int) (ordered, left []planner.Cohort) {
	if !slices.ContainsFunc(ready, func(c planner.Cohort) bool { return c.Lead }) {
		return ready, rest
	}
	others := slices.DeleteFunc(slices.Clone(ready), func(c planner.Cohort) bool { return c.Lead })
	// move takes some hosts from the front of a list, and returns how many it lacked.
	move := func(from *[]planner.Cohort, hosts int, emptyOnly bool) int {
		for hosts > 0 && len(*from) > 0 && (!emptyOnly || len((*from)[0].Loads) == 0) {
			first := &(*from)[0]
			part := *first
			part.Nodes = min(hosts, first.Nodes)
			ordered, hosts, first.Nodes = append(ordered, part), hosts-part.Nodes, first.Nodes-part.Nodes
			if first.Nodes == 0 {
				*from = (*from)[1:]
			}
		}
		return hosts
	}
	for _, cohort := range ready {
		for i := 0; cohort.Lead && i < cohort.Nodes; i++ {
			lead := cohort
			lead.Nodes = 1
			ordered = append(ordered, lead)
			move(&rest, move(&others, size-1, false), true)
		}
	}
	return append(ordered, others...), rest
}
