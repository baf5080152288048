//go:build system

package python_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// TestAzureDaemon runs the built daemon. No worker has to run Ray, so that is a stand-in too.
func TestAzureDaemon(t *testing.T) {
	azuretest.NeedSDK(t)
	if !testbed.Isolate(t) {
		return
	}
	s := azureNewSite(t, azuretest.Start(t).NewGroup(t), "demo")
	s.SellOut(func(size, _ string) bool { return size == azuretest.Small })
	types := s.file["available_node_types"].(azureKeys)
	delete(types, "spot")
	types["large"].(azureKeys)["resources"] = azureKeys{"CPU": 8}
	s.file["idle_timeout_minutes"] = 0.02
	s.section["disable_node_updaters"] = true
	s.section["tidelog"] = azureKeys{"list_interval_s": 0.2, "backoff_min_s": 600}
	config := filepath.Join(t.TempDir(), "cluster.yaml")
	s.must(os.WriteFile(config, s.text(), 0o600))

	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true})
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config, "--ray-address", gcs.Address}})
	twoCPUs := map[string]float64{"CPU": 2}
	gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: events.ResourcesOf(twoCPUs)}, Count: 1})

	var large string
	testbed.Wait(t, "a large VM to replace the failed small one", func() bool {
		vms := s.VMs()
		if len(vms) == 1 && vms[0].Size == azuretest.Large {
			large = vms[0].Name
		}
		return large != ""
	})
	why := testbed.Tidelog(t, "why", "--pending", "--from", daemon.Options.DataDir)
	if !strings.Contains(why, "ZonalAllocationFailed: Allocation failed.") || strings.Contains(why, "Correlation") {
		t.Errorf("`why` says:\n%s", why)
	}

	worker := fakegcs.Worker("large", large, "10.221.0.99")
	worker.InUse = twoCPUs
	worker.ID = gcs.SetNode(worker)
	gcs.SetDemands()
	testbed.Wait(t, "the worker to join", func() bool {
		var node testbed.Node
		daemon.Query(t, &node, "why", large)
		return node.State == "running"
	})
	worker.InUse = nil
	gcs.SetNode(worker)
	testbed.Wait(t, "nothing to be left", func() bool { return len(s.Resources()) == 0 })
	if deployments := s.Deployments(); len(deployments) != 2 {
		t.Errorf("the deployments were %v", deployments)
	}
}
