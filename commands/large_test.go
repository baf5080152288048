package commands_test

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestAVerdictDoesNotRepeatALongSelector(t *testing.T) {
	cpu := events.ResourcesOf(amounts{"CPU": 1})
	journal := startJournal(policyOf(events.NodeType{Name: "worker", MaxWorkers: 1, Resources: cpu}))
	shape := events.Shape{Resources: cpu, Selectors: []events.Selector{{events.ParseTerm("zone", strings.Repeat("x", 200<<10))}}}
	demand := events.Demand{Kind: events.DemandTasks, Count: 1, Shape: shape}
	journal.Note(&events.DemandChanged{Set: []events.Demand{demand}})
	journal.Decide()
	if detail := journal.State().Demand(demand.Key()).Verdict.Types[0].Detail; detail == "" || len(detail) > 1100 {
		t.Errorf("the detail has %d bytes", len(detail))
	}
}
