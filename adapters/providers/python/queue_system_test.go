//go:build system

package python_test

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// Nothing tells which job a raylet is from, so the idle one's job may be the busy one's.
func TestJobsOnOneHostEndOnlyOnceNoneHasWork(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s, gcs := newShed(t), fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true, IP: "10.9.0.1"})
	oneCPU := map[string]float64{"CPU": 1}
	gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: events.ResourcesOf(oneCPU)}, Count: 2})
	config := strings.Replace(s.config("c", "Queue", ""), "{CPU: 2}", "{GPU: 1}", 1)
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{
		Args: []string{s.write("cluster.yaml", config), "--ray-address", gcs.Address},
	})
	s.awaitCalls("runner", 2)

	jobs := make([]fakegcs.Node, 2)
	for i := range jobs {
		jobs[i] = fakegcs.Node{IP: "10.9.0.2", Total: oneCPU, InUse: oneCPU}
		jobs[i].ID = gcs.SetNode(jobs[i])
	}
	gcs.SetDemands()
	awaitWorkers(t, daemon, "small busy", "small busy")

	jobs[0].InUse = nil
	gcs.SetNode(jobs[0])
	awaitWorkers(t, daemon, "small busy", "small unclear_raylet")
	mustHave(t, testbed.Tidelog(t, "why", "--from", daemon.Options.DataDir), "node_stuck", "RAY_CLOUD_INSTANCE_ID")
	s.expectCalls("terminate", 0)

	jobs[1].InUse = nil
	gcs.SetNode(jobs[1])
	awaitWorkers(t, daemon)
	s.expectCalls("terminate", 2)
}
