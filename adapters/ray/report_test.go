package ray

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func sampleReport() dispatch.Report {
	policy := events.DefaultPolicy()
	policy.HeadType = "head"
	policy.Types = []events.NodeType{
		{Name: "cpu", Resources: events.ResourcesOf(amounts{"CPU": 4}), MinWorkers: 1, MaxWorkers: 5, InstanceType: "m5.xlarge"},
		{Name: "endless", MaxWorkers: events.Unlimited}, {Name: "head"},
	}
	return dispatch.Report{
		Policy:   policy,
		Pending:  []dispatch.PendingNode{{Type: "cpu"}, {Type: "cpu"}, {Type: "cpu", InstanceID: "i-7", Phase: "setting up"}},
		Failures: []dispatch.Failure{{Type: "cpu", Reason: "sold out \xff\x1b[2J"}},
		Error:    "the disk is full",
	}
}

func TestAReport(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.5"})
	r, report := newRig(t, gcs.Address, Options{MetricsAddress: "[::]:44217"}), sampleReport()
	selective := demandOf(events.DemandTasks, 1, amounts{"CPU": 1})
	selective.Shape.Selectors = []events.Selector{{events.ParseTerm("zone", "moon")}}
	report.Infeasible = []events.Demand{
		demandOf(events.DemandTasks, 9, amounts{"GPU": 1}), selective, demandOf(events.DemandRequest, 2, amounts{"TPU": 1}),
		{Kind: events.DemandGroup, Group: "ab", Strategy: events.Pack, Bundles: []events.Shape{selective.Shape}},
	}
	must(t, r.Report(t.Context(), report))

	stored, config, _ := gcs.Reported()
	expect(t, "launches, starting nodes, infeasible shapes, groups and requests",
		[]int{len(stored.Launches), len(stored.Starting), len(stored.InfeasibleShapes), len(stored.InfeasibleGangs), len(stored.InfeasibleFloors)}, []int{2, 1, 1, 1, 1})
	expect(t, "the infeasible shape", stored.InfeasibleShapes[0].Resources, amounts{"GPU": 1})
	expect(t, "the failure", stored.Failures[0].Reason, "sold out \uFFFD [2J")
	expect(t, "the machine", stored.Starting[0].InstanceType, "m5.xlarge")
	expect(t, "limits", []int32{config.Groups[0].MaxCount, config.Groups[1].MaxCount, config.Groups[2].MaxCount}, []int32{5, -1, 1})
	for k, want := range map[key]string{reportsFlagKey: "1", errorKey: "the disk is full", metricsKey: "127.0.0.5:44217"} {
		got, _ := gcs.Get(k.namespace, k.name)
		expect(t, k.name, got, want)
	}

	gcs.Calls()
	must(t, r.Report(t.Context(), report))
	expect(t, "calls for a repeat", gcs.Calls(), map[string]int{raypb.ReportState: 1})

	report.Error = ""
	gcs.Fail(raypb.KVDelete, errors.New("busy"))
	expectError(t, r.Report(t.Context(), report), "busy")
	gcs.Fail(raypb.KVDelete, nil)
	must(t, r.Report(t.Context(), report))
	if problem, found := gcs.Get("", errorKey.name); found {
		t.Errorf("the error %q was not cleared", problem)
	}

	gcs.Restart()
	gcs.SetNode(fakegcs.Node{Head: true})
	r.viewWhen("the new head", hasNodes(1))
	must(t, r.Report(t.Context(), report))
	if _, config, _ := gcs.Reported(); config == nil {
		t.Error("the new head got no config")
	}
}

func TestNewsSuitsBothKindsOfDriver(t *testing.T) {
	gcs := startHead(t)
	news := []dispatch.News{{Text: "No type <fits> \"a\"\n:event_summary:now", Warning: true}}
	must(t, newRig(t, gcs.Address, Options{}).Report(t.Context(), dispatch.Report{News: news}))
	_, _, lines := gcs.Reported()
	var event struct{ Message, Severity string }
	must(t, json.Unmarshal([]byte(lines[0]), &event))
	expect(t, "as JSON", event.Severity+" "+event.Message, `WARNING No type <fits> "a"  now`)
	expect(t, "after the marker", strings.Split(lines[0], ":event_summary:")[1], "No type <fits> 'a'  now")
}
