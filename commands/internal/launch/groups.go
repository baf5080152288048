package launch

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/events"
)

// wholeTries is how often a group is asked for whole before it is taken in parts, where parts could add up.
const wholeTries = 2

// uncertainGroups returns the groups that count on a node of a doubtful type which has not joined. Their other nodes
// are launched only after it, as a group is of no use in part.
func (l *launcher) uncertainGroups() map[*demand.Demand]bool {
	uncertain := map[*demand.Demand]bool{}
	note := func(typeIndex int, loads []packing.Load) {
		for _, load := range loads {
			if w := &l.Queue.Works[load.Work]; w.Kind == packing.Bundle && l.Types[typeIndex].Doubtful {
				uncertain[w.Of] = true
			}
		}
	}
	for _, cohort := range l.Plan.New {
		note(cohort.Type, cohort.Loads)
	}
	for i, loads := range l.Plan.Loads {
		unit := l.Plan.Units[i]
		if len(loads) > 0 && unit != nil && unit.Type != nil && l.Plan.Hosts[i].Phase.Starting() {
			note(unit.TypeIndex, loads)
		}
	}
	return uncertain
}

// groupOf returns the first group of which a cohort holds a bundle, or nil.
func (l *launcher) groupOf(cohort planner.Cohort) *demand.Demand {
	for _, load := range cohort.Loads {
		if w := &l.Queue.Works[load.Work]; w.Kind == packing.Bundle {
			return w.Of
		}
	}
	return nil
}

// asksWhole reports whether to ask for all of a group's nodes of a type or none. If that keeps being refused,
// other subnets or types may be able to supply what one call lacks.
func (l *launcher) asksWhole(t *health.Type, group *demand.Demand) bool {
	helps := func(other health.Type) bool {
		fits := func(w demand.Work) bool { return other.Fits(w.Need) }
		return other.Name != t.Name && other.MaxWorkers > 0 && slices.ContainsFunc(group.Works, fits)
	}
	// All subnets draw on one quota.
	subnetsAddUp := len(t.Subnets) > 1 && t.Known.Setback.Problem.Class != events.ProblemQuota
	return t.Known.Setback.Failures < wholeTries || (!subnetsAddUp && !slices.ContainsFunc(l.Types, helps))
}
