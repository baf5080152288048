package packing

import "slices"

func (m *model) findPlainOffers() {
	if !slices.ContainsFunc(m.offers, func(o offer) bool { return o.spared }) {
		return
	}
	slots := max(1, m.Slots)
	for _, u := range m.yielding {
		slots += u.slots
	}
	for offer, o := range m.offers {
		for w := range m.works {
			if !o.spared && !o.Unreliable && o.hosts <= m.hostsIn(o.Type, slots) &&
				m.holds(offer, w) && !m.outgrows(w, offer) {
				m.works[w].plain = append(m.works[w].plain, offer)
			}
		}
	}
}

// outgrows reports whether a group's bundles would not fit even if every place in the cluster went to one offer.
func (m *model) outgrows(w, offer int) bool {
	if m.works[w].Kind != Bundle {
		return false
	}
	each, left := m.room(m.newBin(offer), w), m.works[w].Count
	for i := 0; i < len(m.Nodes) && left > 0; i++ {
		empty := bin{node: i, free: m.ofNode(m.total, i), filter: m.filters[i]}
		if m.Nodes[i].Type == NoType {
			left -= m.room(&empty, w)
		} else {
			left -= each
		}
	}
	slots := m.hostsIn(m.offers[offer].Type, max(0, m.Slots))
	// The cap at one node a bundle keeps the product from overflowing.
	return left > each*min(slots, left)
}

// entitled reports whether a work may have an accelerator node. It may if no plain type (one without accelerators) that
// is below its own limit could take it.
func (a *attempt) entitled(w int) bool {
	return !slices.ContainsFunc(a.works[w].plain, func(offer int) bool { return a.openWithin(offer, unbounded, 0) > 0 })
}

// wastesAccelerators reports whether a new node has accelerators, and no work that is entitled to them.
func (a *attempt) wastesAccelerators(b *bin) bool {
	o := &a.offers[b.offer]
	serves := func(b *bin) bool {
		return slices.ContainsFunc(b.loads, func(l Load) bool { return a.entitled(l.Work) })
	}
	if !o.spared || serves(b) {
		return false
	}
	if o.hosts == 1 {
		return b.copies > 0
	}
	// The other hosts of a replica are paid for anyway.
	needed, others := 0, b.copies
	for _, other := range a.added {
		switch {
		case other.offer != b.offer || other == b:
		case serves(other):
			needed += other.copies
		default:
			others += other.copies
		}
	}
	return needed+others > max(o.whole(needed), a.leads[b.offer]*o.hosts)
}

// moveOffAccelerators moves the work of a new accelerator node that needs none to a plain type, whatever that costs.
func (a *attempt) moveOffAccelerators() bool {
	for _, b := range a.added {
		if a.surplus(b.offer) <= 0 || !a.wastesAccelerators(b) {
			continue
		}
		cheapest, least := -1, 0.0
		for offer, o := range a.offers {
			if o.spared || o.Unreliable {
				continue
			}
			bins, fit := a.repack([]*bin{b}, offer, a.openAfter([]*bin{b}, offer))
			if price := a.price(offer, len(bins)); fit && (cheapest < 0 || price < least) {
				cheapest, least = offer, price
			}
		}
		if cheapest >= 0 {
			return a.replace([]*bin{b}, cheapest, unbounded)
		}
	}
	return false
}

// spareAccelerators limits the new accelerator nodes to those that the entitled work would get alone. Where slots
// are short, merit by itself would buy more or larger ones, because they serve more plain work too.
func spareAccelerators(best *attempt) *attempt {
	rides := func(b *bin) bool {
		plain := func(l Load) bool { return !best.entitled(l.Work) }
		return best.offers[b.offer].spared && best.surplus(b.offer) > 0 && slices.ContainsFunc(b.loads, plain)
	}
	if !best.outOfSlots || !slices.ContainsFunc(best.added, rides) {
		return best
	}
	alone := best.Problem
	alone.Works = slices.Clone(alone.Works)
	for w := range alone.Works {
		if !best.entitled(w) {
			alone.Works[w].Count = 0
		}
	}
	lean := newModel(alone).search()
	if !exceeds(best.spentOnAccelerators(), lean.spentOnAccelerators()) {
		return best
	}
	held := best.Problem
	held.Offers = slices.Clone(held.Offers)
	for offer, o := range best.offers {
		if o.spared {
			held.Offers[offer].Most = lean.bought(offer)
		}
	}
	thrifty := newModel(held).search()
	servesLess := false
	for w := range best.works {
		if thrifty.todo[w] > best.todo[w] && best.entitled(w) {
			return best
		}
		servesLess = servesLess || thrifty.todo[w] > best.todo[w]
	}
	if servesLess {
		return thrifty
	}
	return better(thrifty, best)
}

func (a *attempt) spentOnAccelerators() (sum float64) {
	for offer, o := range a.offers {
		if o.spared {
			sum += a.price(offer, a.bought(offer))
		}
	}
	return sum
}
