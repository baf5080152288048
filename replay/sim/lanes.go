package sim

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
)

// A lane groups the jobs that need about the same, with the nodes that may have room for them. It is only an index: it
// skips the nodes and jobs for which a full search would fail, and changes no placement.
type lane struct {
	// least is a job that needs no more than any in the lane, and accepts the same nodes.
	least job
	// waiting is in the order of submission. stuck counts those that are stuck in a raylet's queue.
	waiting []*job
	stuck   int
	// regrouping says that some of them may be groups that lack only a part of their bundles.
	regrouping bool
	vacancies  vacancies
}

// laneOf returns the lane of the jobs that are placed alike, and whose amounts are within a factor of two.
func (r *ray) laneOf(j *job) *lane {
	key := fmt.Sprint(j.needs.Selectors, j.address, j.takesTurns(), j.isNeverDemand())
	if j.isGroup() {
		key = fmt.Sprint(key, j.Strategy, j.Count)
	}
	takes := j.takes
	if j.isNeverDemand() {
		takes = nil
	}
	for _, need := range takes {
		key += fmt.Sprintf(" %q %d", need.Name, bits.Len64(uint64(need.Amount)))
	}
	in := r.lanes[key]
	if in == nil {
		in = &lane{
			least:     job{needs: j.needs, address: j.address, takes: takes},
			vacancies: vacancies{read: unread, scores: map[*life]float64{}},
		}
		r.lanes[key] = in
	}
	if !takes.Covers(in.least.takes) {
		in.least.takes, in.vacancies.read = in.least.takes.Min(takes), unread
	}
	return in
}

// setWaiting changes how many copies of a job wait.
func (r *ray) setWaiting(j *job, count int) {
	in, waited := j.lane, j.waiting > 0
	j.waiting = count
	switch {
	case count > 0 && !waited:
		in.waiting = inserted(in.waiting, j, bySubmission)
		if len(in.waiting) == 1 && !slices.Contains(r.queued, in) {
			r.queued = append(r.queued, in)
		}
	case count == 0 && waited:
		j.setStuckOn(nil)
		in.waiting = removed(in.waiting, j, bySubmission)
		in.regrouping = in.regrouping && len(in.waiting) > 0
	}
}

func (j *job) setStuckOn(l *life) {
	if j.stuckOn != nil {
		j.lane.stuck--
	}
	if l != nil {
		j.lane.stuck++
	}
	j.stuckOn = l
}

// placeWaiting gives each waiting job its turn, first come first served, until its lane has no room left.
func (r *ray) placeWaiting() {
	r.queued = slices.DeleteFunc(r.queued, func(in *lane) bool { return len(in.waiting) == 0 })
	var next queue[*job]
	goOn := func(in *lane, position int) {
		switch rest := in.waiting[position:]; {
		case len(rest) == 0:
		case in.stuck > 0 || len(r.vacanciesOf(in).oldest) > 0:
			next.push(rest[0])
		case rest[0].takesTurns():
			// Each would try every node once.
			r.turn += len(rest) * len(r.lives)
		}
	}
	for _, in := range r.queued {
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
	return j.isGroup() && !j.lane.regrouping && j.fitsEachVacancy()
}

func (j *job) fitsEachVacancy() bool {
	return j.owner == nil && slices.Equal(j.takes, j.lane.least.takes)
}

func (j *job) Before(other *job) bool { return j.serial < other.serial }

func bySubmission(a, b *job) int { return cmp.Compare(a.serial, b.serial) }
func byBeginning(a, b *task) int { return cmp.Compare(a.serial, b.serial) }
