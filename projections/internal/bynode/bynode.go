// Package bynode keeps a value for each node, for code that looks one up at every event.
package bynode

import "github.com/tidelog/tidelog/events"

// A Table is a map with a direct-mapped cache in front. Node ids are consecutive, so their low bits tell most living
// nodes apart.
type Table[T any] struct {
	all map[events.NodeID]*cell[T]
	// latest is that cache, indexed by the low bits of an id. Its length is a power of two.
	latest []*cell[T]
	// round counts the times that the table was cleared, from 1. Cells of an earlier one are free.
	round uint32
}

type cell[T any] struct {
	id    events.NodeID
	round uint32
	value T
}

// New returns an empty table.
func New[T any]() *Table[T] {
	return &Table[T]{all: map[events.NodeID]*cell[T]{}, latest: make([]*cell[T], 16), round: 1}
}

func (t *Table[T]) find(id events.NodeID) *cell[T] {
	place := &t.latest[int(id)&(len(t.latest)-1)]
	if *place == nil || (*place).id != id {
		*place = t.all[id]
	}
	return *place
}

// Get returns a node's value, or nil.
func (t *Table[T]) Get(id events.NodeID) *T {
	if c := t.find(id); c != nil && c.round == t.round {
		return &c.value
	}
	return nil
}

// Add gives a node the zero value, and returns it.
func (t *Table[T]) Add(id events.NodeID) *T {
	c := t.find(id)
	if c == nil {
		c = new(cell[T])
		t.all[id] = c
	}
	if len(t.all) > len(t.latest) {
		t.latest = make([]*cell[T], 2*len(t.latest))
	}
	*c = cell[T]{id: id, round: t.round}
	return &c.value
}

// Delete takes a node's value away.
func (t *Table[T]) Delete(id events.NodeID) {
	delete(t.all, id)
	t.latest[int(id)&(len(t.latest)-1)] = nil
}

// Clear takes all values away, and keeps their memory for when the same nodes are added again.
func (t *Table[T]) Clear() { t.round++ }

// Values yields them in any order.
func (t *Table[T]) Values(yield func(*T) bool) {
	for id, c := range t.all {
		if c.round != t.round {
			t.Delete(id)
		} else if !yield(&c.value) {
			return
		}
	}
}
