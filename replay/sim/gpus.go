package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// devices are a node's single GPUs. The zero value limits nothing, which leaves it to the pooled amounts.
type devices struct {
	tracked bool
	empty   int
	// shared has the use of each device that runs fractions. A zero is a vacant entry, and no device.
	shared []events.Amount
}

func devicesOf(total events.Resources) devices {
	gpus := total.Get(events.GPU)
	return devices{tracked: gpus%events.One == 0, empty: int(gpus / events.One)}
}

// room returns how many copies of a need fit.
func (d *devices) room(need events.Amount) int {
	switch {
	case !d.tracked || need == 0:
		return mostWork
	case need >= events.One:
		return d.empty / int(need/events.One)
	}
	room := min(d.empty, mostWork) * int(events.One/need)
	for _, used := range d.shared {
		if used > 0 {
			room += int((events.One - used) / need)
		}
	}
	return room
}

// take uses up a need that fits. It puts a fraction on the fullest device with room, and returns that one's entry.
func (d *devices) take(need events.Amount) int {
	if !d.tracked || need == 0 || need >= events.One {
		d.empty -= int(need / events.One)
		return -1
	}
	best := -1
	for i, used := range d.shared {
		if used > 0 && used+need <= events.One && (best < 0 || used > d.shared[best]) {
			best = i
		}
	}
	if best < 0 {
		d.empty--
		best = slices.Index(d.shared, 0)
		if best < 0 {
			best, d.shared = len(d.shared), append(d.shared, 0)
		}
	}
	d.shared[best] += need
	return best
}

// give undoes a take.
func (d *devices) give(need events.Amount, entry int) {
	if entry < 0 {
		d.empty += int(need / events.One)
		return
	}
	d.shared[entry] -= need
	if d.shared[entry] == 0 {
		d.empty++
	}
}
