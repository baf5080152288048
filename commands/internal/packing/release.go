package packing

import "slices"

// release gives up the releasable nodes that the plan can do without, empty ones first.
// It reports whether it changed anything.
func (a *attempt) release() (changed bool) {
	// roomy lists, for a work, the running nodes that had room for it when first asked. Room only shrinks from then on.
	roomy := map[int][]*bin{}
	for _, loaded := range []bool{false, true} {
		for i := len(a.existing) - 1; i >= 0; i-- {
			b := &a.existing[i]
			if !a.Nodes[i].Releasable || b.released || (len(b.loads) > 0) != loaded || a.atMinimum(b.kind) {
				continue
			}
			if loaded && !a.vacate(b, roomy) {
				continue
			}
			changed = true
			if !a.findUse(b) {
				b.released = true
				a.slots++
				if b.kind != NoType {
					a.gone[b.kind]++
				}
			}
		}
	}
	return changed
}

func (a *attempt) atMinimum(kind int) bool {
	return kind != NoType && a.types[kind].Have-a.gone[kind] <= a.types[kind].Min
}

// vacate moves a node's work to other running nodes: to a single one if it can, and else piece by piece.
func (a *attempt) vacate(source *bin, roomy map[int][]*bin) bool {
	loads := slices.Clone(source.loads)
	targets := func(work int) []*bin {
		list, known := roomy[work]
		if !known {
			list = slices.DeleteFunc(slices.Clone(a.order), func(b *bin) bool { return !a.Nodes[b.node].Running || !a.fits(b, work) })
		}
		for len(list) > 0 && list[0].released {
			list = list[1:]
		}
		roomy[work] = list
		return list
	}
	// Moving to an empty releasable node would only keep that one instead, unless min_workers keeps it anyway.
	usable := func(b *bin) bool {
		return b != source && !b.released && (len(b.loads) > 0 || !a.Nodes[b.node].Releasable || a.atMinimum(b.kind))
	}
	if slices.ContainsFunc(targets(loads[0].Work), func(b *bin) bool { return usable(b) && a.addAll(b, loads) }) {
		a.removeAll(source, loads)
		return true
	}
	var undo []func()
	for _, load := range loads {
		for _, b := range targets(load.Work) {
			if count := min(load.Count, a.room(b, load.Work)); count > 0 && usable(b) {
				a.add(b, load.Work, count)
				undo = append(undo, func() { a.add(b, load.Work, -count) })
				if load.Count -= count; load.Count == 0 {
					break
				}
			}
		}
		if load.Count > 0 {
			for _, step := range undo {
				step()
			}
			return false
		}
	}
	a.removeAll(source, loads)
	return true
}

// findUse gives an empty node unserved tasks, or the work of a new node that is then not needed.
func (a *attempt) findUse(b *bin) bool {
	for w, left := range a.todo {
		if left > 0 && a.works[w].Kind == Task && a.fits(b, w) {
			a.fill(b, []int{w})
			return true
		}
	}
	for _, other := range a.added {
		if len(other.loads) > 0 && a.surplus(other.kind) > 0 && a.addAll(b, other.loads) {
			a.drop(other, 1)
			return true
		}
	}
	return false
}
