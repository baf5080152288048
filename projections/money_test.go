package projections_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func dollars(spend projections.Spend) float64 {
	if spend.Cost == nil {
		return 0
	}
	return *spend.Cost
}

func TestEachHourHasThePriceOfItsTime(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 1}, "running": 1, "min_workers": 1}`, ``,
		`{"at": "1h", "set": {"node_types.w.price_per_hour": 2}}, {"at": "2h", "set": {"node_types.w.price_per_hour": 10}},
		{"at": "3h", "set": {"node_types.w.price_per_hour": 0}}, {"at": "4h"}`))
	for at, want := range map[string]float64{"22:30": 1, "23:30": 3, "00:30": 9, "02:00": 14} {
		when := must(projections.ParseWhen(at))
		audit := must(history.Audit(t.Context(), projections.Range{Until: when}, ""))
		status := must(history.Status(t.Context(), when))
		for _, got := range []projections.Spend{audit.Total, status.Nodes[1].Spend, must(history.Why(t.Context(), "node-2", when)).Spend} {
			if !near(dollars(got), want, 0.05) {
				t.Errorf("at %s it is %g, want %g", at, dollars(got), want)
			}
		}
		if headline, _, _ := strings.Cut(audit.String(), "\n"); !near(audit.Total.UnpricedHours, audit.Total.Hours/2, 0.01) || !strings.Contains(headline, "unpriced hours") {
			t.Errorf("at %s the head's hours are not named: %s", at, headline)
		}
	}
	var told string
	_ = history.Entries(t.Context(), projections.Filter{Story: true}, func(e projections.Entry) error { told += e.Text + "\n"; return nil })
	if !strings.Contains(told, "w price_per_hour none to 2") || !strings.Contains(told, "w price_per_hour 2 to 10") {
		t.Errorf("the edits are not told:\n%s", told)
	}
}

func TestUnobservedTimeCostsWhatIsKnownOfIt(t *testing.T) {
	instance := events.Instance{ID: "i-1", Type: "w", Role: events.RoleWorker, State: events.InstanceRunning}
	gone, dated := instance, instance
	gone.State, dated.State, dated.EndedMS = events.InstanceGone, events.InstanceGone, time.Date(2026, 3, 2, 3, 0, 0, 0, time.UTC).UnixMilli()
	for name, c := range map[string]struct {
		found                  events.Instance
		hours, cost, uncertain float64
	}{"still there": {instance, 49, 294, 0}, "gone": {gone, 49, 6, 48}, "gone at a known time": {dated, 3, 18, 0}} {
		s := newScript()
		s.step(&events.DaemonStarted{}, pricedPolicy(false), &events.InstanceSeen{Node: 1, Instance: instance}, &events.NodeVerdict{Node: 1, Reasons: events.KeepBusy})
		s.pass(time.Hour)
		s.away = 48 * time.Hour
		s.step(&events.Gap{Length: s.away}, &events.DaemonStarted{})
		s.step(&events.InstanceSeen{Node: 1, Instance: c.found})
		audit := must(s.history().Audit(t.Context(), projections.Range{}, ""))
		for _, got := range []projections.Spend{audit.Total, must(s.history().Why(t.Context(), "i-1", projections.When{})).Spend} {
			if got.Hours != c.hours || dollars(got) != c.cost || got.UncertainHours != c.uncertain {
				t.Errorf("%s: got %+v and $%g", name, got, dollars(got))
			}
		}
		for _, usage := range audit.Usage {
			if want := map[string]float64{"busy": 1, "unobserved": c.hours - 1}[usage.Reason]; usage.Hours != want {
				t.Errorf("%s: %g hours are %s", name, usage.Hours, usage.Reason)
			}
		}
		day := projections.Range{Since: projections.AtTime(time.Date(2026, 3, 3, 1, 0, 0, 0, time.UTC))}
		later, earlier := must(s.history().Audit(t.Context(), day, "")).Total, must(s.history().Audit(t.Context(), projections.Range{Until: day.Since}, "")).Total
		if later.Hours != max(0, c.hours-25) || earlier.Hours+later.Hours != c.hours || dollars(earlier)+dollars(later) != c.cost {
			t.Errorf("%s: the ranges before and after the middle of the gap have %+v and %+v", name, earlier, later)
		}
	}
}

func TestEveryWayOfCountingGivesOneTotal(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		log := withCheckpoints(randomLog(seed), 200)
		history := projections.New(projections.Options{Source: log, CacheDir: t.TempDir()})
		total := must(history.Audit(t.Context(), projections.Range{}, "")).Total
		check := func(what string, hours, cost float64) {
			if !near(hours, total.Hours, 1e-3) || !near(cost, dollars(total), 1e-3) {
				t.Errorf("seed %d: %s add up to %g hours and $%g, and the total is %g and $%g", seed, what, hours, cost, total.Hours, dollars(total))
			}
		}
		for _, by := range []string{"", "job", "app", "type", "day", "team"} {
			var file bytes.Buffer
			if err := must(history.Audit(t.Context(), projections.Range{}, by)).WriteCSV(&file); err != nil {
				t.Fatal(err)
			}
			rows, sums := must(csv.NewReader(&file).ReadAll()), map[string]float64{}
			for _, row := range rows[1:] {
				for i, cell := range row {
					figure, _ := strconv.ParseFloat(cell, 64)
					sums[rows[0][i]] += figure
				}
			}
			check("the rows by "+by, sums["hours"], sums["cost"])
		}
		var hours, cost float64
		for id := 1; id < 60; id++ {
			if node, err := history.Why(t.Context(), fmt.Sprint("node-", id), projections.When{}); err == nil {
				hours, cost = hours+node.Hours, cost+dollars(node.Spend)
			}
		}
		if _, err := history.Why(t.Context(), "node-60", projections.When{}); err != nil {
			check("the nodes", hours, cost)
		}
	}
}

const sharedCluster = `
	{"submit": {"kind": "actor", "name": "Cache", "job": "etl", "metadata": {"team": "=data", "token": "hush"}, "resources": {"CPU": 3}, "job_ends": "10m"}},
	{"submit": {"kind": "actor", "name": "M", "app": "shop", "resources": {"CPU": 1}}},
	{"at": "30m", "submit": {"kind": "placement_group", "name": "train", "job": "fit", "metadata": {"team": "vision"}, "resources": {"CPU": 3}, "runs": "1h"}},
	{"at": "1h", "finish": "Cache"}, {"at": "2h", "finish": "M"}, {"at": "3h"}`

func TestANodeIsChargedToThoseWhoKeepIt(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 4}, "max_workers": 1, "running": 1, "price_per_hour": 4}`, `"idle_timeout_minutes": 15`, sharedCluster))
	for by, want := range map[string]string{
		"team": "(idle) 1, (serve app shop) 2, (unattributed) 0, =data 3, vision 3",
		"job":  "(idle) 1, (serve app shop) 2, (unattributed) 0, etl 3, fit 3",
		"app":  "(idle) 1, (no app) 6, (unattributed) 0, shop 2",
		"user": "(idle) 1, (no user) 6, (serve app shop) 2, (unattributed) 0",
		"day":  "2026-03-02 8, 2026-03-03 1",
	} {
		var got []string
		for _, group := range must(history.Audit(t.Context(), projections.Range{}, by)).Groups {
			got = append(got, fmt.Sprintf("%s %.0f", group.Key, dollars(group.Spend)))
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("by %s: %q", by, got)
		}
	}
	var file bytes.Buffer
	if _ = must(history.Audit(t.Context(), projections.Range{}, "team")).WriteCSV(&file); !strings.Contains(file.String(), "\n'=data,") {
		t.Errorf("a spreadsheet would run a team's name:\n%s", &file)
	}
	if _, err := history.Audit(t.Context(), projections.Range{}, "token"); !errors.Is(err, projections.ErrBadGrouping) {
		t.Errorf("a key that is not logged gave %v", err)
	}
	if got := must(history.Why(t.Context(), "node-2", projections.When{})).Held; !slices.Equal(got, []string{"Serve app shop", "job etl (team =data)", "job fit (team vision)"}) {
		t.Errorf("the node held %q", got)
	}
}

func TestAWaitNamesWhoWasInTheWay(t *testing.T) {
	history := simulate(t, story(`"w": {"resources": {"CPU": 4}, "max_workers": 1, "running": 1, "price_per_hour": 4}`, ``, sharedCluster))
	during := must(projections.ParseWhen("22:45"))
	demand := must(history.Pending(t.Context(), during)).Demands[0]
	if first := demand.BlockedBy[0]; first.Submission != "etl" || first.Metadata["team"] != "=data" || strings.Contains(demand.Next, "max_workers") ||
		!strings.HasPrefix(demand.Summary, `placement group "train" (PACK, 1 bundle, {CPU: 3} in all) of job fit (team vision)`) {
		t.Errorf("got %+v", demand)
	}
	if node := must(history.Why(t.Context(), "node-2", during)); strings.Contains(node.String(), "--force") || node.Holders[0].Class != "Cache" || node.Use != "4 of 4 CPU" {
		t.Errorf("a node with an app and a leak:\n%s", node)
	}
	for _, name := range []string{"fit", "03000000"} {
		job := must(history.WhyJob(t.Context(), name, projections.When{}))
		if !near(job.WaitedS, 1800, 5) || job.Waits[0].BlockedBy[0].Submission != "etl" || !near(dollars(job.Spend), 3, 0.05) || job.Running || codesOf(job.Findings) != "(held_by_ended_job)" {
			t.Errorf("%s:\n%s", name, job)
		}
	}
	if job := must(history.WhyJob(t.Context(), "etl", projections.When{})); len(job.LeftBehind) != 1 || job.WaitedS > 5 {
		t.Errorf("got:\n%s", job)
	}
	if _, err := history.WhyJob(t.Context(), "fi", projections.When{}); !errors.Is(err, projections.ErrNoSuchJob) {
		t.Errorf("part of a name gave %v", err)
	}
}

func TestJobIDsRepeatUnderANewHead(t *testing.T) {
	s := newScript()
	s.step(&events.DaemonStarted{}, pricedPolicy(true))
	for i, team := range []string{"early", "late"} {
		id := events.NodeID(i + 1)
		s.step(&events.RayClusterChanged{ClusterID: team}, &events.JobsChanged{Set: []events.Job{{ID: "02000000", Metadata: events.Labels{"team": team}, StartedMS: 1}}},
			&events.RayJoined{Node: id, Life: events.Life{RayID: team, Type: "w"}}, &events.NodeVerdict{Node: id, Reasons: events.KeepBusy},
			&events.HoldersChanged{Node: id, Holders: []events.Holder{{Kind: events.HolderTask, Job: "02000000"}}})
		s.pass(time.Duration(id) * 10 * time.Minute)
	}
	job := must(s.history().WhyJob(t.Context(), "02000000", projections.When{}))
	earlier := must(s.history().WhyJob(t.Context(), "02000000", projections.AtSeq(30)))
	if job.Metadata["team"] != "late" || dollars(job.Spend) != 2 || len(job.Namesakes) != 1 || earlier.Metadata["team"] != "early" {
		t.Errorf("got:\n%s\nand earlier:\n%s", job, earlier)
	}
	for _, by := range []string{"job", "team"} {
		if groups := must(s.history().Audit(t.Context(), projections.Range{}, by)).Groups; len(groups) != 2 || dollars(groups[1].Spend) != 1 {
			t.Errorf("by %s: %+v", by, groups)
		}
	}
}

func TestAReplicasHostsNameTheOneThatKeepsThem(t *testing.T) {
	history := simulate(t, story(`"s": {"resources": {"TPU": 4}, "hosts": 2}`, ``, `{"submit": {"kind": "actor", "name": "Lead", "resources": {"TPU": 4}}}, {"at": "20m"}`))
	nodes := must(history.Status(t.Context(), projections.When{})).Nodes[1:]
	if nodes[0].Reason != "busy" {
		slices.Reverse(nodes)
	}
	for _, want := range []string{"host " + nodes[0].Node, "by actor Lead", "launched for 1 x {TPU: 4}"} {
		if !strings.Contains(nodes[1].String(), want) {
			t.Errorf("%q is missing:\n%s", want, nodes[1])
		}
	}
}

func TestASubmissionIDMayBeUsedAgain(t *testing.T) {
	s := newScript()
	s.step(&events.DaemonStarted{}, pricedPolicy(true), &events.RayJoined{Node: 1, Life: events.Life{RayID: "r", Type: "w"}}, &events.NodeVerdict{Node: 1, Reasons: events.KeepBusy})
	for i, team := range []string{"alpha", "(idle)"} {
		job := events.Job{ID: "nightly", Submission: "nightly", Metadata: events.Labels{"team": team}, StartedMS: 1}
		s.step(&events.JobsChanged{Set: []events.Job{job}}, &events.HoldersChanged{Node: 1, Holders: []events.Holder{{Kind: events.HolderActor, Job: "nightly"}}})
		s.pass(time.Duration(i+1) * 10 * time.Minute)
		job.Ended = true
		s.step(&events.HoldersChanged{Node: 1}, &events.JobsChanged{Set: []events.Job{job}, Gone: []string{"nightly"}})
	}
	groups := must(s.history().Audit(t.Context(), projections.Range{}, "metadata.team")).Groups
	if len(groups) != 2 || groups[0].Key != `"(idle)"` || groups[1].Key != "alpha" || dollars(groups[1].Spend) != 1 {
		t.Errorf("got %+v", groups)
	}
	if job := must(s.history().WhyJob(t.Context(), "nightly", projections.When{})); dollars(job.Spend) != 2 || len(job.Namesakes) != 1 || job.Running {
		t.Errorf("got:\n%s", job)
	}
}

func TestASpreadsheetConvertsNoName(t *testing.T) {
	for name, marked := range map[string]bool{"TRUE": true, "Mar-1": true, "1-march": true, "1e5": true, "marketing": false, "mars-1": false, "may": false} {
		var file bytes.Buffer
		audit := projections.Audit{By: "team", Groups: []projections.Group{{Key: name}}}
		if err := audit.WriteCSV(&file); err != nil || strings.Contains(file.String(), "'"+name) != marked {
			t.Errorf("%v: %s", err, &file)
		}
	}
}
