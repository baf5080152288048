package packing

import "slices"

// release gives up the spare units that the plan can do without: the most expensive first, and of those the empty ones.
// It reports whether it changed anything.
func (a *attempt) release() (changed bool) {
	// roomy lists, for a work, the running nodes that had room for it when first asked. Room only shrinks from then on.
	roomy := map[int][]*bin{}
	var unserved *backlog
	var replaceable []*bin
	for rest := a.spare; len(rest) > 0; {
		alike := 1
		for alike < len(rest) && rest[alike].price == rest[0].price {
			alike++
		}
		for _, loaded := range []bool{false, true} {
			for _, u := range rest[:alike] {
				if a.existing[u.first].fate != Kept || a.loaded(u) != loaded || a.forMinimum(u, a.have) {
					continue
				}
				if loaded && !a.vacate(u, roomy) {
					continue
				}
				if !changed {
					changed, unserved, replaceable = true, a.unservedTasks(), a.replaceable()
				}
				if !unserved.findUse(u, replaceable) {
					a.setFate(u, Released)
				}
			}
		}
		rest = rest[alike:]
	}
	return changed
}

// A move takes one unit's work to other running nodes.
type move struct {
	*attempt
	source *unit
	roomy  map[int][]*bin
	// allowance is what is left to spend on keeping spare units that would otherwise go.
	allowance float64
	undo      []func()
}

// vacate moves all of a unit's work, or none.
func (a *attempt) vacate(source *unit, roomy map[int][]*bin) bool {
	m := &move{attempt: a, source: source, roomy: roomy, allowance: source.price}
	bins := a.binsOf(source)
	for i := range bins {
		if len(bins[i].loads) > 0 && !m.toOne(bins[i].loads) && !m.piecemeal(bins[i].loads) {
			for _, step := range m.undo {
				step()
			}
			return false
		}
	}
	for i := range bins {
		a.removeAll(&bins[i], slices.Clone(bins[i].loads))
	}
	return true
}

// targets returns the running nodes that may have room for some loads.
func (m *move) targets(loads ...Load) func(yield func(*bin) bool) {
	if !m.many() {
		return slices.Values(m.roomyFor(loads[0].Work))
	}
	wanted := m.wantOf([]int{loads[0].Work})
	clear(wanted.least)
	for _, load := range loads {
		for d, amount := range m.works[load.Work].need {
			if (m.works[load.Work].Kind == Requested) == wanted.requested {
				wanted.least[d] += amount * int64(load.Count)
			}
		}
	}
	return func(yield func(*bin) bool) {
		for at := m.nextExisting(0, &wanted); at < len(m.order); at = m.nextExisting(at+1, &wanted) {
			if m.Nodes[at].Running && !yield(m.order[at]) {
				return
			}
		}
	}
}

func (m *move) roomyFor(work int) []*bin {
	list, known := m.roomy[work]
	if !known {
		list = slices.DeleteFunc(slices.Clone(m.order), func(b *bin) bool {
			return !m.Nodes[b.node].Running || !m.fits(b, work)
		})
	}
	for len(list) > 0 && list[0].fate != Kept {
		list = list[1:]
	}
	m.roomy[work] = list
	return list
}

// cost returns what it costs to put work on a node, and whether that leaves the move worth making.
func (m *move) cost(b *bin) (price float64, worthwhile bool) {
	u := m.unitOf[b.node]
	switch {
	case u == m.source || b.fate != Kept:
		return 0, false
	case u == nil || !u.spare || m.loaded(u) || m.forMinimum(u, m.have):
		return 0, true
	}
	return u.price, exceeds(m.allowance, u.price)
}

func (m *move) toOne(loads []Load) bool {
	for b := range m.targets(loads...) {
		if price, worthwhile := m.cost(b); worthwhile && m.addAll(b, loads) {
			m.allowance, m.undo = m.allowance-price, append(m.undo, func() { m.removeAll(b, loads) })
			return true
		}
	}
	return false
}

func (m *move) piecemeal(loads []Load) bool {
	for _, load := range loads {
		for b := range m.targets(Load{load.Work, 1}) {
			count := min(load.Count, m.room(b, load.Work))
			if count == 0 {
				continue
			}
			if price, worthwhile := m.cost(b); worthwhile {
				m.add(b, load.Work, count)
				m.allowance, m.undo = m.allowance-price, append(m.undo, func() { m.add(b, load.Work, -count) })
				load.Count -= count
				if load.Count == 0 {
					break
				}
			}
		}
		if load.Count > 0 {
			return false
		}
	}
	return true
}

func (a *attempt) unservedTasks() *backlog {
	var tasks []int
	for w := range a.works {
		if a.works[w].Kind == Task {
			tasks = append(tasks, w)
		}
	}
	return a.newBacklog(tasks)
}

// replaceable returns the new bins whose work a spare unit may be given.
func (a *attempt) replaceable() []*bin {
	if a.many() {
		return a.tail()
	}
	return slices.Clone(a.added)
}

// findUse gives an empty unit unserved tasks, or the work of a new node that is then not needed.
func (l *backlog) findUse(u *unit, replaceable []*bin) bool {
	for i := range u.hosts {
		b := &l.existing[u.first+i]
		if w := l.anyFit(b); w >= 0 {
			l.fillFrom(b, []int{w})
			return true
		}
		for _, other := range replaceable {
			if other.copies > 0 && len(other.loads) > 0 && l.surplus(other.offer) > 0 && l.addAll(b, other.loads) {
				l.drop(other, 1)
				return true
			}
		}
	}
	return false
}
