// Package bynode keeps a value for each node, for code that looks one up at every event.
package bynode

import (
	"iter"
	"maps"

	"github.com/tidelog/tidelog/events"
)

// A Table is a map with a shortcut. Ids are counted up, so the low bits tell most living nodes apart.
type Table[T any] struct {
	all map[events.NodeID]*T
	// latest has a power of two of entries, each for the id with those low bits that was asked for last.
	latest []entry[T]
}

type entry[T any] struct {
	id    events.NodeID
	value *T
}

// New returns an empty table.
func New[T any]() *Table[T] {
	return &Table[T]{all: map[events.NodeID]*T{}, latest: make([]entry[T], 16)}
}

func (t *Table[T]) place(id events.NodeID) *entry[T] { return &t.latest[int(id)&(len(t.latest)-1)] }

// Get returns a node's value, or nil.
func (t *Table[T]) Get(id events.NodeID) *T {
	e := t.place(id)
	if e.id != id || e.value == nil {
		*e = entry[T]{id, t.all[id]}
	}
	return e.value
}

// Set gives a node a value.
func (t *Table[T]) Set(id events.NodeID, value *T) {
	t.all[id] = value
	if len(t.all) > len(t.latest) {
		t.latest = make([]entry[T], 2*len(t.latest))
	}
	*t.place(id) = entry[T]{id, value}
}

// Delete takes a node's value away.
func (t *Table[T]) Delete(id events.NodeID) {
	delete(t.all, id)
	*t.place(id) = entry[T]{}
}

// Values yields them in any order. Meanwhile they may be deleted.
func (t *Table[T]) Values() iter.Seq[*T] { return maps.Values(t.all) }
