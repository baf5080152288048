package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A narrator turns pieces into the submissions of a story.
type narrator struct {
	*tape
	spreadPoll *spreadPoll
	// selectors and strategies are those with which alike work was seen to wait. Other work does not show its own.
	selectors  map[family][]events.Selector
	strategies map[string][]events.Strategy
	told       []entry
	tasks      int
}

// submissions returns the story's work, and how many tasks, actors and groups that is.
func (t *tape) submissions(pieces []*piece, j *spreadPoll) ([]entry, int) {
	n := &narrator{
		tape: t, spreadPoll: j, selectors: map[family][]events.Selector{}, strategies: map[string][]events.Strategy{},
	}
	type batchKey struct {
		workClass *workClass
		queue     *queueTrack
		at        time.Duration
		place     int
	}
	var batches [][]*piece
	positions := map[batchKey]int{}
	for _, p := range pieces {
		key := batchKey{workClass: p.workClass, queue: p.queue, at: p.submitted, place: p.place()}
		switch {
		case p.group != "":
			key = batchKey{workClass: p.workClass}
			if p.queue != nil && !slices.Contains(n.strategies[p.shape], p.queue.demand.Strategy) {
				n.strategies[p.shape] = append(n.strategies[p.shape], p.queue.demand.Strategy)
			}
		case p.queue != nil:
			n.selectors[p.family] = p.queue.demand.Shape.Selectors
			if p.leftAt == nil {
				// What waited together keeps the order in which it started.
				key.workClass = p.plain
			}
		}
		if _, known := positions[key]; !known {
			positions[key], batches = len(batches), append(batches, nil)
		}
		batches[positions[key]] = append(batches[positions[key]], p)
	}
	// What ran at the start takes its place before what waited then.
	slices.SortStableFunc(batches, func(a, b []*piece) int {
		return cmp.Compare(min(1, b[0].place()), min(1, a[0].place()))
	})
	for _, batch := range batches {
		if batch[0].group != "" {
			n.tellGroup(batch)
		} else {
			n.tellTasks(batch)
		}
	}
	for _, d := range t.unserved {
		n.tellUnserved(d)
	}
	return n.told, n.tasks
}

// place returns the position of its node if it ran there from the start, and else 0.
func (p *piece) place() int {
	if p.started > p.node.samples[0].at || p.queue != nil {
		return 0
	}
	return p.node.place
}

// runs returns how long it ran, or 0 if it still does.
func (n *narrator) runs(started, ended time.Duration) span {
	if ended >= n.now {
		return 0
	}
	return span(max(time.Millisecond, ended-started))
}

// leaveBehind makes work the leftover of a job of its own, if that is what a piece became.
func (n *narrator) leaveBehind(w *work, p *piece) {
	if p.leftAt != nil {
		w.Kind, w.Name, w.JobEnds = p.kind, "leftover", span(max(time.Millisecond, *p.leftAt-p.submitted))
	}
}

func (n *narrator) tell(at time.Duration, w work) {
	// Jobs matter only to expiries, and a long table of them makes each poll slow.
	if w.JobEnds == 0 && !n.sawRequest {
		w.Job = "recorded"
	}
	n.told = append(n.told, entry{At: span(at), Submit: &w})
}

// tellTasks submits pieces in the order in which they started. Neighbours that ran about as long become one
// submission, as a simulation's effort grows with the square of those that wait.
func (n *narrator) tellTasks(batch []*piece) {
	const mostParts, binsPerE = 32, 10
	first := batch[0]
	w := work{Resources: first.each, place: first.place()}
	switch selectors := n.selectors[first.family]; {
	case first.kind == events.HolderObjects || first.kind == events.HolderDriver:
		// These are never demand, so they must not wait for a node.
		w.Kind, w.patience = first.kind, time.Second
	case first.queue != nil:
		w.selectors = first.queue.demand.Shape.Selectors
	case events.Shape{Selectors: selectors}.Accepts(first.node.labels):
		w.selectors = selectors
	}
	if w.Kind == "" {
		n.tasks += len(batch)
	}
	if w.Kind == "" && n.spreadPoll.spreads(first.family) {
		w.Strategy = events.Spread
	}
	n.leaveBehind(&w, first)
	for part := range slices.Chunk(batch, 1+len(batch)/mostParts) {
		var bins []int
		counts, sums := map[int]int{}, map[int]float64{}
		for _, p := range part {
			runs, bin := float64(n.runs(p.started, p.ended)), -1
			if runs > 0 {
				bin = int(binsPerE * math.Log(runs))
			}
			if counts[bin] == 0 {
				bins = append(bins, bin)
			}
			counts[bin], sums[bin] = counts[bin]+1, sums[bin]+runs
		}
		for _, bin := range bins {
			w.Count, w.Runs = counts[bin], span(sums[bin]/float64(counts[bin]))
			n.tell(first.submitted, w)
		}
	}
}

// tellGroup submits a group's bundles of one shape, as a simulated group has only one.
func (n *narrator) tellGroup(bundles []*piece) {
	first, ended := bundles[0], time.Duration(0)
	perNode := map[*track]int{}
	w := work{Kind: events.HolderPlacementGroup, Resources: first.each}
	earliestEnd := slices.MinFunc(bundles, func(a, b *piece) int { return cmp.Compare(a.ended, b.ended) }).ended
	for _, p := range bundles {
		ended = max(ended, p.ended)
		// A bundle that came after another had gone took its place.
		if p.started < earliestEnd || p == first {
			w.Count++
			perNode[p.node]++
		}
	}
	apart := w.Count > 1 && len(perNode) == w.Count
	only := func(strategy events.Strategy) bool {
		return slices.Equal(n.strategies[first.shape], []events.Strategy{strategy})
	}
	switch {
	case first.queue != nil:
		w.Strategy, w.selectors = first.queue.demand.Strategy, first.queue.demand.Bundles[0].Selectors
	case len(perNode) == 1 && only(events.StrictPack):
		w.Strategy = events.StrictPack
	case apart && only(events.Spread):
		w.Strategy = events.Spread
	case apart && !only(events.Pack):
		w.Strategy = events.StrictSpread
	}
	n.leaveBehind(&w, first)
	w.Runs = n.runs(first.started, ended)
	n.tasks++
	n.tell(first.submitted, w)
}

// tellUnserved submits what was withdrawn or still waits. How long it would have run is not known.
func (n *narrator) tellUnserved(d *departure) {
	demand := d.queue.demand
	shape := d.queue.shapes()[0]
	w := work{Resources: shape.Resources, selectors: shape.Selectors, Count: d.count}
	if demand.Kind == events.DemandGroup {
		w.Kind, w.Strategy, w.Count = events.HolderPlacementGroup, demand.Strategy, len(demand.Bundles)
	}
	if d.at != never {
		w.Runs, w.patience = span(time.Second), max(time.Millisecond, d.at-d.submitted)
	}
	n.tasks += d.count
	n.tell(d.submitted, w)
}
