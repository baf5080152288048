// Package chain reads a log's records and checks the links between them.
package chain

import (
	"context"
	"errors"
	"iter"

	"github.com/tidelog/tidelog/events"
)

// Reader is the half of events.Source that reads.
type Reader interface {
	Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error]
}

// Visitor is told of each record. Its error ends the walk.
type Visitor func(events.Record, events.Header) error

// Walk visits the records from..to, which must have no hole. visit may be nil.
func Walk(ctx context.Context, source Reader, from, to events.Seq, visit Visitor) error {
	var links events.Chain
	for record, err := range source.Read(ctx, from, to) {
		if err != nil {
			return err
		}
		header, err := record.Header()
		if err == nil {
			err = links.Add(record, header)
		}
		if err == nil && visit != nil {
			err = visit(record, header)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WalkPastHoles is [Walk] that goes on after a hole, unless onHole returns an error.
func WalkPastHoles(
	ctx context.Context, source Reader, from, to events.Seq, visit Visitor, onHole func(*events.MissingError) error,
) error {
	for from <= to {
		err := Walk(ctx, source, from, to, visit)
		hole, missing := errors.AsType[*events.MissingError](err)
		if !missing {
			return err
		}
		if err := onHole(hole); err != nil {
			return err
		}
		from = max(from, hole.To) + 1
	}
	return nil
}

// One reads one record.
func One(ctx context.Context, source Reader, seq events.Seq) (record events.Record, header events.Header, err error) {
	err = Walk(ctx, source, seq, seq, func(r events.Record, h events.Header) error {
		record, header = r, h
		return nil
	})
	return record, header, err
}
