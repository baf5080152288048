package packing

import "math"

// fillFrom loads one bin with as much of some works as it takes, and lowers todo to match.
func (a *attempt) fillFrom(b *bin, candidates []int) {
	for {
		kept := 0
		for _, w := range candidates {
			if a.todo[w] > 0 && a.fits(b, w) {
				candidates[kept] = w
				kept++
			}
		}
		candidates = candidates[:kept]
		if kept == 0 {
			a.candidates = candidates
			return
		}
		a.addMostUrgent(b, candidates)
	}
}

// addMostUrgent puts some copies of one of the candidates, which all fit, on a bin. It returns that work.
func (a *attempt) addMostUrgent(b *bin, candidates []int) int {
	next := a.mostUrgent(b, candidates)
	count := a.room(b, next)
	if len(candidates) > 1 && !a.style.bigFirst {
		// Placing a part of what fits keeps the mix of works balanced. A fixed fraction bounds the number of rounds.
		const helpings = 4
		count = max(1, count/helpings)
	}
	count = min(count, a.todo[next])
	a.add(b, next, count)
	a.todo[next] -= count
	return next
}

// mostUrgent prefers scarce needs, then work that is large and matches the proportions of the space left.
func (a *attempt) mostUrgent(b *bin, candidates []int) int {
	if len(candidates) == 1 {
		return candidates[0]
	}
	best, bestScarce, bestScore := -1, -1, 0.0
	for _, index := range candidates {
		w := &a.works[index]
		scarce := w.scarce
		if a.style.plain {
			scarce = 0
		}
		if scarce < bestScarce {
			continue
		}
		score := w.worth
		if !a.style.bigFirst {
			score = w.size * evenness(w.need, b.ledger(w))
		}
		score *= a.workBias[index]
		if scarce > bestScarce || score > bestScore {
			best, bestScarce, bestScore = index, scarce, score
		}
	}
	return best
}

// evenness is highest when a need takes the same share of every resource that is left.
func evenness(need, left vector) float64 {
	var sum, largest float64
	for d, amount := range need {
		if amount > 0 {
			share := float64(amount) / float64(left[d])
			sum += share
			if share > largest {
				largest = share
			}
		}
	}
	if largest == 0 {
		return 1
	}
	return sum / largest
}

func (l *backlog) fillExisting() {
	if l.isDone() {
		return
	}
	wanted, left := l.wantOf(l.list), len(l.list)
	for at := l.nextExisting(0, &wanted); at < len(l.order); at = l.nextExisting(at+1, &wanted) {
		b := l.order[at]
		if l.stretching && l.displacing && l.Nodes[b.node].Retention != Fixed && len(b.loads) == 0 {
			// It is left empty, because only an empty node can be displaced by a bigger one.
			continue
		}
		l.fill(b)
		l.touch(b)
		if l.isDone() {
			return
		}
		if l.many() && len(l.list) < min(left, fewWorks) {
			wanted, left = l.wantOf(l.list), len(l.list)
		}
	}
}

// fillCopy fills a single copy of a bin without lowering todo. It returns the copy and what it gained.
func (l *backlog) fillCopy(b *bin) (*bin, []Load) {
	filled := b.one()
	l.fill(filled)
	var gained []Load
	for i, load := range filled.loads {
		if i < len(b.loads) {
			load.Count -= b.loads[i].Count
		}
		if load.Count > 0 {
			gained = append(gained, load)
			l.todo[load.Work] += load.Count
		}
	}
	return filled, gained
}

// repeats returns how many nodes could each take these loads from what is to do.
func (a *attempt) repeats(loads []Load) int {
	times := math.MaxInt
	for _, load := range loads {
		times = min(times, a.todo[load.Work]/load.Count)
	}
	return times
}

func (a *attempt) take(loads []Load, times int) {
	for _, load := range loads {
		a.todo[load.Work] -= load.Count * times
	}
}

// fillAdded uses the room on the new nodes that are already part of the plan.
func (l *backlog) fillAdded() {
	if l.isDone() {
		return
	}
	wanted, end := l.wantOf(l.list), len(l.added)
	for at := l.nextAdded(0, end, &wanted); at < end; at = l.nextAdded(at+1, end, &wanted) {
		for b := l.added[at]; b.copies > 0 && l.anyFit(b) >= 0; {
			filled, gained := l.fillCopy(b)
			filled.copies = min(b.copies, l.repeats(gained))
			l.take(gained, filled.copies)
			l.drop(b, filled.copies)
			l.keep(filled)
		}
		if l.isDone() {
			return
		}
	}
}
