package packing

import "slices"

const (
	maxAttempts = 1200
	// attemptEffort is what an attempt costs before its first fit, and groupEffort what one of many groups does.
	attemptEffort, groupEffort = 100, 10
	// A small cluster has at most this many nodes.
	smallCluster = 40
	// A long queue has more than this many works.
	longQueue = 32
)

// search returns the best of as many attempts as the problem is worth.
func (m *model) search() *attempt {
	best := m.attempt(style{})
	if m.hasEarlier && !best.perfect() {
		// The nodes on their way were chosen for a packing that a fresh start may not find again. It also wins a
		// tie: work that loses its nodes to a newcomer is bought for twice if the newcomer's launch is refused.
		best = better(m.attempt(style{resume: true}), best)
	}
	for _, s := range best.obviousStyles() {
		if m.effort < best.budget() {
			best = better(best, m.attempt(s))
		}
	}
	for n := 1; n < m.variety() && m.effort < best.budget() && !best.perfect(); n++ {
		next := styleOf(n)
		if next.sometimes(3) {
			next.given = best.lessOne(&next)
		}
		best = better(best, m.attempt(next))
	}
	return best
}

// obviousStyles are those that perturbing the plain one is unlikely to hit on.
func (a *attempt) obviousStyles() (styles []style) {
	if a.perfect() {
		return nil
	}
	if a.hasRequest && a.crowded() {
		styles = append(styles, style{stretchRequest: true})
		for most := 1; most < 2*len(a.yielding); most *= 2 {
			styles = append(styles, style{stretchRequest: true, displaceEarly: true, mostDisplaced: most})
		}
	}
	if len(a.yielding) > 0 && (a.crowded() || len(a.displaced) > 0) {
		styles = append(styles, style{displaceEarly: true})
		// A node that holds a request may be displaced only if the new nodes hold it instead, so several counts are
		// tried.
		for most := 1; a.hasRequest && most < 2*len(a.yielding); most *= 2 {
			styles = append(styles, style{displaceEarly: true, requestLast: true, mostDisplaced: most})
		}
	}
	// A greedy choice of one host at a time misjudges the price of a replica, which depends on how full it ends up.
	// So each offer gets an attempt in which it is preferred.
	if a.Quick || slices.ContainsFunc(a.offers, func(o offer) bool { return o.hosts > 1 }) {
		for offer := range a.offers {
			styles = append(styles, style{favourite: &a.offers[offer]})
			if a.offers[offer].hosts > 1 && a.crowded() {
				// One node of a preferred type may take the place that a whole replica needs.
				styles = append(styles, style{favourite: &a.offers[offer], overRank: true})
			}
		}
	}
	return styles
}

// budget is the number of fits after which no further attempt begins. 100,000 take a few milliseconds.
func (a *attempt) budget() int {
	switch {
	case len(a.works) > longQueue && a.changesNothing():
		return 0
	case len(a.added) > 0 && len(a.Nodes) <= smallCluster:
		// A small cluster seldom launches, and one node is a large share of its bill, so a long search pays.
		return 1_500_000
	case a.crowded():
		return 400_000
	}
	return 100_000
}

// changesNothing reports whether no attempt could add or give up a node, so that all differ only in who waits.
func (a *attempt) changesNothing() bool {
	for offer := range a.offers {
		if a.count[offer] > 0 || a.open(offer) > 0 {
			return false
		}
	}
	return len(a.yielding) == 0
}

// variety is about how many attempts it takes to try what a problem allows. One work on one type has one answer.
func (m *model) variety() int {
	const perPair = 12
	if m.Quick {
		return 0
	}
	works, offers := 0, 0
	for _, w := range m.works {
		if !w.hopeless {
			works++
		}
	}
	for _, o := range m.offers {
		if m.Types[o.Type].Room > 0 {
			offers++
		}
	}
	return min(maxAttempts, perPair*(works*works*max(1, offers)-1))
}

// lessOne returns the attempt's new nodes, by offer, but for one of the emptiest, which is sometimes swapped
// for one of another offer. Filled in another order, they may hold as much for less, or more.
func (a *attempt) lessOne(s *style) []int {
	tail := a.tail()
	if len(tail) == 0 {
		return nil
	}
	counts := slices.Clone(a.count)
	offer := tail[s.next()%uint64(min(len(tail), 3))].offer
	counts[offer] = a.offers[offer].whole(counts[offer]) - a.offers[offer].hosts
	if s.sometimes(2) {
		offer = int(s.next() % uint64(len(counts)))
		counts[offer] += a.offers[offer].hosts
	}
	return counts
}

// perfect reports whether no other attempt could serve more or launch less.
func (a *attempt) perfect() bool {
	for offer := range a.offers {
		if a.surplus(offer) > 0 {
			return false
		}
	}
	return !a.crowded()
}
