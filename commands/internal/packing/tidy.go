package packing

import "slices"

const (
	// tailSize is how many of the emptiest new nodes are worth rearranging.
	tailSize = 8
	// tidyEffort bounds the fits that one round of tidying spends on savings.
	tidyEffort = 400_000
)

// tidy improves a packing until nothing helps, and reports whether it changed anything.
func (a *attempt) tidy() bool {
	changed := a.dropEmpty(slices.Clone(a.added))
	// Moving work only uses room up, so the nodes before the first that had room for a work need not be tried again.
	firstGaps := make([]int, len(a.works))
	for limit := a.effort + tidyEffort; ; changed = true {
		if a.effort < limit && (a.emptyOne(firstGaps) || a.cheapenTail()) {
			continue
		}
		clear(firstGaps)
		if !a.moveOffAccelerators() && !a.release() {
			return changed
		}
	}
}

// dropEmpty drops those of some bins that are new and hold nothing, unless min_workers calls for them.
func (a *attempt) dropEmpty(bins []*bin) (dropped bool) {
	for _, b := range bins {
		if b.node >= 0 || len(b.loads) > 0 {
			continue
		}
		if copies := min(b.copies, a.surplus(b.offer)); copies > 0 {
			a.drop(b, copies)
			dropped = true
		}
	}
	return dropped
}

// tail returns the emptiest new nodes that min_workers does not call for. A bin of several copies stands in it twice.
func (a *attempt) tail() []*bin {
	tail, uses := make([]*bin, 0, tailSize+1), make([]float64, 0, tailSize+1)
	for _, b := range a.added {
		use := a.worth(b.loads) / a.offers[b.offer].price
		for range min(b.copies, a.surplus(b.offer), 2) {
			a.effort++
			at := len(uses)
			for at > 0 && use < uses[at-1] {
				at--
			}
			if kept := min(len(tail)+1, tailSize); at < kept {
				tail, uses = slices.Insert(tail, at, b)[:kept], slices.Insert(uses, at, use)[:kept]
			}
		}
	}
	return tail
}

// emptyOne does without a new node whose work fits in the gaps on the others.
func (a *attempt) emptyOne(firstGaps []int) bool {
	for _, source := range slices.Compact(a.tail()) {
		if a.spread(source, firstGaps) {
			a.drop(source, 1)
			return true
		}
	}
	return false
}

// spread moves the work of one copy of a new bin to the other bins: all of it, or none.
func (a *attempt) spread(source *bin, firstGaps []int) bool {
	for _, load := range source.loads {
		gap := &firstGaps[load.Work]
		for *gap < len(a.order) && !a.fits(a.order[*gap], load.Work) {
			*gap++
		}
	}
	type change struct {
		to   *bin
		load Load
	}
	var changes []change
	// split holds, for each copy of a new bin that took work, the bin that it came from.
	var split [][2]*bin
	for _, load := range source.loads {
		put := func(b *bin) {
			if count := min(load.Count, a.room(b, load.Work)); count > 0 {
				a.add(b, load.Work, count)
				changes = append(changes, change{b, Load{load.Work, count}})
				load.Count -= count
			}
		}
		for i := 0; i < len(split) && load.Count > 0; i++ {
			put(split[i][1])
		}
		a.effort += firstGaps[load.Work]
		for i := firstGaps[load.Work]; i < len(a.order) && load.Count > 0; i++ {
			if a.order[i].fate == Kept {
				put(a.order[i])
			}
		}
		for _, b := range a.added {
			for load.Count > 0 && (b.copies > 1 || (b.copies == 1 && b != source)) && a.fits(b, load.Work) {
				b.copies--
				split = append(split, [2]*bin{b, b.one()})
				put(split[len(split)-1][1])
			}
		}
		if load.Count > 0 {
			for _, c := range changes {
				a.add(c.to, c.load.Work, -c.load.Count)
			}
			for _, pair := range split {
				pair[0].copies++
			}
			return false
		}
	}
	for _, pair := range split {
		a.added = append(a.added, pair[1])
	}
	a.added = slices.DeleteFunc(a.added, func(b *bin) bool { return b.copies == 0 })
	return true
}

// cheapenTail replaces one or two new nodes with cheaper ones of a single type.
func (a *attempt) cheapenTail() bool {
	tail := a.tail()
	for i, b := range tail {
		if (i == 0 || tail[i-1] != b) && a.cheapen(b) {
			return true
		}
	}
	for i, b := range tail {
		for _, other := range tail[i+1:] {
			if (b.offer != other.offer || a.surplus(b.offer) > 1) && a.cheapen(b, other) {
				return true
			}
		}
	}
	return false
}

func (a *attempt) cheapen(old ...*bin) bool {
	var saved float64
	rank := a.offers[old[0].offer].Rank
	for i, b := range old {
		count := a.count[b.offer]
		if i > 0 && old[0].offer == b.offer {
			count--
		}
		if !a.ridesWithLeads(b) {
			saved += a.price(b.offer, count) - a.price(b.offer, count-1)
		}
		rank = max(rank, a.offers[b.offer].Rank)
	}
	for offer := range a.offers {
		o := &a.offers[offer]
		if o.Rank < rank || (o.hosts > 1 && slices.ContainsFunc(old, func(b *bin) bool { return b.offer == offer })) {
			continue
		}
		most := int(min(saved/o.price, tailSize)) / o.hosts * o.hosts
		if most > 0 && !exceeds(saved, a.price(offer, most)) {
			most -= o.hosts
		}
		if most > 0 && a.replace(old, offer, most) {
			return true
		}
	}
	return false
}

// replace swaps one copy of each old bin for at most `most` hosts from an offer, if those hold the same work.
func (a *attempt) replace(old []*bin, offer, most int) bool {
	bins, fit := a.repack(old, offer, min(most, a.openAfter(old, offer)))
	if !fit || a.wouldWaste(bins, old) {
		return false
	}
	for _, b := range old {
		a.drop(b, 1)
	}
	for _, b := range bins {
		a.keep(b)
	}
	return true
}

// wouldWaste judges new bins once the old ones are gone, as that may bring a plain type below its limit.
func (a *attempt) wouldWaste(bins, old []*bin) bool {
	defer a.setAside(old)()
	return slices.ContainsFunc(bins, a.wastesAccelerators)
}

// repack puts the work of some bins, first fit, on at most `most` new hosts from an offer.
func (a *attempt) repack(old []*bin, offer, most int) (bins []*bin, fit bool) {
	var loads []Load
	for _, b := range old {
		for _, load := range b.loads {
			a.effort++
			if most == 0 || !a.holds(offer, load.Work) {
				return nil, false
			}
		}
		loads = append(loads, b.loads...)
	}
	for len(loads) > 0 && len(bins) < most {
		b := a.newBin(offer)
		for i := range loads {
			if count := min(loads[i].Count, a.room(b, loads[i].Work)); count > 0 {
				a.add(b, loads[i].Work, count)
				loads[i].Count -= count
			}
		}
		if len(b.loads) == 0 {
			break
		}
		bins, loads = append(bins, b), slices.DeleteFunc(loads, func(l Load) bool { return l.Count == 0 })
	}
	return bins, len(loads) == 0
}
