package projections_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/projections"
)

var (
	tuneSeeds = flag.Int("tune-seeds", 0, "measure tune's errors on so many seeds of each kind of workload")
	tuneFrom  = flag.Uint64("tune-from", 0, "the first of those seeds")
)

// An outcome compares tune's estimate for its recommendation with really running that. Errors are shares.
type outcome struct {
	projections.Tuning
	cost, wait float64
	// waitSeconds is the error in the mean wait, and saved what the recommendation really saves.
	waitSeconds, saved float64
	// luck is how far the real run's cost moves if only Ray's placement has other luck.
	luck float64
}

func judge(t *testing.T, w *workload, options projections.TuneOptions) outcome {
	t.Helper()
	o := outcome{Tuning: must(w.run(t, nil).Tune(t.Context(), options))}
	if o.Recommended == nil {
		return o
	}
	truth := must(w.run(t, o.Recommended.Settings).Audit(t.Context(), projections.Range{}))
	cost, waited := *truth.Total.Cost, truth.WaitingHours*hour
	o.cost, o.saved = *o.Recommended.Cost/cost-1, 1 - cost / *o.Candidates[0].Cost
	o.wait, o.waitSeconds = o.Recommended.Waited/waited-1, (o.Recommended.Waited-waited)/float64(o.Tasks)
	if other := *w; w.seed != 0 && *tuneSeeds > 0 {
		other.seed += 1000
		o.luck = *must(other.run(t, o.Recommended.Settings).Audit(t.Context(), projections.Range{})).Total.Cost/cost - 1
	}
	return o
}

func (o outcome) String() string {
	text := fmt.Sprintf("trusted %-5v (%+5.1f%% %+4.0f%%)", o.Check.Trusted, 100*o.Check.Cost, 100*o.Check.Waited)
	if o.Recommended == nil {
		return fmt.Sprint(text, " ", o.Verdict)
	}
	return fmt.Sprintf("%s cost %+5.1f%% luck %+5.1f%% wait %+4.0f%% %+5.1fs saved %2.0f%% %s",
		text, 100*o.cost, 100*o.luck, 100*o.wait, o.waitSeconds, 100*o.saved, o.Recommended.Settings)
}

func TestTuneErrors(t *testing.T) {
	if *tuneSeeds == 0 {
		t.Skip("it takes minutes: give -tune-seeds")
	}
	var outcomes []outcome
	kinds := maps.Clone(workloads)
	maps.Copy(kinds, laterWorkloads)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Run(kind, func(t *testing.T) {
			for i := range uint64(*tuneSeeds) {
				w := newWorkload(*tuneFrom+i+1000*uint64(kind[0]+kind[1]), 3*hour)
				kinds[kind](w)
				o := judge(t, w, projections.TuneOptions{})
				t.Logf("%-8s %d seeded %-5v one %-5v %s", kind, *tuneFrom+i, w.seed != 0, w.oneJob, o)
				outcomes = append(outcomes, o)
			}
		})
	}
	summarise(t, outcomes)
}

func summarise(t *testing.T, all []outcome) {
	t.Helper()
	outcomes := slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return o.Recommended == nil })
	t.Logf("%d of %d have a recommendation", len(outcomes), len(all))
	if len(outcomes) == 0 {
		return
	}
	show := func(name string, of func(outcome) float64) {
		var sizes []float64
		for _, o := range outcomes {
			sizes = append(sizes, math.Abs(of(o)))
		}
		slices.Sort(sizes)
		within, _ := slices.BinarySearch(sizes, 5)
		t.Logf("%s: median %.1f, 90th percentile %.1f, worst %.1f; %d under 5",
			name, sizes[len(sizes)/2], sizes[len(sizes)*9/10], sizes[len(sizes)-1], within)
	}
	show("cost, %", func(o outcome) float64 { return 100 * o.cost })
	show("luck, %", func(o outcome) float64 { return 100 * o.luck })
	show("wait, %", func(o outcome) float64 { return 100 * o.wait })
	show("mean wait, s", func(o outcome) float64 { return o.waitSeconds })
}
