package sim_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed to simulate")
	seeds     = flag.Uint64("seeds", 100, "how many seeds to simulate")
)

func play(t *testing.T, seed uint64) sim.Result {
	t.Helper()
	result, err := sim.Run(context.Background(), sim.Random(seed), sim.Options{})
	if err == nil {
		_, err = replay.Verify(context.Background(), result.Log)
	}
	if err != nil {
		result.Failures = append(result.Failures, err.Error())
	}
	return result
}

func TestRandomRunsKeepEveryPromise(t *testing.T) {
	lanes := uint64(runtime.GOMAXPROCS(0))
	for lane := range lanes {
		t.Run(fmt.Sprint(lane), func(t *testing.T) {
			t.Parallel()
			for seed, failed := *firstSeed+lane, 0; seed < *firstSeed+*seeds && failed == 0; seed += lanes {
				if result := play(t, seed); len(result.Failures) > 0 {
					failed++
					t.Errorf("seed %d, log in %s:\n%s", seed, keep(t, seed, result.Log), strings.Join(result.Failures, "\n"))
				}
			}
		})
	}
}

func TestASeedFixesTheWholeLog(t *testing.T) {
	for seed := range uint64(5) {
		first, second := play(t, seed).Log.Records, play(t, seed).Log.Records
		if first[len(first)-1].Hash() != second[len(second)-1].Hash() {
			t.Errorf("seed %d gave two different logs", seed)
		}
	}
}
