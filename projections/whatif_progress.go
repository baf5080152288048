package projections

import (
	"context"
	"iter"

	"github.com/tidelog/tidelog/events"
)

// A meter is told how far some work has come. It may be nil.
type meter func(done, total uint64)

// between returns the meter of a part of the work, which begins and ends at some percent of the whole.
func (m meter) between(from, to uint64) meter {
	const fineness = 1000
	return func(done, total uint64) {
		if m != nil && total > 0 {
			m(from*fineness+(to-from)*fineness*min(done, total)/total, 100*fineness)
		}
	}
}

// metered is a source that tells how far the reading of some of its records has come.
type metered struct {
	narrowed
	meter meter
}

func (m metered) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		seq := from
		for record, err := range m.Source.Read(ctx, from, to) {
			// A read of one record is only a look at its header.
			if from < to && seq >= m.from {
				m.meter(uint64(seq-m.from), uint64(m.to-m.from))
			}
			if !yield(record, err) {
				return
			}
			seq++
		}
	}
}
