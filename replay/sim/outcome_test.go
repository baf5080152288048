package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func resultOf(t *testing.T, text string, options Options) Result {
	t.Helper()
	scenario, err := Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(t.Context(), scenario, options)
	if err != nil || len(result.Failures) > 0 {
		t.Fatal(err, result.Failures)
	}
	return result
}

func TestTheOutcomeHasTheBillAndTheWaits(t *testing.T) {
	// The tasks wait 0, 10 and 20 minutes. The last loses its node, and then waits until the end.
	result := resultOf(t, `{"settings": {"max_workers": 1},
		"node_types": {"w": {"resources": {"CPU": 1}, "running": 1, "cloud_price": 3}},
		"story": [{"submit": {"resources": {"CPU": 1}, "count": 3, "runs": "10m"}},
			{"at": "12m", "set": {"node_types.w.price_per_hour": 6}},
			{"at": "24m", "fault": {"kind": "preempted"}, "stock": {"w": 0}}, {"at": "34m"}]}`, Options{})
	o := result.Outcome
	hours, cost := o.Totals()
	got, want := []float64{hours, cost, o.MeanWait, o.P95Wait, o.TotalWait}, []float64{0.4, 1.8, 800, 1800, 2400}
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
	if !slices.EqualFunc(got, want, near) || o.Finished != 2 || o.Launched != 0 || result.Killed != 1 {
		t.Errorf("got %+v, want %v", o, want)
	}
}

func TestAHurriedRunDecidesTheSame(t *testing.T) {
	for seed, settings := range []string{
		`"idle_timeout_minutes": 7`, `"consolidate": true`, `"consolidate": true, "max_node_age_s": 3000`,
		`"schedules": [{"from": "01:07", "to": "02:31", "zone": "UTC", "set": {"node_types.w.min_workers": 3}}]`,
	} {
		dice, story := rand.New(rand.NewPCG(uint64(seed), 0)), []string{}
		for at := 0; at < 3*3600; at += dice.IntN(1200) {
			const entry = `{"at": "%ds", "submit": {"resources": {"CPU": 1}, "count": %d, "runs": "%ds"}}`
			story = append(story, fmt.Sprintf(entry, at, 1+dice.IntN(9), 1+dice.IntN(1800)))
		}
		text := fmt.Sprintf(`{"start": "2026-03-02T00:00:00Z", "seed": 1, "ray_interval": "2s", "settings": {%s},
			"node_types": {"w": {"resources": {"CPU": 4}}}, "story": [%s, {"at": "4h"}]}`,
			settings, strings.Join(story, ","))
		slow, fast := resultOf(t, text, Options{}), resultOf(t, text, Options{Hurry: true})
		if !slices.Equal(slow.Trace, fast.Trace) || len(slow.Trace) < 10 {
			t.Errorf("with %s, the calls\n%q became\n%q", settings, slow.Trace, fast.Trace)
		}
	}
}

func TestAHurriedRunSkipsQuietTime(t *testing.T) {
	w := worldOf(t, `{"node_types": {"w": {"resources": {"CPU": 1}, "min_workers": 1}}, "story": [{"at": "240h"}]}`)
	w.options.Hurry = true
	if err := w.run(t.Context()); err != nil || len(w.result.Log.Records) > 100 {
		t.Errorf("ten quiet days took %d steps: %v", len(w.result.Log.Records), err)
	}
}
