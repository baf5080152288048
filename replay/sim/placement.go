package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Ray's defaults: a node that is under half full scores 0, and the pick is among the best fifth of all nodes.
//
// The head has no CPUs and submits all work, so Ray's preference for the submitting node is not simulated. Nor are the
// locality of arguments and the reuse of leased workers.
const (
	spreadThreshold = 0.5
	topFraction     = 0.2
)

// place starts as many of a job's waiting copies as there is room for.
func (r *ray) place(j *job) {
	if j.stuckOn != nil && !j.sticksOn(j.stuckOn) {
		j.setStuckOn(nil)
	}
	switch {
	case j.stuckOn != nil:
	case j.isGroup():
		r.placeGroup(j)
	case j.takesTurns():
		r.placeInTurn(j)
	case j.isNeverDemand() || j.place > 0:
		r.placeInOrder(j)
	default:
		// Work gets a node with GPUs only when the others are full.
		for _, ranking := range r.vacanciesOf(j.lane).best {
			r.placeByScore(j, ranking)
		}
	}
}

func (j *job) wantsPlace() bool { return j.waiting > 0 && j.stuckOn == nil }

func (j *job) hasNoRoomOn(l *life) bool { return j.pooledRoom(l) <= 0 }

func (j *job) takesTurns() bool {
	return j.Strategy == events.Spread && !j.isGroup() && !j.isNeverDemand() && j.place == 0
}

// offer hands a copy to a node whose sums have room for it. If no single GPU has, the job is stuck in its queue.
func (r *ray) offer(j *job, l *life) {
	if j.sticksOn(l) {
		j.setStuckOn(l)
		return
	}
	r.setWaiting(j, j.waiting-1)
	r.run(j, []*life{l})
}

// placeInOrder fills one node after another, from the job's own place on.
func (r *ray) placeInOrder(j *job) {
	nodes := r.vacanciesOf(j.lane).oldest
	if len(nodes) == 0 {
		return
	}
	first, _ := slices.BinarySearchFunc(nodes, r.lives[j.place%len(r.lives)], byAge)
	for i := 0; i < len(nodes) && j.wantsPlace(); i++ {
		l := nodes[(first+i)%len(nodes)]
		for j.wantsPlace() && j.pooledRoom(l) > 0 {
			r.offer(j, l)
		}
	}
}

// placeInTurn is the strategy SPREAD. The turn carries over from one job to the next.
func (r *ray) placeInTurn(j *job) {
	all := len(r.ranked)
	for j.wantsPlace() && all > 0 {
		if l := r.ranked[r.turn%all]; j.pooledRoom(l) > 0 {
			r.offer(j, l)
			r.turn++
			continue
		}
		// The rest of this round passes over the full nodes without a look at them.
		nodes := slices.DeleteFunc(slices.Clone(r.vacanciesOf(j.lane).oldest), j.hasNoRoomOn)
		if len(nodes) == 0 {
			r.turn += all
			return
		}
		slices.SortFunc(nodes, byRank)
		first, _ := slices.BinarySearchFunc(nodes, r.ranked[r.turn%all], byRank)
		for i := 0; i < len(nodes) && j.wantsPlace(); i++ {
			l := nodes[(first+i)%len(nodes)]
			position, _ := slices.BinarySearchFunc(r.ranked, l, byRank)
			r.turn += (position-r.turn%all+all)%all + 1
			r.offer(j, l)
		}
	}
}

// placeByScore is Ray's hybrid policy, on some vacancies in the order of their scores.
func (r *ray) placeByScore(j *job, ranking []scored) {
	if !j.wantsPlace() {
		return
	}
	// The head counts as a node.
	choices := max(1, int(float64(len(r.lives)+1)*topFraction))
	// Each copy brings at most one more node among the choices.
	r.shortlist = j.appendFirst(r.shortlist[:0], ranking, choices+j.waiting)
	first := min(choices, len(r.shortlist))
	best, rest := r.shortlist[:first:first], queue[scored](r.shortlist[first:])
	for j.wantsPlace() && len(best)+len(rest) > 0 {
		// A score only rises, so the nodes that were not picked stay among the best.
		for len(best) < choices && len(rest) > 0 {
			best = append(best, rest.pop())
		}
		pick, last := r.chance.IntN(len(best)), len(best)-1
		l := best[pick].life
		best[pick], best = best[last], best[:last]
		r.offer(j, l)
		if j.pooledRoom(l) > 0 {
			rest.push(scored{l, l.score()})
		}
	}
}

// appendFirst appends the first few of some vacancies that have room for the job.
func (j *job) appendFirst(list, ranking []scored, few int) []scored {
	if j.fitsEachVacancy() {
		return append(list, ranking[:min(few, len(ranking))]...)
	}
	for i := 0; i < len(ranking) && few > 0; i++ {
		if j.pooledRoom(ranking[i].life) > 0 {
			list, few = append(list, ranking[i]), few-1
		}
	}
	return list
}

// score is the share in use of the fullest of CPU, memory and object store, or 0 under the threshold.
func (l *life) score() (score float64) {
	for _, name := range []string{events.CPU, events.Memory, events.ObjectStoreMemory} {
		if total := l.offers(name); total > 0 {
			score = max(score, float64(l.inUse.Get(name))/float64(total))
		}
	}
	if score < spreadThreshold {
		return 0
	}
	return score
}

// newRank stands for a node's id, by which Ray breaks ties. Without a seed the ranks follow the order of joining, so
// that a scenario's author can tell where work lands.
func (r *ray) newRank() uint64 {
	if r.scenario.seed == 0 {
		return uint64(r.started)
	}
	return r.chance.Uint64()
}

// orderedSession names the Ray of a story without a seed, so that a recording of its log can have the same order.
const orderedSession = "simulated"

func (r *ray) session() string {
	if r.scenario.seed == 0 {
		return orderedSession
	}
	return "simulated with a seed"
}

type scored struct {
	life  *life
	score float64
}

func (s scored) Before(other scored) bool { return byScore(s, other) < 0 }
