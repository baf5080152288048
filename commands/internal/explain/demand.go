package explain

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// An outlook is how the plan treats one demand.
type outlook struct {
	*demand.Demand
	// unserved says that some of it goes nowhere, and awaited that some is planned for a node that is not there yet.
	unserved, awaited bool
	// chosen says, by type, whether such a node is of it.
	chosen []bool
}

func (s *Stages) outlooks() []outlook {
	outlooks := make([]outlook, len(s.Queue.Demands))
	chosen := make([]bool, len(outlooks)*len(s.Types))
	for i, each := range s.Queue.Demands {
		outlooks[i] = outlook{Demand: each, chosen: chosen[i*len(s.Types):], unserved: s.Unserved(each)}
	}
	await := func(typeIndex int, loads []packing.Load, chosen bool) {
		for _, load := range loads {
			p := &outlooks[s.Queue.Works[load.Work].Of.Index]
			p.awaited, p.chosen[typeIndex] = true, p.chosen[typeIndex] || chosen
		}
	}
	for i, loads := range s.Plan.Loads {
		if len(loads) > 0 && !s.Plan.Hosts[i].Runs() {
			await(s.Plan.Units[i].TypeIndex, loads, true)
		}
	}
	for typeIndex, pace := range s.Launches.Paces {
		for _, cohort := range pace.Cohorts {
			await(typeIndex, cohort.Loads, !cohort.Later)
		}
	}
	return outlooks
}

// Unserved reports whether the plan leaves some of a demand without a node.
func (s *Stages) Unserved(each *demand.Demand) bool {
	unserved := s.Plan.Unserved[each.First : each.First+len(each.Works)]
	return slices.ContainsFunc(unserved, func(left int) bool { return left > 0 })
}

// Demands returns the verdicts that differ from the last ones.
func (s *Stages) Demands() (changes []events.Event) {
	left := s.Room.Soon
	for typeIndex, pace := range s.Launches.Paces {
		if pace.Planned > 0 {
			left = left.Take(typeIndex, pace.Planned)
		}
	}
	var types []events.TypeVerdict
	for _, p := range s.outlooks() {
		if p.Reserve() {
			continue
		}
		verdict := events.DemandVerdict{Demand: p.Key, Reason: p.Reason, Echo: p.Echo}
		if p.Reason == "" {
			types = s.judgeTypes(types[:0], p, left)
			verdict.Types, verdict.Reason = types, s.waitReason(p, types)
		}
		last := &p.Verdict
		if verdict.Reason != last.Reason || verdict.Echo != last.Echo || !slices.Equal(verdict.Types, last.Types) {
			verdict.Types = slices.Clone(verdict.Types)
			changes = append(changes, new(verdict))
		}
	}
	return changes
}

func (s *Stages) waitReason(p outlook, types []events.TypeVerdict) events.WaitReason {
	some := func(reason events.TypeReason) bool {
		return slices.ContainsFunc(types, func(t events.TypeVerdict) bool { return t.Reason == reason })
	}
	switch delay, policy := s.Launches.Delays[p.Index], s.Fleet.Policy; {
	case !s.Fleet.Fresh:
		return events.WaitStaleView
	case delay == events.WaitPaused:
		return events.WaitPaused
	case p.unserved && some(events.TypeUnavailable):
		return events.WaitTypeUnavailable
	case p.unserved && some(events.TypeMaxWorkers):
		return events.WaitMaxWorkers
	case p.unserved && some(events.TypeMaxCost):
		return events.WaitMaxCost
	case p.unserved && some(events.TypeMaxResources):
		return events.WaitMaxResources
	case p.unserved && some(events.TypeMaxWorkersPerType):
		return events.WaitMaxWorkersPerType
	case delay != "":
		return delay
	case p.unserved && policy.ReadOnly && len(policy.Types) == 0:
		// With no config, there may be types that Ray has not shown yet.
		return events.WaitReadOnly
	case p.unserved && !some(events.TypeChosen) && p.Echo:
		return events.WaitRayDataEcho
	case p.unserved && !some(events.TypeChosen):
		return events.WaitNoTypeFits
	case p.awaited || p.unserved:
		return events.WaitNodesOnTheWay
	case p.Settling:
		return events.WaitSettling
	}
	return events.WaitFitsExisting
}

// Infeasible tells Ray of the demand that no node type can ever hold, if that has changed. Ray may fail such tasks, so
// a limit, a back-off or doubt about a type's resources never makes a demand infeasible.
func (s *Stages) Infeasible() []events.Event {
	if s.Fleet.Doubt != 0 {
		return nil
	}
	impossible := func(w demand.Work) bool {
		mightFit := func(t health.Type) bool { return room.ForWorkers(s.Fleet, t.NodeType) && t.MightFit(w.Need) }
		return !slices.ContainsFunc(s.Types, mightFit) && !s.Queue.OnLivingNode(&w)
	}
	var keys []events.DemandKey
	for _, each := range s.Queue.Demands {
		if !each.Echo && !each.Reserve() && s.Unserved(each) && slices.ContainsFunc(each.Works, impossible) {
			keys = append(keys, each.Key)
		}
	}
	if slices.Equal(keys, s.Fleet.State.Cluster().Infeasible) {
		return nil
	}
	return []events.Event{&events.ReportInfeasible{Demands: keys}}
}
