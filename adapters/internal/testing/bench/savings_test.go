//go:build bench

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/replay/sim"
)

// onDemandPrice is that of a p3.2xlarge in us-east-1, in dollars an hour.
const onDemandPrice = 3.06

type keys = map[string]any

// A contender is one row of the results: some keys of a scenario, and settings.
type contender struct {
	name               string
	scenario, settings keys
}

// A contest is some work on some node types. Its first contender is the one that the others are compared with.
type contest struct {
	name string
	work workTrace
	// types have prices, of which price is that of the bound's nodes. events are further entries of the story.
	types  keys
	price  float64
	events []keys
}

// TestSavings replays work in the simulator under several policies. docs/performance.md has the method.
func TestSavings(t *testing.T) {
	// Runs make much garbage and keep little.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	tracePath, spotPattern := os.Getenv("TRACE"), os.Getenv("SPOT")
	var contests []func()
	if tracePath != "" {
		trace, err := readTrace(tracePath)
		check(t, err)
		contests = append(contests, func() { compareRemoval(t, filepath.Base(tracePath), trace) })
	}
	spotPaths, _ := filepath.Glob(spotPattern)
	if spotPattern != "" && len(spotPaths) == 0 {
		t.Fatalf("SPOT=%s: there is no such file", spotPattern)
	}
	for _, path := range spotPaths {
		spot, err := readSpotTrace(path)
		check(t, err)
		contests = append(contests, func() { compareMarkets(t, filepath.Base(path), spot) })
	}
	if len(contests) == 0 {
		compareRemoval(t, "a generated trace", generatedTrace(7*oneDay, 8*time.Minute))
		compareMarkets(t, "generated spot stock", generatedSpotTrace())
	}
	for _, play := range contests {
		play()
	}
}

func nodeType(node shape, price float64) keys {
	return keys{"resources": node.resources(), "boot": "120s", "price_per_hour": price}
}

func compareRemoval(t *testing.T, name string, trace workTrace) {
	c := contest{name: name, work: trace, types: keys{"worker": nodeType(trace.node, 1)}, price: 1}
	for _, pooled := range []bool{true, false} {
		prefix := "single GPUs, "
		if pooled {
			prefix = "pooled GPUs, "
		}
		if trace.node == oneGPU && pooled {
			continue
		}
		asRay := keys{"pooled_gpus": pooled, "ray_interval": "5s"}
		c.play(t,
			contender{prefix + "Ray's policy", asRay, keys{"settle_window_s": 0}},
			contender{prefix + "defaults", keys{"pooled_gpus": pooled}, withSettings(t, keys{})},
			contender{prefix + "consolidate", keys{"pooled_gpus": pooled}, withSettings(t, keys{"consolidate": true})},
		)
	}
}

func compareMarkets(t *testing.T, name string, spot spotTrace) {
	onDemand := nodeType(oneGPU, onDemandPrice)
	cheap := nodeType(oneGPU, onDemandPrice*float64(setting(t, "SPOT_PERCENT", 1, 40))/100)
	types := keys{"on_demand": onDemand, "spot": cheap}
	c := contest{name: name, work: workFor(spot), types: types, price: onDemandPrice}
	for i, stock := range spot.stock {
		if i == 0 || stock != spot.stock[i-1] {
			c.events = append(c.events, keys{"at": time.Duration(i) * spot.step, "stock": keys{"spot": stock}})
		}
	}
	const back = "return_to_preferred_s"
	c.play(t,
		contender{"on-demand alone", nil, keys{"node_types.spot.max_workers": 0}},
		contender{"spot, fallback", nil, withSettings(t, keys{})},
		contender{"spot, fallback, return", nil, withSettings(t, keys{back: 1800})},
		contender{"spot, fallback, return, consolidate", nil, withSettings(t, keys{back: 1800, "consolidate": true})},
	)
}

// withSettings adds those of the variable SET.
func withSettings(t *testing.T, settings keys) keys {
	for each := range strings.FieldsSeq(os.Getenv("SET")) {
		key, value, found := strings.Cut(each, "=")
		if !found {
			t.Fatalf("SET=%s: write KEY=VALUE, with spaces between several", os.Getenv("SET"))
		}
		settings[key] = value
	}
	return settings
}

func (c contest) story() []keys {
	// The end leaves time for work that had to start again, and for the last nodes to go.
	story := []keys{{"at": c.work.length() + 12*time.Hour}}
	for _, event := range c.events {
		story = append(story, maps.Clone(event))
	}
	for _, task := range c.work.tasks {
		submit := keys{"resources": task.needs.resources(), "runs": task.runs.String()}
		story = append(story, keys{"at": task.at, "submit": submit})
	}
	timeOf := func(entry keys) time.Duration { return entry["at"].(time.Duration) }
	slices.SortStableFunc(story, func(a, b keys) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	for _, entry := range story {
		entry["at"] = timeOf(entry).String()
	}
	return story
}

func (c contest) play(t *testing.T, contenders ...contender) {
	rows, err := regexp.Compile(os.Getenv("ROWS"))
	if err != nil {
		t.Fatalf("ROWS: %v", err)
	}
	contenders = slices.DeleteFunc(contenders, func(each contender) bool { return !rows.MatchString(each.name) })
	if len(contenders) == 0 {
		return
	}
	bound := c.work.noWaitingBound()
	figure(c.name, "%d tasks in %.1f days; the no-waiting bound is %.0f node-hours",
		len(c.work.tasks), c.work.length().Hours()/24, bound)
	var baseline float64
	for _, each := range contenders {
		results := c.trials(t, each)
		multiple := func(r sim.Result) float64 {
			_, cost := r.Outcome.Totals()
			return cost / (bound * c.price)
		}
		cost, least, most := over(results, multiple)
		baseline = cmp.Or(baseline, cost)
		mean := func(of func(sim.Result) float64) float64 {
			mean, _, _ := over(results, of)
			return mean
		}
		figure("  "+each.name, "%.3f x (%.3f to %.3f), %+.1f%%; wait %.1f s, p95 %.1f s; %.0f launched, %.1f killed",
			cost, least, most, 100*(cost/baseline-1),
			mean(func(r sim.Result) float64 { return r.Outcome.MeanWait }),
			mean(func(r sim.Result) float64 { return r.Outcome.P95Wait }),
			mean(func(r sim.Result) float64 { return float64(r.Outcome.Launched) }),
			mean(func(r sim.Result) float64 { return float64(r.Killed) }))
	}
}

func over(results []sim.Result, of func(sim.Result) float64) (mean, least, most float64) {
	least = of(results[0])
	for _, result := range results {
		value := of(result)
		mean, least, most = mean+value/float64(len(results)), min(least, value), max(most, value)
	}
	return mean, least, most
}

// trials runs a contender once for each seed, which fixes where Ray places the work.
func (c contest) trials(t *testing.T, each contender) []sim.Result {
	file := keys{
		"start": "2026-01-05 00:00", "ray_interval": "1s", "node_types": c.types, "settings": each.settings,
		"story": c.story(),
	}
	maps.Copy(file, each.scenario)
	results, cores := make([]sim.Result, setting(t, "TRIALS", 1, 4)), make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i := range results {
		file["seed"] = i + 1
		scenario, err := sim.Parse("savings", must(json.Marshal(file)))
		check(t, err)
		running.Go(func() {
			cores <- struct{}{}
			defer func() { <-cores }()
			result := must(sim.Run(t.Context(), scenario, sim.Options{Hurry: setting(t, "HURRY", 0, 1) > 0}))
			if left := len(c.work.tasks) - result.Outcome.Finished; left > 0 {
				result.Failures = append(result.Failures, fmt.Sprintf("%d tasks did not finish", left))
			}
			for _, failure := range result.Failures {
				t.Errorf("%s, seed %d: %s", each.name, i+1, failure)
			}
			results[i] = sim.Result{Outcome: result.Outcome, Killed: result.Killed}
		})
	}
	running.Wait()
	return results
}
