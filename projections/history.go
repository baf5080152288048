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
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// Options say what to ask.
type Options struct {
	Source events.Source

	// The rest is optional. Live says that a daemon is writing the log, so that its end is the present.
	Live bool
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
}

// New returns the history of a source.
func New(options Options) *History { return &History{options: options} }

// When is a point in a log's history. The zero When is its end, or as the start of a range its beginning.
type When struct {
	seq  events.Seq
	wall time.Time
	// ago counts back from now, and clock is a local time on the log's last day.
	ago, clock *time.Duration
}

// AtSeq is the moment just after a commit.
func AtSeq(seq events.Seq) When { return When{seq: seq} }

// AtTime is a moment by the wall clock.
func AtTime(t time.Time) When { return When{wall: t} }

// ParseWhen reads RFC 3339, a local "2026-03-01 14:05", "14:05" on the log's last day, "2h" for that
// long ago, or "@4711" for a sequence. The empty text is the zero When.
func ParseWhen(text string) (When, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return When{}, nil
	}
	if digits, found := strings.CutPrefix(text, "@"); found {
		if seq, err := strconv.ParseUint(digits, 10, 64); err == nil && seq > 0 {
			return AtSeq(events.Seq(seq)), nil
		}
	}
	if ago, err := ParseSpan(strings.TrimSuffix(text, " ago")); err == nil {
		return When{ago: &ago}, nil
	}
	layouts := []string{
		time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly,
	}
	for _, layout := range layouts {
		if wall, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return AtTime(wall), nil
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if clock, err := time.Parse(layout, text); err == nil {
			return When{clock: new(clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)))}, nil
		}
	}
	return When{}, fmt.Errorf("%q is not a time: write 2026-03-01T14:05:00Z, 14:05, 2h (ago) or @4711", text)
}

// ParseSpan reads a length of time such as "90s", "2h" or "7d".
func ParseSpan(text string) (time.Duration, error) {
	scale := time.Duration(1)
	if days, found := strings.CutSuffix(text, "d"); found {
		text, scale = days+"h", 24
	}
	span, err := time.ParseDuration(text)
	if err != nil || span < 0 || span > (1<<62)/scale {
		return 0, errors.New("write a length of time such as 90s, 30m, 2h or 7d")
	}
	return span * scale, nil
}

// wallIn returns the wall time that a When other than a sequence stands for, or the zero time.
func (w When) wallIn(span replay.Span) time.Time {
	switch {
	case w.ago != nil:
		return time.Now().Add(-*w.ago)
	case w.clock != nil:
		year, month, day := span.Last.Wall().Local().Date()
		return time.Date(year, month, day, 0, 0, int(w.clock.Seconds()), 0, time.Local)
	}
	return w.wall
}

// Range is a stretch of history. The zero Range is all of it.
type Range struct {
	Since, Until When
}

// point is a When resolved: the last commit at or before it, and its own time.
type point struct {
	seq  events.Seq
	wall time.Time
}

var errBeforeLog = errors.New("before the log's first record")

func (h *History) locate(ctx context.Context, span replay.Span, when When) (point, error) {
	wall := when.wallIn(span)
	switch {
	case when.seq > span.Last.Seq:
		return point{}, fmt.Errorf("@%d is after the log's last record, @%d", when.seq, span.Last.Seq)
	case when.seq > 0 && when.seq < span.First.Seq,
		!wall.IsZero() && wall.Before(span.First.Wall().Truncate(time.Second)):
		start := fmt.Sprintf("@%d at %s", span.First.Seq, words.Clock(span.First.Wall()))
		if span.First.Base > 1 {
			start += "; earlier history was trimmed or not exported, so try --from with the archive"
		}
		return point{}, fmt.Errorf("that is %w, %s", errBeforeLog, start)
	case when.seq > 0:
		header, err := replay.HeaderAt(ctx, h.options.Source, when.seq)
		return point{when.seq, header.Wall()}, err
	}
	end := point{span.Last.Seq, span.Last.Wall()}
	if now := time.Now(); h.options.Live && now.After(end.wall) {
		end.wall = now
	}
	if wall.IsZero() || !wall.Before(end.wall) {
		return end, nil
	}
	header, err := replay.Seek(ctx, h.options.Source, span, wall)
	if wall.Before(header.Wall()) {
		wall = header.Wall()
	}
	return point{header.Seq, wall}, err
}

// Resolve returns the first and last commit of a range. A range that starts before the log starts with it.
// The first commit is the one in force at the start, so it may be a little earlier.
func (h *History) Resolve(ctx context.Context, r Range) (from, to events.Seq, err error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return 0, 0, err
	}
	start := point{seq: span.First.Seq}
	if r.Since != (When{}) {
		if start, err = h.locate(ctx, span, r.Since); errors.Is(err, errBeforeLog) {
			start.seq = span.First.Seq
		} else if err != nil {
			return 0, 0, err
		}
	}
	end, err := h.locate(ctx, span, r.Until)
	if err == nil && end.seq < start.seq {
		err = errors.New("the range ends before it starts: swap --since and --until")
	}
	return start.seq, end.seq, err
}

// view is a state, and the time for which it is asked about.
type view struct {
	*aggregate.State
	// damage is why the start of the log cannot be read, or nil.
	damage error
	at     time.Time
	// late says that a time was asked for which the log does not reach.
	late bool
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
	at, err := h.locate(ctx, span, when)
	if err != nil {
		return view{}, err
	}
	state, err := replay.StateAt(ctx, h.options.Source, at.seq)
	late := !h.options.Live && when.wallIn(span).After(at.wall)
	return view{State: state, at: at.wall, late: late, damage: damage}, err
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
