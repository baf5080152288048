package ray

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/events"
)

func TestAViewOfNodes(t *testing.T) {
	gcs, group := fakegcs.Start(t), strings.Repeat("a1", 18)
	gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1", IdleFor: time.Hour})
	id := gcs.SetNode(fakegcs.Node{
		InstanceID: "i-1", Type: "cpu", IP: "127.0.0.2", Labels: map[string]string{"zone": "a"},
		Total: amounts{
			"CPU": 8, "GPU": 1, "my_group_of_things": 2, implicitResource + "x": 1, "nan": math.NaN(), "negative": -1, "huge": math.Inf(1),
			"CPU_group_" + group: 2, "CPU_group_12_" + group: 2, "bundle_group_" + group: 1000,
		},
		InUse: amounts{"CPU": 8, "GPU": 0.25, "my_group_of_things": -5, "CPU_group_" + group: 1},
	})
	view := newRig(t, gcs.Address, Options{}).viewAfter(0)
	head, worker := view.Nodes[0], view.Nodes[1]
	if !head.Head || head.Total != nil || head.Labels != nil || head.Activity != events.Idle || head.IdleFor < time.Hour {
		t.Errorf("the head is %+v", head)
	}
	if worker.StartedMS == 0 || worker.Activity != events.Busy {
		t.Errorf("the worker is %+v", worker)
	}
	expect(t, "life", worker.Life, events.Life{
		RayID: id, InstanceID: "i-1", Type: "cpu", IP: "127.0.0.2", Labels: events.Labels{"zone": "a"}, StartedMS: worker.StartedMS,
		Total: events.ResourcesOf(amounts{"CPU": 8, "GPU": 1, "my_group_of_things": 2, implicitResource + "x": 1, "huge": 1e30}),
	})
	expect(t, "in use, with no CPU entry left", worker.InUse, events.ResourcesOf(amounts{"CPU": 8, "GPU": 0.25}))
}

func TestAnEarlierViewIsNeverChanged(t *testing.T) {
	gcs := fakegcs.Start(t)
	ids := gcs.Populate("cpu", 3)
	gcs.Churn(3)
	gcs.Kill(ids[0])
	r := newRig(t, gcs.Address, Options{})
	first := r.viewAfter(0)
	gcs.Churn(2)
	gcs.Kill(ids[2])
	second := r.viewAfter(0)
	expect(t, "earlier use", first.Nodes[0].InUse.String(), "{CPU: 1}")
	expect(t, "later use", second.Nodes[0].InUse.String(), "{CPU: 2}")
	expect(t, "earlier deaths", first.Deaths, map[string]events.Death{ids[0]: events.DeathUnexpected})
	expect(t, "later deaths", second.Deaths, map[string]events.Death{ids[0]: events.DeathUnexpected, ids[2]: events.DeathUnexpected})
	if &first.Nodes[0].Total[0] != &second.Nodes[0].Total[0] {
		t.Error("unchanged totals were decoded again")
	}
}

func TestTheUsualViewIsOneCall(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.Populate("cpu", 5)
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	gcs.Calls()
	for range 9 {
		gcs.Churn(1)
		r.viewAfter(100 * time.Millisecond)
	}
	expect(t, "calls", gcs.Calls(), map[string]int{raypb.GetState: 9})
}

func TestAViewOutlivesTheNodeTable(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.Populate("cpu", 1)
	gcs.Fail(raypb.GetNodes, errors.New("busy"))
	r := newRig(t, gcs.Address, Options{})
	expect(t, "start time", r.viewAfter(0).Nodes[0].StartedMS, 0)
	r.viewAfter(0)
	expect(t, "reads of the table", gcs.Calls()[raypb.GetNodes], 1)
	expect(t, "warnings", len(r.warnings), 1)
	gcs.Fail(raypb.GetNodes, nil)
	if r.viewAfter(time.Second).Nodes[0].StartedMS == 0 {
		t.Error("the start time was never read again")
	}
}

func TestAViewOfDemand(t *testing.T) {
	gcs, cpu := startHead(t), amounts{"CPU": 1}
	selector := &raypb.Selector{Terms: []*raypb.Term{
		{Key: "zone", Operator: raypb.Term_IN, Values: []string{"b", "a"}}, {Key: "market", Operator: raypb.Term_NOT_IN, Values: []string{"spot"}},
	}}
	gcs.SetWireDemand(&raypb.State{
		Waiting: []*raypb.CountedShape{
			{Shape: &raypb.Shape{Resources: cpu, Selectors: []*raypb.Selector{{}}}, Count: 499},
			{Shape: &raypb.Shape{Resources: cpu}, Count: -3},
			{Shape: &raypb.Shape{Resources: amounts{"GPU": math.NaN(), "node:127.0.0.9": 0.01}}, Count: math.MaxInt64},
		},
		Gangs: []*raypb.Gang{{}, {
			Details: "ab12:STRICT_SPREAD|PENDING", Bundles: []*raypb.Shape{{Resources: cpu}},
			Layouts: []*raypb.Gang_Layout{{Bundles: []*raypb.Shape{{Resources: cpu, Selectors: []*raypb.Selector{selector}}}}},
		}},
	})
	expect(t, "demand", newRig(t, gcs.Address, Options{}).viewAfter(0).Demands, []events.Demand{
		demandOf(events.DemandTasks, 499, cpu),
		demandOf(events.DemandTasks, events.Unlimited, amounts{"node:127.0.0.9": 0.01}),
		{Kind: events.DemandGroup, Count: 1, Group: "ab12", Strategy: events.StrictSpread, Bundles: []events.Shape{{
			Resources: events.ResourcesOf(cpu), Selectors: []events.Selector{{events.ParseTerm("market", "!spot"), events.ParseTerm("zone", "in(a,b)")}},
		}}},
	})
}

func TestTheLatestCallOfRequestResourcesCounts(t *testing.T) {
	gcs := startHead(t)
	older := func(value string) { gcs.Put("", olderFloorKey.name, value) }
	cpus := func(count int) []events.Demand {
		return []events.Demand{demandOf(events.DemandRequest, count, amounts{"CPU": 1})}
	}
	r := newRig(t, gcs.Address, Options{})
	check := func(what string, want []events.Demand) {
		t.Helper()
		expect(t, what, r.viewAfter(time.Second).Demands, want)
		expect(t, what+", after a restart", newRig(t, gcs.Address, Options{Observe: true}).viewAfter(0).Demands, want)
	}
	older(`[{"CPU": 1}, {"CPU": 1}]`)
	check("the older form alone", cpus(2))
	gcs.SetDemands(cpus(5)...)
	check("the newer form after it", cpus(5))
	older(`[{"CPU": 1}]`)
	check("the older form again", cpus(1))
	gcs.SetWireDemand(&raypb.State{Floors: []*raypb.Floor{{}}})
	check("cleared in the newer form", nil)
	gcs.SetDemands(cpus(5)...)
	check("the same request as before", cpus(5))

	gcs.Fail(raypb.KVGetMany, errors.New("busy"))
	_, err := newRig(t, gcs.Address, Options{Observe: true}).View(t.Context())
	expectError(t, err, "busy")
}

func TestAnOddBundleOfARequestSpoilsNoOther(t *testing.T) {
	got := parseOlderFloor([]byte(`[{"CPU": 2}, {"CPU": "x"}, null, 7, {"CPU": NaN, "GPU": 1}, {"TPU": Infinity}, {"CPU": 2}]`))
	expect(t, "bundles", got, []events.Demand{
		demandOf(events.DemandRequest, 2, amounts{"CPU": 2}), demandOf(events.DemandRequest, 1, amounts{"GPU": 1}), demandOf(events.DemandRequest, 1, amounts{"TPU": 1e30}),
	})
	expect(t, "no JSON", parseOlderFloor([]byte("[{")), nil)
}

func TestAReplyAboveGRPCsDefaultLimit(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.Populate(strings.Repeat("x", 1000), 2*maxChoices)
	nodes := newRig(t, gcs.Address, Options{}).viewAfter(0).Nodes
	expect(t, "nodes", len(nodes), 2*maxChoices)
	for node := range slices.Values(nodes) {
		if node.StartedMS == 0 {
			t.Fatalf("%s has no start time", node.RayID)
		}
	}
}

// BenchmarkView includes the stand-in's share, since both run in this process.
func BenchmarkView(b *testing.B) {
	for name, size := range map[string]int{"10": 10, "10000": 10_000} {
		b.Run(name, func(b *testing.B) {
			gcs := fakegcs.Start(b)
			gcs.Populate("cpu", size)
			r := newRig(b, gcs.Address, Options{})
			r.viewAfter(0)
			b.ReportAllocs()
			for b.Loop() {
				gcs.Churn(size / 50)
				r.viewAfter(100 * time.Millisecond)
			}
		})
	}
}
