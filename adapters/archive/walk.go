package archive

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/events"
)

// walk visits the records from..to and checks their links. It goes on after a hole unless onHole returns an error.
func walk(ctx context.Context, source events.Source, from, to events.Seq,
	visit func(events.Record, events.Header) error, onHole func(*events.MissingError) error,
) error {
	for from <= to {
		err := walkRun(ctx, source, from, to, visit)
		var hole *events.MissingError
		if !errors.As(err, &hole) {
			return err
		}
		if err := onHole(hole); err != nil {
			return err
		}
		from = max(from, hole.To) + 1
	}
	return nil
}

// walkRun is walk for a range that must have no hole.
func walkRun(ctx context.Context, source events.Source, from, to events.Seq, visit func(events.Record, events.Header) error) error {
	var chain events.Chain
	for record, err := range source.Read(ctx, from, to) {
		if err != nil {
			return err
		}
		header, err := record.Header()
		if err != nil {
			return err
		}
		if err := chain.Add(record, header); err != nil {
			return err
		}
		if err := visit(record, header); err != nil {
			return err
		}
	}
	return nil
}

func readOne(ctx context.Context, source events.Source, seq events.Seq) (record events.Record, header events.Header, err error) {
	err = walkRun(ctx, source, seq, seq, func(r events.Record, h events.Header) error {
		record, header = r, h
		return nil
	})
	return record, header, err
}
