//go:build system

package process_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/projections"
)

const sharedConfig = `
cluster_name: shared
provider:
  type: process
  tidelog: {node_types: {gpu: {price_per_hour: 30}, cpu: {price_per_hour: 4}}}
idle_timeout_minutes: 0.1
available_node_types:
  cpu: {node_config: {}, resources: {CPU: 1, web: 1}, max_workers: 1}
  gpu: {node_config: {}, resources: {CPU: 1, GPU: 1}, max_workers: 1}
`

const deployShop = `
from ray import serve
@serve.deployment(ray_actor_options={"num_cpus": 1, "resources": {"web": 1}})
def shop(): return "open"
serve.start(proxy_location="HeadOnly")
serve.run(shop.bind(), name="shop")`

// The three leftovers need three different cures, and the group runs only once all have worked.
const leakThree = `
import ray
ray.init()
@ray.remote(num_cpus=0, num_gpus=0.25, lifetime="detached")
class Cache:
    def ping(self): pass
ray.get(Cache.options(name="it's $(x) é", namespace="etl").remote().ping.remote())
ray.get(Cache.remote().ping.remote())
ray.util.placement_group([{"GPU": 0.25}], lifetime="detached").wait()`

const trainInAGroup = `
import ray
ray.init()
ray.get(ray.util.placement_group([{"GPU": 1}], name="trainers").ready())
open(%q, "w").close()`

func TestASharedClusterIsExplainedFromAnExport(t *testing.T) {
	testbed.NeedServe(t)
	if !testbed.Isolate(t) {
		return
	}
	c, dir := &cluster{t: t}, t.TempDir()
	c.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{writeFile(t, filepath.Join(dir, "cluster.yaml"), sharedConfig)}})
	c.head = testbed.StartHead(t, testbed.HeadOptions{JobServer: true})
	c.head.RunJob(t, testbed.Submission{ID: "deploy", Script: deployShop})
	c.head.RunJob(t, testbed.Submission{ID: "nightly", Metadata: map[string]string{"team": "search", "token": "hush-hush"}, Script: leakThree})
	trained := filepath.Join(dir, "trained")
	c.head.Submit(t, testbed.Submission{ID: "train", Metadata: map[string]string{"team": "vision"}, Script: fmt.Sprintf(trainInAGroup, trained)})
	testbed.Wait(t, "the group to have waited a while", func() bool {
		var job projections.Job
		text, err := testbed.Try(t, "why", "train", "--json", "--from", c.daemon.Options.DataDir)
		return err == nil && json.Unmarshal([]byte(text), &job) == nil && job.WaitedS > 10
	})
	if text, err := testbed.Try(t, "status", "--check", "--from", c.daemon.Options.DataDir); err == nil {
		t.Errorf("status --check passes:\n%s", text)
	}
	file := filepath.Join(dir, "incident.tlog")
	testbed.Tidelog(t, "export", "-o", file, "--from", c.daemon.Options.DataDir)

	t.Log("why puts the leak first, and says nothing against the application")
	var answer projections.Diagnosis
	testbed.Query(t, &answer, "why", "--from", file)
	text := testbed.Tidelog(t, "why", "--from", file)
	t.Log(text)
	if len(answer.Findings) != 1 || answer.Findings[0].Code != "held_by_ended_job" || !answer.Findings[0].Open ||
		!slices.Equal(answer.Findings[0].Jobs, []string{"nightly", "train"}) || regexp.MustCompile(`(?i)serve|shop`).MatchString(text) {
		t.Fatalf("got %+v", answer)
	}
	pending := testbed.Tidelog(t, "why", "--pending", "--from", file)
	expectText(t, pending, `placement group "trainers"`, "of job train (team vision)", "of job nightly (team search)")
	if strings.Contains(pending, "bundle_group") || strings.Contains(testbed.Tidelog(t, "log", "--json", "--from", file), "hush-hush") {
		t.Errorf("pg.ready() is a demand of its own, or a secret was logged:\n%s", pending)
	}

	t.Log("why JOB explains the wait")
	var job projections.Job
	testbed.Query(t, &job, "why", "train", "--from", file)
	if wait := job.Waits[0]; job.Submission != "train" || len(job.Job) != 8 || wait.Reason != "max_workers_per_type" ||
		len(wait.BlockedBy) != 3 || wait.BlockedBy[0].Metadata["team"] != "search" {
		t.Errorf("got %+v", job)
	}

	t.Log("the teams add up to the total")
	var audit projections.Audit
	testbed.Query(t, &audit, "audit", "--by", "team", "--from", file)
	hours, cost, costs := 0.0, 0.0, map[string]float64{}
	for _, group := range audit.Groups {
		if hours += group.Hours; group.Cost != nil {
			cost, costs[group.Key] = cost+*group.Cost, *group.Cost
		}
	}
	if math.Abs(hours-audit.Total.Hours) > 1e-9 || math.Abs(cost-*audit.Total.Cost) > 1e-9 || costs["search"] == 0 || costs["(serve app shop)"] == 0 {
		t.Errorf("got:\n%s", audit)
	}

	t.Log("the cure, as it is printed, lets the group run and leaves the application alone")
	for _, command := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(answer.Findings[0].Cure, -1) {
		if status := testbed.Start(t, c.head.Command("sh", "-c", command[1])).Wait(t); status != 0 {
			t.Fatalf("%s exited with %d", command[1], status)
		}
	}
	testbed.Wait(t, "the group to run", func() bool { _, err := os.Stat(trained); return err == nil })
	c.waitForWorkers("cpu busy")
	reply, err := http.Get("http://127.0.0.1:8000/")
	if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
		t.Errorf("the application answers %v, %v", reply, err)
	}
	testbed.Tidelog(t, "status", "--check", "--from", c.daemon.Options.DataDir)
}
