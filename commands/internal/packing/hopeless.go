package packing

import "slices"

// holds reports whether an empty node from an offer takes a copy of a work.
func (m *model) holds(offer, w int) bool {
	o := &m.offers[offer]
	return o.filter.accepts(w) && covers(o.capacity, m.works[w].need) && m.works[w].hasRare(o.Resources)
}

// nodeHolds is holds for an existing node.
func (m *model) nodeHolds(node, w int) bool {
	large := covers(m.ofNode(m.total, node), m.works[w].need) && m.works[w].hasRare(m.Nodes[node].Total)
	return large && m.filters[node].accepts(w)
}

func (m *model) findHopeless() {
	toBeHad := make([]bool, len(m.Types))
	for i, t := range m.Types {
		toBeHad[i] = t.Room > 0
	}
	for _, u := range m.yielding {
		if u.typ != NoType {
			toBeHad[u.typ] = true
		}
	}
	for w := range m.works {
		offered := false
		for offer := 0; !offered && offer < len(m.offers); offer++ {
			offered = toBeHad[m.offers[offer].Type] && m.holds(offer, w)
		}
		m.works[w].hopeless = !offered && !m.someNodeHolds(w)
	}
}

func (m *model) someNodeHolds(w int) bool {
	each := &m.works[w]
	if each.particular {
		return slices.ContainsFunc(each.homes, func(node int) bool { return m.nodeHolds(node, w) })
	}
	if m.many() && m.sizes == nil {
		m.sizes = m.newSieve(len(m.Nodes), func(node int) (vector, marks) {
			return m.ofNode(m.total, node), m.filters[node].general.mark
		})
	}
	for node := 0; node < len(m.Nodes); node++ {
		if m.many() {
			node = m.sizes.find(&want{first: node, end: len(m.Nodes), least: each.need, marks: each.onNodes})
		}
		if node < len(m.Nodes) && m.nodeHolds(node, w) {
			return true
		}
	}
	return false
}
