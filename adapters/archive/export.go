package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// WriteOptions says what goes into an export.
type WriteOptions struct {
	Source events.Source
	// From and To are the records wanted; 0 means the source's first or last.
	// The file begins earlier, at the base of From, so that it can be folded.
	From, To events.Seq
	// Cut, if set, is a cut of Source that replaces From and To. It can be written only once.
	Cut *replay.Cut
	// Attachments are stored beside the records: at most 65,536, of 16 MiB each.
	Attachments map[string][]byte
}

// Write writes a .tlog file. It checks the chain as it goes, and fails on any damage but a hole
// that a repair has logged, which stays a hole in the file.
func Write(ctx context.Context, w io.Writer, options WriteOptions) error {
	out := newEncoder(w)
	write := copyRecords
	if options.Cut != nil {
		write = cutRecords
	}
	if err := write(ctx, out, options); err != nil {
		return err
	}
	return out.finish(options.Attachments)
}

func copyRecords(ctx context.Context, out *encoder, options WriteOptions) error {
	from, to, err := exportRange(ctx, options)
	if err != nil {
		return err
	}
	add := func(record events.Record, header events.Header) error { return out.add(header.Seq, record) }
	return walkPastRepairs(ctx, options.Source, from, to, add)
}

func cutRecords(ctx context.Context, out *encoder, options WriteOptions) error {
	cut := options.Cut
	if err := cut.Begin(out.add); err != nil {
		return err
	}
	// The walk begins a record early, to check the link to the first that is kept.
	add := func(record events.Record, header events.Header) error {
		if header.Seq < cut.From {
			return nil
		}
		return cut.Add(record)
	}
	if err := walkPastRepairs(ctx, options.Source, cut.From-1, cut.To, add); err != nil {
		return err
	}
	return cut.End()
}

func walkPastRepairs(ctx context.Context, source events.Source, from, to events.Seq, visit chain.Visitor) error {
	return chain.WalkPastHoles(ctx, source, from, to, visit, func(hole *events.MissingError) error {
		if !repaired(ctx, source, hole) {
			return hole
		}
		return nil
	})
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

// repaired reports whether a later record logs the hole as a loss.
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
