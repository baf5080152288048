package projections_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// longLog has some hundred commits, in which jobs come and go and the price is edited.
var longLog = sync.OnceValue(func() *sim.Log {
	var story []string
	for i := range 12 {
		story = append(story, fmt.Sprintf(`{"at": "%dm", "submit": {"count": %d, "resources": {"CPU": 1}, "runs": "%dm"}}`, 9*i, 1+i*5%11, 3+i%5*4),
			fmt.Sprintf(`{"at": "%dm", "set": {"node_types.cpu.price_per_hour": %d}}`, 9*i+4, 1+i%3))
	}
	scenario := `{"settings": {"idle_timeout_minutes": 2}, "node_types": {"cpu": {"resources": {"CPU": 4}, "price_per_hour": 5}},
		"story": [` + strings.Join(story, ",") + `, {"at": "2h"}]}`
	return must(sim.Run(context.Background(), must(sim.Parse("long", []byte(scenario))), sim.Options{})).Log
})

// logOfSeed is the long log for seed 0, and else a random one.
func logOfSeed(seed uint64) *sim.Log {
	if seed == 0 {
		return longLog()
	}
	return randomLog(seed)
}

func inVolumes(log events.Source, cacheDir string, length events.Seq) *projections.History {
	return projections.New(projections.Options{Source: log, CacheDir: cacheDir}).InVolumesOf(length)
}

// withCheckpoints logs the same steps again, with a checkpoint after every few.
func withCheckpoints(log *sim.Log, every int) *sim.Log {
	first := must(log.Records[0].Header())
	again, journal := &sim.Log{}, commands.NewJournal(commands.JournalOptions{Log: first.Log})
	for i, record := range log.Records {
		commit := must(record.Open())
		if _, isCheckpoint := commit.Events[0].(*events.CheckpointPart); isCheckpoint {
			continue
		}
		journal.Begin(commit.Wall(), commit.Time)
		for _, event := range commit.Events {
			journal.Note(event)
		}
		if again.Records = append(again.Records, must(journal.Seal())...); i%every == every-1 {
			again.Records = append(again.Records, must(journal.Checkpoint())...)
		}
	}
	return again
}

func TestACachedAnswerEqualsThatOfAFullFold(t *testing.T) {
	t.Parallel()
	for seed := range uint64(9) {
		dice, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		original := logOfSeed(seed)
		whole := must(projections.New(projections.Options{Source: original}).Audit(t.Context(), projections.Range{}, ""))
		// Two histories of one log id share the cache, as a log and its repaired form would.
		histories := []*sim.Log{withCheckpoints(original, 20+dice.IntN(30)), withCheckpoints(original, 25)}
		if got := must(projections.New(projections.Options{Source: histories[0]}).Audit(t.Context(), projections.Range{}, "")); !near(got.Total.Hours, whole.Total.Hours, 1e-9) {
			t.Errorf("seed %d: chapters add up to %g hours, and one fold to %g", seed, got.Total.Hours, whole.Total.Hours)
		}
		length := []events.Seq{50, 1 << 20}[seed%4/3]
		for round := range 12 {
			// The log has grown, or the cache has met with something, since the last question.
			records := histories[dice.IntN(5)/4].Records
			log := &sim.Log{Records: records[:len(records)/2+dice.IntN(len(records)/2)]}
			injure(t, dice, dir)
			cached, plain := inVolumes(log, dir, length), inVolumes(log, "", length)
			period := projections.Range{Since: projections.AtSeq(events.Seq(1 + dice.IntN(2)*dice.IntN(len(log.Records))))}
			if dice.IntN(3) == 0 {
				period.Until = projections.AtSeq(events.Seq(len(log.Records) - dice.IntN(len(log.Records)/2)))
				period.Since = projections.When{}
			}
			if got, want := must(cached.Audit(t.Context(), period, "")), must(plain.Audit(t.Context(), period, "")); !reflect.DeepEqual(got, want) {
				t.Errorf("seed %d, round %d: got\n%s\nwant\n%s", seed, round, got, want)
			}
			name := fmt.Sprint("node-", 1+dice.IntN(12))
			got, gotErr := cached.Why(t.Context(), name, projections.When{})
			want, wantErr := plain.Why(t.Context(), name, projections.When{})
			if !reflect.DeepEqual(got, want) || (gotErr == nil) != (wantErr == nil) {
				t.Errorf("seed %d, round %d: got %v, %v; want %v, %v", seed, round, got, gotErr, want, wantErr)
			}
		}
	}
}

func injure(t *testing.T, dice *rand.Rand, dir string) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.db"))) {
		data := must(os.ReadFile(path))
		switch dice.IntN(4) {
		case 0:
			data = data[:dice.IntN(len(data)+1)]
		case 1:
			for range min(50, len(data)) {
				data[dice.IntN(len(data))] ^= 1 << dice.IntN(8)
			}
		default:
			continue
		}
		if err := os.Remove(path); err != nil || os.WriteFile(path, data, 0o600) != nil {
			t.Fatal("the cache cannot be rewritten")
		}
	}
}

// counting counts the records that are read.
type counting struct {
	*sim.Log
	read int
}

func (c *counting) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for record, err := range c.Log.Read(ctx, from, to) {
			c.read++
			if !yield(record, err) {
				return
			}
		}
	}
}

func TestTheCacheSparesReadingAllButWhatIsNew(t *testing.T) {
	const chapter, volume, lookUps = 20, 100, 20
	records := withCheckpoints(longLog(), chapter).Records
	log := &counting{Log: &sim.Log{Records: records[:len(records)-2*chapter]}}
	history := inVolumes(log, t.TempDir(), volume)
	for _, step := range []struct {
		what        string
		since, upTo int
		most        int
	}{
		{"at first", 1, len(log.Records), 2 * len(records)},
		{"again", 1, len(log.Records), chapter + lookUps},
		{"once it has grown", 1, len(records), 3*chapter + 2*lookUps},
		{"again", 1, len(records), chapter + lookUps},
		{"from within a volume", volume / 2, len(records), volume + chapter + 2*lookUps},
		{"again", volume / 2, len(records), chapter + lookUps},
	} {
		log.Records, log.read = records[:step.upTo], 0
		must(history.Audit(t.Context(), projections.Range{Since: projections.AtSeq(events.Seq(step.since))}, ""))
		if log.read > step.most || len(records) < 3*volume {
			t.Errorf("%s, %d of %d records were read", step.what, log.read, len(records))
		}
	}
}

func TestVolumesAddUpAsTheirChaptersDo(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		log := withCheckpoints(logOfSeed(seed), 6)
		got := must(inVolumes(log, "", 16).Audit(t.Context(), projections.Range{}, "job"))
		if want := must(inVolumes(log, "", 1<<20).Audit(t.Context(), projections.Range{}, "job")); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: got\n%s\nwant\n%s", seed, got, want)
		}
	}
}

func TestTheCacheForgetsWhatARepairHasGivenUp(t *testing.T) {
	whole := withCheckpoints(longLog(), 20).Records
	last := events.Seq(len(whole))
	for _, lost := range []events.Repaired{{From: 110, To: 170}, {From: last - 50, To: last}} {
		log, dir := &sim.Log{Records: slices.Clone(whole)}, t.TempDir()
		before := must(inVolumes(log, dir, 60).Audit(t.Context(), projections.Range{}, ""))
		clear(log.Records[lost.From-1 : lost.To])
		good := last
		if lost.To == last {
			good = lost.From - 1
		}
		log.Records = append(log.Records, must(replay.Reseed(t.Context(), log, replay.ReseedOptions{
			Good: good, Next: last + 1, Now: before.Until, Repaired: lost,
		}))...)
		want := must(inVolumes(log, "", 60).Audit(t.Context(), projections.Range{}, ""))
		for range 2 {
			got, err := inVolumes(log, dir, 60).Audit(t.Context(), projections.Range{}, "")
			if err != nil || !reflect.DeepEqual(got, want) || reflect.DeepEqual(got.Usage, before.Usage) {
				t.Errorf("without @%d to @%d: got %v\n%s\nwant\n%s", lost.From, lost.To, err, got, want)
			}
		}
	}
}

func TestRangesDoNotFillTheCache(t *testing.T) {
	t.Parallel()
	log, dir := withCheckpoints(longLog(), 20), t.TempDir()
	ask := func(from, to events.Seq) int64 {
		for since := from; since < to; since++ {
			must(inVolumes(log, dir, 60).Audit(t.Context(), projections.Range{Since: projections.AtSeq(since)}, ""))
		}
		return must(os.Stat(must(filepath.Glob(filepath.Join(dir, "*.db")))[0])).Size()
	}
	if early, late := ask(1, 30), ask(30, 200); late > 2*early {
		t.Errorf("it has grown from %d to %d bytes", early, late)
	}
}
