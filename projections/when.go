package projections

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/timetext"
)

// When is a point in a log's history. The zero When is its end, or as the start of a range its beginning.
type When struct {
	seq events.Seq
	// written is every other kind of time. Some depend on the log, or on the moment of asking.
	written timetext.Time
}

// AtSeq is the moment just after a commit.
func AtSeq(seq events.Seq) When { return When{seq: seq} }

// AtTime is a moment by the wall clock.
func AtTime(t time.Time) When { return When{written: timetext.Time{Wall: t}} }

// ParseWhen reads a time as [timetext.Parse] does, such as "2026-03-01 14:05 UTC", "14:05" for the latest such
// moment in the log, "2h" for that long ago, or "@4711" for a sequence. The empty text is the zero When.
func ParseWhen(text string) (When, error) {
	if strings.TrimSpace(text) == "" {
		return When{}, nil
	}
	written, err := timetext.Parse(text, time.Now())
	if written.Seq > 0 {
		return AtSeq(written.Seq), nil
	}
	return When{written: written}, err
}

// text gives a sequence or an instant as [ParseWhen] reads it.
func (w When) text() string {
	if w.seq > 0 {
		return fmt.Sprintf("@%d", w.seq)
	}
	wall := w.written.Wall.Local()
	return wall.Format(time.DateTime+".999") + " " + timetext.Zone(wall)
}

// wallIn returns the wall time of a When, or the zero time for a sequence. It does not know whether the log is live,
// nor the other end of a range, so pass a user's When through fixMoment or fixRange first.
func (w When) wallIn(span replay.Span) time.Time {
	return reachOf(span, false).fixMoment(w).written.Wall
}

// reach is the stretch of wall time that a log can answer for, at one moment of asking.
type reach struct {
	start, end, now time.Time
	live            bool
}

func reachOf(span replay.Span, live bool) reach {
	// The start is printed in whole seconds, and what is printed must lie within the log.
	r := reach{start: span.First.Wall().Truncate(time.Second), end: span.Last.Wall(), now: time.Now(), live: live}
	if live && r.now.After(r.end) {
		r.end = r.now
	}
	return r
}

// fixMoment returns a When that no longer depends on the log or on the moment of asking.
func (r reach) fixMoment(w When) When {
	clock := w.written.Clock
	switch {
	case w.seq > 0:
		return w
	case clock == nil:
		return AtTime(w.written.At(r.now))
	case r.live:
		return AtTime(clock.Latest(r.end))
	}
	return AtTime(r.nearest(clock))
}

// nearest returns the latest moment in the log with a time of day or, if it has none, the nearest outside it.
func (r reach) nearest(clock *timetext.Clock) time.Time {
	latest, next := clock.Latest(r.end), clock.Next(r.end)
	if next.Sub(r.end) < r.start.Sub(latest) {
		return next
	}
	return latest
}

// fixEnds is fixMoment for both ends of a range, where a time of day takes its date from the other end.
// sinceWall and untilWall are the times of the ends that are sequences.
func (r reach) fixEnds(asked Range, sinceWall, untilWall time.Time) Range {
	fixed := Range{Since: r.fixMoment(asked.Since), Until: r.fixMoment(asked.Until)}
	if asked.Since.seq == 0 {
		sinceWall = fixed.Since.written.Wall
	}
	if asked.Until.seq == 0 {
		untilWall = fixed.Until.written.Wall
	}
	switch since, until := asked.Since.written.Clock, asked.Until.written.Clock; {
	case since != nil && until != nil:
		start, end := r.betweenClocks(since, until)
		return Range{Since: AtTime(start), Until: AtTime(end)}
	case since != nil && !untilWall.IsZero() && sinceWall.After(untilWall):
		fixed.Since = AtTime(reach{start: r.start, end: untilWall}.nearest(since))
	case until != nil && (!asked.Since.written.Wall.IsZero() || r.nearest(until).Before(sinceWall)):
		fixed.Until = AtTime(r.endAfter(sinceWall, until))
	case until != nil:
		fixed.Until = AtTime(r.nearest(until))
	}
	return fixed
}

// betweenClocks returns the latest stretch from one time of day to another. It may still be going on.
func (r reach) betweenClocks(since, until *timetext.Clock) (start, end time.Time) {
	start = since.Latest(r.end)
	if until.Next(start).Before(r.start) {
		start = r.nearest(since)
		return start, until.Next(start)
	}
	// At 23:00, "22:00 to 02:00" is last night if the log has it, as nobody asks about tomorrow.
	before := since.Latest(start.Add(-time.Nanosecond))
	if r.isTomorrow(until, until.Next(start)) && !before.Before(r.start) {
		start = before
	}
	return start, r.endAfter(start, until)
}

// endAfter returns the first moment from start on that has a time of day. If that is tomorrow and the log has that time
// of day before start, the user swapped the ends, and it returns the earlier time so that this is reported.
func (r reach) endAfter(start time.Time, until *timetext.Clock) time.Time {
	next, earlier := until.Next(start), until.Latest(start)
	if r.isTomorrow(until, next) && !earlier.Before(r.start) && !start.After(r.end) {
		return earlier
	}
	return next
}

func (r reach) isTomorrow(clock *timetext.Clock, t time.Time) bool {
	return t.After(r.end) && !clock.SameDay(t, r.end)
}
