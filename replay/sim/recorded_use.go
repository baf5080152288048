package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A piece is one inferred task, actor or bundle.
type piece struct {
	*workClass
	node *track
	// started and ended are when it ran. One that still runs ends with the tape.
	submitted, started, ended time.Duration
	// queue is where it waited, or nil.
	queue *queueTrack
	// listed says that it replaced another task, follows, without any view showing a change. started is then only when
	// it was first listed.
	listed  bool
	follows *piece
	// hiddenStart and hiddenEnd say that only a queue showed it, so that its node is a guess.
	hiddenStart, hiddenEnd bool
}

// A cutter turns the amounts in use on nodes into pieces.
type cutter struct {
	*tape
	// lag is how long after a view the holders have the same work.
	lag time.Duration
	// common has the shapes that occur most, and leaving those whose queues got shorter at each time.
	common  []*workClass
	leaving map[time.Duration][]*workClass
	pieces  []*piece

	node    *track
	have    tally
	running map[*workClass][]*piece
}

func (t *tape) cutIntoPieces() []*piece {
	const mostShapes = 200
	c := &cutter{tape: t, lag: t.listingLag(), leaving: map[time.Duration][]*workClass{}}
	c.common = slices.SortedFunc(maps.Keys(t.shapes), func(a, b *workClass) int {
		return cmp.Or(cmp.Compare(t.shapes[b], t.shapes[a]), cmp.Compare(a.shape, b.shape))
	})
	c.common = c.common[:min(len(c.common), mostShapes)]
	for _, q := range t.queues {
		for i, next := range q.counts[1:] {
			for _, shape := range q.shapes() {
				if s := t.anonymous(shape.Resources); next.count < q.counts[i].count {
					c.leaving[next.at] = append(c.leaving[next.at], s)
				}
			}
		}
	}
	for _, n := range t.tracks {
		c.cut(n)
	}
	slices.SortStableFunc(c.pieces, byStart)
	return c.pieces
}

func byStart(a, b *piece) int { return cmp.Compare(a.started, b.started) }

// listingLag measures how long it takes for work on an idle node to be listed, which grows with the cluster.
func (t *tape) listingLag() time.Duration {
	const least, most = 2 * time.Second, 2 * time.Minute
	lags := []time.Duration{least}
	for _, n := range t.tracks {
		for i := 1; i < len(n.samples); i++ {
			at, next := n.samples[i].at, n.listingFrom(n.samples[i].at)
			if n.samples[i-1].busy || len(n.samples[i].use) == 0 || next == len(n.listings) {
				continue
			}
			if i+1 == len(n.samples) || n.listings[next].at < n.samples[i+1].at {
				lags = append(lags, n.listings[next].at-at)
			}
		}
	}
	slices.Sort(lags)
	return min(most, max(least, lags[len(lags)*19/20]*5/4))
}

// listingFrom returns the position of the first listing at or after a time.
func (n *track) listingFrom(at time.Duration) int {
	next, _ := slices.BinarySearchFunc(n.listings, at, func(l holderList, at time.Duration) int {
		return cmp.Compare(l.at, at)
	})
	return next
}

func (c *cutter) cut(n *track) {
	c.node, c.have, c.running = n, nil, map[*workClass][]*piece{}
	var latest *workClass
	for i, sample := range n.samples {
		until := c.now + 1
		if i+1 < len(n.samples) {
			until = n.samples[i+1].at
		}
		if sample.blip {
			c.addBlip(sample.at, latest)
		}
		next := n.listingFrom(sample.at)
		var hint tally
		fresh := next < len(n.listings) && n.listings[next].at <= sample.at+c.lag
		if fresh {
			hint = n.listings[next].counts
		} else if next > 0 {
			hint = n.listings[next-1].counts
		}
		want := hint
		if !fresh || n.listings[next].at >= until || !slices.Equal(hint.use(), sample.use) {
			want = c.explain(sample, hint)
		}
		c.become(c.keptBusy(want, sample), sample.at, false)
		for _, listing := range n.listings[next:n.listingFrom(until)] {
			if slices.Equal(listing.counts.use(), sample.use) {
				c.become(c.keptBusy(listing.counts, sample), listing.at, true)
			}
		}
		if len(sample.use) > 0 {
			latest = c.have[len(c.have)-1].plain
		}
	}
}

// addBlip adds a task that only Ray's idle clock showed. It is taken to be like the last one there.
func (c *cutter) addBlip(ended time.Duration, like *workClass) {
	const length = 100 * time.Millisecond
	if like == nil || len(like.each) == 0 {
		like = c.anonymous(c.node.total.Min(events.Resources{{Name: events.CPU, Amount: events.One}}))
	}
	started := max(0, ended-length)
	blip := &piece{workClass: like, node: c.node, submitted: started, started: started, ended: ended}
	c.pieces = append(c.pieces, blip)
}

// keptBusy makes a tally agree with Ray on whether the node is busy. Objects stand for whatever is not listed.
func (c *cutter) keptBusy(want tally, sample useSample) tally {
	busy := func(each classCount) bool { return each.kind != events.HolderDriver }
	switch {
	case !sample.busy && !sample.open:
		return nil
	case !sample.busy:
		return slices.DeleteFunc(slices.Clone(want), busy)
	case !slices.ContainsFunc(want, busy):
		return want.plus(c.classOf(events.Holder{Kind: events.HolderObjects}))
	}
	return want
}

// explain returns what runs after the smallest change that gives a sample's use. The hint is a listing near in time.
func (c *cutter) explain(sample useSample, hint tally) tally {
	have := slices.DeleteFunc(slices.Clone(c.have), func(each classCount) bool {
		return each.kind == events.HolderObjects
	})
	// The likeliest to have ended come first: what is not listed, and then what runs more often than it is listed.
	stays := func(each classCount) float64 { return float64(hint.of(each.workClass)) / float64(each.count) }
	slices.SortStableFunc(have, func(a, b classCount) int { return cmp.Compare(stays(a), stays(b)) })
	before := have.use()
	if slices.Equal(before, sample.use) {
		return have
	}
	if before.Covers(sample.use) {
		for _, each := range have {
			if gone := copiesIn(before.Minus(sample.use), each.each); gone > 0 && gone <= each.count {
				return have.plus(each.workClass, -gone)
			}
		}
	}
	if sample.use.Covers(before) {
		if want := c.withOneMore(have, sample.use.Minus(before), sample.at, hint); want != nil {
			return want
		}
	}
	for _, each := range have {
		rest := before.Minus(each.each)
		if hint.of(each.workClass) >= each.count || !sample.use.Covers(rest) {
			continue
		}
		if want := c.withOneMore(have.plus(each.workClass, -1), sample.use.Minus(rest), sample.at, hint); want != nil {
			return want
		}
	}
	return c.refill(have, sample, hint)
}

// withOneMore adds the copies of one class that take exactly some amounts, or returns nil.
func (c *cutter) withOneMore(have tally, amounts events.Resources, at time.Duration, hint tally) tally {
	for _, listed := range hint {
		if more := copiesIn(amounts, listed.each); more > 0 && have.of(listed.workClass)+more <= listed.count {
			return have.plus(listed.workClass, more)
		}
	}
	// A count of tasks is logged again only once it has doubled.
	for _, listed := range hint {
		more := copiesIn(amounts, listed.each)
		if more > 0 && listed.kind == events.HolderTask && have.of(listed.workClass)+more < 2*listed.count {
			return have.plus(listed.workClass, more)
		}
	}
	for _, candidates := range [][]*workClass{c.leaving[at], c.common} {
		var best classCount
		for _, s := range candidates {
			if more := copiesIn(amounts, s.each); more > 0 && (best.count == 0 || more < best.count) {
				best = classCount{s, more}
			}
		}
		if best.count > 0 {
			return have.plus(best.workClass, best.count)
		}
	}
	return nil
}

// refill builds a sample's use from nothing, of the likeliest work first.
func (c *cutter) refill(have tally, sample useSample, hint tally) (want tally) {
	spare := sample.use
	fillTo := func(s *workClass, count int) {
		if more := roomFor(spare, s.each, count-want.of(s)); more > 0 {
			want, spare = want.plus(s, more), spare.Minus(s.each.Times(more))
		}
	}
	for _, each := range slices.Backward(have) {
		fillTo(each.workClass, min(each.count, hint.of(each.workClass)))
	}
	for _, each := range slices.Backward(have) {
		fillTo(each.workClass, each.count)
	}
	for _, each := range hint {
		fillTo(each.workClass, each.count)
	}
	if len(spare) == 0 {
		return want
	}
	if whole := c.withOneMore(want, spare, sample.at, hint); whole != nil {
		return whole
	}
	for _, s := range c.leaving[sample.at] {
		if len(s.each) > 0 {
			fillTo(s, mostNodes)
		}
	}
	// What is left is cut into whole CPUs where it can be, so that it packs as tasks do.
	oneCPU := events.Resources{{Name: events.CPU, Amount: events.One}}
	if cpus := copiesIn(spare, oneCPU); cpus > 0 {
		return want.plus(c.anonymous(oneCPU), cpus)
	}
	if len(spare) > 0 {
		want = want.plus(c.anonymous(spare), 1)
	}
	return want
}

// become ends, names and starts pieces until they are those of a tally. Of alike ones, the oldest ends first.
func (c *cutter) become(want tally, at time.Duration, listed bool) {
	var surplus []*piece
	for _, each := range c.have {
		pieces := c.running[each.workClass]
		extra := max(0, len(pieces)-want.of(each.workClass))
		surplus, c.running[each.workClass] = append(surplus, pieces[:extra]...), pieces[extra:]
		if extra == len(pieces) {
			delete(c.running, each.workClass)
		}
	}
	for _, p := range surplus {
		p.ended = at
	}
	for _, each := range want {
		for len(c.running[each.workClass]) < each.count {
			p := &piece{workClass: each.workClass, node: c.node, submitted: at, started: at, listed: listed}
			if same := takePiece(&surplus, func(old *piece) bool { return old.workClass == each.plain }); same != nil {
				// It is the same work, which now has a name.
				p, same.workClass = same, each.workClass
			} else {
				p.follows = takePiece(&surplus, func(old *piece) bool { return old.plain == each.plain })
				c.pieces = append(c.pieces, p)
			}
			p.ended, c.running[each.workClass] = c.now, append(c.running[each.workClass], p)
		}
	}
	c.have = want
}

// takePiece removes the first piece that meets a condition from a list, and returns it or nil.
func takePiece(list *[]*piece, which func(*piece) bool) *piece {
	at := slices.IndexFunc(*list, which)
	if at < 0 {
		return nil
	}
	p := (*list)[at]
	*list = slices.Delete(*list, at, at+1)
	return p
}
