package commands

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// judgeNodes logs the verdicts that differ from the last ones.
func (d *decision) judgeNodes() {
	d.Events = append(d.Events, d.early...)
	for i := range d.nodes {
		n := &d.nodes[i]
		last := &n.Verdict
		if last.Reasons != n.reasons || last.Due != n.due || last.Wanted != n.wanted || !slices.Equal(last.Holds, n.holds) {
			d.emit(&events.NodeVerdict{Node: n.ID, Reasons: n.reasons, Due: n.due, Wanted: n.wanted, Holds: n.holds})
		}
	}
}

// judgeNewcomers gives the nodes of a launch their first verdicts.
func (d *decision) judgeNewcomers(launch *events.Launch, t *nodeType) {
	next := launch.First
	// The rest of a replica comes along with no purpose of its own.
	for _, purpose := range append(slices.Clip(launch.Purposes), events.Purpose{Nodes: launch.Count}) {
		verdict := events.NodeVerdict{Reasons: events.KeepStarting, Due: d.now.Time + d.startTimeout(t)}
		for _, share := range purpose.Shares {
			kind := d.worksOf(d.demandNamed(share.Demand))[0].Kind
			verdict.Reasons |= useByKind[kind]
			if kind != packing.Task {
				verdict.Holds = append(verdict.Holds, share)
			}
		}
		if len(purpose.Shares) == 0 && t.staying < t.MinWorkers {
			verdict.Reasons |= events.KeepMinWorkers
		}
		for end := min(next+events.NodeID(purpose.Nodes), launch.First+events.NodeID(launch.Count)); next < end; next++ {
			verdict.Node = next
			d.early = append(d.early, new(verdict))
		}
	}
}

// judgeDemand logs the verdicts that changed for what waits, and for the advice of a tidelog that only watches.
func (d *decision) judgeDemand() {
	for _, each := range d.demands {
		verdict := &events.DemandVerdict{Demand: each.Key, Reason: each.reason}
		if each.reason == "" {
			verdict.Types = d.judgeTypes(each)
			verdict.Reason = d.waitReason(each, verdict.Types)
		}
		if verdict.Reason != each.Verdict.Reason || !slices.Equal(verdict.Types, each.Verdict.Types) {
			d.emit(verdict)
		}
	}
	for _, t := range d.types {
		advice := 0
		if d.onlyWatching() {
			advice = t.planned
		}
		if d.fresh && advice != t.known.Advice {
			d.emit(&events.Advice{Type: t.Name, Launch: advice})
		}
	}
}

func (d *decision) waitReason(each *demand, types []events.TypeVerdict) events.WaitReason {
	some := func(reason events.TypeReason) bool {
		return slices.ContainsFunc(types, func(t events.TypeVerdict) bool { return t.Reason == reason })
	}
	switch {
	case !d.fresh:
		return events.WaitStaleView
	case each.delay == events.WaitPaused:
		return events.WaitPaused
	case each.unserved && some(events.TypeUnavailable):
		return events.WaitTypeUnavailable
	case each.unserved && some(events.TypeMaxWorkers):
		return events.WaitMaxWorkers
	case each.unserved && some(events.TypeMaxWorkersPerType):
		return events.WaitMaxWorkersPerType
	case each.delay != "":
		return each.delay
	case each.unserved && d.policy.ReadOnly && len(d.policy.Types) == 0:
		// With no config, there may be types that Ray has not shown yet.
		return events.WaitReadOnly
	case each.unserved && !some(events.TypeChosen):
		return events.WaitNoTypeFits
	case each.awaited || each.unserved:
		return events.WaitNodesOnTheWay
	case each.settling:
		return events.WaitSettling
	}
	return events.WaitFitsExisting
}

// judgeTypes says of each type why it was or was not chosen for a demand.
func (d *decision) judgeTypes(each *demand) []events.TypeVerdict {
	works := d.worksOf(each)
	// A group with a bundle that nothing holds is judged by that bundle alone.
	for i := range works {
		if len(works) > 1 && each.unserved && !d.onLivingNode(&works[i]) &&
			!slices.ContainsFunc(d.types, func(t *nodeType) bool { return d.forWorkers(t) && works[i].holdable(t.resources, t.labels) }) {
			works = works[i : i+1]
			break
		}
	}
	var verdicts []events.TypeVerdict
	for _, t := range d.types {
		if d.forWorkers(t) && len(works) > 0 {
			verdicts = append(verdicts, d.judgeType(each, works, t))
		}
	}
	return verdicts
}

func (d *decision) judgeType(each *demand, works []work, t *nodeType) events.TypeVerdict {
	verdict := events.TypeVerdict{Type: t.Name}
	unknown := len(t.resources) == 0
	fits := slices.ContainsFunc(works, func(w work) bool { return w.holdable(t.resources, t.labels) })
	switch {
	case !fits && !unknown:
		verdict.Reason, verdict.Detail = mismatch(&works[0], t)
	case t.unavailable() && (each.unserved || !each.chosen[t.index]) && t.MaxWorkers > 0:
		verdict.Reason, verdict.Retry = events.TypeUnavailable, t.retry
	case each.unserved && (!unknown || !each.chosen[t.index]):
		verdict.Reason = d.limitOn(t)
	case each.chosen[t.index]:
		verdict.Reason = events.TypeChosen
	case unknown:
		verdict.Reason = events.TypeResourcesUnknown
	case !each.awaited:
		verdict.Reason = events.TypeNotNeeded
	default:
		verdict.Reason = d.passedOver(each, works, t)
	}
	return verdict
}

func mismatch(w *work, t *nodeType) (events.TypeReason, string) {
	if need, lacks := w.lacking(t.resources); lacks {
		return events.TypeLacksResource, fmt.Sprintf("%s: has %s, needs %s", need.Name, t.resources.Get(need.Name), need.Amount)
	}
	for _, shape := range w.Where {
		if !shape.Accepts(t.labels) {
			at := slices.IndexFunc(shape.Selectors[0], func(term events.Term) bool { return !term.Accepts(t.labels) })
			return events.TypeLacksLabel, shape.Selectors[0][at].String()
		}
	}
	return events.TypeLacksLabel, ""
}

// limitOn names the limit that keeps a fitting type from serving more: the one that leaves less room.
func (d *decision) limitOn(t *nodeType) events.TypeReason {
	room := d.policy.MaxWorkers
	for _, other := range d.types {
		room -= other.staying + other.planned
	}
	own := t.MaxWorkers - t.staying - t.planned
	switch {
	case len(t.resources) == 0 && min(own, room) > 0:
		return events.TypeResourcesUnknown
	case own < room || (own == room && t.MaxWorkers < d.policy.MaxWorkers):
		return events.TypeMaxWorkersPerType
	}
	return events.TypeMaxWorkers
}

// passedOver says why a type that fits lost to the chosen ones.
func (d *decision) passedOver(each *demand, works []work, t *nodeType) events.TypeReason {
	switch {
	case t.staying+t.planned >= t.MaxWorkers:
		return events.TypeMaxWorkersPerType
	case d.policy.ConserveGPUs && t.resources.Get(events.GPU) > 0 &&
		!slices.ContainsFunc(works, func(w work) bool { return w.Need.Get(events.GPU) > 0 }):
		return events.TypeGPUSpared
	case slices.ContainsFunc(d.types, func(other *nodeType) bool { return each.chosen[other.index] && other.Priority > t.Priority }):
		return events.TypeLowerPriority
	}
	return events.TypeCostsMore
}
