package logstore

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/events"
)

// maxRecent, in bytes, holds several minutes of the largest cluster's records.
const maxRecent = 4 << 20

const inMemory = "memory"

// recent holds the records that are not yet archived, so that they too have a second copy while the daemon runs.
type recent struct {
	mu      sync.Mutex
	first   events.Seq
	records []events.Record
	size    int
}

func (r *recent) add(seq events.Seq, record events.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next := r.first + events.Seq(len(r.records)); seq < next {
		return
	} else if seq > next {
		r.first, r.records, r.size = seq, nil, 0
	}
	r.records, r.size = append(r.records, slices.Clone(record)), r.size+len(record)
	for r.size > maxRecent {
		r.dropFirst()
	}
}

func (r *recent) dropThrough(seq events.Seq) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.records) > 0 && r.first <= seq {
		r.dropFirst()
	}
}

func (r *recent) dropFirst() {
	r.size -= len(r.records[0])
	r.records[0] = nil
	r.first, r.records = r.first+1, r.records[1:]
}

func (r *recent) Bounds(context.Context) (first, last events.Seq, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.records) == 0 {
		return 0, 0, nil
	}
	return r.first, r.first + events.Seq(len(r.records)) - 1, nil
}

func (r *recent) Read(_ context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := from; seq <= to; seq++ {
			record := r.get(seq)
			if record == nil {
				yield(nil, &events.MissingError{From: seq, To: seq, Where: inMemory})
				return
			}
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (r *recent) get(seq events.Seq) events.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seq < r.first || seq-r.first >= events.Seq(len(r.records)) {
		return nil
	}
	return r.records[seq-r.first]
}
