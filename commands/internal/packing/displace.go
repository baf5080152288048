package packing

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// leeway is the empty units that could give up their places.
type leeway struct {
	units []*unit
	// slots is how many they take, and byType counts their hosts.
	slots  int
	byType []int
	// caps is what they take of each.
	caps []events.Amount
}

func (a *attempt) leeway() *leeway {
	if !a.displacing || len(a.yielding) == 0 {
		return nil
	}
	l := &leeway{byType: make([]int, len(a.Types)), caps: make([]events.Amount, len(a.caps))}
	have := slices.Clone(a.have)
	a.effort += len(a.yielding)
	for _, u := range a.yielding {
		if most := a.style.mostDisplaced; most > 0 && len(a.displaced)+len(l.units) >= most {
			break
		}
		if a.existing[u.first].fate != Kept || a.loaded(u) || a.forMinimum(u, have) {
			continue
		}
		l.units, l.slots = append(l.units, u), l.slots+u.slots
		a.charge(l.caps, u.typ, u.hosts)
		if u.typ != NoType {
			l.byType[u.typ] += u.size
			have[u.typ] -= u.counted
		}
	}
	return l
}

// reach is like open, but counts the places that may be taken from other units. The leeway may be nil.
func (a *attempt) reach(kind int, l *leeway) int {
	if o := &a.offers[kind]; l != nil && o.Displaces {
		return a.openWithin(kind, min(a.hostsIn(o.Type, a.slots+l.slots), a.affordable(kind, l)), l.byType[o.Type])
	}
	return a.open(kind)
}

// keepDisplacing is keep for a bin within reach.
func (a *attempt) keepDisplacing(b *bin, l *leeway) {
	a.keep(b)
	if l == nil || !a.offers[b.kind].Displaces {
		return
	}
	typ := a.offers[b.kind].Type
	displace := func(needed func(*unit) bool) {
		l.units = slices.DeleteFunc(l.units, func(u *unit) bool {
			if !needed(u) {
				return false
			}
			a.settle(u, Displaced)
			a.displaced, l.slots = append(a.displaced, u), l.slots-u.slots
			a.charge(l.caps, u.typ, -u.hosts)
			if u.typ != NoType {
				l.byType[u.typ] -= u.size
			}
			return true
		})
	}
	displace(func(u *unit) bool { return a.rooms[typ] < 0 && u.typ == typ })
	displace(func(u *unit) bool { return a.relieves(u, typ) })
	displace(func(*unit) bool { return a.slots < 0 })
}

// reinstate takes back the displacements that have turned out to be needless, and reports whether there were any.
func (a *attempt) reinstate() bool {
	before := len(a.displaced)
	for i := before - 1; i >= 0; i-- {
		u := a.displaced[i]
		within := a.slots >= u.slots && (u.typ == NoType || a.rooms[u.typ] >= u.size) && a.affordsAgain(u)
		if within || len(a.added) == 0 {
			a.settle(u, Kept)
			a.displaced = slices.Delete(a.displaced, i, i+1)
		}
	}
	return len(a.displaced) < before
}

// undoSwaps keeps each displaced node that could take the work of a new one, in that one's stead.
func (a *attempt) undoSwaps() {
	a.displaced = slices.DeleteFunc(a.displaced, func(u *unit) bool {
		for _, b := range a.added {
			o := &a.offers[b.kind]
			if u.hosts == 1 && o.Type == u.typ && a.surplus(b.kind) > 0 && a.addAll(&a.existing[u.first], b.loads) {
				a.drop(b, 1)
				a.settle(u, Kept)
				return true
			}
		}
		return false
	})
}
