package projections_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func TestWaitingWorkNamesClosedNodesAndSchedules(t *testing.T) {
	for says, c := range map[string]struct{ types, settings, story string }{
		"has room, but is closed to new work, so that it can go (max_age)": {
			`"w": {"resources": {"CPU": 8}, "min_workers": 2, "max_workers": 2}`, closes + `, "max_node_age_s": 600`,
			`{"submit": {"kind": "actor", "resources": {"CPU": 1}}},
			{"at": "15m", "submit": {"resources": {"CPU": 1}, "count": 14, "runs": "5m"}}, {"at": "18m"}`,
		},
		"it cannot run until the schedule daily 22:00-22:30 UTC ends": {
			fourCPUs, daily("22:00", "22:30", `"max_cost_per_hour": 1`), `{"submit": {"resources": {"CPU": 1}}}, {"at": "2m"}`,
		},
		"it cannot run until the schedule daily 08:00-19:00 UTC begins": {
			fourCPUs, `"max_cost_per_hour": 1, ` + daily("08:00", "19:00", `"max_cost_per_hour": 9`),
			`{"submit": {"kind": "placement_group", "resources": {"CPU": 4}, "count": 2}}, {"at": "2m"}`,
		},
	} {
		history := stillRunning(t, storyInUTC(c.types, c.settings, c.story))
		if text := must(history.Pending(t.Context(), projections.When{})).String(); !strings.Contains(text, says) {
			t.Errorf("no %q in\n%s", says, text)
		}
	}
}

// twoJoined has the workers i-1 and i-2.
func twoJoined() *script {
	s := newScript()
	s.step(&events.DaemonStarted{}, pricedPolicy(false))
	for i, name := range []string{"i-1", "i-2"} {
		id := events.NodeID(i + 1)
		s.step(
			&events.InstanceSeen{Node: id, Instance: events.Instance{
				ID: name, Type: "w", Role: events.RoleWorker, State: events.InstanceRunning,
			}},
			&events.RayJoined{Node: id, Life: events.Life{RayID: name, Total: events.ResourcesOf(map[string]float64{"CPU": 4})}},
		)
	}
	return s
}

func TestADrainThatOutlastsItsDeadlineIsTheCauseOfAnExcess(t *testing.T) {
	s := twoJoined()
	s.step(
		&events.Interrupted{Node: 1, Notice: events.NoticeDrain, DeadlineMS: 1, Left: -time.Hour},
		&events.NodeVerdict{Node: 1, Reasons: events.KeepInterrupted | events.KeepBusy, Wanted: events.RemovedMaxWorkers},
	)
	s.pass(10 * time.Minute)
	answer := must(s.history().Diagnose(t.Context(), projections.Range{}))
	text := answer.String()
	if codesOf(answer.Findings) != "over_limit" || !strings.Contains(text, "drained") || strings.Contains(text, "limit again") {
		t.Error(text)
	}
}

func TestASuccessorThatHasJoinedSaysWhyItStays(t *testing.T) {
	s := twoJoined()
	s.step(&events.Launch{ID: events.UUID{7}, Type: "w", First: 3, Count: 1, Replaces: []events.NodeID{1}})
	s.step(
		&events.RayJoined{Node: 3, Life: events.Life{RayID: "r3"}},
		&events.NodeVerdict{Node: 3, Reasons: events.KeepReplacement},
	)
	text := must(s.history().Why(t.Context(), "r3", projections.When{})).String()
	if !strings.Contains(text, "stays while that one is closed") {
		t.Error(text)
	}
}

func TestAWhatIfSaysWhenItCannotBeTrusted(t *testing.T) {
	const spotOrNot = `"spot": {"resources": {"CPU": 4}, "price_per_hour": 1, "priority": 1, "stock": 1},` + fourCPUs
	bursts := every(25*time.Minute, 3, `{"at": "%s", "submit": {"resources": {"CPU": 4}, "count": 3, "runs": "5m"}}`)
	for _, c := range []struct{ types, settings, story, set, says string }{
		{fourCPUs, closes, twoHalves + `, {"at": "1h"}`, "consolidate=false", "SPREAD"},
		{fourCPUs, closes, twoHalves + `, {"at": "1h"}`, "idle_timeout_minutes=1", ""},
		{spotOrNot, `"idle_timeout_minutes": 30`, bursts, "idle_timeout_minutes=1", "capacity or quota"},
		{fourCPUs, ``, `{"fault": {"kind": "no_capacity", "times": 1}},` + bursts, "idle_timeout_minutes=1", ""},
	} {
		answer := must(simulate(t, story(c.types, c.settings, c.story)).WhatIf(t.Context(), projections.When{}, []string{c.set}, nil))
		text, trusted := strings.Join(strings.Fields(answer.String()), " "), c.says == ""
		if answer.Check.Trusted != trusted || strings.Contains(text, "Do not rely") == trusted || !strings.Contains(text, c.says) {
			t.Errorf("%+v, want %q:\n%s", answer.Check, c.says, answer)
		}
	}
}

func TestTuneDoesNotTrySwitchingConsolidationOff(t *testing.T) {
	w := twoBursts()
	w.settings["consolidate"] = true
	report := must(w.run(t, nil).Tune(t.Context(), projections.TuneOptions{}))
	for _, candidate := range report.Candidates {
		if candidate.Settings["consolidate"] != nil {
			t.Fatalf("it tried %s", candidate.Settings)
		}
	}
}

func TestAWhatIfRefusesWhatAConfigMayNotHave(t *testing.T) {
	const work = `{"submit": {"resources": {"CPU": 4}, "runs": "1m"}}, {"at": "3m"}`
	unpriced := simulate(t, story(`"w": {"resources": {"CPU": 4}, "max_workers": 2}`, ``, work))
	for setting, says := range map[string]string{
		"max_cost_per_hour=5":        `needs a price for node type "w"`,
		"node_types.w.min_workers=3": "above max_workers 2",
	} {
		_, err := unpriced.WhatIf(t.Context(), projections.When{}, []string{setting}, nil)
		if !errors.Is(err, projections.ErrBadSetting) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v", setting, err)
		}
	}
	must(unpriced.WhatIf(t.Context(), projections.When{}, []string{"max_cost_per_hour=5", "node_types.w.price_per_hour=1"}, nil))
	must(simulate(t, story(lookedUp, ``, work)).WhatIf(t.Context(), projections.When{}, []string{"max_cost_per_hour=5"}, nil))
}

func TestAWhatIfFromSomeTimeOutlastsPricesAndSchedules(t *testing.T) {
	const work = `{"at": "20m", "submit": {"resources": {"CPU": 4}, "runs": "1m"}}, {"at": "40m"}`
	for _, types := range []string{lookedUp, fourCPUs} {
		history := simulate(t, storyInUTC(types, daily("22:00", "22:10", `"max_workers": 3`), work))
		since := must(projections.ParseWhen("2026-03-02T22:05:00Z"))
		answer := must(history.WhatIf(t.Context(), since, []string{"idle_timeout_minutes=1"}, nil))
		if answer.First == nil || answer.Estimate.Hours >= answer.Real.Hours {
			t.Error(answer)
		}
	}
}
