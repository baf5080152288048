package logstore

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
)

// layers reads several partial copies of one log as one. Each record comes from the first that can give it.
type layers struct {
	sources []events.Source
	// where names the log in an error that no layer explains.
	where string
	// bypassed, if set, is told of damage in one layer when another had the record.
	bypassed func(error)
}

const endless = events.Seq(math.MaxUint64)

func (l layers) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		next, wanted := from, true
		deliver := func(record events.Record) bool {
			next++
			wanted = yield(record, nil)
			return wanted
		}
		for next <= to && wanted {
			err := l.advance(ctx, next, to, deliver)
			if errors.Is(err, events.ErrDamaged) {
				// The record may have moved to the archive between looking there and in the stream.
				err = l.advance(ctx, next, to, deliver)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// advance delivers at least the record from, or says why no layer can.
func (l layers) advance(ctx context.Context, from, to events.Seq, deliver func(events.Record) bool) error {
	var failure error
	var holes []*events.MissingError
	end := endless
	for _, source := range l.sources {
		first, last, err := source.Bounds(ctx)
		if err == nil && (from < first || from > last) {
			if from < first {
				end = min(end, first-1)
			}
			continue
		}
		if err == nil {
			var delivered bool
			delivered, err = drain(source.Read(ctx, from, min(to, last)), deliver)
			if delivered {
				if len(holes) > 0 && l.bypassed != nil {
					l.bypassed(holes[0])
				}
				return nil
			}
		}
		var hole *events.MissingError
		if errors.As(err, &hole) {
			holes, end = append(holes, hole), min(end, hole.To)
		} else if failure == nil {
			failure = err
		}
	}
	// A layer that cannot be reached may well have the record, so that is no proof of damage.
	if failure != nil {
		return failure
	}
	if end == endless {
		end = to
	}
	var names []string
	for _, hole := range holes {
		names = append(names, hole.Where)
	}
	return &events.MissingError{From: from, To: max(from, end), Where: cmp.Or(strings.Join(names, " and "), l.where)}
}

// drain delivers records up to the first error.
func drain(records iter.Seq2[events.Record, error], deliver func(events.Record) bool) (delivered bool, err error) {
	for record, err := range records {
		if err != nil {
			return delivered, err
		}
		delivered = true
		if !deliver(record) {
			break
		}
	}
	return delivered, nil
}

func collect(ctx context.Context, source chain.Reader, from, to events.Seq) (records []events.Record, err error) {
	err = chain.Walk(ctx, source, from, to, func(record events.Record, _ events.Header) error {
		records = append(records, record)
		return nil
	})
	return records, err
}

// earliest returns the least sequence that is not 0.
func earliest(sequences ...events.Seq) (first events.Seq) {
	for _, seq := range sequences {
		if seq != 0 && (first == 0 || seq < first) {
			first = seq
		}
	}
	return first
}

// firstBase returns the first record at or after first that a fold can start from, or 0.
func firstBase(ctx context.Context, source chain.Reader, first, last events.Seq) (events.Seq, error) {
	for next := first; next <= last; {
		var hole *events.MissingError
		for record, err := range source.Read(ctx, next, last) {
			if errors.As(err, &hole) {
				break
			} else if err != nil {
				return 0, err
			}
			if header, err := record.Header(); err == nil && header.Base >= first {
				return header.Base, nil
			}
		}
		if hole == nil {
			break
		}
		next = max(next, hole.To) + 1
	}
	return 0, nil
}
