//go:build system

package process_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// ownTraces prints all that tidelog would leave in Ray's store, had it written there.
const ownTraces = `
from ray.experimental.internal_kv import _internal_kv_get as get, _internal_kv_list as keys
print("traces", keys("", namespace="tidelog"), get("__autoscaler_v2_enabled", namespace="__autoscaler"), get("__autoscaling_error"))`

func TestBesideRaysOwnAutoscaler(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	c := &cluster{t: t, orders: t.TempDir(), head: testbed.StartHead(t, testbed.HeadOptions{Monitor: true})}
	worker := c.head.StartWorker(t, "--num-cpus=1")
	c.do(`
@ray.remote(num_cpus=1)
class Cache:
    def ping(self): return 1
actor = Cache.options(name="embeddings").remote()
ray.get(actor.ping.remote())
waiting = ray.remote(lambda: 1).options(num_cpus=2).remote()`)

	t.Log("an observer explains the cluster, and writes nothing to it")
	c.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{"--observe"}})
	testbed.Wait(t, "the actor and the waiting task", func() bool {
		status := c.daemon.Status(t)
		workers := workersOf(status)
		return len(status.Demands) == 1 && len(workers) == 1 && len(workers[0].Holders) == 1 && workers[0].Holders[0].Name == "embeddings"
	})
	c.daemon.Stop(t)
	c.do(ownTraces)
	expectText(t, c.driver.Output(), "traces [] b'0' None")

	t.Log("a daemon names its rival, and launches nothing")
	config := writeFile(t, filepath.Join(t.TempDir(), "cluster.yaml"), scalingConfig)
	c.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config}})
	testbed.Wait(t, "the rival, and a verdict on the task", func() bool {
		demands := c.daemon.Status(t).Demands
		return strings.Contains(testbed.Tidelog(t, "status", "--from", c.daemon.Options.DataDir), "--no-monitor") &&
			len(demands) == 1 && demands[0].Reason != "settling"
	})
	if _, err := testbed.Try(t, "status", "--check", "--from", c.daemon.Options.DataDir); err == nil {
		t.Error("status --check passes beside a rival")
	}
	c.daemon.Stop(t)
	if launched, _ := os.ReadDir(filepath.Join(c.daemon.Options.DataDir, "workers")); len(launched) > 0 || worker.Exited() {
		t.Errorf("launched: %v; Ray's worker ended: %t", launched, worker.Exited())
	}
}
