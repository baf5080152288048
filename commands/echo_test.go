package commands_test

import (
	"fmt"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestWhatRayDatasEchoBuys(t *testing.T) {
	const gib = 1 << 30
	mixed := policyOf(
		nodeType("cpu", amounts{"CPU": 2, "memory": 4.06 * gib}), nodeType("gpu", amounts{"CPU": 8, "GPU": 8, "memory": 8.06 * gib}),
		nodeType("neuron", amounts{"CPU": 32, "neuron_cores": 2}),
	)
	lavish := mixed
	lavish.ConserveGPUs = false
	echo := func(cpuMemory, gpuMemory float64) []amounts {
		return []amounts{
			{"CPU": 2, "GPU": 0, "memory": cpuMemory * gib}, {"CPU": 8, "GPU": 8, "memory": gpuMemory * gib}, {"CPU": 32, "GPU": 0, "memory": 0},
		}
	}
	for name, test := range map[string]struct {
		policy  events.Policy
		request []amounts
		want    string
	}{
		"as Ray 2.54 writes it":             {mixed, echo(4.06, 8.06), "map[cpu:1]"},
		"with its memory rounded up":        {mixed, echo(4.1, 8.1), "map[cpu:1]"},
		"or down":                           {mixed, echo(4, 8), "map[cpu:1]"},
		"where accelerators are not spared": {lavish, echo(4, 8), "map[cpu:1 gpu:1 neuron:1]"},
		"beside a request for GPUs":         {mixed, append(echo(4, 8), amounts{"CPU": 1, "GPU": 1, "memory": 0}), "map[cpu:1 gpu:1]"},
		"the rest of a node that is gone":   {mixed, []amounts{{"GPU": 4, "memory": 64 * gib, "object_store_memory": 1, "node:10.0.0.2": 0}}, "map[]"},
		"one whole node is no echo":         {mixed, echo(4, 8)[1:2], "map[gpu:1]"},
		"nor is one of each, without zeros": {mixed, []amounts{{"CPU": 2, "memory": 4 * gib}, echo(4, 8)[1]}, "map[cpu:1 gpu:1]"},
	} {
		journal := startJournal(test.policy)
		for _, bundle := range test.request {
			journal.Note(&events.DemandChanged{Set: []events.Demand{{
				Kind: events.DemandRequest, Count: 1, Shape: events.Shape{Resources: events.ResourcesOf(bundle)}, Form: events.FormOf(bundle),
			}}})
		}
		journal.Decide()
		launched := map[string]int{}
		for _, node := range journal.State().Nodes() {
			launched[node.Type]++
		}
		if got, infeasible := fmt.Sprint(launched), journal.State().Cluster().Infeasible; got != test.want || len(infeasible) > 0 {
			t.Errorf("%s: launched %s, want %s; infeasible: %v", name, got, test.want, infeasible)
		}
	}
}
