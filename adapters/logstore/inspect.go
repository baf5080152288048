package logstore

import (
	"context"
	"errors"
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
)

// inspection is what reading a whole log shows.
type inspection struct {
	// firstBase and good are the first and last records that can be folded, or 0.
	firstBase, good events.Seq
	// end is at the last record that can be read at all.
	end events.Chain
	// unlogged are the holes that no repair has logged.
	unlogged []*events.MissingError
}

func inspect(
	ctx context.Context, source chain.Reader, first, last events.Seq, reached func(events.Seq),
) (inspection, error) {
	var seen inspection
	for next := first; next <= last; {
		start := next
		err := chain.Walk(ctx, source, start, last, func(record events.Record, header events.Header) error {
			next, seen.end = header.Seq+1, events.Chain{Last: header, Hash: record.Hash()}
			reached(header.Seq)
			if header.Base >= start {
				seen.firstBase, seen.good = earliest(seen.firstBase, header.Base), header.Seq
			}
			if len(seen.unlogged) > 0 && !header.Decided {
				seen.dropLoggedHoles(record)
			}
			return nil
		})
		var hole *events.MissingError
		switch {
		case errors.As(err, &hole):
			seen.unlogged, next = append(seen.unlogged, hole), max(next, hole.To)+1
		case errors.Is(err, events.ErrDamaged) && next > start:
			// A broken link: no fold crosses it, so a new run starts here.
		case err != nil:
			return seen, err
		}
	}
	return seen, nil
}

func (seen *inspection) dropLoggedHoles(record events.Record) {
	// A record whose events cannot be read logs no loss.
	commit, _ := record.Open()
	for _, event := range commit.Events {
		if fact, ok := event.(*events.Repaired); ok {
			seen.unlogged = slices.DeleteFunc(seen.unlogged, func(hole *events.MissingError) bool {
				return fact.From <= hole.From && hole.To <= fact.To
			})
		}
	}
}
