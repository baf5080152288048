package packing

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// affordable returns how many hosts from an offer the caps have room for, with what a leeway, if any, would free.
func (a *attempt) affordable(offer int, l *leeway) int {
	hosts := events.Amount(unbounded)
	for c, each := range a.Types[a.offers[offer].Type].Takes {
		left := a.caps[c]
		if l != nil {
			left += l.caps[c]
		}
		if each > 0 {
			hosts = min(hosts, max(0, left/each))
		}
	}
	return int(hosts)
}

// charge adds to each of some amounts what hosts of a type take of that cap. The type may be NoType.
func (m *model) charge(amounts []events.Amount, typ, hosts int) {
	for c := 0; typ != NoType && c < len(amounts); c++ {
		amounts[c] += m.Types[typ].Takes[c] * events.Amount(hosts)
	}
}

func (a *attempt) overdrawn() bool {
	return slices.ContainsFunc(a.caps, func(left events.Amount) bool { return left < 0 })
}

// relieves reports whether a unit takes some of a cap that new hosts of a type have overdrawn.
func (a *attempt) relieves(u *unit, typ int) bool {
	for c := 0; u.typ != NoType && c < len(a.caps); c++ {
		if a.caps[c] < 0 && a.Types[typ].Takes[c] > 0 && a.Types[u.typ].Takes[c] > 0 {
			return true
		}
	}
	return false
}

// affordsAgain reports whether a displaced unit could stay beside the new nodes.
func (a *attempt) affordsAgain(u *unit) bool {
	a.charge(a.caps, u.typ, -u.hosts)
	defer a.charge(a.caps, u.typ, u.hosts)
	for offer, count := range a.count {
		if count > 0 && a.relieves(u, a.offers[offer].Type) {
			return false
		}
	}
	return true
}
