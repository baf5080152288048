//go:build bench

package projections_test

import (
	"flag"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/projections"
)

var (
	tuneSeeds = flag.Int("tune-seeds", 1, "measure tune's errors on so many seeds of each kind of workload")
	tuneFrom  = flag.Uint64("tune-from", 0, "the first of those seeds")
)

func TestTuneErrors(t *testing.T) {
	var outcomes []outcome
	kinds := maps.Clone(workloads)
	maps.Copy(kinds, laterWorkloads)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Run(kind, func(t *testing.T) {
			for i := range uint64(*tuneSeeds) {
				w := newWorkload(*tuneFrom+i+1000*uint64(kind[0]+kind[1]), 3*hour)
				kinds[kind](w)
				o := judge(t, w, projections.TuneOptions{})
				if other := *w; w.seed != 0 && o.Recommended != nil {
					other.seed += 1000
					again := must(other.run(t, o.Recommended.Settings).Audit(t.Context(), projections.Range{}, ""))
					o.luck = *again.Total.Cost/o.truth - 1
				}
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
