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
		if l.stretching && l.displacing && l.Nodes[b.node].Tenure != Fixed && len(b.loads) == 0 {
			// It is left empty, because only an empty node can be displaced by a bigger one.
			continue
		}
		l.fill(b)
		l.touch(b)
		if l.isDone() {
			return
		}
		if l.many() && l.shelves == nil && len(l.list) < left {
			wanted, left = l.wantOf(l.list), len(l.list)
		}
	}
}

// trial fills a single copy of a bin without lowering todo. It returns the copy and what it gained.
func (l *backlog) trial(b *bin) (*bin, []Load) {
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
			filled, gained := l.trial(b)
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

// addNodes adds the best offer for what is left, as often as its load repeats, until nothing is left or fits.
func (l *backlog) addNodes() {
	if l.isDone() {
		return
	}
	left := 0.0
	for _, w := range l.list {
		left += float64(l.works[w].worth * float64(l.todo[w]))
	}
	trials, leeway := make([]*bin, len(l.offers)), l.leewayFor(l.list[0])
	for !l.isDone() {
		best, biggest := l.tryOffers(trials, leeway)
		if best == nil {
			return
		}
		most := unbounded
		if needed := l.biggerNeeded(left, best, biggest, leeway); needed > 0 {
			best, most = biggest, needed
		}
		trials[best.kind] = nil
		best.copies = min(most, l.copiesToBuy(best, leeway))
		left -= float64(l.worth(best.loads) * float64(best.copies))
		l.take(best.loads, best.copies)
		l.keepDisplacing(best, leeway)
	}
}

// tryOffers fills a node from each offer, and returns the best and, while stretching, the one that takes most.
func (l *backlog) tryOffers(trials []*bin, leeway *leeway) (best, biggest *bin) {
	for kind := range l.offers {
		if l.reach(kind, leeway) == 0 {
			continue
		}
		// A trial fill is reused until some of the work in it has been placed elsewhere.
		if trials[kind] == nil || l.repeats(trials[kind].loads) == 0 || trials[kind].lead {
			trials[kind] = l.fillNew(kind, leeway)
		}
		trial := trials[kind]
		if len(trial.loads) == 0 || l.wastesAccelerators(trial) {
			continue
		}
		if best == nil || l.outranks(trial, best) {
			best = trial
		}
		if l.stretching && (biggest == nil || exceeds(l.worth(trial.loads), l.worth(biggest.loads))) {
			biggest = trial
		}
	}
	return best, biggest
}

// biggerNeeded returns how many of the places that are left must go to the bigger node, if there is one, for work
// of some worth to fit.
func (a *attempt) biggerNeeded(left float64, preferred, bigger *bin, l *leeway) int {
	if bigger == nil {
		return 0
	}
	small, big := a.worth(preferred.loads), a.worth(bigger.loads)
	within := float64(small * float64(a.reach(preferred.kind, l)))
	if !exceeds(big, small) || !exceeds(left, within) {
		return 0
	}
	return int(min(math.Ceil((left-within)/(big-small)), unbounded))
}

// copiesToBuy stops at the end of a replica where it can, so that a partly used one is judged by itself.
func (a *attempt) copiesToBuy(b *bin, l *leeway) int {
	o, copies := &a.offers[b.kind], min(a.reach(b.kind, l), a.repeats(b.loads))
	if b.lead {
		return min(copies, a.openLeads(b.kind, a.reach(b.kind, l)))
	}
	if paid := a.bought(b.kind) - a.count[b.kind]; paid > 0 {
		return min(copies, paid)
	}
	if copies > o.hosts {
		return copies / o.hosts * o.hosts
	}
	return copies
}

// priceOfNext returns what a filled new node costs: next to nothing in a replica that is bought, and more than
// its own share in one that the same load would not fill.
func (a *attempt) priceOfNext(b *bin) float64 {
	o := &a.offers[b.kind]
	if o.hosts == 1 {
		return o.price
	}
	if b.lead && a.freeLeads(b.kind) == 0 {
		return o.price * float64(o.hosts)
	}
	if a.count[b.kind] < a.bought(b.kind) {
		return o.price / unbounded
	}
	return o.price * float64(o.hosts) / float64(min(o.hosts, a.repeats(b.loads)))
}

// outranks compares two filled new nodes. Accelerator work goes first, so that other work can use the CPUs beside it.
func (a *attempt) outranks(x, y *bin) bool {
	ox, oy := &a.offers[x.kind], &a.offers[y.kind]
	switch {
	case a.style.overRank && (ox == a.style.favourite || oy == a.style.favourite):
		return ox == a.style.favourite
	case ox.spared != oy.spared && !a.style.acceleratorsLast:
		return ox.spared
	case ox.Rank != oy.Rank:
		return ox.Rank > oy.Rank
	case ox == a.style.favourite || oy == a.style.favourite:
		return ox == a.style.favourite
	}
	gainX, gainY := a.worth(x.loads)*a.typeBias[x.kind], a.worth(y.loads)*a.typeBias[y.kind]
	first, second := [2]float64{gainX / a.priceOfNext(x), gainY / a.priceOfNext(y)}, [2]float64{gainX, gainY}
	if a.style.preferBig {
		first, second = second, first
	}
	if exceeds(first[0], first[1]) || exceeds(first[1], first[0]) {
		return first[0] > first[1]
	}
	return exceeds(second[0], second[1])
}
