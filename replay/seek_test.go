package replay_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"sort"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// timed is a log of which only the times are of interest. It counts the looks at it.
type timed struct {
	last   events.Seq
	wallMS func(events.Seq) int64
	looks  int
}

func (l *timed) Bounds(context.Context) (first, last events.Seq, err error) { return 1, l.last, nil }

func (l *timed) Read(_ context.Context, seq, _ events.Seq) iter.Seq2[events.Record, error] {
	l.looks++
	return func(yield func(events.Record, error) bool) {
		yield(events.Seal(events.Commit{Header: events.Header{Seq: seq, Base: 1, WallMS: l.wallMS(seq)}}))
	}
}

func TestSeekTakesNoMoreLooksInALongerLog(t *testing.T) {
	for name, each := range map[string]struct {
		wallMS func(events.Seq) int64
		most   float64
	}{
		"steady": {func(seq events.Seq) int64 { return int64(seq) * 5000 }, 4},
		"by turns": {func(seq events.Seq) int64 {
			return int64(seq/20_000*110_000+min(seq%20_000, 10_000)*9+seq%20_000) * 1000
		}, 9},
		"with a long gap": {func(seq events.Seq) int64 { return int64(seq/3)*1000 + int64(min(1, seq/50_000))*1e10 }, 25},
	} {
		for _, last := range []events.Seq{120_000, 6_300_000} {
			const searches = 200
			log, dice := &timed{last: last, wallMS: each.wallMS}, rand.New(rand.NewPCG(1, 1))
			span := must(replay.SpanOf(t.Context(), log))
			for range searches {
				at := each.wallMS(1+events.Seq(dice.Uint64N(uint64(last)))) + dice.Int64N(2)*dice.Int64N(9000)
				want := sort.Search(int(last), func(i int) bool { return each.wallMS(events.Seq(i+1)) > at })
				if got := must(replay.Seek(t.Context(), log, span, time.UnixMilli(at))); got.Seq != events.Seq(want) {
					t.Fatalf("%s: found @%d, want @%d", name, got.Seq, want)
				}
			}
			if looks := float64(log.looks) / searches; looks > each.most {
				t.Errorf("%s: a search in %d commits takes %.1f looks", name, last, looks)
			}
		}
	}
}
