package projections_test

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

// told returns the lines that are not routine.
func told(t *testing.T, scenario string) string {
	var lines []string
	state := aggregate.New()
	for _, record := range must(sim.Run(t.Context(), must(sim.Parse("test", []byte(scenario))), sim.Options{})).Log.Records {
		commit := must(record.Open())
		state.Begin(commit.Header)
		for _, event := range commit.Events {
			if text, routine := projections.Narrate(state, event); !routine {
				lines = append(lines, text)
			}
			state.Apply(event)
		}
	}
	return strings.Join(lines, "\n")
}

func after(facts ...events.Event) *aggregate.State {
	state := aggregate.New()
	state.Begin(events.Header{PolicyVersion: commands.PolicyVersion, Seq: 1, Time: 1})
	for _, fact := range facts {
		state.Apply(fact)
	}
	return state
}

func TestASweepThatFailsInPartTellsBothParts(t *testing.T) {
	text := told(t, `{"node_types": {"w": {"resources": {"CPU": 1}, "stopped": 3, "protected": 1}},
		"story": [{"at": "1m", "edit_node_config": "w"}, {"at": "7m"}]}`)
	if !strings.Contains(text, "terminated 2 stopped workers: i-w-stopped-2, i-w-stopped-3; the rest could not be terminated: ") {
		t.Error(text)
	}
}

func TestAStoppedWorkerIsToldOfWithNoTypeAndWhenItGoesUnconfirmed(t *testing.T) {
	found := &events.StoppedChanged{Set: []events.StoppedWorker{{Instance: "i-1", Prospect: events.ProspectTypeGone}}}
	if text, _ := projections.Narrate(after(), found); !strings.Contains(text, "1 with no type (type_gone)") {
		t.Error(text)
	}
	state := after(found, &events.Sweep{Workers: found.Set}, &events.Swept{Problem: events.Problem{Message: "no answer"}})
	if text, routine := projections.Narrate(state, &events.StoppedChanged{Gone: []string{"i-1"}}); routine || !strings.Contains(text, "i-1") {
		t.Error(text)
	}
}

func TestAProblemHasOneCure(t *testing.T) {
	for _, trouble := range []string{`"edit_node_config": "w"`, `"fault": {"kind": "listing_fails"}`} {
		history := simulate(t, `{"node_types": {"w": {"resources": {"CPU": 1}, "stopped": 1, "protected": 1}},
			"story": [{"at": "1m", `+trouble+`}, {"at": "20m"}]}`)
		text := strings.Join(must(history.Status(t.Context(), projections.When{})).Problems, "\n")
		if strings.Count(text, "To fix:") != 1 || strings.Contains(text, "mend that") {
			t.Error(text)
		}
	}
}
