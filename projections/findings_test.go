package projections_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
	"github.com/tidelog/tidelog/replay/timetext"
)

const (
	oneCPUNode = `"w": {"resources": {"CPU": 4}, "max_workers": 1, "price_per_hour": 1}`
	oneGPUNode = `"g": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 1, "price_per_hour": 3}`
)

func story(types, settings, entries string) string {
	return fmt.Sprintf(`{"start": "2026-03-02 22:00", "settings": {%s}, "node_types": {%s}, "story": [%s]}`, settings, types, entries)
}

// every repeats a story entry, whose %s is its time.
func every(period time.Duration, times int, entry string) string {
	var entries []string
	for i := range times {
		entries = append(entries, fmt.Sprintf(entry, time.Duration(i)*period))
	}
	return strings.Join(entries, ",")
}

func codesOf(findings []projections.Finding) string {
	var codes []string
	for _, found := range findings {
		code := found.Code
		if found.Advisory {
			code += "?"
		}
		if !found.Open {
			code = "(" + code + ")"
		}
		codes = append(codes, code)
	}
	return strings.Join(codes, " ")
}

// In want, a finding that is over is in brackets, and an advisory one has a question mark.
func TestEachCauseIsOneFinding(t *testing.T) {
	t.Parallel()
	const leak = `{"submit": {"kind": "actor", "name": "Cache", "namespace": "it's", "job": "etl", "resources": {"GPU": 1}, "job_ends": "1m"}}`
	const group = `{"at": "2m", "submit": {"kind": "placement_group", "name": "train", "job": "fit", "resources": {"GPU": 1}}}`
	const warm = `"w": {"resources": {"CPU": 4}, "running": 1}`
	for name, c := range map[string]struct{ types, settings, story, want, says string }{
		"a queue that moves":          {oneCPUNode, ``, `{"submit": {"resources": {"CPU": 1}, "count": 100, "runs": "4m"}}, {"at": "3h"}`, "", ""},
		"one refusal":                 {oneCPUNode, ``, `{"fault": {"kind": "no_capacity", "times": 1}, "submit": {"resources": {"CPU": 4}, "runs": "1h"}}, {"at": "2h"}`, "", ""},
		"a plain minimum":             {`"w": {"resources": {"CPU": 4}, "min_workers": 2}`, ``, `{"at": "5h"}`, "", ""},
		"a short leak":                {oneGPUNode, `"idle_timeout_minutes": 1`, leak + `, {"at": "4m", "finish": "Cache"}, {"at": "1h"}`, "", ""},
		"a Serve app":                 {oneGPUNode, ``, `{"submit": {"kind": "actor", "name": "M", "app": "shop", "resources": {"CPU": 1}, "job_ends": "1m"}}, {"at": "5h"}`, "", ""},
		"a leak":                      {oneGPUNode, ``, leak + `, {"at": "10m"}`, "held_by_ended_job", `namespace="it\x27s"); ray.kill(ray.get_actor("Cache"))`},
		"a leak before Ray went down": {oneGPUNode, ``, leak + `, {"at": "1m20s", "fault": {"kind": "ray_down", "for": "1h"}}, {"at": "30m"}`, "cannot_act", ""},
		"a leak that is over":         {oneGPUNode, ``, leak + `, {"at": "20m", "finish": "Cache"}, {"at": "1h"}`, "(held_by_ended_job)", "have the job end it"},
		"a leak that blocks":          {oneGPUNode, ``, leak + "," + group + `, {"at": "2m10s"}`, "held_by_ended_job", `placement group "train" (PACK, 1 bundle, {GPU: 1} in all) of job fit has waited`},
		"a leak blocks a day":         {oneGPUNode, ``, leak + "," + group + `, {"at": "24h"}`, "held_by_ended_job", "has waited 23h5"},
		"a leak beside an app":        {oneGPUNode, ``, leak + `, {"submit": {"kind": "actor", "app": "shop", "resources": {"CPU": 1}}},` + group + `, {"at": "1h"}`, "held_by_ended_job", "job etl has ended"},
		"a leak has the place":        {oneGPUNode + `, "x": {"resources": {"x": 1}}`, `"max_workers": 1`, leak + `, {"at": "2m", "submit": {"resources": {"x": 1}}}, {"at": "3m"}`, "held_by_ended_job", "1 x {x: 1}"},
		"a nightly leak": {`"w": {"resources": {"CPU": 1}}`, ``, every(time.Hour, 4, `{"at": "%s", "submit": {"kind": "actor", "name": "Cache", "resources": {"CPU": 1}, "job_ends": "5m"}}`) + `, {"at": "5h"}`,
			"held_by_ended_job", "(and 3 more of the same)"},
		"an app in the way": {oneGPUNode, ``, `{"submit": {"kind": "actor", "app": "shop", "resources": {"GPU": 1}}},` + group + `, {"at": "20m"}`, "work_waits", "`max_workers: 2` under available_node_types.g"},
		"a young request":   {oneCPUNode, ``, `{"request": [{"resources": {"CPU": 4}}]}, {"at": "25m"}`, "", ""},
		"an old request":    {oneCPUNode, ``, `{"request": [{"resources": {"CPU": 4}}]}, {"at": "35m"}`, "held_by_request_resources", "request_resources(bundles=[])"},
		"requested GPUs":    {oneGPUNode, ``, `{"request": [{"resources": {"GPU": 1}}]}, {"at": "12m"}`, "held_by_request_resources", "with accelerators"},
		"a request fills the limit": {oneCPUNode + `, "x": {"resources": {"x": 1}}`, `"max_workers": 1`, `{"request": [{"resources": {"CPU": 4}}]}, {"at": "2m", "submit": {"resources": {"x": 1}}}, {"at": "5m"}`,
			"held_by_request_resources", "a limit that is full"},
		"objects":           {warm, ``, `{"submit": {"kind": "objects", "bytes": 1024}}, {"at": "35m"}`, "held_by_objects", "1 object"},
		"a young pin":       {warm, ``, `{"at": "10s", "operator": {"action": "pin"}}, {"at": "50m"}`, "", ""},
		"an old pin":        {warm, ``, `{"at": "10s", "operator": {"action": "pin", "why": "debug"}}, {"at": "70m"}`, "pinned", "tidelog unpin i-"},
		"an old pause":      {warm, ``, `{"at": "10s", "operator": {"action": "pause"}}, {"at": "70m"}`, "paused", "tidelog resume"},
		"a pause with work": {oneCPUNode, ``, `{"at": "10s", "operator": {"action": "pause"}}, {"at": "20s", "submit": {"resources": {"CPU": 1}}}, {"at": "17m"}`, "paused", "has waited 16m"},
		"unseen touches":    {warm, ``, every(time.Minute, 30, `{"at": "%s", "submit": {"resources": {"CPU": 1}, "runs": "1ms"}}`), "idle_clock_resets", "health check"},
		"brief work":        {warm, ``, every(4*time.Minute, 30, `{"at": "%s", "submit": {"resources": {"CPU": 4}, "runs": "3s"}}`), "idle_clock_resets", "about every 3m5"},
		"a long timeout":    {warm, `"idle_timeout_minutes": 600`, `{"at": "70m"}`, "idle_too_long", "idle_timeout_s"},
		"preemptions": {`"spot": {"resources": {"CPU": 4}, "price_per_hour": 1}, "sure": {"resources": {"CPU": 4}, "price_per_hour": 3}`, ``,
			`{"fault": {"kind": "preempted_after_joining", "type": "spot", "by": "70m"}, "submit": {"resources": {"CPU": 4}}}, {"at": "4h"}`,
			"type_preempted", "prefer type sure: set `priority: 1` under provider.tidelog.node_types.sure"},
		"a loop in vain": {`"w": {"resources": {"CPU": 4}, "boot": "2m"}`, `"idle_timeout_minutes": 1`,
			bursts(4), "launch_loop", "{CPU: 4} of job poll"},
		"thrash":  {oneCPUNode, `"idle_timeout_minutes": 1`, every(8*time.Minute, 8, `{"at": "%s", "submit": {"resources": {"CPU": 4}, "runs": "2m"}}`), "launch_loop?", "idle_timeout_s"},
		"edits":   {`"w": {"resources": {"CPU": 4}, "min_workers": 1}`, ``, every(5*time.Minute, 6, `{"at": "%s", "edit_node_config": "w"}`), "launch_loop", "the config changes about every"},
		"a label": {oneCPUNode, ``, `{"submit": {"resources": {"CPU": 1}, "label_selector": {"zone": "z"}}}, {"at": "1m"}`, "work_cannot_run", "Ray does not show autoscalers a fallback_strategy"},
		"a mixed group": {`"g": {"resources": {"CPU": 8, "GPU": 2}, "max_workers": 2}`, `"max_workers": 3`,
			`{"submit": {"kind": "placement_group", "resources": {"GPU": 1}, "count": 7}}, {"at": "1m"}`, "work_cannot_run", "it needs 4 nodes, but max_workers of type g is 2 and the cluster's max_workers is 3"},
		"plain work on a GPU":       {oneGPUNode, ``, `{"submit": {"kind": "actor", "resources": {"CPU": 4}}}, {"at": "40m"}`, "accelerators_unused?", "no accelerator is in use"},
		"a bare group":              {oneGPUNode, ``, `{"submit": {"kind": "placement_group", "resources": {"GPU": 1}}}, {"at": "70m"}`, "accelerators_unused?", "reserved"},
		"GPUs that stand by":        {`"g": {"resources": {"GPU": 1}, "min_workers": 1}`, ``, `{"at": "3h"}`, "accelerators_unused?", "`min_workers: 0`"},
		"Ray is down":               {warm, ``, `{"at": "1m", "fault": {"kind": "ray_down"}}, {"at": "3m"}`, "cannot_act", "Ray has not answered"},
		"a leak beside live work":   {oneGPUNode, ``, leak + `, {"submit": {"kind": "actor", "resources": {"CPU": 0.1}}}, {"at": "40m"}`, "held_by_ended_job", "takes up much of"},
		"a leak on a minimum":       {`"w": {"resources": {"CPU": 4}, "min_workers": 1}`, ``, `{"submit": {"kind": "actor", "resources": {"CPU": 1}, "job_ends": "1m"}}, {"at": "2h"}`, "", ""},
		"a leak beside a queue":     {oneCPUNode, ``, `{"submit": {"kind": "actor", "resources": {"CPU": 1}, "job_ends": "2m"}}, {"at": "1m", "submit": {"resources": {"CPU": 1}, "count": 99, "runs": "2m"}}, {"at": "30m"}`, "", ""},
		"a leak of many":            {`"w": {"resources": {"CPU": 4}}`, ``, `{"submit": {"kind": "actor", "name": "W", "count": 12, "resources": {"CPU": 1}, "job_ends": "2m"}}, {"at": "20m"}`, "held_by_ended_job", "left 12 actors W behind, which keeps 3 nodes"},
		"a leak that waits":         {oneCPUNode, ``, `{"submit": {"kind": "placement_group", "count": 5, "resources": {"CPU": 4}, "job_ends": "2m"}}, {"at": "4m"}`, "held_by_ended_job", "remove_placement_group"},
		"a leak of an app's job":    {oneGPUNode + "," + oneCPUNode, ``, leak + `, {"submit": {"kind": "actor", "app": "shop", "job": "etl", "resources": {"CPU": 4}}}, {"at": "40m"}`, "held_by_ended_job?", "also deployed Serve app shop"},
		"an app above a limit":      {oneCPUNode, ``, `{"submit": {"kind": "actor", "app": "shop", "resources": {"CPU": 1}}}, {"at": "2m", "set": {"max_workers": 0}}, {"at": "3m"}`, "over_limit", "fewer replicas"},
		"no daemon":                 {warm, ``, `{"at": "1m", "fault": {"kind": "daemon_crashes", "for": "3h"}}, {"at": "4h"}`, "(daemon_down)", "3.00 node-hours"},
		"rare brief work":           {warm, `"idle_timeout_minutes": 60`, every(50*time.Minute, 6, `{"at": "%s", "submit": {"resources": {"CPU": 4}, "runs": "20s"}}`), "idle_clock_resets", "`idle_timeout_s: 600`"},
		"no type but GPUs":          {oneGPUNode, ``, `{"submit": {"kind": "actor", "resources": {"CPU": 1}}}, {"at": "40m"}`, "accelerators_unused?", "add a node type without accelerators"},
		"preemptions and only GPUs": {`"w": {"resources": {"CPU": 4}},` + oneGPUNode, ``, `{"fault": {"kind": "preempted_after_joining", "type": "w", "by": "70m"}, "submit": {"resources": {"CPU": 4}}}, {"at": "4h"}`, "type_preempted", "add an on-demand node type"},
		"open before dear": {oneGPUNode + "," + oneCPUNode, ``, leak + `, {"at": "3h", "finish": "Cache", "request": [{"resources": {"CPU": 4}}]}, {"at": "4h"}`,
			"held_by_request_resources (held_by_ended_job)", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			history := simulate(t, story(c.types, c.settings, c.story))
			answer := must(history.Diagnose(t.Context(), projections.Range{}))
			if got := codesOf(answer.Findings); got != c.want || !strings.Contains(answer.String(), c.says) {
				t.Errorf("found %q, want %q with %q:\n%s", got, c.want, c.says, answer)
			}
			status := must(history.Status(t.Context(), projections.When{}))
			open := slices.DeleteFunc(answer.Findings, func(f projections.Finding) bool { return !f.Open })
			urgent := slices.ContainsFunc(open, func(f projections.Finding) bool { return !f.Advisory })
			if codesOf(status.Findings) != codesOf(open) || (len(status.Problems) > 0) != urgent {
				t.Errorf("status disagrees:\n%s", status)
			}
		})
	}
}

// bursts submits work every ten minutes, and withdraws it before a node can boot.
func bursts(times int) string {
	var entries []string
	for i := range times {
		entries = append(entries, fmt.Sprintf(`{"at": "%[1]dm", "submit": {"name": "b", "job": "poll", "resources": {"CPU": 4}}}, {"at": "%[1]dm20s", "finish": "b"}`, 10*i))
	}
	return strings.Join(entries, ",")
}

func TestASubnetInWhichNodesNeverBootIsNamed(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 4}, "subnets": ["a", "b"], "min_workers": 3}`, ``,
		`{"fault": {"kind": "slow_boot", "subnet": "a", "by": "10h"}}, {"at": "30m"}`))
	text := must(history.Diagnose(t.Context(), projections.Range{})).String()
	if status := must(history.Status(t.Context(), projections.When{})).String(); !strings.Contains(status, "booting, in subnet a") {
		t.Errorf("got:\n%s", status)
	}
	if !strings.Contains(text, "in subnet a had not joined") || !strings.Contains(text, "firewall rules") {
		t.Errorf("got:\n%s", text)
	}
}

func TestRayDatasRequestIsNotTakenForAPersons(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 4}, "max_workers": 2}`, `"idle_timeout_minutes": 1`,
		`{"submit": {"ray_data": true, "resources": {"licence": 1}}}, {"at": "20m"}`))
	pending := must(history.Pending(t.Context(), projections.When{})).String()
	node := must(history.Why(t.Context(), "node-2", projections.When{})).String()
	for _, text := range []string{pending, node} {
		if !strings.Contains(text, "a Ray Data job") || strings.Contains(text, "bundles=[]") || strings.Contains(text, "under these limits") {
			t.Errorf("got:\n%s", text)
		}
	}
}

func TestFindingsDoNotDependOnCheckpoints(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		log := randomLog(seed)
		var open [2][]string
		for i, source := range []*sim.Log{log, withCheckpoints(log, 50)} {
			for _, found := range must(projections.New(projections.Options{Source: source}).OpenFindings(t.Context(), projections.When{})) {
				open[i] = append(open[i], found.Code)
			}
		}
		if !reflect.DeepEqual(open[0], open[1]) {
			t.Errorf("seed %d: %q without checkpoints, and %q with them", seed, open[0], open[1])
		}
	}
}

func TestALogOfFormatOneHasFindings(t *testing.T) {
	file := must(archive.OpenFile(t.Context(), "../cmd/tidelog/testdata/golden/format-1.tlog"))
	defer file.Close()
	answer := must(projections.New(projections.Options{Source: file}).Diagnose(t.Context(), projections.Range{Until: projections.AtSeq(441)}))
	if codesOf(answer.Findings) != "held_by_ended_job (type_fails)" || !slices.Equal(answer.Findings[0].Remedy.Commands, []string{"tidelog remove i-714c9e41 --force"}) {
		t.Errorf("got:\n%s", answer)
	}
}

// script writes a log by hand, with a look at Ray every ten seconds.
type script struct {
	log       sim.Log
	journal   *commands.Journal
	now, away time.Duration
}

func newScript() *script { return &script{journal: commands.NewJournal(commands.JournalOptions{})} }

func (s *script) step(noted ...events.Event) {
	s.journal.Begin(time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).Add(s.now+s.away), s.now)
	for _, event := range append(noted, &events.ViewSeen{View: events.ViewRay}, &events.ViewSeen{View: events.ViewProvider}) {
		s.journal.Note(event)
	}
	s.log.Records = append(s.log.Records, must(s.journal.Seal())...)
}

func (s *script) pass(length time.Duration) {
	for end := s.now + length; s.now < end; {
		s.now += 10 * time.Second
		s.step()
	}
}

func (s *script) history() *projections.History {
	return projections.New(projections.Options{Source: &s.log})
}

func pricedPolicy(readOnly bool) *events.ConfigChanged {
	policy := events.DefaultPolicy()
	policy.ReadOnly, policy.Types = readOnly, []events.NodeType{{Name: "w", MaxWorkers: 9, PricePerHour: 6 * events.One}}
	return &events.ConfigChanged{Policy: policy}
}

func TestAnObserverTotalsWhatItWouldHaveDone(t *testing.T) {
	s := newScript()
	join := func(id events.NodeID, reasons events.KeepReasons) {
		s.step(&events.RayJoined{Node: id, Life: events.Life{RayID: fmt.Sprint("r", id), Type: "w"}},
			&events.Heartbeat{Node: id, Activity: events.Idle}, &events.NodeVerdict{Node: id, Reasons: reasons})
	}
	s.step(&events.DaemonStarted{}, pricedPolicy(true), &events.RivalChanged{Rival: "Ray's own autoscaler (start the head with --no-monitor)"})
	join(1, events.KeepReadOnly)
	join(2, events.KeepMinWorkers)
	s.step(&events.Advice{Type: "w", Launch: 1})
	s.pass(30 * time.Minute)
	if text := must(s.history().Status(t.Context(), projections.When{})).String() + must(s.history().Why(t.Context(), "r1", projections.When{})).String(); strings.Contains(text, "--no-monitor") {
		t.Errorf("an observer advises --no-monitor:\n%s", text)
	}
	s.step(&events.RayLost{Node: 1, Death: events.DeathIdleDrain}, &events.RayLost{Node: 2, Death: events.DeathIdleDrain}, &events.Advice{Type: "w"})
	s.step(&events.RivalChanged{})
	s.pass(5 * time.Minute)
	answer := must(s.history().Diagnose(t.Context(), projections.Range{}))
	o := answer.Observed
	if codesOf(answer.Findings) != "autoscaler_died (idle_too_long)" || *o.RemovedSooner.Cost != 3 || *o.NeverUsed.Cost != 3 || o.Kept != 1 || o.LaunchAdvisedHours != 0.5 {
		t.Errorf("got:\n%s", answer)
	}
	o.Kept = 0
	if text := answer.String(); !strings.Contains(text, "for 30m it would have had nodes") || strings.Contains(text, "0 nodes") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAMomentThatWasNotSeenIsNotKnown(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 4}, "min_workers": 1}`, ``,
		`{"at": "10m", "fault": {"kind": "daemon_crashes", "for": "20m"}}, {"at": "40m", "fault": {"kind": "ray_down", "for": "10m"}}, {"at": "55m"}`))
	for at, since := range map[string]string{"22:05": "", "22:20": "22:09:5", "22:35": "", "22:45": "22:40:0", "22:54": "", "2026-03-03": "22:55:0"} {
		when := must(projections.ParseWhen(at))
		for _, answer := range []fmt.Stringer{
			must(history.Status(t.Context(), when)), must(history.Pending(t.Context(), when)), must(history.Why(t.Context(), "node-2", when)),
			must(history.Diagnose(t.Context(), projections.Range{Until: when})), must(history.Audit(t.Context(), projections.Range{Until: when}, "")),
		} {
			text := answer.String()
			if known := !strings.Contains(text, "not known since"); known != (since == "") ||
				(!known && (!strings.Contains(text, "not known since 2026-03-02 "+since) || strings.Contains(text, "Nothing is waiting"))) {
				t.Errorf("at %s:\n%s", at, text)
			}
		}
	}
}

func TestTheTaskThatAwaitsAGroupIsNoDemandOfItsOwn(t *testing.T) {
	s := newScript()
	ready := events.Demand{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: events.Resources{}.With("bundle_group_0a", 10)}}
	s.step(&events.DaemonStarted{}, &events.DemandChanged{Set: []events.Demand{ready, {Kind: events.DemandGroup, Count: 1, Group: "0a"}}},
		&events.DemandVerdict{Demand: ready.Key(), Reason: events.WaitInsidePlacementGroup})
	if pending := must(s.history().Pending(t.Context(), projections.When{})); len(pending.Demands) != 1 || pending.Demands[0].Kind != events.DemandGroup {
		t.Errorf("got:\n%s", pending)
	}
}

func TestAFindingDatesTheLatestRequestAndCountsEveryAbsence(t *testing.T) {
	const opening = `{"start": "2026-03-02 02:00 UTC", "node_types": {"w": {"resources": {"CPU": 1}, "max_workers": 3}}, "story": [
		{"at": "0s", "request": [{"resources": {"CPU": 1}, "count": 2}]}, `
	first, second := time.Date(2026, 3, 2, 2, 0, 0, 0, time.UTC), time.Date(2026, 3, 2, 2, 5, 0, 0, time.UTC)
	for story, want := range map[string]string{
		`{"at": "5m", "request": [{"resources": {"CPU": 1}, "count": 1}]}, {"at": "40m"}`: "made at " + timetext.Format(second) + ",",
		`{"at": "5m", "request": [{"resources": {"CPU": 1}, "count": 3}]}, {"at": "40m"}`: "made at " + timetext.Format(first) + " and raised since",
		`{"at": "2m", "fault": {"kind": "daemon_stops", "for": "1h"}}, {"at": "65m", "fault": {"kind": "daemon_stops", "for": "2h"}},
			{"at": "190m"}`: "for 3h00m in all (2 times, the longest 2h00m)",
	} {
		if text := must(simulate(t, opening+story+"]}").Diagnose(t.Context(), projections.Range{})).String(); !strings.Contains(text, want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}
