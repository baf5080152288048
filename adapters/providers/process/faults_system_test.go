//go:build system

package process_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// isolatedCluster returns nil in the test's original, whose isolated copy has run by then.
func isolatedCluster(t *testing.T, config string, env ...string) *cluster {
	t.Helper()
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return nil
	}
	c := startCluster(t, config, env...)
	t.Cleanup(func() {
		if t.Failed() {
			// The test's context has ended, so testbed's own queries would not run.
			status, _ := exec.Command(testbed.Binary(t), "status", "--from", c.daemon.Options.DataDir).CombinedOutput()
			t.Logf("status:\n%s", status)
		}
	})
	return c
}

func TestAnIdleNodeStaysWhileItOwnsAnActorElsewhere(t *testing.T) {
	c := isolatedCluster(t, `
provider: {type: process}
idle_timeout_minutes: 0.1
available_node_types:
  maker: {resources: {CPU: 1, maker: 1}, max_workers: 1}
  host: {resources: {CPU: 1, host: 1}, max_workers: 1}
`)
	if c == nil {
		return
	}
	c.do(`
@ray.remote(resources={"host": 1}, max_restarts=-1)
class Ledger:
    def balance(self): return 0
@ray.remote(resources={"maker": 1})
def open_ledger():
    opened = Ledger.remote()
    ray.get(opened.balance.remote())
    return opened
ledger = ray.get(open_ledger.remote())`)
	maker := c.waitForWorkers("host busy", "maker owner")[1]
	expectText(t, testbed.Tidelog(t, "why", maker.Node, "--from", c.daemon.Options.DataDir), "Ledger")

	t.Log("the actor outlives two idle timeouts")
	c.do(`
until = time.monotonic() + 12
while time.monotonic() < until:
    ray.get(ledger.balance.remote())
    time.sleep(0.2)`)
	expectNodes(t, c.waitForWorkers("host busy", "maker owner")[1:], maker)

	c.do(`ray.kill(ledger)`)
	c.waitForWorkers()
}

func TestAnActorThatFitsOnlyTheSumOfGPUFractionsGetsANode(t *testing.T) {
	c := isolatedCluster(t, `
provider: {type: process}
available_node_types:
  twin: {resources: {CPU: 1, GPU: 2}, max_workers: 3}
`)
	if c == nil {
		return
	}
	c.do(`
@ray.remote(num_cpus=0)
class Encoder:
    def ready(self): return True
def load(share):
    encoder = Encoder.options(num_gpus=share).remote()
    ray.get(encoder.ready.remote())
    return encoder
encoders = [load(0.7), load(0.6)]`)
	c.waitForWorkers("twin busy")
	t.Log("0.7 of a GPU is free, but no more than 0.4 of either device")
	c.do(`encoders.append(load(0.5))`)
	c.waitForWorkers("twin busy", "twin busy")
	t.Log("the scraps that were reserved to move it are free again, and the first two actors live")
	c.do(`
while abs(ray.available_resources().get("GPU", 0) - 2.2) > 1e-6:
    time.sleep(0.2)
ray.get([encoder.ready.remote() for encoder in encoders])`)
}

func TestDriversThatRunNothingKeepNoIdleNode(t *testing.T) {
	c := isolatedCluster(t, `
provider: {type: process}
idle_timeout_minutes: 0.4
available_node_types:
  gpu: {resources: {CPU: 1, GPU: 1}, max_workers: 1}
`)
	if c == nil {
		return
	}
	c.do(`ray.get(ray.remote(num_gpus=1)(lambda: None).remote())`)
	worker := c.waitForWorkers("gpu idle_timeout_not_reached")[0]
	testbed.Wait(t, "the worker to go while drivers come and go", func() bool {
		c.head.Run(t, "")
		return c.why(worker.Node).State == "terminated"
	})
	if reason := c.why(worker.Node).Reason; reason != "idle" {
		t.Errorf("it went as %s", reason)
	}
}

func TestAtMostTwoNodesAreBoughtForWorkThatRefusesALabelWhichRayAdds(t *testing.T) {
	c := isolatedCluster(t, `
provider: {type: process}
available_node_types:
  cheap: {resources: {CPU: 1}, max_workers: 4}
`, "RAY_NODE_MARKET_TYPE=spot")
	if c == nil {
		return
	}
	c.do(`picky = ray.remote(label_selector={"ray.io/market-type": "!spot"})(lambda: None).remote()`)
	bought := map[string]bool{}
	testbed.Wait(t, "the task to be found unservable", func() bool {
		status := c.daemon.Status(t)
		for _, worker := range workersOf(status) {
			bought[worker.Node] = true
		}
		if len(bought) > 2 {
			t.Fatalf("%d nodes were bought for a task that none can take", len(bought))
		}
		return len(bought) > 0 && len(status.Demands) == 1 && status.Demands[0].Reason == "no_type_fits"
	})
}

func TestASpreadGroupThatLosesANodeGetsAnother(t *testing.T) {
	c := isolatedCluster(t, `
provider: {type: process}
available_node_types:
  roomy: {resources: {CPU: 2}, max_workers: 3}
`)
	if c == nil {
		return
	}
	c.do(`
group = placement_group([{"CPU": 1}] * 2, "STRICT_SPREAD")
ray.get(group.ready())
def wait_for_state(state):
    while ray.util.placement_group_table(group)["state"] != state:
        time.sleep(0.05)`)
	first := c.waitForWorkers("roomy busy", "roomy busy")

	t.Log("the other node has room for the lost bundle, which may not go there")
	c.killWorker(first[0])
	c.do(`wait_for_state("RESCHEDULING")`)
	c.do(`wait_for_state("CREATED")`)
	now := c.waitForWorkers("roomy busy", "roomy busy")
	if !slices.ContainsFunc(now, func(worker testbed.Node) bool { return worker.Node == first[1].Node }) {
		t.Errorf("the other worker went too: %+v", now)
	}
}
