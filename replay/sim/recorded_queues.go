package sim

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tidelog/tidelog/events"
)

// placedWithin is how far apart in time Ray may show that work has stopped waiting and that it runs.
const placedWithin = 3 * time.Second

// A departure is some copies that were submitted together and stopped waiting together.
type departure struct {
	queue *queueTrack
	// The departure happened between earlier, when the queue last changed, and at. at is never for copies that still
	// wait.
	submitted, earlier, at time.Duration
	count                  int
	// drains says that others went on waiting.
	drains bool
}

const never = time.Duration(1<<63 - 1)

// departures takes a queue to be served in order.
func (q *queueTrack) departures() (all []*departure) {
	var waiting []queueCount
	var last queueCount
	for _, next := range append(slices.Clip(q.counts), queueCount{at: never}) {
		if next.count > last.count {
			waiting = append(waiting, queueCount{at: next.at, count: next.count - last.count})
		}
		for left := last.count - next.count; left > 0; {
			count := min(left, waiting[0].count)
			all = append(all, &departure{
				queue: q, submitted: waiting[0].at, earlier: last.at, at: next.at, count: count, drains: next.count > 0,
			})
			left, waiting[0].count = left-count, waiting[0].count-count
			if waiting[0].count == 0 {
				waiting = waiting[1:]
			}
		}
		last = next
	}
	return all
}

// joinQueues dates the submission of the pieces that waited, and adds those that only a queue shows.
// What waited and never ran is left in the tape.
func (t *tape) joinQueues(pieces []*piece) []*piece {
	byShape, departures := map[*workClass][]*piece{}, map[*workClass][]*departure{}
	var shapes []*workClass
	for _, p := range pieces {
		if p.group == "" && len(p.each) > 0 {
			byShape[p.plain] = append(byShape[p.plain], p)
		}
	}
	t.joinGroups(pieces, byShape)
	for _, q := range t.queues {
		if q.demand.Kind == events.DemandGroup {
			continue
		}
		s := t.anonymous(q.demand.Shape.Resources)
		if departures[s] == nil {
			shapes = append(shapes, s)
		}
		departures[s] = append(departures[s], q.departures()...)
	}
	lag := t.listingLag()
	for _, s := range shapes {
		left := departures[s]
		slices.SortStableFunc(left, func(a, b *departure) int { return cmp.Compare(a.at, b.at) })
		// Most work shows in the very view in which it stops waiting, and must not go to an earlier departure.
		claimStarts(left, byShape[s], 0, 0)
		claimStarts(left, byShape[s], placedWithin, lag)
		slices.SortStableFunc(byShape[s], byStart)
		pieces = append(pieces, turnOver(left, byShape[s])...)
		t.unserved = append(t.unserved, slices.DeleteFunc(left, func(d *departure) bool { return d.count == 0 })...)
	}
	slices.SortStableFunc(pieces, byStart)
	return pieces
}

// startedBetween returns those of some pieces, which are in order, that started within two times.
func startedBetween(pieces []*piece, from, to time.Duration) []*piece {
	return pieces[startedBefore(pieces, from):startedBefore(pieces, to+1)]
}

// startedBefore counts those of some pieces, which are in order, that started before a time.
func startedBefore(pieces []*piece, at time.Duration) int {
	return sort.Search(len(pieces), func(i int) bool { return pieces[i].started >= at })
}

// claimStarts gives departures the pieces that started with them. Those that only a listing shows may be later by lag.
func claimStarts(departures []*departure, pieces []*piece, within, lag time.Duration) {
	starts := map[*piece]time.Duration{}
	for _, d := range departures {
		if d.at == never {
			break
		}
		for _, p := range startedBetween(pieces, max(d.submitted, d.at-within), d.at+within+lag) {
			if d.count == 0 {
				break
			}
			near := p.listed || p.started <= d.at+within
			if p.queue != nil || p.group != "" || !near || !d.queue.demand.Shape.Accepts(p.node.labels) {
				continue
			}
			p.queue, p.submitted, d.count = d.queue, d.submitted, d.count-1
			if p.listed && d.at < p.started {
				starts[p] = d.at
			}
		}
	}
	for _, p := range pieces {
		at, earlier := starts[p]
		if !earlier || p.follows == nil || p.follows.started >= at {
			continue
		}
		p.started, p.follows.ended = at, at
	}
}

// turnOver explains the departures after which no node's use rose: on a full cluster, each replaced a task that ended.
// It returns the new pieces.
func turnOver(departures []*departure, pieces []*piece) (added []*piece) {
	var running []*piece
	for _, d := range departures {
		if d.count == 0 || d.at == never {
			continue
		}
		for ; len(pieces) > 0 && pieces[0].started < d.at; pieces = pieces[1:] {
			running = append(running, pieces[0])
		}
		running = slices.DeleteFunc(running, func(p *piece) bool { return p.ended <= d.at })
		slots := d.slotsAmong(running)
		if len(slots) == 0 {
			continue
		}
		// Short tasks take a slot several times between two views. A queue that goes all at once was withdrawn.
		const mostRounds = 50
		rounds := (d.count + len(slots) - 1) / len(slots)
		if !d.drains || rounds > mostRounds {
			rounds = 1
		}
		for _, slot := range slots[:min(len(slots), d.count)] {
			for round := rounds - 1; round >= 0 && d.count > 0; round-- {
				old := running[slot]
				since := max(d.earlier, old.started)
				next := *old
				next.queue, next.submitted, next.hiddenStart = d.queue, d.submitted, true
				next.started = d.at - (d.at-since)*time.Duration(round)/time.Duration(round+1)
				old.ended, old.hiddenEnd = next.started, true
				running[slot], added, d.count = &next, append(added, &next), d.count-1
			}
		}
		slices.SortStableFunc(running, byStart)
	}
	return added
}

// slotsAmong returns the positions of the running tasks whose places a departure may have taken. Had the work of
// another holder taken one, the node's holders would have shown it.
func (d *departure) slotsAmong(running []*piece) []int {
	var own, others []int
	for i, p := range running {
		switch {
		case p.started >= d.at || p.group != "" || !d.queue.demand.Shape.Accepts(p.node.labels):
		case p.isAnonymous() || slices.Contains(d.queue.waiters, p.workClass):
			own = append(own, i)
		case p.kind == events.HolderTask && (d.drains || len(d.queue.waiters) == 0):
			others = append(others, i)
		}
	}
	if len(own) > 0 {
		return own
	}
	return others
}

// joinGroups gives the bundles of each placement group that waited its queue.
func (t *tape) joinGroups(pieces []*piece, byShape map[*workClass][]*piece) {
	bundles := map[string][]*piece{}
	for _, p := range pieces {
		bundles[p.group] = append(bundles[p.group], p)
	}
	for _, q := range t.queues {
		if q.demand.Kind != events.DemandGroup || len(q.demand.Bundles) == 0 {
			continue
		}
		d, id := q.departures()[0], q.demand.Group
		if len(bundles[id]) == 0 && d.at != never {
			bundles[id] = t.claimBundles(d, byShape)
		}
		if len(bundles[id]) == 0 {
			t.unserved = append(t.unserved, d)
		}
		for _, p := range bundles[id] {
			// A group that waits again for a lost bundle is still the same.
			if p.queue == nil && d.submitted <= bundles[id][0].started {
				p.queue, p.submitted = q, d.submitted
			}
		}
	}
}

// claimBundles finds the bundles of a group that no listing names.
func (t *tape) claimBundles(d *departure, byShape map[*workClass][]*piece) (found []*piece) {
	for _, bundle := range d.queue.demand.Bundles {
		near := startedBetween(byShape[t.anonymous(bundle.Resources)], d.at-placedWithin, d.at+placedWithin)
		if at := slices.IndexFunc(near, func(p *piece) bool { return p.isAnonymous() }); at >= 0 {
			near[at].workClass, _ = t.classOf(events.Holder{
				Kind: events.HolderPlacementGroup, ID: d.queue.demand.Group, Resources: bundle.Resources,
			})
			found = append(found, near[at])
		}
	}
	return found
}

// queued adds up the waits of the shapes that have no selector and that ran in the end.
func (t *tape) queued() []Queued {
	waited, peaks := map[*workClass]time.Duration{}, map[*workClass][]int{}
	withdrawn := map[*queueTrack]bool{}
	for _, d := range t.unserved {
		withdrawn[d.queue] = !d.drains && d.submitted == d.queue.counts[0].at
	}
	for _, q := range t.queues {
		s := t.anonymous(q.demand.Shape.Resources)
		if len(s.each) == 0 || len(q.demand.Shape.Selectors) > 0 || withdrawn[q] {
			continue
		}
		peak := 0
		for i, next := range q.counts[1:] {
			waited[s] += time.Duration(q.counts[i].count) * (next.at - q.counts[i].at)
			peak = max(peak, q.counts[i].count)
		}
		peaks[s] = append(peaks[s], peak)
	}
	var all []Queued
	longest := func(a, b *workClass) int {
		return cmp.Or(cmp.Compare(waited[b], waited[a]), cmp.Compare(a.shape, b.shape))
	}
	for _, s := range slices.SortedFunc(maps.Keys(waited), longest) {
		all = append(all, Queued{Resources: s.each, Waited: waited[s], Usual: max(1, medianOf(peaks[s]))})
	}
	return all
}

func medianOf[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
