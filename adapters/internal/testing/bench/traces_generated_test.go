//go:build bench

package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// skewed returns a log-normal time in whole seconds, of at most longest.
func skewed(dice *rand.Rand, median time.Duration, sigma float64, longest time.Duration) time.Duration {
	drawn := min(float64(median)*math.Exp(sigma*dice.NormFloat64()), float64(longest))
	return max(time.Second, time.Duration(drawn).Round(time.Second))
}

func gap(dice *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration(dice.ExpFloat64() * float64(mean)).Round(time.Second)
}

// generatedTrace is a shared GPU cluster: a trickle of tasks of many sizes and lengths, and some bursts.
func generatedTrace(length, meanGap time.Duration) workTrace {
	dice, trace := rand.New(rand.NewPCG(1, 0)), workTrace{node: eightGPUs}
	sizes := []float64{0.25, 0.5, 0.5, 1, 1, 1, 1, 1, 1, 2}
	for at := time.Duration(0); at < length; at += gap(dice, meanGap) {
		gpus, count := sizes[dice.IntN(len(sizes))], 1
		if dice.IntN(50) == 0 {
			count = 10 + dice.IntN(40)
		}
		for range count {
			runs, needs := skewed(dice, 15*time.Minute, 1.6, oneDay), shape{12 * gpus, 48 * gib * gpus, gpus}
			trace.tasks = append(trace.tasks, tracedTask{at: at, runs: runs, needs: needs})
		}
	}
	return trace
}

// generatedSpotTrace is a week in which a zone has 16 instances, a few or none, each for an hour or so at a time.
func generatedSpotTrace() spotTrace {
	dice, trace := rand.New(rand.NewPCG(2, 0)), spotTrace{step: 5 * time.Minute}
	for len(trace.stock) < int(7*oneDay/trace.step) {
		stock := []int{0, 0, 16, 16, 1 + dice.IntN(15)}[dice.IntN(5)]
		trace.stock = append(trace.stock, slices.Repeat([]int{stock}, 1+int(gap(dice, time.Hour)/trace.step))...)
	}
	return trace
}

// workFor is a stream of one-GPU tasks that keeps, on average, three quarters of the zone's most instances busy.
func workFor(spot spotTrace) workTrace {
	const median, sigma = 10 * time.Minute, 0.8
	dice, trace := rand.New(rand.NewPCG(3, 0)), workTrace{node: oneGPU}
	every := time.Duration(float64(median) * math.Exp(sigma*sigma/2) / (0.75 * float64(slices.Max(spot.stock))))
	for at := time.Duration(0); at < spot.step*time.Duration(len(spot.stock)); at += gap(dice, every) {
		runs := skewed(dice, median, sigma, 2*time.Hour)
		trace.tasks = append(trace.tasks, tracedTask{at: at, runs: runs, needs: shape{1, 0, 1}})
	}
	return trace
}
