// Package projections answers questions about a log: what the cluster looked like at any moment, why
// a node was kept or a demand waited, what happened in order, and where the money went.
//
// The answers are plain values. Their JSON is what the command line prints with --json, and their
// String methods give its text, in which names from Ray cannot act on a terminal.
package projections

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// Options say what to ask.
type Options struct {
	Source events.Source

	// The rest is optional. Live says that a daemon is writing the log, so that its end is the present.
	Live bool
	// Abandoned says that no daemon writes the log any more, so that an answer about the present is marked as not
	// known.
	Abandoned bool
	// CacheDir keeps summaries of the log that make later queries faster. Deleting it loses nothing.
	CacheDir string
	// Progress is told how far a long read has come, in records.
	Progress func(done, total uint64)
	// Output returns what the updaters of a node printed, or nil.
	Output func(events.NodeID) []byte
}

// History answers questions about one log. It may be used from several goroutines.
type History struct {
	options Options
	// volumeLength is the constant of that name, except in tests.
	volumeLength events.Seq
}

// New returns the history of a source.
func New(options Options) *History { return &History{options: options, volumeLength: volumeLength} }

// point is a When resolved: the last commit at or before it, and its own time.
type point struct {
	seq  events.Seq
	wall time.Time
}

var errBeforeLog = errors.New("before the log's first record")

func (h *History) locate(ctx context.Context, span replay.Span, when When) (point, error) {
	reach := reachOf(span, h.options.Live)
	wall := reach.fixMoment(when).wallIn(span)
	switch {
	case when.seq > span.Last.Seq:
		return point{}, fmt.Errorf("@%d is after the log's last record, @%d at %s; its first is @%d at %s",
			when.seq, span.Last.Seq, words.Clock(span.Last.Wall()), span.First.Seq, words.Clock(span.First.Wall()))
	case when.seq > 0 && when.seq < span.First.Seq, !wall.IsZero() && wall.Before(reach.start):
		return point{}, fmt.Errorf("that is %w, @%d at %s%s; its last is at %s", errBeforeLog,
			span.First.Seq, words.Clock(span.First.Wall()), trimmedHint(span), words.Clock(span.Last.Wall()))
	case when.seq > 0:
		header, err := replay.HeaderAt(ctx, h.options.Source, when.seq)
		return point{when.seq, header.Wall()}, err
	}
	end := point{span.Last.Seq, reach.end}
	if wall.IsZero() || !wall.Before(end.wall) {
		return end, nil
	}
	header, err := replay.Seek(ctx, h.options.Source, span, wall)
	if wall.Before(header.Wall()) {
		wall = header.Wall()
	}
	return point{header.Seq, wall}, err
}

func trimmedHint(span replay.Span) string {
	if span.First.Base > 1 {
		return " (earlier history was trimmed or not exported, so try --from with the archive)"
	}
	return ""
}

// view is a state, and the time for which it is asked about.
type view struct {
	*aggregate.State
	// damage is why the start of the log cannot be read, or nil.
	damage error
	at     time.Time
	// late says that a time was asked for which the log does not reach.
	late bool
	// deserted says that the next record shows that the daemon died or hung after this state's last.
	deserted bool
	// prices, if set, reach back to the start of the nodes that are asked about.
	prices money.Prices
}

func (h *History) viewAt(ctx context.Context, when When) (view, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	// The present can be folded from its own checkpoint, whatever has become of the oldest records.
	var damage error
	if errors.Is(err, events.ErrDamaged) && when == (When{}) {
		damage = err
		span, err = h.spanOfEnd(ctx)
	}
	if err != nil {
		return view{}, err
	}
	when = reachOf(span, h.options.Live).fixMoment(when)
	at, err := h.locate(ctx, span, when)
	if err != nil {
		return view{}, err
	}
	state, err := replay.StateAt(ctx, h.options.Source, at.seq)
	if err != nil {
		return view{}, err
	}
	v := view{State: state, at: at.wall, late: h.isLate(state, when, span, at), damage: damage}
	if at.seq < span.Last.Seq && at.wall.After(state.Now().Wall()) {
		last, lastErr := replay.HeaderAt(ctx, h.options.Source, at.seq)
		next, nextErr := replay.HeaderAt(ctx, h.options.Source, at.seq+1)
		v.deserted, err = deserted(last, next), errors.Join(lastErr, nextErr)
	}
	return v, err
}

// isLate reports whether a time lies beyond the log. A simulation's end is its present.
func (h *History) isLate(state *aggregate.State, when When, span replay.Span, at point) bool {
	abandoned := h.options.Abandoned && when == When{} && state.Policy().Provider != sim.Provider
	return !h.options.Live && (abandoned || when.wallIn(span).After(at.wall))
}

func (h *History) spanOfEnd(ctx context.Context) (replay.Span, error) {
	_, last, err := h.options.Source.Bounds(ctx)
	if err != nil {
		return replay.Span{}, err
	}
	end, err := replay.HeaderAt(ctx, h.options.Source, last)
	return replay.Span{First: end, Last: end}, err
}

// viewOf is the view at a state's own moment.
func viewOf(state *aggregate.State) view { return view{State: state, at: state.Now().Wall()} }

// age returns how long before the view a moment was.
func (v view) age(moment aggregate.Moment) time.Duration {
	return v.Now().Since(moment) + v.at.Sub(v.Now().Wall())
}

// wallOf turns a log time near the view into a wall time.
func (v view) wallOf(logTime time.Duration) time.Time {
	return v.Now().Wall().Add(logTime - v.Now().Time)
}

// in says how far off a log time is.
func (v view) in(logTime time.Duration) string {
	wall := v.wallOf(logTime)
	return fmt.Sprintf("in %s (%s)", words.Span(wall.Sub(v.at)), words.Clock(wall))
}
