// Package launch turns a plan's new nodes into launch calls, at the pace that the rate limit, each type's health
// and the leaving nodes allow. What it holds back is planned again next time.
package launch

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/events"
)

// leastInFlight is how many nodes or slices of a type may always be starting, whatever upscaling_speed says.
const leastInFlight = 5

// Input is what the earlier stages have found.
type Input struct {
	Fleet *fleet.Fleet
	Types []health.Type
	Queue *demand.Queue
	Plan  planner.Plan
	// Going says, by unit, which ones the gate lets go, and Room counts with that.
	Going []bool
	Room  *room.Room
	// Position is the number of commands before these in the decision.
	Position int
}

// Pace says how many of a type's new hosts may start.
type Pace struct {
	// Cohorts are in the order of launching.
	Cohorts []planner.Cohort
	// Of those Planned, Allowed may start by the rate limit, now or once others have gone.
	Planned, Allowed int
}

// Outcome is the launches of one decision.
type Outcome struct {
	Commands []events.Event
	// Paces go by type. Delays say, by demand, what holds back a new node that is planned for it.
	Paces  []Pace
	Delays []events.WaitReason
}

type launcher struct {
	Input
	Outcome
	// stopped is why nothing may be launched, or "".
	stopped events.WaitReason
	// space is what is left under the limits, and calls under max_concurrent_launches.
	space room.Space
	calls int
	// starting counts the hosts that have yet to join, by type.
	starting []int
	next     events.NodeID
}

// Start launches what may start now, and deals with the launches that have no outcome yet.
func Start(in Input) Outcome {
	l := &launcher{
		Input: in, stopped: stopReason(in.Fleet), space: in.Room.Now, calls: in.Fleet.Policy.MaxConcurrentLaunches,
		starting: make([]int, len(in.Types)), next: in.Fleet.State.NextNodeID(),
		Outcome: Outcome{Paces: make([]Pace, len(in.Types)), Delays: make([]events.WaitReason, len(in.Queue.Demands))},
	}
	l.count()
	l.settleLaunches()
	uncertain := l.uncertainGroups()
	for _, typeIndex := range l.order() {
		l.pace(typeIndex, uncertain)
	}
	return l.Outcome
}

func stopReason(f *fleet.Fleet) events.WaitReason {
	switch {
	case !f.Fresh:
		return events.WaitStaleView
	case f.LaunchesPaused:
		return events.WaitPaused
	case f.Doubt != 0:
		return events.WaitReadOnly
	}
	return ""
}

func (l *launcher) count() {
	for _, unit := range l.Fleet.Attention {
		for _, host := range unit.Hosts {
			if host.Phase == aggregate.Requested {
				l.calls--
			}
			if host.Phase.Starting() && unit.Type != nil && unit.Counts() && !l.Going[unit.Index] {
				l.starting[unit.TypeIndex]++
			}
		}
	}
}

// order puts the types that are below their minimum first, as slots may be short.
func (l *launcher) order() []int {
	order := make([]int, len(l.Types))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(l.Room.Short(b), l.Room.Short(a)) })
	return order
}

// pace launches as many of a type's new nodes as may start.
func (l *launcher) pace(typeIndex int, uncertain map[*demand.Demand]bool) {
	t, pace := &l.Types[typeIndex], &l.Paces[typeIndex]
	ready, rest := l.sortCohorts(typeIndex, uncertain)
	ready, rest = bySlice(ready, rest, t.Size())
	pace.Cohorts = slices.Concat(ready, rest)
	pace.Planned = hostsIn(pace.Cohorts)
	pace.Allowed = l.allowed(typeIndex, ready)

	count, delay := pace.Allowed, events.WaitUpscalingSpeed
	limitTo := func(most int, reason events.WaitReason) {
		most = max(0, most) / t.Size() * t.Size()
		if count > most {
			count, delay = most, reason
		}
	}
	if l.calls > 0 {
		// A replica is asked for whole, even if it is larger than the setting.
		limitTo(max(l.calls, t.Size()), events.WaitUpscalingSpeed)
	} else {
		limitTo(0, events.WaitUpscalingSpeed)
	}
	if t.Known.Narrowing.Most > 0 {
		limitTo(l.narrowed(t, ready), events.WaitUpscalingSpeed)
	}
	switch t.Access {
	case health.OnTrial:
		limitTo(t.Size()-t.Unproven, events.WaitTypeUnavailable)
	case health.Shut:
		pace.Allowed = 0
		limitTo(0, events.WaitTypeUnavailable)
	}
	limitTo(l.Room.Limit(l.space, typeIndex))
	if l.stopped != "" {
		limitTo(0, l.stopped)
	}
	l.space, l.calls = l.space.Take(typeIndex, count), l.calls-count
	position := 0
	for _, cohort := range ready {
		position += cohort.Nodes
		if position > count {
			l.delay(cohort, delay)
		}
	}
	l.call(t, ready, count)
}

// sortCohorts returns a type's cohorts that may start, those that the rate limit exempts first, and the others.
func (l *launcher) sortCohorts(typeIndex int, uncertain map[*demand.Demand]bool) (ready, rest []planner.Cohort) {
	probes := 0
	for _, cohort := range l.Plan.New {
		if cohort.Type != typeIndex {
			continue
		}
		only := func(condition func(*demand.Work) bool) bool {
			other := func(load packing.Load) bool { return !condition(&l.Queue.Works[load.Work]) }
			return !slices.ContainsFunc(cohort.Loads, other)
		}
		switch {
		case len(cohort.Replaces) > 0:
			ready = append(ready, cohort)
			continue
		case len(cohort.Loads) == 0:
		case only(func(w *demand.Work) bool { return w.Kind == packing.Reserve && w.Of.Settling }):
		case !only(func(w *demand.Work) bool { return w.Kind != packing.Bundle || !w.Of.Settling }):
			// The plan keeps idle nodes for a group that is still settling, but launches nothing for it yet.
		case cohort.Later, !l.Types[typeIndex].Doubtful && only(func(w *demand.Work) bool { return uncertain[w.Of] }):
			l.delay(cohort, events.WaitTypeUnavailable)
		case cohort.Probe && (probes > 0 || l.starting[typeIndex] > 0):
		case cohort.Probe:
			// The first one tells what the next will have.
			first := cohort
			first.Nodes, cohort.Nodes, probes = 1, cohort.Nodes-1, 1
			ready = append(ready, first)
		default:
			ready = append(ready, cohort)
			continue
		}
		if cohort.Nodes > 0 {
			rest = append(rest, cohort)
		}
	}
	slices.SortStableFunc(ready, func(a, b planner.Cohort) int { return cmp.Compare(l.place(a), l.place(b)) })
	// Nodes with no work come along for a minimum or with their replica.
	emptyFirst := func(a, b planner.Cohort) int { return cmp.Compare(min(1, len(a.Loads)), min(1, len(b.Loads))) }
	slices.SortStableFunc(rest, emptyFirst)
	return ready, rest
}

// place is a cohort's position in the order of launching: groups first, each together, then the others that are exempt
// from upscaling_speed, then those for tasks alone.
func (l *launcher) place(cohort planner.Cohort) int {
	if group := l.groupOf(cohort); group != nil {
		return group.Index
	}
	if l.exempt(cohort) {
		return len(l.Queue.Demands)
	}
	return len(l.Queue.Demands) + 1
}

func (l *launcher) exempt(cohort planner.Cohort) bool {
	notTask := func(load packing.Load) bool { return l.Queue.Works[load.Work].Kind != packing.Task }
	return len(cohort.Replaces) > 0 || slices.ContainsFunc(cohort.Loads, notTask)
}

// allowed applies upscaling_speed: at most max(leastInFlight, speed × running nodes) of a type may be starting. Only
// nodes for waiting tasks and actors are held back.
func (l *launcher) allowed(typeIndex int, ready []planner.Cohort) int {
	exempt := 0
	for i, cohort := range slices.Backward(ready) {
		if l.exempt(cohort) {
			exempt = hostsIn(ready[:i+1])
			break
		}
	}
	t, starting := &l.Types[typeIndex], l.starting[typeIndex]
	speed, size := min(l.Fleet.Policy.UpscalingSpeed, events.Unlimited), t.Size()
	running := t.Workers(max(1, l.Room.Have[typeIndex]-starting))
	inFlight := t.HostsIn(max(leastInFlight, int(speed*events.Amount(running)/events.One)))
	forWork := min(hostsIn(ready), max(inFlight-starting, exempt))
	forMinimum := min(l.Room.Short(typeIndex), l.Paces[typeIndex].Planned)
	return (max(forWork, forMinimum) + size - 1) / size * size
}

func (l *launcher) delay(cohort planner.Cohort, reason events.WaitReason) {
	for _, load := range cohort.Loads {
		l.Delays[l.Queue.Works[load.Work].Of.Index] = reason
	}
}

func hostsIn(cohorts []planner.Cohort) (hosts int) {
	for _, cohort := range cohorts {
		hosts += cohort.Nodes
	}
	return hosts
}
