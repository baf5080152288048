package projections_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

// longStory has bursts of work between outages of hours or days, so that weeks take few records.
func longStory(seed uint64) string {
	dice := rand.New(rand.NewPCG(seed, 17))
	var story []string
	at := time.Duration(0)
	add := func(after time.Duration, format string, args ...any) {
		at += after
		story = append(story, fmt.Sprintf(`  - {at: %s, `+format+`}`, append([]any{at}, args...)...))
	}
	upTo := func(most time.Duration) time.Duration {
		return time.Second + time.Duration(dice.Int64N(int64(most))).Truncate(time.Millisecond)
	}
	for burst := range 8 {
		job := fmt.Sprintf("job: job-%d, metadata: {team: team-%d}", burst, dice.IntN(3))
		add(upTo(time.Minute), "submit: {name: t%d, %s, resources: {%s: 1}, count: %d, runs: %s}",
			burst, job, []string{"CPU", "GPU"}[dice.IntN(2)], 1+dice.IntN(9), upTo(3*time.Minute))
		switch dice.IntN(6) {
		case 0:
			add(0, "fault: {kind: no_capacity, for: %s}", upTo(2*time.Minute))
		case 1:
			add(upTo(time.Minute), "fault: {kind: ray_down, for: %s}", upTo(2*time.Minute))
		case 2:
			add(upTo(time.Minute), "fault: {kind: clock_jumps, by: %s}", upTo(20*time.Minute)-10*time.Minute)
		case 3:
			add(upTo(time.Minute), "set: {node_types.gpu.price_per_hour: %d}", 1+dice.IntN(9))
		case 4:
			add(0, "submit: {name: Left%d, kind: actor, %s, resources: {CPU: 1}, job_ends: 1m, runs: 8m}", burst, job)
			add(8*time.Minute, "expect: {}")
		}
		away := upTo([]time.Duration{time.Minute, 2 * time.Hour, 7 * 24 * time.Hour, 7 * 24 * time.Hour}[dice.IntN(4)])
		add(upTo(4*time.Minute), "fault: {kind: %s, for: %s}", []string{"daemon_crashes", "daemon_stops"}[dice.IntN(2)], away)
		at += away
	}
	add(time.Minute, "expect: {}")
	return `
start: "2026-03-02 02:00"
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 2, price_per_hour: 0.4}
  gpu: {resources: {CPU: 4, GPU: 2}, max_workers: 2, price_per_hour: 3}
story:
` + strings.Join(story, "\n")
}

func logOfStory(t *testing.T, story string) *sim.Log {
	t.Helper()
	scenario := must(sim.Parse("story", must(clusteryaml.ReadDocuments("story", []byte(story)))[0]))
	return must(sim.Run(t.Context(), scenario, sim.Options{})).Log
}

func logOfFile(t *testing.T, path string) *sim.Log {
	return sharedLog(filepath.Clean(path), func() *sim.Log { return logOfStory(t, string(must(os.ReadFile(path)))) })
}

// inManyLogs runs a test on random logs of minutes, hours and weeks, and on stories with what those lack.
func inManyLogs(t *testing.T, test func(*testing.T, *sim.Log, *rand.Rand)) {
	run := func(name string, seed uint64, log func(*testing.T) *sim.Log) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, log(t), rand.New(rand.NewPCG(seed, 0)))
		})
	}
	for seed := range *pageSeeds {
		run(fmt.Sprint("random-", seed), seed, func(t *testing.T) *sim.Log {
			return randomLog(seed)
		})
		run(fmt.Sprint("weeks-", seed), seed, func(t *testing.T) *sim.Log {
			return withCheckpoints(sharedLog(longStory(seed), func() *sim.Log { return logOfStory(t, longStory(seed)) }), 90)
		})
	}
	for _, name := range []string{"hosts", "two-holders", "rayd", "launches"} {
		run(name, 0, func(t *testing.T) *sim.Log {
			return logOfFile(t, filepath.Join("../adapters/web/testdata", name+".yaml"))
		})
	}
}

func pageOf(t *testing.T, source events.Source, r projections.Range, budget projections.PageBudget) (*projections.Page, *projections.Overview) {
	t.Helper()
	page := must(projections.New(projections.Options{Source: source}).OpenPage(t.Context(), r, budget))
	return page, must(page.Overview(t.Context(), ""))
}

// whenOf reads a stamp as the command that the page offers does.
func whenOf(p *projections.Picture, stamp projections.Stamp) projections.When {
	if stamp.Seq != 0 {
		return projections.AtSeq(stamp.Seq)
	}
	clock := p.Clocks[0]
	for _, later := range p.Clocks {
		if later.From <= stamp.At {
			clock = later
		}
	}
	hands := time.UnixMilli(int64(stamp.At) + clock.Shift + 1000*int64(clock.Offset)).UTC()
	return must(projections.ParseWhen(hands.Format("2006-01-02 15:04:05.000 ") + clock.Zone))
}

func notKnownAt(p *projections.Picture, at projections.PageTime) string {
	for _, blind := range p.Blinds {
		if blind.From <= at && at < blind.To {
			return blind.Why
		}
	}
	return ""
}

// someMoments picks times all over a picture, and close to those at which something happened.
func someMoments(p *projections.Picture, dice *rand.Rand, count int) []projections.PageTime {
	eventful := []projections.PageTime{p.Start, p.End}
	for _, mark := range p.Marks {
		eventful = append(eventful, mark.At)
	}
	for _, blind := range p.Blinds {
		eventful = append(eventful, blind.From, blind.To)
	}
	for _, wait := range p.Waits {
		eventful = append(eventful, wait.From, wait.At, wait.To)
	}
	moments := []projections.PageTime{p.Start, p.End}
	for len(moments) < count {
		off := []int64{0, -1, 1, dice.Int64N(90_000), dice.Int64N(int64(p.End-p.Start) + 1)}[dice.IntN(5)]
		moments = append(moments, min(max(eventful[dice.IntN(len(eventful))]+projections.PageTime(off), p.Start), p.End))
	}
	return moments
}
