package packing

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// leeway is the units with no work planned for them that could be displaced: removed to make room under a limit.
type leeway struct {
	// out marks the units that have been displaced or given work since. All before first are out. places has each
	// unit's position, if the leeway is shared by many groups.
	units  []*unit
	places map[*unit]int
	out    []bool
	first  int
	// slots is how many the others take, and byType counts their hosts.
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
		l.units, l.out = append(l.units, u), append(l.out, true)
		a.setOut(l, len(l.units)-1, false)
		if u.typ != NoType {
			have[u.typ] -= u.counted
		}
	}
	return l
}

// leewayFor returns the leeway for the phase of a work. Many groups in a row share one, which is kept up to date.
func (a *attempt) leewayFor(w int) *leeway {
	if !a.many() || a.works[w].Kind != Bundle {
		return a.leeway()
	}
	if a.lasting == nil && a.displacing && len(a.yielding) > 0 {
		a.lasting = a.leeway()
		a.lasting.places = make(map[*unit]int, len(a.lasting.units))
		for place, u := range a.lasting.units {
			a.lasting.places[u] = place
		}
	}
	return a.lasting
}

// reviewLeeway must be called for a node whose work or fate has changed.
func (a *attempt) reviewLeeway(node int) {
	if a.lasting == nil {
		return
	}
	u := a.unitOf[node]
	if place, listed := a.lasting.places[u]; listed {
		a.setOut(a.lasting, place, a.existing[u.first].fate != Kept || a.loaded(u))
	}
}

func (a *attempt) setOut(l *leeway, place int, out bool) {
	if l.out[place] == out {
		return
	}
	u, sign := l.units[place], 1
	if out {
		sign = -1
	}
	l.out[place], l.first, l.slots = out, min(l.first, place), l.slots+sign*u.slots
	a.charge(l.caps, u.typ, sign*u.hosts)
	if u.typ != NoType {
		l.byType[u.typ] += sign * u.size
	}
	for l.first < len(l.out) && l.out[l.first] {
		l.first++
	}
}

// reach is like open, but counts the places that may be taken from other units. The leeway may be nil.
func (a *attempt) reach(offer int, l *leeway) int {
	if o := &a.offers[offer]; l != nil && o.Displaces {
		return a.openWithin(offer, min(a.hostsIn(o.Type, a.slots+l.slots), a.affordable(offer, l)), l.byType[o.Type])
	}
	return a.open(offer)
}

// keepDisplacing is keep for a bin within reach.
func (a *attempt) keepDisplacing(b *bin, l *leeway) {
	a.keep(b)
	if l == nil || !a.offers[b.offer].Displaces {
		return
	}
	typ := a.offers[b.offer].Type
	displace := func(short func() bool, helps func(*unit) bool) {
		for place := l.first; place < len(l.units) && short(); place++ {
			if u := l.units[place]; !l.out[place] && helps(u) {
				a.setFate(u, Displaced)
				a.setOut(l, place, true)
				a.displaced = append(a.displaced, u)
			}
		}
	}
	displace(func() bool { return a.rooms[typ] < 0 }, func(u *unit) bool { return u.typ == typ })
	displace(a.overdrawn, func(u *unit) bool { return a.relieves(u, typ) })
	displace(func() bool { return a.slots < 0 }, func(*unit) bool { return true })
}

// reinstate takes back the displacements, from position first on, that have turned out to be needless. It reports
// whether there were any.
func (a *attempt) reinstate(first int) bool {
	before, buys := len(a.displaced), slices.ContainsFunc(a.count, func(hosts int) bool { return hosts > 0 })
	for i := before - 1; i >= first; i-- {
		u := a.displaced[i]
		within := a.slots >= u.slots && (u.typ == NoType || a.rooms[u.typ] >= u.size) && a.affordsAgain(u)
		if within || !buys {
			a.setFate(u, Kept)
			a.displaced = slices.Delete(a.displaced, i, i+1)
		}
	}
	return len(a.displaced) < before
}

// undoSwaps keeps each displaced node that could take the work of a new one, in that one's stead.
func (a *attempt) undoSwaps() {
	if len(a.displaced) == 0 {
		return
	}
	byType := map[int][]*bin{}
	for _, b := range a.added {
		byType[a.offers[b.offer].Type] = append(byType[a.offers[b.offer].Type], b)
	}
	a.displaced = slices.DeleteFunc(a.displaced, func(u *unit) bool {
		for _, b := range byType[u.typ] {
			if u.hosts == 1 && b.copies > 0 && a.surplus(b.offer) > 0 && a.addAll(&a.existing[u.first], b.loads) {
				a.drop(b, 1)
				a.setFate(u, Kept)
				return true
			}
		}
		return false
	})
}
