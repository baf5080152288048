package projections_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/events/eventstest"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(t *testing.T, scenario string) *projections.History {
	t.Helper()
	result := must(sim.Run(t.Context(), must(sim.Parse("test", []byte(scenario))), sim.Options{}))
	if len(result.Failures) > 0 {
		t.Fatal(result.Failures)
	}
	return projections.New(projections.Options{Source: result.Log})
}

func near(a, b, by float64) bool { return math.Abs(a-b) <= by }

func TestAuditAddsUpAndRanksWaste(t *testing.T) {
	audit := must(simulate(t, `{"settings": {"idle_timeout_minutes": 1}, "node_types": {
		"a_gpu": {"resources": {"GPU": 8}, "running": 1, "price_per_hour": 30}, "b": {"resources": {"b": 1}, "running": 1, "price_per_hour": 5},
		"c": {"resources": {"c": 1}, "running": 2, "price_per_hour": 1}, "d": {"resources": {"d": 1}, "boot": "2m", "price_per_hour": 3},
		"e": {"resources": {"e": 1}, "boot": "30s"}, "f": {"resources": {"f": 1}, "running": 1, "labels": {"f": "f"}, "price_per_hour": 0.1}},
	"story": [
		{"submit": {"kind": "objects", "bytes": 1024}, "request": [{"resources": {"c": 1}, "count": 2}]},
		{"submit": {"kind": "actor", "name": "Cache", "resources": {"b": 1}, "job_ends": "30m"}},
		{"submit": {"resources": {"d": 1}, "runs": "1m"}}, {"submit": {"name": "gone", "resources": {"e": 1}}}, {"at": "10s", "finish": "gone"},
		{"at": "20s", "submit": {"label_selector": {"f": "f"}, "runs": "1ms"}}, {"at": "40s", "submit": {"label_selector": {"f": "f"}, "runs": "1ms"}},
		{"at": "6m", "submit": {"resources": {"d": 1}, "runs": "1m"}}, {"at": "1h"}]}`).Audit(t.Context(), projections.Range{}, ""))
	var hours, cost float64
	for _, usage := range audit.Usage {
		if hours += usage.Hours; usage.Cost != nil {
			cost += *usage.Cost
		}
	}
	if !near(hours, audit.Total.Hours, 1e-9) || !near(cost, *audit.Total.Cost, 1e-9) || !near(cost, 30+5+2+2*4*3/60.0, 0.05) {
		t.Errorf("the rows add up to %g hours and %g:\n%s", hours, cost, audit)
	}
	var ranking []string
	for _, waste := range audit.Waste {
		ranking = append(ranking, fmt.Sprintf("%s %s %.0fm", waste.Kind, waste.Type, waste.Hours*60))
	}
	want := []string{"held_by_objects a_gpu 60m", "held_by_ended_job b 30m", "held_by_request_resources c 120m", "thrash d 2m", "idle_clock_resets f 1m", "never_used e 2m"}
	if !slices.Equal(ranking, want) {
		t.Errorf("got %q", ranking)
	}
}

func TestNamesFromRayStayText(t *testing.T) {
	const evil = `=x\u001b[2J\u009b\n\u202e`
	history := simulate(t, `{"node_types": {"`+evil+`": {"resources": {"CPU": 1}, "running": 1}}, "story": [
		{"submit": {"kind": "actor", "name": "`+evil+`", "job_ends": "1s"}},
		{"submit": {"resources": {"`+evil+`": 1}, "label_selector": {"a": "`+evil+`"}}}, {"at": "1m"}]}`)
	audit := must(history.Audit(t.Context(), projections.Range{}, ""))
	var table bytes.Buffer
	if err := audit.WriteCSV(&table); err != nil {
		t.Fatal(err)
	}
	texts := []string{
		must(history.Status(t.Context(), projections.When{})).String(), must(history.Why(t.Context(), "node-2", projections.When{})).String(),
		must(history.Pending(t.Context(), projections.When{})).String(), audit.String(), table.String(),
		must(history.Diagnose(t.Context(), projections.Range{})).String(), must(history.WhyJob(t.Context(), "01000000", projections.When{})).String(), "",
	}
	_ = history.Entries(t.Context(), projections.Filter{}, func(entry projections.Entry) error {
		texts[len(texts)-1] += entry.String() + "\n"
		return nil
	})
	for _, text := range texts {
		if !strings.Contains(text, `=x\x1b[2J\u009b\n\u202e`) || strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) {
			t.Errorf("the name is missing or not escaped in %q", text)
		}
	}
	for _, cell := range slices.Concat(must(csv.NewReader(&table).ReadAll())...) {
		if strings.HasPrefix(cell, "=") {
			t.Errorf("a spreadsheet would run %q", cell)
		}
	}
}

func TestAHundredShapesAreALowerBound(t *testing.T) {
	for shapes, want := range map[int]bool{99: false, 100: true} {
		state := aggregate.New()
		for i := range shapes {
			state.Apply(&events.DemandChanged{Set: []events.Demand{{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: events.Resources{}.With("CPU", events.Amount(i+1))}}}})
		}
		if got := strings.Contains(projections.PendingIn(state).String(), "lower bound"); got != want {
			t.Errorf("with %d shapes it is %t", shapes, got)
		}
	}
}

func TestAnyLogCanBeExplained(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		dice, log, journal := rand.New(rand.NewPCG(seed, 0)), &sim.Log{}, commands.NewJournal(commands.JournalOptions{})
		for step := range 60 {
			journal.Begin(time.Unix(int64(step), 0), time.Duration(step)*time.Second)
			for range 5 {
				if event := eventstest.Any(dice); events.KindOf(event).Name != "checkpoint" {
					journal.Note(event)
				}
			}
			for _, node := range journal.State().Nodes() {
				journal.Note(&events.NodeVerdict{Node: node.ID, Reasons: events.KeepReasons(dice.Uint32() & dice.Uint32()), Wanted: events.RemovedOperator})
				if report := projections.Explain(journal.State(), node); !strings.HasPrefix(report.String(), node.Name()) {
					t.Errorf("seed %d: %s", seed, report)
				}
			}
			log.Records = append(log.Records, must(journal.Seal())...)
		}
		history := projections.New(projections.Options{Source: log})
		must(history.Status(t.Context(), projections.When{}))
		for _, found := range must(history.Audit(t.Context(), projections.Range{}, "day")).Findings {
			if found.Summary == "" || found.Cure == "" || len(found.Evidence) == 0 {
				t.Errorf("seed %d: %+v", seed, found)
			}
		}
		if _, err := history.WhyJob(t.Context(), "a", projections.When{}); err != nil && !errors.Is(err, projections.ErrNoSuchJob) {
			t.Error(err)
		}
		if err := history.Entries(t.Context(), projections.Filter{}, func(projections.Entry) error { return nil }); err != nil {
			t.Error(err)
		}
	}
}

// The estimate is made from one run's log alone, and compared with really running the other policy.
func TestWhatIfComesCloseToRunningTheOtherPolicy(t *testing.T) {
	story := func(settings string) *projections.History {
		return simulate(t, `{"settings": {`+settings+`}, "node_types": {"w": {"resources": {"CPU": 4}, "boot": "90s", "price_per_hour": 2}}, "story": [
			{"submit": {"resources": {"CPU": 1}, "count": 60, "runs": "4m"}}, {"at": "15m", "submit": {"resources": {"CPU": 2}, "count": 10, "runs": "2m"}},
			{"at": "30m", "submit": {"kind": "placement_group", "strategy": "STRICT_SPREAD", "resources": {"CPU": 1}, "count": 3, "runs": "3m"}}, {"at": "1h"}]}`)
	}
	recorded := story(`"idle_timeout_minutes": 15, "max_workers": 8`)
	for setting, settings := range map[string]string{
		"idle_timeout_minutes=1": `"idle_timeout_minutes": 1, "max_workers": 8`,
		"max_workers=4":          `"idle_timeout_minutes": 15, "max_workers": 4`,
		"max_workers=20":         `"idle_timeout_minutes": 15, "max_workers": 20`,
	} {
		answer, truth := must(recorded.WhatIf(t.Context(), projections.When{}, []string{setting}, nil)), must(story(settings).Audit(t.Context(), projections.Range{}, ""))
		t.Logf("%s: %.2f node-hours for %.2f, and %.2f hours of waiting for %.2f", setting, answer.Estimate.Hours, truth.Total.Hours, answer.Estimate.WaitingHours, truth.WaitingHours)
		if answer.First == nil || !near(answer.Estimate.Hours, truth.Total.Hours, 0.1*truth.Total.Hours) || !near(answer.Estimate.WaitingHours, truth.WaitingHours, 0.15*truth.WaitingHours) {
			t.Errorf("%s: the estimate is off:\n%s", setting, answer)
		}
	}
	if same := must(recorded.WhatIf(t.Context(), projections.When{}, []string{"idle_timeout_minutes=15"}, nil)); same.First != nil || !reflect.DeepEqual(same.Estimate, same.Real) {
		t.Errorf("no change gave:\n%s", same)
	}
}

func TestTimesAsPeopleWriteThem(t *testing.T) {
	history := simulate(t, `{"start": "2026-03-02 02:00", "node_types": {"w": {"resources": {"CPU": 1}}}, "story": [{"at": "1h"}]}`)
	want := time.Date(2026, 3, 2, 2, 30, 0, 0, time.Local)
	for _, text := range []string{"02:30", " 2:30:00 ", "2026-03-02 02:30", "2026-03-02T02:30:00", want.UTC().Format(time.RFC3339)} {
		if got := must(history.Status(t.Context(), must(projections.ParseWhen(text)))).At; !got.Equal(want) {
			t.Errorf("%q is %s", text, got)
		}
	}
	for _, text := range []string{"@0", "@x", "+2h", "25:00", "03/02/2026", "1e9d"} {
		if _, err := projections.ParseWhen(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestNoChangeNeverDiffers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		history := projections.New(projections.Options{Source: randomLog(seed)})
		if answer := must(history.WhatIf(t.Context(), projections.When{}, nil, nil)); answer.First != nil {
			t.Errorf("seed %d:\n%s", seed, answer)
		}
	}
}
