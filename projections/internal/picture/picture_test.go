package picture

import (
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func TestCoarsenKeepsLongSpellsExact(t *testing.T) {
	l := Lane{Spells: []Spell{{0, 0}, {1, 1}, {7, 0}, {8, 2}, {100, 0}}}
	l.coarsen(10)
	if !slices.Equal(l.Spells, []Spell{{0, 1}, {8, 2}, {100, 0}}) {
		t.Errorf("got %v", l.Spells)
	}
}

func TestTheAxisRunsOnThroughJumpsOfTheClock(t *testing.T) {
	var axis Axis
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	var jumps []time.Duration
	// A commit comes every 10 s. The clock goes back by 25 s, and later forward by an hour.
	for i, seconds := range []int{0, 10, 20, 30, 15, 25, 35, 3645, 3655} {
		jumps = append(jumps, axis.tick(events.Commit{Header: events.Header{
			Seq: events.Seq(i + 1), Time: time.Duration(i) * 10 * time.Second, WallMS: noon.UnixMilli() + 1000*int64(seconds),
		}}, false))
		if want := Time(60+10*i) * Second; axis.now() != want {
			t.Errorf("commit %d is at %d, want %d", i+1, axis.now(), want)
		}
	}
	if want := []time.Duration{0, 0, 0, 0, -25 * time.Second, 0, 0, time.Hour, 0}; !slices.Equal(jumps, want) {
		t.Errorf("jumps %v, want %v", jumps, want)
	}
	if got, want := axis.repeats(axis.now()+1), []Period{{75_000, 100_000}, {100_000, 115_000}}; !slices.Equal(got, want) {
		t.Errorf("repeats %v, want %v", got, want)
	}
	twice := noon.Add(20 * time.Second)
	if first, second := axis.Near(twice, 2), axis.Near(twice, 6); first != 80_000 || second != 105_000 {
		t.Errorf("12:00:20 is at %d and %d", first, second)
	}
}
