package projections

import (
	"context"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay"
)

// A review is the book of a range that a user asked about.
type review struct {
	book
	since, until time.Time
	end          view
	// trimmed says that it begins with a log that has lost its beginning.
	trimmed bool
}

func (h *History) review(ctx context.Context, r Range) (review, error) {
	span, r, err := h.fixRange(ctx, r)
	if err != nil {
		return review{}, err
	}
	from, to, err := h.Resolve(ctx, r)
	if err != nil {
		return review{}, err
	}
	first, err := replay.HeaderAt(ctx, h.options.Source, from)
	if err != nil {
		return review{}, err
	}
	result := review{since: first.Wall(), trimmed: from == span.First.Seq && span.First.Base > 1}
	end, err := h.locate(ctx, span, r.Until)
	if err != nil {
		return review{}, err
	}
	result.book, result.end.State, err = h.bookOf(ctx, from, to)
	if err != nil {
		return review{}, err
	}
	result.end.at, result.end.late = end.wall, h.isLate(result.end.State, r.Until, span, end)
	result.until = result.end.Now().Wall()
	if end.wall.Sub(result.until) > money.Silence && to < span.Last.Seq {
		if err := h.endInGap(ctx, span, to, &result); err != nil {
			return review{}, err
		}
	}
	if start := r.Since.wallIn(span); start.Sub(result.since) > money.Silence {
		result.since = start
		result.Ledger.StartAt(start)
	}
	types := map[string]bool{}
	for _, account := range result.Ledger.Nodes {
		types[account.Type] = true
	}
	result.Ledger.Prices, err = h.withLaterPrices(ctx, result.Ledger.Prices, types, to)
	return result, err
}

// settledAfter returns a commit by which the daemon that came back after the commit last has found out which nodes are
// still there.
func (h *History) settledAfter(ctx context.Context, span replay.Span, last events.Seq) (events.Seq, error) {
	const lookAround = 10 * time.Minute
	back, err := replay.HeaderAt(ctx, h.options.Source, last+1)
	if err != nil {
		return 0, err
	}
	settled, err := replay.Seek(ctx, h.options.Source, span, back.Wall().Add(lookAround))
	return max(last+1, settled.Seq), err
}

// endInGap adds to a review the part of a gap that lies in its range.
func (h *History) endInGap(ctx context.Context, span replay.Span, last events.Seq, r *review) error {
	settled, err := h.settledAfter(ctx, span, last)
	if err != nil {
		return err
	}
	next, _, err := h.bookOf(ctx, last, settled)
	r.until = r.end.at
	r.Ledger.EndAt(r.until, next.Ledger)
	return err
}
