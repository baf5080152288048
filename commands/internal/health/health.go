// Package health judges each node type by the logged outcomes of its launches and nodes: whether it may be
// launched now, how far it is trusted, and what its next node will have.
package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Access is whether a type may be launched.
type Access uint8

// The kinds of access.
const (
	Open    Access = iota
	OnTrial        // one unit at a time
	Shut
)

const (
	// longestPenalty bounds each wait that grows with a type's failures, other than its back-off.
	longestPenalty = 24 * time.Hour
	// leastDisplacementGap is the least time after a type's failure before another node is removed to make room for it.
	leastDisplacementGap = 5 * time.Minute
	// Work waits for a type through this many refusals, or rounds of nodes that failed.
	patientRefusals, patientWastes = 2, 1
)

// Type is a node type and its health.
type Type struct {
	*events.NodeType
	Known aggregate.TypeState
	// Resources and Labels are what a new node is expected to have. The labels are alternatives.
	Resources events.Resources
	Labels    []events.Labels

	Access Access
	// Retry is the log time at which its back-off ends, or zero.
	Retry time.Duration
	// ShutToGroups says that only work which fits on a single node may launch it, as a whole group's launch was
	// refused.
	ShutToGroups bool
	// Unproven counts its hosts that are starting or, after young deaths, have not yet lived twice as long as those
	// did.
	Unproven int

	// Doubtful says that its next launch may well fail, and Behind that it ranks behind healthy types.
	Doubtful, Behind bool
	// Patient says that it has failed only a few times, so work waits for it: a group keeps the nodes that it has, and
	// plain work gets no accelerator node instead.
	Patient bool
	// Displaces says that other nodes may be removed to make room for it.
	Displaces bool

	// The config promises these, and utmost is the most that a new node could have.
	promised, utmost events.Resources
	promisedLabels   events.Labels
}

// Size returns the number of hosts in one unit.
func (t *Type) Size() int { return max(1, t.Hosts) }

// Spared reports whether the type has accelerators that other work should leave alone.
func (t *Type) Spared(f *fleet.Fleet) bool {
	return f.Policy.ConserveGPUs && t.Resources.Accelerators() > 0
}

// Failing reports whether the type's nodes have failed, and none has done better since.
func (t *Type) Failing() bool { return t.Behind && t.Access != Open }

// Report is the health of all types, in the fleet's order.
type Report struct {
	Types []Type
	// Outcomes are the nodes that have just come to count for or against their types.
	Outcomes []events.Event
}

// evidence is what a type's living nodes say about it.
type evidence struct {
	blocked, failing, proven bool
}

// Assess judges a fleet's types.
func Assess(f *fleet.Fleet) Report {
	r := Report{Types: make([]Type, len(f.Types))}
	found, wasteful := make([]evidence, len(f.Types)), false
	for i := range f.Types {
		t := &r.Types[i]
		t.NodeType, t.Known = &f.Types[i], f.State.Type(f.Types[i].Name)
		t.expect(f)
		t.findUtmost()
		wasteful = wasteful || t.Known.Setback.AfterGrant
	}
	for _, unit := range f.Attention {
		if unit.Type != nil {
			r.weighStarting(unit, &found[unit.TypeIndex])
		}
	}
	for i := 0; wasteful && i < len(f.Units); i++ {
		if unit := &f.Units[i]; unit.Type != nil && unit.Standing <= fleet.Serving {
			r.weighRunning(f, unit, &found[unit.TypeIndex])
		}
	}
	if len(r.Outcomes) > 0 {
		f.WakeSoon()
	}
	queued := slices.ContainsFunc(found, func(each evidence) bool { return each.blocked })
	for i := range r.Types {
		t := &r.Types[i]
		t.judge(f, found[i])
		t.Displaces = t.Displaces && (!queued || !t.lostItsPlace(f))
	}
	return r
}

func (r *Report) weighStarting(unit *fleet.Unit, found *evidence) {
	for _, host := range unit.Hosts {
		switch {
		case !host.Phase.Starting():
		case host.Standing == fleet.Broken && !host.Blamed:
			r.Outcomes, found.failing = append(r.Outcomes, &events.Outcome{Node: host.ID, Failure: host.Fault}), true
		case host.Standing == fleet.Stalled:
			found.blocked = true
		}
	}
	if unit.Standing == fleet.Coming && unit.Reasons.Has(events.KeepStarting) {
		r.Types[unit.TypeIndex].Unproven += len(unit.Hosts)
	}
}

// weighRunning looks for a node that has lasted longer than those that failed. One that lives for Youth ends its type's
// run of failures. If the failed ones lived longer than that, it must live twice as long as they did.
func (r *Report) weighRunning(f *fleet.Fleet, unit *fleet.Unit, found *evidence) {
	t := &r.Types[unit.TypeIndex]
	setback, host := &t.Known.Setback, unit.Hosts[0]
	if !setback.AfterGrant || (host.Launch.IsZero() && host.Revived.IsZero()) {
		return
	}
	began, failed := host.LifeBegan(), cmp.Or(setback.WastedAt, setback.At)
	grown := began.Time + aggregate.Youth
	if setback.Lasted >= aggregate.Youth {
		grown = began.Time + 2*setback.Lasted
	}
	switch {
	case grown <= failed.Time:
		// It had served before the failure, so it says nothing about it.
	case f.Fresh && f.Reached(grown):
		r.Outcomes, *setback = append(r.Outcomes, &events.Outcome{Node: host.ID}), aggregate.Setback{}
	case began.Seq <= failed.Seq:
	case f.Reached(began.Time + 2*setback.Lasted):
		found.proven = true
	default:
		t.Unproven += len(unit.Hosts)
	}
}

func (t *Type) judge(f *fleet.Fleet, found evidence) {
	setback := &t.Known.Setback
	wasted := 0
	if setback.AfterGrant {
		wasted = max(1, setback.Wasted)
	}
	// One young death may be chance, and nodes that outlive their youth get work done. Neither slows the type down.
	trial := wasted > 0 && !found.proven && (setback.Lasted == 0 || (wasted > 1 && setback.Lasted < aggregate.Youth))
	if trial || t.inDoubtAboutNodes(f) {
		t.Access = OnTrial
	}
	t.Retry = retryAfter(f, setback)
	switch {
	case found.blocked || found.failing:
		t.Access = Shut
	case t.Retry > 0 && setback.OnlyWhole:
		t.ShutToGroups = true
	case t.Retry > 0:
		t.Access = Shut
	}
	mended := setback.Failures == 0 || (found.proven && setback.At == setback.WastedAt)
	t.Doubtful = t.Access != Open || (!mended && setback.Lasted == 0)
	t.Behind = wasted > 0 && ranksBehind(f, t, wasted)
	t.Patient = !found.blocked && (mended || (setback.Failures <= patientRefusals && wasted <= patientWastes))
	// Each try removes another node, so the gap grows with the run of failures, however short the back-off is.
	gap := min(max(leastDisplacementGap, setback.At.Time-setback.Since.Time), longestPenalty)
	t.Displaces = t.Access != Shut && (mended || f.Reached(setback.At.Time+gap))
}

// lostItsPlace reports whether the type's last nodes were removed while they waited for capacity, less than a start
// timeout ago. If it now displaced another type's waiting nodes, the two would keep sending each other to the back of
// the queue.
func (t *Type) lostItsPlace(f *fleet.Fleet) bool {
	setback := &t.Known.Setback
	queued := setback.AfterGrant && setback.Lasted == 0 && setback.Problem.Class == events.ProblemCapacity
	return queued && !f.Reached(setback.WastedAt.Time+f.Policy.StartTimeoutOf(t.NodeType))
}

// retryAfter returns the log time at which a back-off ends, or zero if it has.
func retryAfter(f *fleet.Fleet, setback *aggregate.Setback) time.Duration {
	retry := setback.At.Time + fleet.Backoff(setback.Failures, f.Policy.BackoffMin, f.Policy.BackoffMax, setback.Launch)
	if setback.Failures == 0 || f.Reached(retry) {
		return 0
	}
	return retry
}

// ranksBehind reports whether a type whose nodes failed still ranks behind healthy ones. It does for a time that
// doubles from 30 minutes by default, and for as long as work that waited at the failure still waits. Otherwise types
// that each take a start deadline to fail would take turns.
func ranksBehind(f *fleet.Fleet, t *Type, wasted int) bool {
	failed := cmp.Or(t.Known.Setback.WastedAt, t.Known.Setback.At)
	first := 2 * max(min(f.Policy.StartTimeoutOf(t.NodeType), longestPenalty), f.Policy.BackoffMax, aggregate.Youth)
	if !f.Reached(failed.Time + fleet.Doubled(first, wasted-1, longestPenalty)) {
		return true
	}
	for _, waiting := range f.State.Demands() {
		stillWaits := waiting.Since.Seq <= failed.Seq && waiting.Verdict.Reason != events.WaitFitsExisting
		if stillWaits && t.Fits(waiting.Demand.Need(0)) {
			return true
		}
	}
	return false
}
