package events_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func slicePolicy() events.Policy {
	policy := events.DefaultPolicy()
	policy.MaxWorkers = 2
	policy.Types = []events.NodeType{{
		Name: "tpu", Slice: true, Hosts: 3, MinWorkers: 2, MaxWorkers: events.Unlimited, PricePerHour: 20 * events.One,
		Resources: events.ResourcesOf(map[string]float64{"TPU": 4}),
	}}
	return policy
}

func TestThePolicyInForceCountsTheHostsOfASlice(t *testing.T) {
	written := slicePolicy()
	inForce := written.InForce(nil, nil)
	got := inForce.Types[0]
	if got.MinWorkers != 6 || got.MaxWorkers != events.Unlimited || inForce.MaxWorkers != 2 || got.PricePerHour.String() != "6.6666" {
		t.Errorf("got %+v", inForce)
	}
	if written.Types[0].MinWorkers != 2 {
		t.Error("the written policy changed too")
	}
}

func TestAReviewCountsASliceAsOne(t *testing.T) {
	for setting, want := range map[[2]string]string{
		{"max_cost_per_hour", "40"}:                       "",
		{"max_cost_per_hour", "19"}:                       `below the 20 that one "tpu" costs`,
		{"max_resources.TPU", "23"}:                       "below the 24 that min_workers have",
		{"headroom", "[{resources: {TPU: 4}, count: 6}]"}: "",
		{"headroom", "[{resources: {TPU: 4}, count: 7}]"}: "at most 6 of 7",
	} {
		policy := slicePolicy()
		if err := policy.Set(setting[0], setting[1]); err != nil {
			t.Fatal(err)
		}
		doubts, fault := policy.Review(events.Surroundings{UncheckedLimits: true})
		if fault != nil || (want == "") != (len(doubts) == 0) || !strings.Contains(fmt.Sprint(doubts), want) {
			t.Errorf("%v: got %v, %v, want %q", setting, doubts, fault, want)
		}
	}
}
