package packing

import (
	"maps"
	"math"
	"slices"
)

// A bin is an existing node, or some alike new ones, and the work planned for each.
type bin struct {
	// node is the index of an existing node. For a new one it is -1, and offer is the index of its offer.
	node   int
	offer  int
	copies int
	// Requested work draws on spare, which starts at the node's total. All other work draws on free.
	free, spare vector
	rare        rareUse
	filter      *filter
	loads       []Load
	fate        Fate
	// lead says that a new one is the first host of a slice.
	lead bool
	// position is its place among the new bins, while they are sieved.
	position int
}

func (m *model) newBin(offer int) *bin {
	o := &m.offers[offer]
	both := slices.Concat(o.capacity, o.capacity)
	free, spare := both[:len(m.dims)], both[len(m.dims):]
	b := &bin{node: -1, offer: offer, copies: 1, free: free, spare: spare, filter: o.filter, lead: true, position: -1}
	m.setLead(b, false)
	return b
}

// one returns a single copy of a bin that shares nothing with it.
func (b *bin) one() *bin {
	both := slices.Concat(b.free, b.spare)
	single := *b
	single.copies, single.loads, single.rare, single.position = 1, slices.Clone(b.loads), maps.Clone(b.rare), -1
	single.free, single.spare = both[:len(b.free)], both[len(b.free):]
	return &single
}

func (b *bin) ledger(w *work) vector {
	if w.Kind == Requested {
		return b.spare
	}
	return b.free
}

func (m *model) fits(b *bin, index int) bool {
	m.effort++
	w := &m.works[index]
	if !covers(b.ledger(w), w.need) || !b.filter.accepts(index) {
		return false
	}
	return (!w.Spread && w.device < 0 && len(w.rare) == 0) || m.specialRoom(b, w) > 0
}

// room returns how many more copies of a work fit.
func (m *model) room(b *bin, index int) int {
	if !m.fits(b, index) {
		return 0
	}
	w := &m.works[index]
	room, left := m.specialRoom(b, w), b.ledger(w)
	for d, amount := range w.need {
		if amount > 0 {
			room = min(room, left[d]/amount)
		}
	}
	return int(room)
}

// specialRoom is the limit that spreading, single devices and rare resources set, whatever the pooled amounts allow.
func (m *model) specialRoom(b *bin, w *work) int64 {
	room := int64(math.MaxInt32)
	if w.Spread {
		if m.hasOfGroup(b, w.Group) {
			return 0
		}
		room = 1
	}
	if w.device >= 0 {
		room = min(room, m.deviceRoom(b, w))
	}
	if len(w.rare) > 0 {
		room = min(room, m.rareRoom(b, w))
	}
	return room
}

// hasOfGroup reports whether a bin holds a bundle of a group that is spread.
func (m *model) hasOfGroup(b *bin, group int) bool {
	ofGroup := func(l Load) bool { return m.works[l.Work].Spread && m.works[l.Work].Group == group }
	return slices.ContainsFunc(b.loads, ofGroup)
}

// add puts copies of a work on a bin, or with a negative count takes them off.
func (a *attempt) add(b *bin, index, count int) {
	w := &a.works[index]
	left := b.ledger(w)
	for d, amount := range w.need {
		left[d] -= amount * int64(count)
	}
	b.takeRare(w, count)
	b.addLoad(index, count)
	if count < 0 {
		a.reopened(b)
	}
	if b.node >= 0 {
		a.reviewLeeway(b.node)
	}
}

func (b *bin) addLoad(index, count int) {
	for i := range b.loads {
		if b.loads[i].Work == index {
			b.loads[i].Count += count
			if b.loads[i].Count == 0 {
				b.loads = slices.Delete(b.loads, i, i+1)
			}
			return
		}
	}
	b.loads = append(b.loads, Load{Work: index, Count: count})
}

// addAll puts all of the loads on a bin, or none.
func (a *attempt) addAll(b *bin, loads []Load) bool {
	for i, load := range loads {
		if a.room(b, load.Work) < load.Count {
			a.removeAll(b, loads[:i])
			return false
		}
		a.add(b, load.Work, load.Count)
	}
	return true
}

func (a *attempt) removeAll(b *bin, loads []Load) {
	for _, load := range loads {
		a.add(b, load.Work, -load.Count)
	}
}

func (m *model) worth(loads []Load) float64 {
	var sum float64
	for _, load := range loads {
		sum += float64(m.works[load.Work].worth * float64(load.Count))
	}
	return sum
}
