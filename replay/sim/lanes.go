package sim

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
)

// A lane has the jobs that need about the same, and the nodes that may have room for them. It only spares the
// scheduler the nodes and the jobs with which a search of all would fail, so it changes no choice.
type lane struct {
	// least takes no more than any of its jobs, and accepts the same nodes.
	least job
	// waiting is in the order of submission. snagged counts those that are stuck in a raylet's queue.
	waiting []*job
	snagged int
	// regrouping says that some of them may be groups that lack only a part of their bundles.
	regrouping bool
	// roomy has, oldest first, all nodes with room for least among the first read openings. Some may be full again.
	roomy []*life
	read  int
}

// lanes is the scheduler's index.
type lanes struct {
	byKey map[string]*lane
	// queued has the lanes in which work waits, and some in which it no longer does.
	queued []*lane
	// openings has a node for each time that one joined or got room back, less the forgotten first ones.
	openings  []*life
	forgotten int
}

// unread is the read of a lane that must look at all nodes.
const unread = -1

// laneOf returns the lane of the jobs that are placed alike, and whose amounts are within a factor of two.
func (r *ray) laneOf(j *job) *lane {
	key := fmt.Sprint(j.needs.Selectors, j.address, j.takesTurns(), j.roams())
	if j.isGroup() {
		key = fmt.Sprint(key, j.Strategy, j.Count)
	}
	takes := j.takes
	if j.roams() {
		takes = nil
	}
	for _, need := range takes {
		key += fmt.Sprintf(" %q %d", need.Name, bits.Len64(uint64(need.Amount)))
	}
	in := r.lanes.byKey[key]
	if in == nil {
		in = &lane{least: job{needs: j.needs, address: j.address, takes: takes}, read: unread}
		r.lanes.byKey[key] = in
	}
	if !takes.Covers(in.least.takes) {
		in.least.takes, in.read = in.least.takes.Min(takes), unread
	}
	return in
}

// noteOpening is called whenever a node may have got room for more work.
func (r *ray) noteOpening(l *life) {
	all := &r.lanes
	if len(all.openings) > 2*len(r.lives) {
		all.openings, all.forgotten = all.openings[:0], all.forgotten+len(all.openings)
	}
	all.openings = append(all.openings, l)
}

// openingsSince returns the nodes that have got room since a count of openings, or all, and the count now.
func (r *ray) openingsSince(count int) (nodes []*life, now int) {
	all := &r.lanes
	now = all.forgotten + len(all.openings)
	if count < all.forgotten {
		return r.lives, now
	}
	return all.openings[count-all.forgotten:], now
}

// hasRoom brings a lane's nodes up to date, and reports whether one has room for the least of its jobs.
func (r *ray) hasRoom(in *lane) bool {
	var opened []*life
	opened, in.read = r.openingsSince(in.read)
	for _, l := range opened {
		if in.least.pooledRoom(l) > 0 {
			in.roomy = inserted(in.roomy, l, byAge)
		}
	}
	for len(in.roomy) > 0 && in.least.pooledRoom(in.roomy[0]) <= 0 {
		in.roomy = in.roomy[1:]
	}
	return len(in.roomy) > 0
}

// nodesFor returns the nodes whose sums have room for a job, oldest first. The next call overwrites them.
func (r *ray) nodesFor(j *job) []*life {
	in := j.lane
	r.hasRoom(in)
	r.found = r.found[:0]
	in.roomy = slices.DeleteFunc(in.roomy, func(l *life) bool {
		if j.pooledRoom(l) <= 0 {
			return in.least.pooledRoom(l) <= 0
		}
		r.found = append(r.found, l)
		return false
	})
	return r.found
}

// setWaiting changes how many copies of a job wait.
func (r *ray) setWaiting(j *job, count int) {
	in, waited := j.lane, j.waiting > 0
	j.waiting = count
	switch {
	case count > 0 && !waited:
		in.waiting = inserted(in.waiting, j, bySubmission)
		if len(in.waiting) == 1 && !slices.Contains(r.lanes.queued, in) {
			r.lanes.queued = append(r.lanes.queued, in)
		}
	case count == 0 && waited:
		j.setSnag(nil)
		in.waiting = removed(in.waiting, j, bySubmission)
		in.regrouping = in.regrouping && len(in.waiting) > 0
	}
}

func (j *job) setSnag(l *life) {
	if j.snag != nil {
		j.lane.snagged--
	}
	if l != nil {
		j.lane.snagged++
	}
	j.snag = l
}

// placeWaiting gives each waiting job its turn, first come first served, until its lane has no room left.
func (r *ray) placeWaiting() {
	r.lanes.queued = slices.DeleteFunc(r.lanes.queued, func(in *lane) bool { return len(in.waiting) == 0 })
	var next queue[*job]
	goOn := func(in *lane, position int) {
		switch rest := in.waiting[position:]; {
		case len(rest) == 0:
		case in.snagged > 0 || r.hasRoom(in):
			next.push(rest[0])
		case rest[0].takesTurns():
			// Each would try every node once.
			r.turn += len(rest) * len(r.lives)
		}
	}
	for _, in := range r.lanes.queued {
		goOn(in, 0)
	}
	for len(next) > 0 {
		j := next.pop()
		r.place(j)
		position, stillWaits := slices.BinarySearchFunc(j.lane.waiting, j, bySubmission)
		if stillWaits {
			position++
		}
		if !stillWaits || !j.isEasiestGroup() {
			goOn(j.lane, position)
		}
	}
}

// isEasiestGroup reports whether no group of its lane can be placed where it cannot.
func (j *job) isEasiestGroup() bool {
	return j.isGroup() && !j.lane.regrouping && slices.Equal(j.takes, j.lane.least.takes)
}

func (j *job) before(other *job) bool { return j.serial < other.serial }

func bySubmission(a, b *job) int { return cmp.Compare(a.serial, b.serial) }
func byBeginning(a, b *task) int { return cmp.Compare(a.serial, b.serial) }
func byAge(a, b *life) int       { return cmp.Compare(a.serial, b.serial) }
func byRank(a, b *life) int      { return cmp.Or(cmp.Compare(a.rank, b.rank), byAge(a, b)) }
