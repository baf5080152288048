package picture

import (
	"slices"
	"sort"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/timetext"
)

// Time is a place on a picture's axis, in milliseconds. It passes as real time does, whatever the wall clock is set
// to, and its whole seconds are those of the wall clock. The zero Time is "never".
type Time int64

// Second is a length on the axis.
const Second Time = 1000

// A Period lasts from one time up to, and not including, another.
type Period struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}

func (p Period) length() Time { return p.To - p.From }

// Middle returns a time in the period, and a whole second if it has one.
func (p Period) Middle() Time {
	return max(p.From, (p.From+p.To)/2/Second*Second)
}

// An era is a run of commits between two jumps of the wall clock.
type era struct {
	replay.Span
	// shift turns a Time into Unix milliseconds.
	shift int64
}

func (e era) timeOf(header events.Header) Time { return Time(header.WallMS - e.shift) }
func (e era) from() Time                       { return e.timeOf(e.First) }

// An Axis ties the times of a picture to commits and to the wall clock.
type Axis struct {
	eras []era
}

func wholeSeconds(ms int64) int64 { return ms - ms%int64(Second) }

// now is the time of the latest commit.
func (a Axis) now() Time {
	latest := &a.eras[len(a.eras)-1]
	return Time(latest.Last.WallMS - latest.shift)
}

// gapIn returns the time outside log time that a commit tells of.
func gapIn(commit events.Commit) (length time.Duration) {
	for _, event := range commit.Events {
		if gap, isGap := event.(*events.Gap); isGap {
			length += gap.Length
		}
	}
	return length
}

// tick adds a commit, and returns by how much the wall clock has jumped since the one before.
func (a *Axis) tick(commit events.Commit, afterHole bool) time.Duration {
	// drift is more than wall time and log time can differ by between two commits without a jump.
	const drift = 2 * time.Second
	alone := replay.Span{First: commit.Header, Last: commit.Header}
	if len(a.eras) == 0 {
		// Round times of the axis are then round times of the clock, and none is zero.
		a.eras = []era{{alone, commit.Wall().Truncate(time.Minute).Add(-time.Minute).UnixMilli()}}
		return 0
	}
	latest := &a.eras[len(a.eras)-1]
	moved, passed := commit.Wall().Sub(latest.Last.Wall()), commit.Time-latest.Last.Time
	// A repair tells of its gap only after the commit that ended it.
	passed += min(gapIn(commit), max(0, moved-passed))
	if afterHole || commit.Epoch != latest.Last.Epoch {
		// Only the wall clock ran meanwhile.
		passed = moved
	}
	passed = max(0, passed)
	if moved >= 0 && (moved-passed).Abs() <= drift {
		latest.Last = commit.Header
		return 0
	}
	a.eras = append(a.eras, era{alone, wholeSeconds(commit.WallMS - int64(a.now()) - passed.Milliseconds())})
	return moved - passed
}

func (a Axis) clone() Axis { return Axis{slices.Clone(a.eras)} }

func (a Axis) eraAt(t Time) era {
	return a.eras[max(0, sort.Search(len(a.eras), func(i int) bool { return a.eras[i].from() > t })-1)]
}

func (a Axis) eraOf(seq events.Seq) era {
	return a.eras[max(0, sort.Search(len(a.eras), func(i int) bool { return a.eras[i].First.Seq > seq })-1)]
}

// startingAt returns an axis that is to go on from a commit of this one, with the same times.
func (a Axis) startingAt(header events.Header) Axis {
	return Axis{[]era{{replay.Span{First: header, Last: header}, a.eraOf(header.Seq).shift}}}
}

// Wall returns what the wall clock showed at a time.
func (a Axis) Wall(t Time) time.Time { return time.UnixMilli(int64(t) + a.eraAt(t).shift) }

// Steady returns the commits around a time among which the wall clock never went back.
func (a Axis) Steady(t Time) replay.Span { return a.eraAt(t).Span }

// TimeOf returns the time of a commit.
func (a Axis) TimeOf(header events.Header) Time { return a.eraOf(header.Seq).timeOf(header) }

// Near returns the time at which the wall clock showed something. Of several, it is the nearest to a commit.
func (a Axis) Near(wall time.Time, seq events.Seq) Time {
	own := a.eraOf(seq)
	guess := Time(wall.UnixMilli() - own.shift)
	best, off := guess, Time(-1)
	for _, each := range a.eras {
		t := Time(wall.UnixMilli() - each.shift)
		if apart := max(t-guess, guess-t); a.Wall(t).Equal(wall) && t >= each.from() && (off < 0 || apart < off) {
			best, off = t, apart
		}
	}
	return best
}

// repeats returns the periods whose wall times came more than once, and so cannot name a moment.
func (a Axis) repeats(end Time) []Period {
	found := []Period{}
	reached := make([]int64, len(a.eras))
	for i := 1; i < len(a.eras); i++ {
		reached[i] = max(reached[i-1], a.eras[i-1].Last.WallMS)
	}
	// earliest is the lowest time at which any later era begins.
	earliest := int64(1) << 62
	for i, each := range slices.Backward(a.eras) {
		for _, period := range []Period{
			{max(each.from(), Time(earliest-each.shift)), end}, {each.from(), min(end, Time(reached[i]-each.shift))},
		} {
			if period.length() > 0 {
				found = append(found, period)
			}
		}
		earliest, end = min(earliest, each.First.WallMS), each.from()
	}
	slices.Reverse(found)
	return found
}

// A Clock says how to write times from some time on, as the command line does on this machine.
type Clock struct {
	From Time `json:"from"`
	// Shift turns a Time into Unix milliseconds, and Offset is that of the Zone, in seconds.
	Shift  int64  `json:"shift"`
	Offset int    `json:"offset"`
	Zone   string `json:"zone"`
}

// clocks has an entry for each jump of the wall clock, and for each change of the zone's offset.
func (a Axis) clocks(end Time) (clocks []Clock) {
	for i, each := range a.eras {
		until := end + 1
		if i+1 < len(a.eras) {
			until = a.eras[i+1].from()
		}
		for at := each.First.Wall(); !at.IsZero() && at.UnixMilli()-each.shift < int64(until); _, at = at.ZoneBounds() {
			_, offset := at.Zone()
			clocks = append(clocks, Clock{Time(at.UnixMilli() - each.shift), each.shift, offset, timetext.Zone(at)})
		}
	}
	return clocks
}
