//go:build system

package process_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/process"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// addOutwardAddress gives the namespace an address and a default route that lead nowhere.
// Ray leaves loopback only on a machine that has them.
func addOutwardAddress(t *testing.T) {
	t.Helper()
	const script = `ip link add out type veth peer name nowhere && ip addr add 192.0.2.2/24 dev out &&
		ip link set out up && ip link set nowhere up && ip route add default dev out`
	if output, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func expectOnlyLoopback(t *testing.T) {
	t.Helper()
	listeners, err := exec.Command("ss", "--listening", "--tcp", "--numeric", "--processes", "--no-header").Output()
	if err != nil || len(listeners) == 0 {
		t.Fatalf("ss listed nothing: %v", err)
	}
	for line := range strings.Lines(string(listeners)) {
		if local := strings.Fields(line)[3]; !strings.Contains(local, "127.0.0.1") && !strings.HasPrefix(local, "[::1]") {
			t.Errorf("this listens beyond loopback: %s", strings.Join(strings.Fields(line), " "))
		}
	}
}

func TestARealWorkerIsAsItsTypeSaysAndOnLoopback(t *testing.T) {
	testbed.Need(t, "ray", "ss")
	if !testbed.Isolate(t) {
		return
	}
	addOutwardAddress(t)
	head := testbed.StartHead(t, testbed.HeadOptions{})
	config, err := clusteryaml.Parse("test.yaml", []byte(`
provider: {type: process}
cluster_name: test
available_node_types:
  small: {node_config: {}, resources: {CPU: 3, GPU: 1, memory: 1000000000, disk: 2}, labels: {zone: a}}
`), clusteryaml.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	provider, err := process.New(process.Options{Config: func() *clusteryaml.Config { return config }, DataDir: t.TempDir(), RayAddress: head.Address})
	if err != nil {
		t.Fatal(err)
	}
	granted, err := provider.Launch(t.Context(), dispatch.LaunchRequest{ID: events.UUID{1}, Type: "small", Count: 1})
	if err != nil {
		t.Fatal(err)
	}
	output := head.Run(t, `
import signal
probe = ray.remote(lambda: signal.getsignal(signal.SIGINT) != signal.SIG_IGN)
print("cancellable", ray.get(probe.options(resources={"disk": 1}).remote(), timeout=90))
print("zone", next(node["Labels"]["zone"] for node in ray.nodes() if "disk" in node["Resources"]))
print(sorted(next(node["Resources"] for node in ray.nodes() if "disk" in node["Resources"]).items()))`)
	expectText(t, output, "cancellable True", "zone a",
		"[('CPU', 3.0), ('GPU', 1.0), ('disk', 2.0), ('memory', 1000000000.0), ('node:127.0.0.1', 1.0), ('object_store_memory', 268435456.0)]")
	expectOnlyLoopback(t)

	if len(processesOf(granted[0].ID)) == 0 {
		t.Fatal("the worker's processes cannot be found")
	}
	driver := head.StartDriver(t, outlastAnEviction)
	driver.WaitFor(t, "drained")
	if err := provider.Terminate(t.Context(), []string{granted[0].ID}); err != nil {
		t.Fatal(err)
	}
	testbed.WaitWithin(t, 20*time.Second, "all of the worker's processes to end", func() bool { return len(processesOf(granted[0].ID)) == 0 })
	// Older releases do not tell a stopped raylet from a killed one.
	if testbed.RayAtLeast(t, "2.54") {
		driver.WaitFor(t, "finished\n")
	}
}

// The task's second attempt fails by itself, so there is a third only if the eviction of the first used no retry.
const outlastAnEviction = `
import os, tempfile, time
from ray.core.generated import autoscaler_pb2
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
attempts = tempfile.mkdtemp()

@ray.remote(num_cpus=0, max_retries=1, retry_exceptions=True)
def work():
    attempt = len(os.listdir(attempts))
    open(f"{attempts}/{attempt}", "w").close()
    time.sleep(600 if attempt == 0 else 0)
    assert attempt == 2
    return "finished"

while not (workers := [node["NodeID"] for node in ray.nodes() if "disk" in node["Resources"]]):
    time.sleep(0.1)
result = work.options(scheduling_strategy=NodeAffinitySchedulingStrategy(workers[0], soft=True)).remote()
while not os.listdir(attempts):
    time.sleep(0.1)
ray._private.worker.global_worker.gcs_client.drain_node(workers[0], autoscaler_pb2.DRAIN_NODE_REASON_PREEMPTION, "", 1)
print("drained")
print(ray.get(result))`

// processesOf finds a worker's processes by the environment that they inherit.
func processesOf(id string) []string {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	return slices.DeleteFunc(paths, func(path string) bool {
		environment, _ := os.ReadFile(path)
		return !strings.Contains(string(environment), "RAY_CLOUD_INSTANCE_ID="+id)
	})
}
