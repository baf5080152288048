package replay

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// ReseedOptions describe how a damaged log goes on.
type ReseedOptions struct {
	// Good is the last record that can still be folded. With 0 there is none, and the state starts empty.
	Good events.Seq
	// Next is the sequence of the first new record. If it is Good+1, that record is chained to Good.
	Next events.Seq
	// Log is the log's id, needed only where Good is 0. Epoch is a fresh random id.
	Log, Epoch events.UUID
	Now        time.Time
	// Repaired is the fact to log. It must cover every hole that readers are to accept.
	Repaired events.Repaired
}

// Reseed returns the records with which a damaged log continues: a checkpoint of the last good state, from which a fold
// can start, and then the fact of the repair. The next daemon learns the rest from Ray and the provider.
func Reseed(ctx context.Context, source events.Source, options ReseedOptions) ([]events.Record, error) {
	from := commands.Position{State: aggregate.New()}
	if options.Good > 0 {
		var err error
		from, err = Scan(ctx, source, ScanOptions{From: options.Good, To: options.Good})
		if err != nil {
			return nil, err
		}
		options.Log = from.Chain.Last.Log
	}
	if options.Next != options.Good+1 {
		from.Chain = events.Chain{Last: events.Header{Log: options.Log, Seq: options.Next - 1}}
	}
	from.Chain.Last.Base = 0
	last := from.State.Now()
	journal := commands.NewJournal(commands.JournalOptions{From: from, Log: options.Log, Epoch: options.Epoch})
	journal.Begin(options.Now, last.Time)
	records, err := journal.Checkpoint()
	if err != nil {
		return nil, err
	}
	journal.Begin(options.Now, last.Time)
	if !last.IsZero() {
		away := max(0, options.Now.Sub(last.Wall())).Truncate(time.Millisecond)
		journal.Note(&events.Gap{Cause: "repair", Length: away})
	}
	journal.Note(&options.Repaired)
	fact, err := journal.Seal()
	return append(records, fact...), err
}

// pastRepair returns the first checkpoint after a hole, provided that a later repair has logged the hole as lost.
func pastRepair(ctx context.Context, source events.Source, hole *events.MissingError) (events.Seq, error) {
	_, last, err := source.Bounds(ctx)
	if err != nil {
		return 0, err
	}
	var base events.Seq
	for next := hole.To + 1; next <= last; next++ {
		for record, err := range source.Read(ctx, next, last) {
			if later, isHole := errors.AsType[*events.MissingError](err); isHole {
				next = max(next, later.To)
				break
			}
			if err != nil {
				return 0, err
			}
			commit, err := record.Open()
			if err != nil {
				return 0, hole
			}
			next = commit.Seq
			if base == 0 && commit.Base > hole.To {
				base = commit.Base
			}
			for _, event := range commit.Events {
				repaired, ok := event.(*events.Repaired)
				if ok && base > 0 && repaired.From <= hole.From && repaired.To >= hole.To {
					return base, nil
				}
			}
		}
	}
	return 0, hole
}
