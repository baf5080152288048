package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
)

// WriteOptions says what goes into an export.
type WriteOptions struct {
	Source events.Source
	// From and To are the records wanted; 0 means the source's first or last.
	// The file begins earlier, at the base of From, so that it can be folded.
	From, To events.Seq
	// Attachments are stored beside the records: at most 65,536, of 16 MiB each.
	Attachments map[string][]byte
}

// Write writes a .tlog file. It checks the chain as it goes, and fails on any damage but a hole
// that a repair has logged, which stays a hole in the file.
func Write(ctx context.Context, w io.Writer, options WriteOptions) error {
	from, to, err := exportRange(ctx, options)
	if err != nil {
		return err
	}
	out := newEncoder(w)
	err = chain.WalkPastHoles(ctx, options.Source, from, to,
		func(record events.Record, header events.Header) error { return out.add(header.Seq, record) },
		func(hole *events.MissingError) error {
			if !repaired(ctx, options.Source, hole) {
				return hole
			}
			return nil
		})
	if err != nil {
		return err
	}
	return out.finish(options.Attachments)
}

func exportRange(ctx context.Context, options WriteOptions) (from, to events.Seq, err error) {
	first, last, err := options.Source.Bounds(ctx)
	if err != nil {
		return 0, 0, err
	}
	if last == 0 {
		return 0, 0, errors.New("the log is empty")
	}
	from, to = cmp.Or(options.From, first), cmp.Or(options.To, last)
	if from < first || to > last || from > to {
		return 0, 0, fmt.Errorf("cannot export @%d to @%d: the log holds @%d to @%d", from, to, first, last)
	}
	_, header, err := chain.One(ctx, options.Source, from)
	// The early parts of the first checkpoint name a base that the source no longer holds.
	return min(from, max(header.Base, first)), to, err
}

// repaired reports whether a later record owns up to a hole.
func repaired(ctx context.Context, source events.Source, hole *events.MissingError) bool {
	_, last, err := source.Bounds(ctx)
	if err != nil {
		return false
	}
	found := false
	_ = chain.WalkPastHoles(ctx, source, hole.To+1, last, func(record events.Record, header events.Header) error {
		if header.Decided {
			return nil
		}
		commit, err := record.Open()
		for _, event := range commit.Events {
			if fact, ok := event.(*events.Repaired); ok && fact.From <= hole.From && hole.To <= fact.To {
				found = true
				return errStopped
			}
		}
		return err
	}, func(*events.MissingError) error { return nil })
	return found
}
