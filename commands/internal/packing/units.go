package packing

import (
	"cmp"
	"slices"
)

// A unit is consecutive existing nodes that go together.
type unit struct {
	first, hosts int
	typ          int
	// slots is what it takes of the problem's, and size of its type's Room.
	slots, size int
	// counted is how many of its hosts are part of its type's Have.
	counted int
	price   float64
	spare   bool
}

func (m *model) readUnits() {
	var last *unit
	for i := range m.Nodes {
		node := &m.Nodes[i]
		if node.Retention == Fixed {
			continue
		}
		if m.unitOf == nil {
			m.unitOf = make([]*unit, len(m.Nodes))
		}
		if !node.Follows {
			last = &unit{first: i, typ: node.Type, spare: node.Retention == Spare}
			m.yielding = append(m.yielding, last)
		}
		m.unitOf[i] = last
		last.hosts++
		last.slots, last.size = last.hosts, last.hosts
		if node.Slice {
			last.slots = 1
		}
		if node.Slice && node.Type != NoType {
			last.size = m.Types[node.Type].Hosts
		}
		if node.Type != NoType {
			last.price += m.Types[node.Type].Price
		}
		if !node.Stalled {
			last.counted = last.size
		}
	}
	slices.Reverse(m.yielding)
	slices.SortStableFunc(m.yielding, func(x, y *unit) int { return cmp.Compare(y.price, x.price) })
	m.spare = slices.DeleteFunc(slices.Clone(m.yielding), func(u *unit) bool { return !u.spare })
	// What costs least to lose yields first.
	loss := func(u *unit) int {
		switch {
		case u.counted == 0 || u.spare:
			return 0
		case !m.Nodes[u.first].Running:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(m.yielding, func(x, y *unit) int { return cmp.Compare(loss(x), loss(y)) })
}

func (a *attempt) binsOf(u *unit) []bin { return a.existing[u.first : u.first+u.hosts] }

func (a *attempt) loaded(u *unit) bool {
	for i := range u.hosts {
		if len(a.existing[u.first+i].loads) > 0 {
			return true
		}
	}
	return false
}

// forMinimum reports whether a unit's type would fall below its minimum without it, given what the types have.
func (a *attempt) forMinimum(u *unit, have []int) bool {
	return u.typ != NoType && u.counted > 0 && have[u.typ]-u.counted < a.Types[u.typ].Min
}

// setFate gives a unit a new fate, and frees or takes back its place.
func (a *attempt) setFate(u *unit, fate Fate) {
	for i := range u.hosts {
		a.existing[u.first+i].fate = fate
		a.reopened(&a.existing[u.first+i])
	}
	a.reviewLeeway(u.first)
	sign := 1
	if fate == Kept {
		sign = -1
	}
	a.slots += sign * u.slots
	a.charge(a.caps, u.typ, sign*u.hosts)
	if u.typ != NoType {
		a.rooms[u.typ] += sign * u.size
		a.have[u.typ] -= sign * u.counted
	}
}
