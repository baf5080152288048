package ray

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestBothKindsOfRequestKeepTheFormOfABundle(t *testing.T) {
	for text, test := range map[string]struct {
		bundle amounts
		want   events.BundleForm
	}{
		`{"CPU": 8, "GPU": 8, "memory": 0}`: {amounts{"CPU": 8, "GPU": 8, "memory": 0}, events.FormNode},
		`{"CPU": 8, "GPU": 8}`:              {amounts{"CPU": 8, "GPU": 8}, ""},
		`{"GPU": 4, "memory": 0, "object_store_memory": 9, "node:10.0.0.2": 0}`: {
			amounts{"GPU": 4, "memory": 0, "object_store_memory": 9, "node:10.0.0.2": 0}, events.FormRest,
		},
	} {
		wire, err := proto.Marshal(&raypb.CountedShape{Count: 1, Shape: &raypb.Shape{Resources: test.bundle}})
		must(t, err)
		expect(t, text, appendWaiting(nil, events.DemandRequest, wire)[0].Form, test.want)
		expect(t, "the older "+text, parseOlderFloor([]byte("[" + text + "]"))[0].Form, test.want)
	}
}

func TestTheReportedTypesAddUpToAllThatTheClusterCanHave(t *testing.T) {
	most := func(report dispatch.Report) map[string]uint64 {
		head := dispatch.RayNode{Life: events.Life{Head: true, Total: events.ResourcesOf(amounts{"CPU": 2})}}
		sums := map[string]uint64{}
		for _, group := range wireConfig(report, []dispatch.RayNode{head}).Groups {
			for name, amount := range group.Resources {
				sums[name] += amount * uint64(group.MaxCount)
			}
		}
		return sums
	}
	report := dispatch.Report{Policy: events.DefaultPolicy()}
	report.Learnt = map[string]events.Resources{"gpu": events.ResourcesOf(amounts{"CPU": 8, "GPU": 1})}
	report.Policy.Types = []events.NodeType{{Name: "gpu", MaxWorkers: 3}}
	expect(t, "with no resources in the config", most(report), map[string]uint64{})
	report.Policy.Types[0].Resources = events.ResourcesOf(amounts{"GPU": 1})
	expect(t, "with some", most(report), map[string]uint64{"CPU": 26, "GPU": 3})
	expect(t, "the policy", len(report.Policy.Types[0].Resources), 1)
}
