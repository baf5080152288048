package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Ray's defaults: a node that is under half full scores 0, and the pick is among the best fifth of all nodes.
const (
	spreadThreshold = 0.5
	topFraction     = 0.2
)

// place starts as many of a job's waiting copies as there is room for.
func (r *ray) place(j *job) {
	if j.snag != nil && !j.snagsOn(j.snag) {
		j.setSnag(nil)
	}
	switch {
	case j.snag != nil:
	case j.isGroup():
		r.placeGroup(j)
	case j.takesTurns():
		r.placeInTurn(j)
	case j.roams() || j.place > 0:
		r.placeInOrder(j)
	default:
		if j.takes.Get(events.GPU) == 0 {
			r.placeByScore(j, func(l *life) bool { return l.Total.Get(events.GPU) == 0 })
		}
		r.placeByScore(j, func(*life) bool { return true })
	}
}

func (j *job) wantsPlace() bool { return j.waiting > 0 && j.snag == nil }

func (j *job) takesTurns() bool {
	return j.Strategy == events.Spread && !j.isGroup() && !j.roams() && j.place == 0
}

// offer hands a copy to a node whose sums have room for it. If no single GPU has, the job is stuck in its queue.
func (r *ray) offer(j *job, l *life) {
	if j.snagsOn(l) {
		j.setSnag(l)
		return
	}
	r.setWaiting(j, j.waiting-1)
	r.run(j, []*life{l})
}

// placeInOrder fills one node after another, from the job's own place on.
func (r *ray) placeInOrder(j *job) {
	if !r.hasRoom(j.lane) {
		return
	}
	nodes := j.lane.roomy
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
		nodes := r.nodesFor(j)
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

// placeByScore is Ray's hybrid policy, on the eligible nodes.
func (r *ray) placeByScore(j *job, eligible func(*life) bool) {
	if !j.wantsPlace() {
		return
	}
	var best []*life
	var rest queue[scored]
	for _, l := range r.nodesFor(j) {
		if eligible(l) {
			rest.push(scored{l, l.score()})
		}
	}
	// The head counts as a node.
	choices := max(1, int(float64(len(r.lives)+1)*topFraction))
	for j.wantsPlace() && len(best)+len(rest) > 0 {
		// A score only rises, so the nodes that were not picked stay among the best.
		for len(best) < choices && len(rest) > 0 {
			best = append(best, rest.pop().life)
		}
		pick, last := r.chance.IntN(len(best)), len(best)-1
		l := best[pick]
		best[pick], best = best[last], best[:last]
		r.offer(j, l)
		if j.pooledRoom(l) > 0 {
			rest.push(scored{l, l.score()})
		}
	}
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

// newRank stands for a node's id, by which Ray breaks ties. A story without a seed has them in the order of joining,
// so that its writer can tell where work lands.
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

func (s scored) before(other scored) bool {
	return s.score < other.score || (s.score == other.score && s.life.rank < other.life.rank)
}
