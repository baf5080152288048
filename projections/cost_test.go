package projections_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

const (
	fourCPUs   = `"w": {"resources": {"CPU": 4}, "price_per_hour": 2}`
	lookedUp   = `"w": {"resources": {"CPU": 4}, "cloud_price": 0.096, "spot": true}`
	closes     = `"consolidate": true`
	spareGPU   = `"headroom": [{"resources": {"GPU": 1}}]`
	denied     = `{"fault": {"kind": "prices_denied"}}`
	leakedTask = `{"submit": {"kind": "actor", "name": "Cache", "job": "etl", "resources": {"CPU": 4}, "job_ends": "1m"}}`
	// twoHalves leaves one task on each of two nodes.
	twoHalves = `{"submit": {"resources": {"CPU": 3}, "count": 2, "runs": "1m"}}, {"submit": {"resources": {"CPU": 1}, "count": 2, "runs": "30m"}}`
)

func daily(from, to, set string) string {
	return fmt.Sprintf(`"schedules": [{"from": %q, "to": %q, "zone": "UTC", "set": {%s}}]`, from, to, set)
}

// storyInUTC starts at 22:00 there, whatever this machine's zone.
func storyInUTC(types, settings, entries string) string {
	return strings.Replace(story(types, settings, entries), "2026-03-02 22:00", "2026-03-02T22:00:00Z", 1)
}

// stillRunning leaves out the daemon's stop, which reopens all nodes.
func stillRunning(t *testing.T, scenario string) *projections.History {
	t.Helper()
	result := must(sim.Run(t.Context(), must(sim.Parse("test", []byte(scenario))), sim.Options{}))
	if len(result.Failures) > 0 {
		t.Fatal(result.Failures)
	}
	result.Log.Records = result.Log.Records[:len(result.Log.Records)-1]
	return projections.New(projections.Options{Source: result.Log})
}

func TestTheSettingsThatCutTheBillHaveTheirFindings(t *testing.T) {
	for name, c := range map[string]struct{ types, settings, story, want, says string }{
		"a cost cap": {fourCPUs, `"max_cost_per_hour": 5`, `{"submit": {"resources": {"CPU": 4}, "count": 4}}, {"at": "20m"}`,
			"work_waits", "max_cost_per_hour is $5.00 (workers take $4.00, and this $4.00 more)\n  cure     ask their owners for room, or set `max_cost_per_hour: 8` under provider.tidelog"},
		"a cap that nothing is within": {oneGPUNode, `"max_resources": {"GPU": 0}`, `{"submit": {"resources": {"GPU": 1}}}, {"at": "2m"}`,
			"work_cannot_run", "max_resources.GPU is 0 (this takes 1)\n  cure     set `GPU: 1` under provider.tidelog.max_resources"},
		"a scheduled cap": {fourCPUs, daily("22:00", "06:00", `"max_cost_per_hour": 1`), `{"submit": {"resources": {"CPU": 4}}}, {"at": "2m"}`,
			"work_cannot_run", "in the schedule daily 22:00-06:00 UTC, which overrides that"},
		"a leak has the money": {fourCPUs + "," + oneGPUNode, `"max_cost_per_hour": 4`, leakedTask + `, {"at": "2m", "submit": {"resources": {"GPU": 1}}}, {"at": "4m"}`,
			"held_by_ended_job", "1 x {GPU: 1}"},
		"no prices":            {lookedUp, ``, denied + `, {"at": "5m"}`, "prices_unknown?", "grant pricing:GetProducts"},
		"no price under a cap": {lookedUp, `"max_cost_per_hour": 5`, denied + `, {"at": "5m"}`, "type_unpriced?", "set `price_per_hour` under provider.tidelog.node_types.w; or, to have it looked up, grant"},
		"work without a price": {lookedUp, `"max_cost_per_hour": 5`, denied + `, {"submit": {"resources": {"CPU": 1}}}, {"at": "5m"}`, "type_unpriced", "has waited"},
		"an old Ray":           {fourCPUs, closes, `{"fault": {"kind": "cannot_resize"}},` + twoHalves + `, {"at": "10m"}`, "cannot_resize?", "close a node was refused"},
		"a close that fails":   {fourCPUs, closes, `{"fault": {"kind": "resize_fails"}},` + twoHalves + `, {"at": "10m"}`, "node_stuck?", "cannot be closed"},
		"a reopen that fails": {fourCPUs, closes, twoHalves + `, {"at": "5m", "fault": {"kind": "resize_fails"}, "set": {"consolidate": false}}, {"at": "10m"}`,
			"node_stuck", "cannot be reopened"},
		"closings":             {fourCPUs, closes, twoHalves + `, {"at": "2h"}`, "", ""},
		"a leak that expires":  {fourCPUs, `"leak_expiry_s": 3600`, leakedTask + `, {"at": "20m"}`, "held_by_ended_job", "leak_expiry_s ends what job etl left behind at"},
		"a leak that expired":  {fourCPUs, `"leak_expiry_s": 120`, leakedTask + `, {"at": "20m"}`, "", ""},
		"a leak that was left": {fourCPUs, ``, leakedTask + `, {"at": "20m", "finish": "Cache"}, {"at": "1h"}`, "(held_by_ended_job)", "or set leak_expiry_s"},
		"a request expires":    {fourCPUs, `"request_expiry_s": 3600`, `{"request": [{"resources": {"CPU": 4}}]}, {"at": "10m"}`, "expiry_due?", "request_expiry_s ends request_resources at"},
		"headroom":             {oneGPUNode, `"idle_timeout_minutes": 120, "headroom": [{"resources": {"GPU": 1}}]`, `{"at": "130m"}`, "", ""},
		"headroom for a night": {`"w": {"resources": {"CPU": 4}}`, daily("22:00", "23:00", `"headroom": [{"resources": {"CPU": 4}, "count": 5}]`), `{"at": "90m"}`, "", ""},
		"a scheduled minimum":  {`"g": {"resources": {"GPU": 1}}`, daily("22:00", "00:30", `"node_types.g.min_workers": 2`), `{"at": "3h"}`, "", ""},
		"a scheduled limit":    {fourCPUs, daily("22:05", "06:00", `"max_workers": 0`), `{"submit": {"resources": {"CPU": 4}}}, {"at": "10m"}`, "over_limit?", "the schedule daily 22:05-06:00 UTC"},
		"notices": {fourCPUs, ``, `{"submit": {"resources": {"CPU": 4}}},` + every(40*time.Minute, 5, `{"at": "%s", "fault": {"kind": "spot_notice"}}`) + `, {"at": "3h"}`,
			"type_preempted", "4 nodes of type w got preempted"},
		"headroom at a limit": {oneGPUNode + `, "w": {"resources": {"CPU": 4}, "min_workers": 2}`, `"max_workers": 2, ` + spareGPU, `{"at": "20m"}`,
			"headroom_unmet?", "1 x {GPU: 1}\n  cause    the cluster's max_workers is 2"},
		"headroom at a cap":       {oneGPUNode, `"max_cost_per_hour": 2, ` + spareGPU, `{"at": "20m"}`, "headroom_unmet?", "max_cost_per_hour is $2.00 (this takes $3.00)"},
		"headroom of a sold type": {`"g": {"resources": {"GPU": 1}, "stock": 0}`, spareGPU, `{"at": "20m"}`, "type_fails headroom_unmet?", "type g is unavailable"},
		"headroom that is taken":  {oneGPUNode, spareGPU, `{"submit": {"resources": {"GPU": 1}}}, {"at": "20m"}`, "headroom_unmet?", "max_workers of type g is 1"},
		"headroom briefly taken":  {oneGPUNode, spareGPU, `{"submit": {"resources": {"GPU": 1}, "runs": "8m"}}, {"at": "20m"}`, "", ""},
		"headroom behind a queue": {oneGPUNode, spareGPU, `{"submit": {"resources": {"GPU": 1}, "count": 20, "runs": "2m"}}, {"at": "20m"}`, "", ""},
		"drains that never end": {fourCPUs, `"max_cost_per_hour": 2`, `{"submit": {"kind": "actor", "resources": {"CPU": 4}, "count": 3}}, {"at": "5m", "fault": {"kind": "drained", "by": "1m"}}, {"at": "40m"}`,
			"work_waits", "workers take $4.00"},
		"successors in vain": {`"spot": {"resources": {"CPU": 8}, "priority": 1}, "od": {"resources": {"CPU": 8}, "labels": {"m": "od"}}`,
			closes + `, "idle_timeout_minutes": 1, "return_to_preferred_s": 600`,
			every(14*time.Minute, 7, `{"at": "%s", "submit": {"resources": {"CPU": 4}, "count": 2, "runs": "15m", "label_selector": {"m": "od"}}}`), "", ""},
		"a cap for some hours": {fourCPUs, daily("22:00", "22:30", `"max_cost_per_hour": 1`), `{"submit": {"resources": {"CPU": 4}}}, {"at": "2m"}`,
			"work_cannot_run", "too large for the limits until the schedule daily 22:00-22:30 UTC ends"},
		"a cap at all hours": {fourCPUs, `"max_cost_per_hour": 1, ` + daily("22:00", "22:30", `"max_cost_per_hour": 1.5`), `{"submit": {"resources": {"CPU": 4}}}, {"at": "2m"}`,
			"work_cannot_run", "can never run"},
		"long tasks": {fourCPUs, ``, strings.ReplaceAll(twoHalves, "30m", "9h") + `, {"at": "4h"}`, "mostly_unused?", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			history := stillRunning(t, storyInUTC(c.types, c.settings, c.story))
			answer := must(history.Diagnose(t.Context(), projections.Range{}))
			if got := codesOf(answer.Findings); got != c.want || !strings.Contains(answer.String(), c.says) {
				t.Errorf("found %q, want %q with %q:\n%s", got, c.want, c.says, answer)
			}
			status := must(history.Status(t.Context(), projections.When{}))
			open := slices.DeleteFunc(answer.Findings, func(f projections.Finding) bool { return !f.Open })
			if codesOf(status.Findings) != codesOf(open) {
				t.Errorf("status disagrees:\n%s", status)
			}
		})
	}
}

func TestTheSavingOfConsolidationIsNearThatOfSwitchingItOn(t *testing.T) {
	t.Parallel()
	entries := `{"submit": {"resources": {"CPU": 1}, "count": 20, "runs": "2m"}},` +
		every(time.Minute, 120, `{"at": "%s", "submit": {"resources": {"CPU": 1}, "strategy": "SPREAD", "runs": "150s"}}`)
	log := must(sim.Run(t.Context(), must(sim.Parse("test", []byte(story(fourCPUs, ``, entries)))), sim.Options{})).Log
	closed := must(simulate(t, story(fourCPUs, closes, entries)).Audit(t.Context(), projections.Range{}, ""))
	for _, source := range []*sim.Log{log, withCheckpoints(log, 100)} {
		open := must(projections.New(projections.Options{Source: source}).Audit(t.Context(), projections.Range{}, ""))
		saved := dollars(open.Total) - dollars(closed.Total)
		if codesOf(open.Findings) != "consolidation_pays?" || len(closed.Findings) > 0 {
			t.Fatalf("%s\n%s", open, closed)
		}
		if found := open.Findings[0]; !near(dollars(found.Spend), saved, saved/10) || !strings.Contains(found.Cure, "pinned") {
			t.Errorf("$%.2f was saved:\n%s", saved, open)
		}
	}
}

func TestANodeSaysWhyItIsClosedInterruptedOrKeptReady(t *testing.T) {
	const busy = `{"submit": {"resources": {"CPU": 4}}},`
	for name, c := range map[string]struct{ types, settings, story, says string }{
		"closed": {fourCPUs, closes, twoHalves + `, {"at": "4m"}`, "closed to new work for 2m2"},
		"within": {fourCPUs, ``, busy + `{"at": "2m", "operator": {"action": "remove", "within": "1h"}}, {"at": "12m"}`, "its work ends, or else is evicted in 50m"},
		"within, on an old Ray": {fourCPUs, ``, busy + `{"at": "2m", "fault": {"kind": "cannot_resize"}, "operator": {"action": "remove", "within": "1h"}}, {"at": "3m"}`,
			"it cannot be closed, and may take new work"},
		"a notice":               {fourCPUs, ``, busy + `{"at": "2m", "fault": {"kind": "spot_notice"}}, {"at": "3m"}`, "left; its work runs on"},
		"displaced":              {fourCPUs, ``, busy + `{"at": "2m", "fault": {"kind": "drained"}}, {"at": "3m"}`, "launched for 1 x {CPU: 4} from interrupted nodes"},
		"headroom":               {fourCPUs, `"headroom": [{"resources": {"CPU": 2}}]`, `{"at": "9m"}`, "headroom keeps room free for 1 x {CPU: 2}"},
		"a part of the headroom": {fourCPUs, `"headroom": [{"resources": {"CPU": 4}, "count": 2}]`, `{"at": "9m"}`, "it has some of the room that headroom keeps free for 2 x {CPU: 4}"},
		"an overdue drain":       {fourCPUs, ``, busy + `{"at": "2m", "fault": {"kind": "drained", "by": "1m"}}, {"at": "20m"}`, "counts towards the limits again"},
		"a schedule":             {fourCPUs, daily("22:00", "23:00", `"node_types.w.min_workers": 1`), `{"at": "9m"}`, "min_workers 1, by the schedule daily 22:00-23:00 UTC"},
		"a successor":            {`"w": {"resources": {"CPU": 4}, "min_workers": 1}`, `"max_node_age_s": 300`, `{"at": "5m45s"}`, "which is to take its place"},
		"a price":                {lookedUp, ``, busy + `{"at": "3m"}`, "$0.096 an hour, the spot price that was looked up"},
	} {
		status := must(stillRunning(t, storyInUTC(c.types, c.settings, c.story)).Status(t.Context(), projections.When{}))
		if text := fmt.Sprint(status.Nodes); !strings.Contains(text, c.says) {
			t.Errorf("%s: no %q in\n%s", name, c.says, text)
		}
	}
}

func TestEveryKindOfEventHasWords(t *testing.T) {
	for _, event := range []events.Event{
		&events.Close{Node: 1}, &events.Reopen{Node: 1}, &events.Resized{Node: 1}, &events.Interrupted{Node: 1}, &events.Forewarn{Node: 1},
		&events.Forewarned{Node: 1}, &events.ExpiryWarning{}, &events.Expire{}, &events.Expired{}, &events.PricesSeen{}, &events.SchedulesTurned{},
		&events.HeadroomShort{},
	} {
		if text, _ := projections.Narrate(after(), event); text == "" || strings.Contains(text, "later version") {
			t.Errorf("%T gives %q", event, text)
		}
	}
}

func TestAnExpiryThatKeepsFailingNeedsAPerson(t *testing.T) {
	s := newScript()
	s.step(&events.DaemonStarted{}, pricedPolicy(false), &events.ExpiryWarning{Job: "01", In: time.Second})
	for range 2 {
		s.step(&events.Expire{Job: "01"}, &events.Expired{Job: "01", Error: "Ray said no"})
	}
	status := must(s.history().Status(t.Context(), projections.When{}))
	if codesOf(status.Findings) != "expiry_fails" || !strings.Contains(status.Problems[0], "leak_expiry_s cannot end what job 01 left behind: Ray said no") {
		t.Error(status)
	}
}

func TestHoursHaveTheLookedUpPriceOfTheirTime(t *testing.T) {
	policy, s := pricedPolicy(false), newScript()
	policy.Policy.Types[0].PricePerHour = 0
	price := func(dollars events.Amount) events.Event {
		return &events.PricesSeen{Prices: []events.Price{{Type: "w", PerHour: dollars * events.One, Market: events.Spot}}}
	}
	s.step(&events.DaemonStarted{}, policy, &events.InstanceSeen{Node: 1, Instance: events.Instance{
		ID: "i-1", Type: "w", Role: events.RoleWorker, State: events.InstanceRunning,
	}})
	for _, dollars := range []events.Amount{2, 10} {
		s.pass(30 * time.Minute)
		s.step(price(dollars))
	}
	s.pass(30 * time.Minute)
	audit, node := must(s.history().Audit(t.Context(), projections.Range{}, "")), must(s.history().Why(t.Context(), "i-1", projections.When{}))
	if !near(dollars(audit.Total), 7, 0.01) || !near(dollars(node.Spend), 7, 0.01) || audit.PriceSources["w"] != "spot" {
		t.Errorf("%s\n%s", audit, node)
	}
}

func TestAPreviewComparesFilesAndDecidesWithSchedulesAndPrices(t *testing.T) {
	history := simulate(t, storyInUTC(lookedUp, daily("22:00", "23:00", `"idle_timeout_minutes": 9`), twoHalves+`, {"at": "5m"}`))
	preview := func(settings ...string) string {
		return must(history.Preview(t.Context(), projections.When{}, func(policy events.Policy) (events.Policy, []string, error) {
			for pair := range slices.Chunk(settings, 2) {
				if err := policy.Set(pair[0], pair[1]); err != nil {
					t.Fatal(err)
				}
			}
			if policy.IdleTimeout != 5*time.Minute || policy.Type("w").Priced() {
				t.Errorf("the edit is of %+v", policy)
			}
			return policy, nil, nil
		})).String()
	}
	for text, want := range map[string]string{
		preview():                      "No change",
		preview("consolidate", "true"): "(w): no new work from now on, as it is under-used",
		preview("max_cost_per_hour", "0.3", "schedules", "{zone: UTC, set: {node_types.w.min_workers: 9}}"): "launch     1 x w\n",
	} {
		if !strings.Contains(text+"\n", want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}
