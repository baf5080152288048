package packing

import "slices"

// gaps finds the bins that have room, where many works each look for it in turn. With few works, all bins are tried.
type gaps struct {
	// free and spare sieve the existing nodes by each ledger, and added the new ones. Each is made when first needed.
	free, spare, added *sieve
	// touched has the bins on which the group in hand has put work.
	touched []*bin
	least   vector
}

// A gapWant is what a bin must have to take any of some works.
type gapWant struct {
	least           vector
	requested       bool
	onNodes, offers marks
	// homes is sorted, and has all nodes that will do if particular is set.
	homes      []int
	particular bool
}

// wantOf's answer holds until it is called again.
func (a *attempt) wantOf(works []int) gapWant {
	first := &a.works[works[0]]
	a.gaps.least = append(a.gaps.least[:0], first.need...)
	w := gapWant{least: a.gaps.least, requested: first.Kind == Requested, particular: true}
	for _, index := range works {
		each := &a.works[index]
		for d, amount := range each.need {
			w.least[d] = min(w.least[d], amount)
		}
		w.onNodes, w.offers = w.onNodes|each.onNodes, w.offers|each.onOffers
		w.homes, w.particular = append(w.homes, each.homes...), w.particular && each.particular
	}
	slices.Sort(w.homes)
	return w
}

// markHomes notes for each work the rows, the offers and, if it is particular, the nodes that accept it.
func (m *model) markHomes(rows []*row) {
	for w := range m.works {
		each := &m.works[w]
		for _, r := range rows {
			if r.accepts[w] {
				each.onNodes |= r.mark
			}
		}
		for offer := range m.offers {
			if m.offers[offer].filter.accepts(w) {
				each.onOffers |= markOf(offer)
			}
		}
	}
	for i, filter := range m.filters {
		for _, w := range filter.own {
			m.works[w].homes = append(m.works[w].homes, i)
			m.works[w].onNodes |= filter.general.mark
		}
	}
}

// nextExisting returns the first position in the order, from one on, that may have what is wanted, or else its length.
func (a *attempt) nextExisting(from int, w *gapWant) int {
	ledger := func(b *bin) vector { return b.free }
	index := &a.gaps.free
	if w.requested {
		ledger, index = func(b *bin) vector { return b.spare }, &a.gaps.spare
	}
	if !a.many() {
		for from < len(a.order) && (a.order[from].fate != Kept || !covers(ledger(a.order[from]), w.least)) {
			from++
		}
		return from
	}
	if w.particular {
		at, _ := slices.BinarySearch(w.homes, from)
		for _, node := range w.homes[at:] {
			if a.existing[node].fate == Kept {
				return node
			}
		}
		return len(a.order)
	}
	if *index == nil {
		*index = a.newSieve(len(a.existing), func(node int) (vector, marks) {
			if b := &a.existing[node]; b.fate == Kept && covers(ledger(b), a.smallest) {
				return ledger(b), b.filter.general.mark
			}
			return nil, 0
		})
	}
	return (*index).find(&want{first: from, end: len(a.order), least: w.least, marks: w.onNodes})
}

// nextAdded is nextExisting for the new bins before an end. It may be used only while scheduling.
func (a *attempt) nextAdded(from, end int, w *gapWant) int {
	if !a.many() || w.requested {
		return from
	}
	if a.gaps.added == nil {
		a.gaps.added = a.newSieve(len(a.added), func(position int) (vector, marks) {
			if b := a.added[position]; b.copies > 0 && covers(b.free, a.smallest) {
				return b.free, markOf(b.offer)
			}
			return nil, 0
		})
		for position, b := range a.added {
			b.position = position
		}
	}
	return a.gaps.added.find(&want{first: from, end: end, least: w.least, marks: w.offers})
}

// reopened must be called for a bin that is new or has more room than it had.
func (a *attempt) reopened(b *bin) {
	if b.node < 0 && a.gaps.added != nil && b.position >= 0 {
		a.gaps.added.raise(b.position)
	}
	if b.node >= 0 && a.gaps.free != nil {
		a.gaps.free.raise(b.node)
	}
	if b.node >= 0 && a.gaps.spare != nil {
		a.gaps.spare.raise(b.node)
	}
}

// touch notes a bin that may have taken work.
func (a *attempt) touch(b *bin) {
	if a.scheduling && a.many() {
		a.gaps.touched = append(a.gaps.touched, b)
	}
}
