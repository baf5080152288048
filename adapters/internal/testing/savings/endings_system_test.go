//go:build system

package savings_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
)

func TestDrainsEvictionsAndExpiries(t *testing.T) {
	if !isolate(t) {
		return
	}
	c := startCluster(t, configWith(1, 3*time.Second, "leak_expiry_s: 3, request_expiry_s: 3"))
	c.checkAForeignDrain()
	c.checkEvictions()
	c.checkExpiries()
	c.expectHealthyLog()
}

func (c *cluster) checkAForeignDrain() {
	t := c.t
	t.Log("a node that someone else drains is replaced while it still works, at max_workers")
	c.do(`held = ray.remote(max_retries=0)(lambda: (lift("working"), wait_at("done"))).remote(); wait_at("working")`)
	busy := c.awaitWorkers(activity, "busy")[0]
	drain := c.head.Command("ray", "drain-node", "--node-id", busy.RayID, "--reason", "DRAIN_NODE_REASON_PREEMPTION",
		"--reason-message", "a test", "--deadline-remaining-seconds", "600")
	if testbed.Start(t, drain).Wait(t) != 0 {
		t.Fatal("the drain failed")
	}
	c.awaitWorkers(activity, "draining", "idle")
	if notice := c.logged("interrupted")[0].Event; notice.Notice != "drain" || notice.DeadlineMS == 0 {
		t.Errorf("the notice is %+v", notice)
	}
	c.do(`
@ray.remote(max_retries=1)
def survivor() -> None:
    lift("on " + ray.get_runtime_context().get_node_id())
    wait_at("spared")
surviving = survivor.remote()`)
	c.awaitWorkers(activity, "busy", "draining")
	c.do(`lift("done"); ray.get(held)`)
	if reason := c.awaitLogged("terminate", 1)[0].Event.Reason; reason != "interrupted" {
		t.Errorf("the node went as %q", reason)
	}
}

func (c *cluster) checkEvictions() {
	c.t.Log("a task with one retry outlives two evictions")
	evicted := ""
	for range 2 {
		var node dispatch.RayNode
		testbed.Wait(c.t, "the task to start on another node", func() bool {
			node = c.awaitWorkers(activity, "busy")[0]
			return node.RayID != evicted
		})
		evicted = node.RayID
		c.do(fmt.Sprintf("wait_at(%q)", "on "+evicted))
		testbed.Tidelog(c.t, "remove", node.InstanceID, "--force", "--from", c.daemon.Options.DataDir)
	}
	c.awaitLogged("terminate", 3)
	c.do(`lift("spared"); ray.get(surviving)`)
}

func (c *cluster) checkExpiries() {
	c.t.Log("an ended job's actor, group and request expire, each after a warning, and their node goes")
	c.do(`
from ray.autoscaler.sdk import request_resources
@ray.remote(num_cpus=1, lifetime="detached")
class Cache:
    def ping(self) -> None: pass
ray.util.placement_group([{"GPU": 1}], lifetime="detached")
request_resources(num_cpus=1)
cache = Cache.options(name="cache").remote()
ray.get(cache.ping.remote())`)
	c.console.Leave(c.t)
	c.awaitWorkers(activity)
	log := c.logged("expiry_warning,expired")
	for _, job := range []string{"01000000", ""} {
		first := func(kind string) int {
			return slices.IndexFunc(log, func(each entry) bool { return each.Kind == kind && each.Event.Job == job })
		}
		if warned := first("expiry_warning"); warned < 0 || warned > first("expired") {
			c.t.Errorf("the expiry of job %q is logged as %+v", job, log)
		}
	}
}
