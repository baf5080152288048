package projections

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// Range is a stretch of history. The zero Range is all of it.
type Range struct {
	Since, Until When
}

// ErrNoRecords is wrapped when a range lies before a log, after it, or within a time in which nothing was logged.
var ErrNoRecords = errors.New("the log has no records")

// Resolve returns the first and last commit of a range. A range that starts before the log starts with it.
// The first commit is the one in force at the start, so it may be a little earlier.
func (h *History) Resolve(ctx context.Context, r Range) (from, to events.Seq, err error) {
	span, r, err := h.fixRange(ctx, r)
	if err != nil {
		return 0, 0, err
	}
	since, until, reach := r.Since.wallIn(span), r.Until.wallIn(span), reachOf(span, h.options.Live)
	switch {
	case !until.IsZero() && until.Before(since):
		return 0, 0, swapped(since, until)
	case !until.IsZero() && until.Before(reach.start):
		return 0, 0, noRecords(span, r, "that is before its first record"+trimmedHint(span))
	case since.After(reach.end) && reach.live:
		return 0, 0, noRecords(span, r, "that is still to come")
	case since.After(reach.end):
		return 0, 0, noRecords(span, r, Silence{Since: reach.end}.String())
	}
	start := point{span.First.Seq, span.First.Wall()}
	if r.Since != (When{}) {
		located, err := h.locate(ctx, span, r.Since)
		if err == nil {
			start = located
		} else if !errors.Is(err, errBeforeLog) {
			return 0, 0, err
		}
	}
	end, err := h.locate(ctx, span, r.Until)
	switch {
	case err != nil:
		return 0, 0, err
	case end.seq < start.seq:
		return 0, 0, swapped(start.wall, end.wall)
	case end.seq == start.seq && !until.IsZero():
		err = h.refuseGap(ctx, span, r, end.seq)
	}
	return start.seq, end.seq, err
}

// fixRange returns the log's span, and the range with relative times resolved. A query that uses its range more than
// once calls it first, as the log and the present move on.
func (h *History) fixRange(ctx context.Context, r Range) (replay.Span, Range, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return span, r, err
	}
	var walls [2]time.Time
	hasClock := r.Since.written.Clock != nil || r.Until.written.Clock != nil
	for i, end := range []When{r.Since, r.Until} {
		if hasClock && end.seq >= span.First.Seq {
			at, err := h.locate(ctx, span, end)
			if err != nil {
				return span, r, err
			}
			walls[i] = at.wall
		}
	}
	return span, reachOf(span, h.options.Live).fixEnds(r, walls[0], walls[1]), nil
}

// refuseGap returns an error for a range that lies wholly in a time without a daemon. It is for a range with no commit
// of its own, which is fine between two records of a running daemon.
func (h *History) refuseGap(ctx context.Context, span replay.Span, r Range, seq events.Seq) error {
	if r.Since.seq > 0 || seq == span.Last.Seq {
		return nil
	}
	before, err := replay.HeaderAt(ctx, h.options.Source, seq)
	if err != nil || !r.Since.wallIn(span).After(before.Wall()) {
		return err
	}
	after, err := replay.HeaderAt(ctx, h.options.Source, seq+1)
	gap := Silence{Since: before.Wall(), Until: after.Wall()}
	if err != nil || (after.Epoch == before.Epoch && !gap.isLong(after.Wall())) {
		return err
	}
	return noRecords(span, r, gap.String())
}

func noRecords(span replay.Span, r Range, why string) error {
	asked := ""
	if since := r.Since.wallIn(span); !since.IsZero() {
		asked += " from " + words.Clock(since)
	}
	if until := r.Until.wallIn(span); !until.IsZero() {
		asked += " up to " + words.Clock(until)
	}
	return fmt.Errorf("%w%s: %s\nit runs from %s (@%d) to %s (@%d)", ErrNoRecords, asked, why,
		words.Clock(span.First.Wall()), span.First.Seq, words.Clock(span.Last.Wall()), span.Last.Seq)
}

func swapped(since, until time.Time) error {
	return fmt.Errorf("the range ends before it starts, from %s to %s: swap --since and --until, or give their dates",
		words.Clock(since), words.Clock(until))
}

// Silence is a time in which nothing was logged, so that what happened in it is not known.
type Silence struct {
	// Since is the time of the record before it. Until is that of the next, or zero if there is none.
	Since, Until time.Time
}

func (s Silence) String() string {
	text := "what happened is not known since " + words.Clock(s.Since)
	if s.Until.IsZero() {
		return text + ", the time of the last record"
	}
	return text + ", as nothing was logged until " + words.Clock(s.Until)
}

// isLong reports whether, by some time, the silence is longer than any of a running daemon.
func (s Silence) isLong(by time.Time) bool { return by.Sub(s.Since) > money.Silence }
