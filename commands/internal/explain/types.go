package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// judgeTypes appends, for each type, why it was or was not chosen for a demand. left is the room after the plan.
func (s *Stages) judgeTypes(verdicts []events.TypeVerdict, p outlook, left room.Space) []events.TypeVerdict {
	works := p.Works
	// A group with a bundle that nothing holds is judged by that bundle alone.
	for i := 0; len(works) > 1 && p.unserved && i < len(works); i++ {
		fits := func(t health.Type) bool { return room.ForWorkers(s.Fleet, t.NodeType) && t.Fits(works[i].Need) }
		if !slices.ContainsFunc(s.Types, fits) && !s.Queue.OnLivingNode(&works[i]) {
			works = works[i : i+1]
		}
	}
	for i := range s.Types {
		if room.ForWorkers(s.Fleet, s.Types[i].NodeType) && len(works) > 0 {
			verdicts = append(verdicts, s.judgeType(p, works, i, left))
		}
	}
	return verdicts
}

func (s *Stages) judgeType(p outlook, works []demand.Work, typeIndex int, left room.Space) events.TypeVerdict {
	t := &s.Types[typeIndex]
	verdict, chosen := events.TypeVerdict{Type: t.Name}, p.chosen[typeIndex]
	fits := slices.ContainsFunc(works, func(w demand.Work) bool { return t.Fits(w.Need) })
	unknown, bar := len(t.Resources) == 0, t.BarFor(s.Fleet, p.Waiting)
	hosts, limit := s.Room.Limit(left, typeIndex)
	capped := limit == events.WaitMaxCost || limit == events.WaitMaxResources
	var hostRetry time.Duration
	if !fits && len(t.Pool) > 0 {
		_, hostRetry = t.HostsToTry(s.Fleet, []events.Need{works[0].Need})
	}
	switch {
	case s.Queue.Bars(p.Demand, typeIndex):
		verdict.Reason = events.TypeGPUSpared
	case !fits && (chosen || (unknown && p.unserved && t.Unproven > 0)):
		verdict.Reason = events.TypeChosen
	case !fits && len(t.Pool) > 0 && p.unserved && t.Unproven > 0:
		// The host that is starting may turn out to have it.
		verdict.Reason = events.TypeChosen
	case hostRetry > 0:
		verdict.Reason, verdict.Retry = events.TypeUnavailable, hostRetry
		verdict.Detail = "a host that may hold it could not be had: " + t.Known.HostSetback.Problem.Error()
	case !fits && !unknown:
		verdict.Reason, verdict.Detail = mismatch(works[0].Need, t.Resources, t.Labels[0], t.Promises(works[0].Need))
	case bar.Until > 0 && !chosen:
		verdict.Reason, verdict.Detail = barred(bar, works[0].Need)
		verdict.Retry = bar.Until
	case t.Access == health.Shut && (p.unserved || !chosen) && t.MaxWorkers > 0:
		verdict.Reason, verdict.Retry = events.TypeUnavailable, t.Retry
	case p.unserved && t.Failing() && t.Unproven > 0 && !chosen:
		verdict.Reason = events.TypeUnavailable
	case p.unserved && (!unknown || hosts == 0):
		verdict.Reason = events.TypeReason(limit)
	case chosen:
		verdict.Reason = events.TypeChosen
	case unknown:
		verdict.Reason = events.TypeResourcesUnknown
	case !p.awaited:
		verdict.Reason = events.TypeNotNeeded
	case left.ByType[typeIndex] < t.Size():
		verdict.Reason = events.TypeMaxWorkersPerType
	case capped && hosts < t.Size():
		verdict.Reason = events.TypeReason(limit)
	default:
		verdict.Reason = s.passedOver(p, t)
	}
	switch {
	case verdict.Reason == events.TypeMaxResources:
		verdict.Detail = left.Tightest(typeIndex).Resource
	case verdict.Reason == events.TypeMaxCost && !t.Priced():
		verdict.Detail = "it has no price"
	}
	// A selector may be very long, and a verdict repeats it for every type.
	verdict.Detail = observe.Clip(verdict.Detail)
	return verdict
}

// mismatch names the first thing that a node lacks. shown says that the config promises it, and the nodes did not have
// it.
func mismatch(need events.Need, total events.Resources, labels events.Labels, shown bool) (events.TypeReason, string) {
	if part, lacks := total.Lacks(need.Resources); lacks {
		detail := part.Name + ": has " + total.Get(part.Name).String() + ", needs " + part.Amount.String()
		if shown {
			detail += ", going by what its nodes showed"
		}
		return events.TypeLacksResource, detail
	}
	for _, shape := range need.Where {
		if shape.Accepts(labels) {
			continue
		}
		selector := shape.Selectors[0]
		term := selector[slices.IndexFunc(selector, func(t events.Term) bool { return !t.Accepts(labels) })]
		if value, set := labels[term.Key]; set && shown {
			actual := events.Term{Key: term.Key, Values: []string{value}}
			return events.TypeLacksLabel, fmt.Sprintf("%s, as its nodes showed %s", term, actual)
		}
		return events.TypeLacksLabel, term.String()
	}
	return events.TypeLacksLabel, ""
}

func barred(bar health.Bar, need events.Need) (events.TypeReason, string) {
	switch {
	case bar.Misfit == nil:
		return events.TypeUnavailable, ""
	case bar.Misfit.Cause == aggregate.Dropped:
		return events.TypeUnavailable, "its nodes were bought for this group and given up, as the rest could not be had"
	case bar.Misfit.Cause == aggregate.Ignored:
		return events.TypeDidNotServe, "Ray left it waiting beside idle nodes of this type"
	}
	_, detail := mismatch(need, bar.Misfit.Total, bar.Misfit.Labels, true)
	return events.TypeDidNotServe, "the nodes that were bought for it do not meet " + detail
}

// passedOver says why a type that fits lost to the chosen ones.
func (s *Stages) passedOver(p outlook, t *health.Type) events.TypeReason {
	lost := func(condition func(*health.Type) bool) bool {
		for i := range s.Types {
			if p.chosen[i] && condition(&s.Types[i]) {
				return true
			}
		}
		return false
	}
	spared := func(other *health.Type) bool { return other.Spared(s.Fleet) }
	switch {
	case spared(t) && !lost(spared):
		return events.TypeGPUSpared
	case t.Behind || t.Access == health.OnTrial:
		return events.TypeUnavailable
	case lost(func(other *health.Type) bool { return other.Priority > t.Priority }):
		return events.TypeLowerPriority
	}
	return events.TypeCostsMore
}
