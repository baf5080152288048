package packing

import (
	"math"
	"slices"
)

// A bin is an existing node, or some alike new ones, and the work planned for each.
type bin struct {
	// node is the index of an existing node, or else -1, and kind that of the offer.
	node   int
	kind   int
	copies int
	// Requested work draws on spare, and the rest on free.
	free, spare vector
	accepts     []bool
	loads       []Load
	fate        Fate
	// lead says that a new one is the first host of a slice.
	lead bool
}

func (m *model) newBin(kind int) *bin {
	o := &m.offers[kind]
	both := slices.Concat(o.capacity, o.capacity)
	free, spare := both[:len(m.dims)], both[len(m.dims):]
	b := &bin{node: -1, kind: kind, copies: 1, free: free, spare: spare, accepts: o.accepts, lead: true}
	m.setLead(b, false)
	return b
}

// one returns a single copy of a bin that shares nothing with it.
func (b *bin) one() *bin {
	both := slices.Concat(b.free, b.spare)
	single := *b
	single.copies, single.loads = 1, slices.Clone(b.loads)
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
	if !b.accepts[index] || !covers(b.ledger(w), w.need) {
		return false
	}
	return (!w.Spread && w.device < 0) || m.specialRoom(b, w) > 0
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

// specialRoom is the limit that spreading and single devices set, whatever the pooled amounts allow.
func (m *model) specialRoom(b *bin, w *work) int64 {
	room := int64(math.MaxInt32)
	if w.Spread {
		sameGroup := func(l Load) bool { return m.works[l.Work].Spread && m.works[l.Work].Group == w.Group }
		if slices.ContainsFunc(b.loads, sameGroup) {
			return 0
		}
		room = 1
	}
	if w.device >= 0 {
		room = min(room, m.deviceRoom(b, w))
	}
	return room
}

// add puts copies of a work on a bin, or with a negative count takes them off.
func (m *model) add(b *bin, index, count int) {
	w := &m.works[index]
	left := b.ledger(w)
	for d, amount := range w.need {
		left[d] -= amount * int64(count)
	}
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
func (m *model) addAll(b *bin, loads []Load) bool {
	for i, load := range loads {
		if m.room(b, load.Work) < load.Count {
			m.removeAll(b, loads[:i])
			return false
		}
		m.add(b, load.Work, load.Count)
	}
	return true
}

func (m *model) removeAll(b *bin, loads []Load) {
	for _, load := range loads {
		m.add(b, load.Work, -load.Count)
	}
}

func (m *model) worth(loads []Load) float64 {
	var sum float64
	for _, load := range loads {
		sum += float64(m.works[load.Work].worth * float64(load.Count))
	}
	return sum
}
