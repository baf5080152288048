package picture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// A Wait is an unbroken period in which one demand was seen to wait.
type Wait struct {
	Period
	// Label words the demand at its largest.
	Label string `json:"label"`
	// Resource is what it most plainly lacks: an accelerator, or else CPUs, or else anything that it asks for.
	Resource string `json:"resource"`
	// Reasons say for how long each held.
	Reasons map[events.WaitReason]Time `json:"reasons"`
	// At lies in the longest time that one reason held without a break.
	At Time `json:"at"`
	// Open says that it still waits at the picture's end.
	Open bool `json:"open,omitempty"`
}

// An openWait has not ended yet. Its reason has held during run.
type openWait struct {
	Wait
	reason  events.WaitReason
	run     Period
	longest Time
	count   int
	// owned says that the label names whose the demand is.
	owned bool
}

// A Phase is a period in which the same work waits for the same reasons, or in which none does.
type Phase struct {
	Period
	// Weight is roughly what it takes to explain it, counted in demands.
	Weight int
}

type phaseEntry struct {
	key    events.DemandKey
	count  int
	reason events.WaitReason
	label  string
}

type waits struct {
	open    map[events.DemandKey]*openWait
	over    []Wait
	dropped int
	waited  Time

	phases []Phase
	// entries and notKnown describe the latest phase.
	entries, scratch []phaseEntry
	notKnown         string
	// relabel says that the jobs behind a demand may have changed since.
	relabel bool
}

// isWork leaves out what `why --pending` lists although no work is held up by it.
func isWork(waiting *aggregate.Waiting) bool {
	return waiting.Demand.Kind != events.DemandRequest && !work.AwaitsGroup(waiting.Demand)
}

// pass records a period in which a state held. What waits is not known if notKnown has a reason.
func (w *waits) pass(state *aggregate.State, period Period, notKnown string, limit Budget) {
	w.notePhase(state, period, notKnown, limit.Phases)
	going := 0
	for i, waiting := range state.Demands() {
		if notKnown == "" && isWork(waiting) {
			w.extend(waiting, w.entries[i].label, period)
			going++
		}
	}
	if going > 0 {
		w.waited += period.length()
	}
	if going == len(w.open) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(w.open)) {
		if wait := w.open[key]; wait.To < period.To {
			w.over = append(w.over, wait.Wait)
			delete(w.open, key)
		}
	}
	w.dropped += keepLongest(&w.over, limit.Waits)
}

func (w *waits) extend(waiting *aggregate.Waiting, label string, period Period) {
	wait, reason := w.open[waiting.Key], waiting.Verdict.Reason
	if wait == nil {
		wait = &openWait{Wait: Wait{Period: period, Reasons: map[events.WaitReason]Time{}}, run: period}
		wait.Resource, w.open[waiting.Key] = leadingOf(work.Whole(waiting.Demand)), wait
	}
	// A demand's job may be looked up a moment after the demand is first seen.
	count, owned := waiting.Demand.Count, len(waiting.Waiters) > 0
	if (owned && !wait.owned) || (owned == wait.owned && count >= wait.count) {
		wait.Label, wait.count, wait.owned = label, count, owned
	}
	if reason != wait.reason {
		wait.reason, wait.run = reason, period
	}
	wait.To, wait.run.To = period.To, period.To
	wait.Reasons[reason] += period.length()
	if wait.run.length() > wait.longest {
		wait.longest, wait.At = wait.run.length(), wait.run.Middle()
	}
}

func (w *waits) notePhase(state *aggregate.State, period Period, notKnown string, most int) {
	next := w.scratch[:0]
	for i, waiting := range state.Demands() {
		entry := phaseEntry{key: waiting.Key, count: waiting.Demand.Count, reason: waiting.Verdict.Reason}
		if i < len(w.entries) && w.entries[i].key == entry.key && w.entries[i].count == entry.count && !w.relabel {
			entry.label = w.entries[i].label
		} else {
			entry.label = work.Label(state, waiting)
		}
		next = append(next, entry)
	}
	same := len(w.phases) > 0 && notKnown == w.notKnown && slices.Equal(next, w.entries)
	w.entries, w.scratch, w.notKnown, w.relabel = next, w.entries, notKnown, false
	if same {
		w.phases[len(w.phases)-1].To = period.To
		return
	}
	keepLongest(&w.phases, most)
	// An answer shows at most 20 demands, but each is explained by a look at every node.
	const shown, nodesPerDemand = 20, 2000
	weight := 1 + min(len(next), shown) + len(next)*len(state.Nodes())/nodesPerDemand
	w.phases = append(w.phases, Phase{period, weight})
}

// list returns the waits in order of their starts, and how many it leaves out. Those that reach the end are open.
func (w *waits) list(state *aggregate.State, end Time, most int) ([]Wait, int) {
	all := append([]Wait{}, w.over...)
	for _, key := range slices.Sorted(maps.Keys(w.open)) {
		wait := w.open[key].Wait
		wait.Open, wait.Reasons = wait.To == end && state.Demand(key) != nil, maps.Clone(wait.Reasons)
		all = append(all, wait)
	}
	dropped := w.dropped + keepLongest(&all, most)
	slices.SortStableFunc(all, func(a, b Wait) int { return cmp.Compare(a.From, b.From) })
	return all, dropped
}
