package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Span is the part of a source that can be folded.
type Span struct {
	First, Last events.Header
}

// hasWholeStep reports whether the span has a commit's step from its start. A [Cut] may begin within one.
func (s Span) hasWholeStep(header events.Header) bool {
	return s.First.Decided || header.Step() > s.First.Seq
}

// SpanOf returns a source's first and last commits. Where it starts with a checkpoint, First is that
// checkpoint's last part.
func SpanOf(ctx context.Context, source events.Source) (Span, error) {
	first, last, err := source.Bounds(ctx)
	if err != nil {
		return Span{}, err
	}
	if last == 0 {
		return Span{}, ErrEmpty
	}
	var span Span
	for seq := first; seq == first || (span.First.More && !span.First.Decided && seq <= last); seq++ {
		span.First, err = HeaderAt(ctx, source, seq)
		if err != nil {
			return Span{}, err
		}
	}
	span.Last, err = HeaderAt(ctx, source, last)
	return span, err
}

// RecordAt reads one record.
func RecordAt(ctx context.Context, source events.Source, seq events.Seq) (events.Record, error) {
	for record, err := range source.Read(ctx, seq, seq) {
		return record, err
	}
	return nil, errors.Join(ctx.Err(), &events.MissingError{From: seq, To: seq, Where: "the log"})
}

// HeaderAt reads one record's header.
func HeaderAt(ctx context.Context, source events.Source, seq events.Seq) (events.Header, error) {
	record, err := RecordAt(ctx, source, seq)
	if err != nil {
		return events.Header{}, err
	}
	header, err := record.Header()
	if err != nil {
		return header, fmt.Errorf("at @%d: %w", seq, err)
	}
	if header.Seq != seq || header.Base == 0 || header.Base > seq {
		return header, fmt.Errorf("%w: record @%d is out of place", events.ErrDamaged, seq)
	}
	return header, nil
}

// Seek returns the last commit of the span at or before a wall time, which must not precede the span.
// If the wall clock was ever set back, it returns one of the commits that qualify.
func Seek(ctx context.Context, source events.Source, span Span, at time.Time) (events.Header, error) {
	found, end := span.First, span.Last.Seq
	guess := newGuesser(span, at)
	for found.Seq < end {
		middle := guess.next(found.Seq, end)
		header, err := HeaderAt(ctx, source, middle)
		if hole, isHole := errors.AsType[*events.MissingError](err); isHole && hole.To < span.Last.Seq {
			header, err = HeaderAt(ctx, source, max(hole.To, middle)+1)
		}
		switch {
		case err != nil:
			return found, err
		case header.Wall().After(at):
			end = middle - 1
		default:
			found = header
		}
		guess.learn(header)
	}
	if found.Seq < span.Last.Seq {
		// The time may lie in a hole, and the commit before it would then be a wrong answer.
		if _, err := RecordAt(ctx, source, found.Seq+1); err != nil && at.After(found.Wall()) {
			return found, err
		}
	}
	return found, nil
}

// A guesser picks the commits that a search reads. Each read may take several requests, so in a long log it
// interpolates by time before it falls back to bisection.
type guesser struct {
	at time.Time
	// before and after are the nearest commits that it knows of on each side of the time.
	before, after events.Header
	guesses       int
	// overshoot stretches the next guess: forward from before if positive, and back from after if negative. It doubles
	// while guesses fall on one side of the time, so that one soon falls on the other.
	overshoot float64
}

func newGuesser(span Span, at time.Time) *guesser {
	const shortLog, mostGuesses = 4096, 12
	g := &guesser{at: at, before: span.First, after: span.Last}
	if span.Last.Seq-span.First.Seq > shortLog {
		g.guesses = mostGuesses
	}
	return g
}

// next returns a commit after found, and up to end.
func (g *guesser) next(found, end events.Seq) events.Seq {
	if g.guesses == 0 || g.after.WallMS <= g.before.WallMS {
		return end - (end-found-1)/2
	}
	g.guesses--
	share := float64(g.at.UnixMilli()-g.before.WallMS) / float64(g.after.WallMS-g.before.WallMS)
	if g.overshoot > 0 {
		share *= g.overshoot
	} else if g.overshoot < 0 {
		share = 1 + (1-share)*g.overshoot
	}
	return min(end, found+max(1, events.Seq(min(1, max(0, share))*float64(end+1-found))))
}

func (g *guesser) learn(header events.Header) {
	if header.Wall().After(g.at) {
		g.after, g.overshoot = header, min(-1, 2*g.overshoot)
	} else {
		g.before, g.overshoot = header, max(1, 2*g.overshoot)
	}
}
