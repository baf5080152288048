package sim

import (
	"bytes"
	"context"
	"iter"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Log is a log in memory, from sequence 1 on. It is a dispatch.Log and an events.Source. A quiet story adds about 250
// bytes for each 10 s.
type Log struct {
	Records []events.Record
}

// Append implements dispatch.Log.
func (l *Log) Append(_ context.Context, seq events.Seq, record events.Record) error {
	switch next := events.Seq(len(l.Records) + 1); {
	case seq == next:
		l.Records = append(l.Records, record)
	case seq == 0 || seq > next || !bytes.Equal(l.Records[seq-1], record):
		return dispatch.ErrFenced
	}
	return nil
}

// Bounds implements events.Source.
func (l *Log) Bounds(context.Context) (first, last events.Seq, err error) {
	return events.Seq(min(1, len(l.Records))), events.Seq(len(l.Records)), nil
}

// Read implements events.Source.
func (l *Log) Read(_ context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := from; seq <= to; seq++ {
			if seq == 0 || seq > events.Seq(len(l.Records)) || l.Records[seq-1] == nil {
				yield(nil, &events.MissingError{From: seq, To: seq, Where: "memory"})
				return
			}
			if !yield(l.Records[seq-1], nil) {
				return
			}
		}
	}
}
