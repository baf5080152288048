package projections

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// Cut prepares a copy of a range that has nothing from before its start. It returns nil if there is nothing to cut off.
// What was logged exactly at the start is kept.
func (h *History) Cut(ctx context.Context, r Range) (*replay.Cut, error) {
	if r.Since == (When{}) {
		return nil, nil
	}
	source := h.options.Source
	span, r, err := h.fixRange(ctx, r)
	if err != nil {
		return nil, err
	}
	_, to, err := h.Resolve(ctx, r)
	if err != nil {
		return nil, err
	}
	start, err := h.locate(ctx, span, r.Since)
	if err != nil && !errors.Is(err, errBeforeLog) {
		return nil, err
	}
	options := replay.CutOptions{From: max(span.First.Seq, r.Since.seq), To: to, At: start.wall}
	if wall := r.Since.wallIn(span); wall.After(span.First.Wall()) {
		before, err := replay.Seek(ctx, source, span, wall.Add(-time.Nanosecond))
		_, inHole := errors.AsType[*events.MissingError](err)
		switch {
		case inHole:
			options.From = start.seq
		case err != nil:
			return nil, err
		default:
			options.From = before.Seq + 1
		}
	}
	return replay.NewCut(ctx, source, options)
}
