package projections

import (
	"context"
	"iter"

	"github.com/tidelog/tidelog/events"
)

// A progressFunc is told how far some work has come. It may be nil.
type progressFunc func(done, total uint64)

// between returns the function for a part of the work, which runs from one percentage of the whole to another.
func (m progressFunc) between(from, to uint64) progressFunc {
	const fineness = 1000
	return func(done, total uint64) {
		if m != nil && total > 0 {
			m(from*fineness+(to-from)*fineness*min(done, total)/total, 100*fineness)
		}
	}
}

// A progressSource reports how far the reading of its records has come.
type progressSource struct {
	narrowed
	progress progressFunc
}

func (m progressSource) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		seq := from
		for record, err := range m.Source.Read(ctx, from, to) {
			// A read of one record is only a look at its header.
			if from < to && seq >= m.from {
				m.progress(uint64(seq-m.from), uint64(m.to-m.from))
			}
			if !yield(record, err) {
				return
			}
			seq++
		}
	}
}
