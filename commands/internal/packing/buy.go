package packing

import "math"

// addNodes adds the best offer for what is left, as often as its load repeats, until nothing is left or fits.
func (l *backlog) addNodes() {
	if l.isDone() {
		return
	}
	left := 0.0
	for _, w := range l.list {
		left += float64(l.works[w].worth * float64(l.todo[w]))
	}
	trials, leeway := make([]trial, len(l.offers)), l.leewayFor(l.list[0])
	for !l.isDone() {
		best, biggest := l.tryOffers(trials, leeway)
		if best == nil {
			return
		}
		most := unbounded
		if needed := l.biggerNeeded(left, best, biggest, leeway); needed > 0 {
			best, most = biggest, needed
		}
		trials[best.offer] = trial{}
		best.copies = min(most, l.copiesToBuy(best, leeway))
		left -= float64(l.worth(best.loads) * float64(best.copies))
		l.take(best.loads, best.copies)
		l.keepDisplacing(best, leeway)
	}
}

// A trial is a new node, filled to see what it would take. passed counts the rounds for which it has been out of date.
type trial struct {
	*bin
	passed int
}

// tryOffers fills a node from each offer, and returns the best and, while stretching, the one that takes most.
func (l *backlog) tryOffers(trials []trial, leeway *leeway) (best, biggest *bin) {
	weigh := func(b *bin) {
		if len(b.loads) == 0 || l.wastesAccelerators(b) {
			return
		}
		if best == nil || l.outranks(b, best) {
			best = b
		}
		if l.stretching && (biggest == nil || exceeds(l.worth(b.loads), l.worth(biggest.loads))) {
			biggest = b
		}
	}
	var outdated []int
	for offer, t := range trials {
		// A trial is reused until some of the work in it has been placed elsewhere.
		switch {
		case l.reach(offer, leeway) == 0:
			continue
		case t.bin != nil && !t.lead && l.repeats(t.loads) > 0:
		case t.bin != nil && l.mayPass(t):
			outdated = append(outdated, offer)
			continue
		default:
			trials[offer] = trial{bin: l.fillNew(offer, leeway)}
		}
		weigh(trials[offer].bin)
	}
	for _, offer := range outdated {
		t := &trials[offer]
		t.passed++
		if best == nil || (!l.wastesAccelerators(t.bin) && l.outranks(t.bin, best)) {
			*t = trial{bin: l.fillNew(offer, leeway)}
			weigh(t.bin)
		}
	}
	return best, biggest
}

// mayPass reports whether an outdated trial may be skipped unless it would still win. A long backlog places its best
// works first, so a new trial seldom does better than the old.
func (l *backlog) mayPass(t trial) bool {
	const mostRounds = 8
	return l.shelves != nil && !l.stretching && l.offers[t.offer].hosts == 1 && t.passed < mostRounds
}

// biggerNeeded returns how many nodes must be of the bigger type, if there is one, for the work that is left to fit
// within the limits.
func (a *attempt) biggerNeeded(left float64, preferred, bigger *bin, l *leeway) int {
	if bigger == nil {
		return 0
	}
	small, big := a.worth(preferred.loads), a.worth(bigger.loads)
	within := float64(small * float64(a.reach(preferred.offer, l)))
	if !exceeds(big, small) || !exceeds(left, within) {
		return 0
	}
	return int(min(math.Ceil((left-within)/(big-small)), unbounded))
}

// copiesToBuy stops at the end of a replica where it can, so that a partly used one is judged by itself.
func (a *attempt) copiesToBuy(b *bin, l *leeway) int {
	o, copies := &a.offers[b.offer], min(a.reach(b.offer, l), a.repeats(b.loads))
	if b.lead {
		return min(copies, a.openLeads(b.offer, a.reach(b.offer, l)))
	}
	if paid := a.bought(b.offer) - a.count[b.offer]; paid > 0 {
		return min(copies, paid)
	}
	if copies > o.hosts {
		return copies / o.hosts * o.hosts
	}
	return copies
}

// priceOfNext returns what a filled new host adds to the cost. That is next to nothing in a replica that is already
// bought, and more than one host's price in a replica that the same load would not fill.
func (a *attempt) priceOfNext(b *bin) float64 {
	o := &a.offers[b.offer]
	if o.hosts == 1 {
		return o.price
	}
	if b.lead && a.freeLeads(b.offer) == 0 {
		return o.price * float64(o.hosts)
	}
	if a.count[b.offer] < a.bought(b.offer) {
		return o.price / unbounded
	}
	return o.price * float64(o.hosts) / float64(min(o.hosts, a.repeats(b.loads)))
}

// outranks compares two filled new nodes. Accelerator work goes first, so that other work can use the CPUs beside it.
func (a *attempt) outranks(x, y *bin) bool {
	ox, oy := &a.offers[x.offer], &a.offers[y.offer]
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
	gainX, gainY := a.worth(x.loads)*a.typeBias[x.offer], a.worth(y.loads)*a.typeBias[y.offer]
	first, second := [2]float64{gainX / a.priceOfNext(x), gainY / a.priceOfNext(y)}, [2]float64{gainX, gainY}
	if a.style.preferBig {
		first, second = second, first
	}
	if exceeds(first[0], first[1]) || exceeds(first[1], first[0]) {
		return first[0] > first[1]
	}
	return exceeds(second[0], second[1])
}

// fillNew returns a new bin with as much of the works as it takes, without lowering todo.
func (l *backlog) fillNew(offer int, leeway *leeway) *bin {
	b := l.newBin(offer)
	l.setLead(b, l.offers[offer].head != nil && l.openLeads(offer, l.reach(offer, leeway)) > 0)
	if b.lead {
		// Work that any host can take must not crowd out that which only this one can.
		l.fillFirst(b, l.forLeads(offer))
		l.setLead(b, len(b.loads) > 0)
	}
	l.fill(b)
	l.take(b.loads, -1)
	return b
}
