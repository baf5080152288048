package sim

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// touches is a journal with one node for each time that its room may have changed. forgotten counts the entries that
// were dropped from its start.
type touches struct {
	nodes     []*life
	forgotten int
}

// unread is the position in the journal of a reader that must look at all nodes.
const unread = -1

// touch is called whenever a node joins, or its room may have changed.
func (r *ray) touch(l *life) {
	all := &r.touches
	if len(all.nodes) > 2*len(r.lives) {
		all.nodes, all.forgotten = all.nodes[:0], all.forgotten+len(all.nodes)
	}
	all.nodes = append(all.nodes, l)
}

// touchedSince returns the nodes that were touched since a count of touches, and the count now.
// If they are forgotten or many, it returns all nodes and says so.
func (r *ray) touchedSince(count int) (nodes []*life, all bool, now int) {
	// Going through all nodes takes about as long as sorting in this share of them one by one.
	const manyOneIn = 8
	now = r.touches.forgotten + len(r.touches.nodes)
	if count < r.touches.forgotten || (now-count)*manyOneIn > len(r.lives) {
		return r.lives, true, now
	}
	return r.touches.nodes[count-r.touches.forgotten:], false, now
}

// vacancies are the nodes whose sums have room for some need, as of a count of touches.
type vacancies struct {
	read int
	// oldest has them in the order of joining. best has those without GPUs and those with, each by its score.
	oldest []*life
	best   [2][]scored
	scores map[*life]float64
}

// vacanciesOf returns those for the least of a lane's jobs, up to date.
func (r *ray) vacanciesOf(in *lane) *vacancies {
	v := &in.vacancies
	touched, all, now := r.touchedSince(v.read)
	v.read = now
	if all {
		v.rebuild(touched, &in.least)
		return v
	}
	for _, l := range touched {
		v.update(l, in.least.pooledRoom(l) > 0)
	}
	return v
}

func (v *vacancies) rebuild(nodes []*life, need *job) {
	clear(v.scores)
	v.oldest, v.best = v.oldest[:0], [2][]scored{v.best[0][:0], v.best[1][:0]}
	for _, l := range nodes {
		if need.pooledRoom(l) > 0 {
			best, score := v.bestLike(l), l.score()
			v.oldest, *best, v.scores[l] = append(v.oldest, l), append(*best, scored{l, score}), score
		}
	}
	for _, best := range v.best {
		slices.SortFunc(best, byScore)
	}
}

func (v *vacancies) update(l *life, hasRoom bool) {
	best, score := v.bestLike(l), l.score()
	before, hadRoom := v.scores[l]
	if hadRoom && hasRoom && score == before {
		return
	}
	if hadRoom {
		*best = removed(*best, scored{l, before}, byScore)
	}
	if hasRoom {
		v.oldest, *best, v.scores[l] = inserted(v.oldest, l, byAge), inserted(*best, scored{l, score}, byScore), score
	} else {
		v.oldest = removed(v.oldest, l, byAge)
		delete(v.scores, l)
	}
}

func (v *vacancies) bestLike(l *life) *[]scored {
	if l.Total.Get(events.GPU) == 0 {
		return &v.best[0]
	}
	return &v.best[1]
}

func byAge(a, b *life) int  { return cmp.Compare(a.serial, b.serial) }
func byRank(a, b *life) int { return cmp.Or(cmp.Compare(a.rank, b.rank), byAge(a, b)) }

func byScore(a, b scored) int {
	if a.score != b.score {
		return cmp.Compare(a.score, b.score)
	}
	return byRank(a.life, b.life)
}
