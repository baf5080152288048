package packing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/events"
)

const wholeDevice = int64(events.One)

// findDevices marks the works that must be fitted to single devices, as no fraction spans two: three tasks of 0.6 GPU
// need three GPUs. Where each share divides the next, such as quarters and halves, the pooled amount is exact.
func (m *model) findDevices() {
	for dim, name := range m.dims {
		if !events.IsAccelerator(name) {
			continue
		}
		shares := []int64{wholeDevice}
		for _, w := range m.works {
			if share := w.need[dim]; share > 0 && share < wholeDevice {
				shares = append(shares, share)
			}
		}
		slices.Sort(shares)
		exact := true
		for i := 1; i < len(shares); i++ {
			exact = exact && shares[i]%shares[i-1] == 0
		}
		for w := range m.works {
			if !exact && m.works[w].need[dim] > 0 {
				m.works[w].device = dim
			}
		}
	}
}

// A portion is some equal amounts: what is left on each of some devices, or what each of some tasks takes.
type portion struct{ amount, count int64 }

// portionOf gives work that needs several devices as one whole device for each.
func portionOf(need int64, copies int) portion {
	return portion{min(need, wholeDevice), int64(copies) * ((need + wholeDevice - 1) / wholeDevice)}
}

// deviceRoom counts the copies of a work that a bin's devices can still take.
func (m *model) deviceRoom(b *bin, w *work) int64 {
	var total, free int64
	if b.node < 0 {
		total = m.offers[b.offer].capacity[w.device]
		free = total
	} else {
		total, free = m.ofNode(m.total, b.node)[w.device], m.ofNode(m.free, b.node)[w.device]
	}
	if w.Kind == Requested {
		free = total
	}
	one := portionOf(w.need[w.device], 1)
	var takerSpace, gapSpace [8]portion
	takers, gaps := takerSpace[:0], appendGaps(gapSpace[:0], total, free, one.amount)
	for _, load := range b.loads {
		other := &m.works[load.Work]
		if other.device == w.device && (other.Kind == Requested) == (w.Kind == Requested) {
			takers = append(takers, portionOf(other.need[w.device], load.Count))
		}
	}
	slices.SortFunc(takers, func(x, y portion) int { return cmp.Compare(y.amount, x.amount) })
	for _, taker := range takers {
		var fit bool
		gaps, fit = take(gaps, taker)
		if !fit {
			return 0
		}
	}
	var room int64
	for _, gap := range gaps {
		room += gap.amount / one.amount * gap.count
	}
	return room / one.count
}

// appendGaps guesses what each device has left, as Ray reports only the pooled amount. If what is in use looks
// like copies of the share in question, it most likely is. Otherwise it is taken to be packed tightly.
func appendGaps(gaps []portion, total, free, share int64) []portion {
	if used := total - free; used > 0 && used%share == 0 {
		empty := append(gaps, portion{wholeDevice, total / wholeDevice})
		if left, fit := take(empty, portion{share, used / share}); fit {
			return left
		}
	}
	return append(gaps, portion{free % wholeDevice, 1}, portion{wholeDevice, free / wholeDevice})
}

// take puts tasks on the fullest devices that have room.
func take(gaps []portion, tasks portion) (left []portion, fit bool) {
	slices.SortFunc(gaps, func(x, y portion) int { return cmp.Compare(x.amount, y.amount) })
	for i := range len(gaps) {
		size := gaps[i].amount
		each := size / tasks.amount
		if each == 0 {
			continue
		}
		if filled := min(gaps[i].count, tasks.count/each); filled > 0 {
			gaps[i].count, tasks.count = gaps[i].count-filled, tasks.count-filled*each
			gaps = append(gaps, portion{size - each*tasks.amount, filled})
		}
		if tasks.count > 0 && gaps[i].count > 0 {
			gaps[i].count--
			return append(gaps, portion{size - tasks.count*tasks.amount, 1}), true
		}
	}
	return gaps, tasks.count == 0
}

// Devices returns how many empty devices of a kind some shapes take together.
func Devices(name string, shapes []events.Shape) events.Amount {
	copies := map[int64]int{}
	for _, shape := range shapes {
		copies[int64(shape.Resources.Get(name))]++
	}
	gaps := []portion{{wholeDevice, unbounded}}
	for _, need := range slices.Backward(slices.Sorted(maps.Keys(copies))) {
		if need > 0 {
			gaps, _ = take(gaps, portionOf(need, copies[need]))
		}
	}
	untouched := gaps[slices.IndexFunc(gaps, func(gap portion) bool { return gap.amount == wholeDevice })].count
	return events.Amount(unbounded-untouched) * events.One
}
