package events_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func TestAmountOf(t *testing.T) {
	for value, want := range map[float64]events.Amount{
		0.1: 1000, 0.00004: 0, 0.99996: events.One, -1: 0, math.Inf(1): events.MaxAmount, 1e30: events.MaxAmount, 1<<42 + 1: (1<<42 + 1) * events.One,
	} {
		if got := events.AmountOf(value); got != want {
			t.Errorf("AmountOf(%g) = %d, want %d", value, got, want)
		}
	}
	if events.AmountOf(math.NaN()) != 0 {
		t.Error("NaN is not zero")
	}
}

func TestSumsOfResourcesDoNotOverflow(t *testing.T) {
	var sum events.Resources
	for range 10_000 {
		sum = sum.Plus(events.ResourcesOf(map[string]float64{"memory": 1 << 40}))
	}
	if sum.Get("memory") != events.MaxAmount {
		t.Errorf("got %s", sum)
	}
}

func TestNamesCannotPassForOtherDemands(t *testing.T) {
	plain := events.Demand{Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"A": 1, "B": 1})}}
	crafted := events.Demand{Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"A: 1, B": 1})}}
	if plain.Key() != "{A: 1, B: 1}" || crafted.Key() == plain.Key() {
		t.Errorf("got %s and %s", plain.Key(), crafted.Key())
	}
}

func TestTerms(t *testing.T) {
	for text, want := range map[string][3]bool{
		"a": {true, false, false}, "!a": {false, true, true}, "in(b, a)": {true, true, false}, "!in(a,b)": {false, false, true},
	} {
		term := events.ParseTerm("zone", text)
		if got := [3]bool{term.Accepts(events.Labels{"zone": "a"}), term.Accepts(events.Labels{"zone": "b"}), term.Accepts(nil)}; got != want {
			t.Errorf("%s accepts zone a, zone b and no zone: %v, want %v", text, got, want)
		}
	}
}

func TestKeepReasonsKeepTheirCodesAndOrder(t *testing.T) {
	const want = "head unmanaged pinned termination_failing starting updating recovering stale_view busy driver drain_refused min_workers " +
		"requested_resources pending_placement_group pending_demand idle_timeout_not_reached removal_budget paused read_only replica_in_use liveness_check_off"
	if got := strings.Join((events.KeepLivenessOff<<1 - 1).Codes(), " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSet(t *testing.T) {
	original := events.DefaultPolicy()
	original.Types = []events.NodeType{{Name: "ray.worker.default"}}
	policy := original
	if err := policy.Set("node_types.ray.worker.default.idle_timeout_s", "1.5"); err != nil || *policy.Types[0].IdleTimeout != 1500*time.Millisecond {
		t.Errorf("got %+v, %v", policy.Types, err)
	}
	if original.Types[0].IdleTimeout != nil {
		t.Error("a copy of the policy changed too")
	}
	for setting, want := range map[[2]string]string{
		{"max_workers", "2.5"}: "not a whole number", {"idle_timeout_minutes", "-1"}: "too small", {"upscaling_speed", "NaN"}: "not a number",
		{"idle", "1"}: "idle_timeout_minutes", {"node_types.gpu.priority", "1"}: `no node type "gpu"`,
	} {
		if err := policy.Set(setting[0], setting[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", setting, err, want)
		}
	}
}
