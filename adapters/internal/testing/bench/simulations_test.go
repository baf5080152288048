//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// mostNodesBeside bounds the bursts of an earlier release, which takes many minutes beyond it.
const mostNodesBeside = 2000

// burst is a story in which work fills some nodes at once, a number of times.
func burst(nodes, times int) keys {
	var story []keys
	for i := range times {
		work := keys{"name": fmt.Sprint("j", i), "resources": keys{"CPU": 8}, "count": nodes, "runs": "4m"}
		story = append(story, keys{"at": fmt.Sprint(10*i, "m"), "submit": work})
	}
	end := keys{"at": fmt.Sprint(10*times, "m"), "expect": keys{"workers": 0, "finished": nodes * times}}
	return keys{
		"start": "2026-03-02 02:00", "settings": keys{"idle_timeout_minutes": 1, "upscaling_speed": 100},
		"node_types": keys{"w": keys{"resources": keys{"CPU": 8}, "max_workers": nodes, "price_per_hour": 1}},
		"story":      append(story, end),
	}
}

// month returns the trace that TRACE names, or else a generated one of the size of openb.
func month(t *testing.T) workTrace {
	path := os.Getenv("TRACE")
	if path == "" {
		return generatedTrace(30*oneDay, 700*time.Second)
	}
	trace, err := readTrace(path)
	check(t, err)
	return trace
}

// firstDays is a story of the tasks that a trace submits in some days, and their number.
func firstDays(trace workTrace, days int) (scenario keys, tasks int) {
	length := time.Duration(days) * oneDay
	var story []keys
	for _, task := range trace.tasks {
		if task.at < length {
			work := keys{"resources": task.needs.resources(), "runs": task.runs.String()}
			story = append(story, keys{"at": task.at.String(), "submit": work})
		}
	}
	return keys{
		"start": "2026-01-05 00:00", "node_types": keys{"worker": nodeType(trace.node, 1)},
		"story": append(story, keys{"at": length.String(), "expect": keys{"killed": 0}}),
	}, len(story)
}

// simulate has a release play a scenario, and returns the directory of its log.
func (r release) simulate(t *testing.T, scenario keys) (dir string, c cost) {
	dir = filepath.Join(t.TempDir(), "log")
	return dir, r.run(t, "simulate", writeConfig(t, string(must(json.Marshal(scenario)))), "--data-dir", dir)
}

// uncached measures a query that finds no cache.
func (r release) uncached(t *testing.T, args ...string) cost {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	return r.run(t, args...)
}

// nowAtTwoSizes is atTwoSizes for this tree alone, and says why.
func nowAtTwoSizes(t *testing.T, what, why string, size int, measure func(r release, size int) cost) {
	t.Run("now", func(t *testing.T) {
		t.Setenv("BESIDE", "none")
		atTwoSizes(t, what, size, measure)
	})
	figure("  no earlier release", "%s", why)
}

func TestWhatIf(t *testing.T) {
	whatIf := func(times int) func(release, int) cost {
		return func(r release, nodes int) cost {
			dir, _ := r.simulate(t, burst(nodes, times))
			return typical(func() cost {
				return r.uncached(t, "replay", "--from", dir, "--set", "idle_timeout_minutes=2")
			})
		}
	}
	atTwoSizes(t, "replay --set, a burst of nodes", mostNodesBeside/10, whatIf(1))
	nowAtTwoSizes(t, "replay --set, a burst of nodes", tooSlow, mostNodesBeside, whatIf(1))
	nowAtTwoSizes(t, "replay --set, six bursts of nodes", tooSlow, mostNodesBeside/10, whatIf(6))
}

const tooSlow = "it would take many minutes"

func TestSimulate(t *testing.T) {
	simulate := func(r release, scenario keys) cost {
		return typical(func() cost {
			_, c := r.simulate(t, scenario)
			return c
		})
	}
	ofBurst := func(r release, nodes int) cost { return simulate(r, burst(nodes, 1)) }
	atTwoSizes(t, "simulate, a burst of nodes", mostNodesBeside/10, ofBurst)
	nowAtTwoSizes(t, "simulate, a burst of nodes", tooSlow, mostNodesBeside, ofBurst)

	trace := month(t)
	countTasks(trace)
	atTwoSizes(t, "simulate, days of a trace", 3, func(r release, days int) cost {
		scenario, _ := firstDays(trace, days)
		return simulate(r, scenario)
	})
}

func TestTune(t *testing.T) {
	trace := month(t)
	countTasks(trace)
	nowAtTwoSizes(t, "tune, days of a trace", "the first has no tune", 3, func(r release, days int) cost {
		scenario, _ := firstDays(trace, days)
		dir, _ := r.simulate(t, scenario)
		return typical(func() cost { return r.uncached(t, "tune", "--from", dir) })
	})
}

func countTasks(trace workTrace) {
	_, few := firstDays(trace, 3)
	_, many := firstDays(trace, 30)
	figure("the trace's tasks in 3 and 30 days", "%d and %d", few, many)
}
