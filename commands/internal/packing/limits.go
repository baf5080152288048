package packing

import (
	"math"
	"slices"
)

const unbounded = math.MaxInt32

// open returns how many more hosts may be added from an offer.
func (a *attempt) open(offer int) int {
	return a.openWithin(offer, min(a.hostsIn(a.offers[offer].Type, a.slots), a.affordable(offer, nil)), 0)
}

// openWithin is open with slots for some hosts, and with extra room under the type's own limit.
// The empty hosts of a replica that is already bought need neither.
func (a *attempt) openWithin(offer, slots, extra int) int {
	o := &a.offers[offer]
	bought := a.bought(offer)
	room := min(slots, a.rooms[o.Type]+extra, o.Most-bought)
	emptyHosts, newUnits := bought-a.count[offer], max(0, room)/o.hosts
	return emptyHosts + newUnits*o.hosts
}

// buy changes the number of new hosts that are like a bin.
func (a *attempt) buy(b *bin, hosts int) {
	o, before := &a.offers[b.offer], a.bought(b.offer)
	a.count[b.offer] += hosts
	if b.lead {
		a.leads[b.offer] += hosts
	}
	change := a.bought(b.offer) - before
	a.slots -= a.slotsFor(o.Type, change)
	a.rooms[o.Type] -= change
	a.charge(a.caps, o.Type, -change)
}

// keep makes a new bin part of the plan.
func (a *attempt) keep(b *bin) {
	b.position, a.added = len(a.added), append(a.added, b)
	a.buy(b, b.copies)
	a.reopened(b)
	a.touch(b)
}

// drop takes some copies of a new bin out of the plan.
func (a *attempt) drop(b *bin, copies int) {
	a.buy(b, -copies)
	b.copies -= copies
	if b.copies == 0 && !a.scheduling {
		a.added = slices.DeleteFunc(a.added, func(other *bin) bool { return other == b })
	}
}

// surplus returns how many of an offer's new hosts min_workers does not call for.
func (a *attempt) surplus(offer int) int { return a.count[offer] - a.offers[offer].forMinimum }

// openAfter returns how many hosts could be added from an offer in place of one copy of each old bin.
func (a *attempt) openAfter(old []*bin, offer int) int {
	defer a.setAside(old)()
	return a.open(offer)
}

// setAside counts the room as if one copy of each bin were dropped, until restore is called.
func (a *attempt) setAside(bins []*bin) (restore func()) {
	shift := func(by int) {
		for _, b := range bins {
			a.buy(b, by)
		}
	}
	shift(-1)
	return func() { shift(1) }
}
