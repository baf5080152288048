//go:build system

package process_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const scalingConfig = `
cluster_name: scaling
provider:
  type: process
  tidelog: {backoff_min_s: 1}
max_workers: 4
idle_timeout_minutes: 0.1
available_node_types:
  cpu: {node_config: {}, resources: {CPU: 2}, max_workers: 3}
  gpu: {node_config: {}, resources: {CPU: 1, GPU: 1}, labels: {zone: b}, max_workers: 1}
  broken: {node_config: {}, resources: {broken: 1, object_store_memory: 1}, max_workers: 1}
`

// TLS is on throughout, and so are tokens where Ray has them. The daemon is not told the mode, as with a head that
// turns tokens on by itself, so it must find that out for itself and for its workers.
func TestScalingARealCluster(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	security := append(testbed.TLS(t), "RAY_AUTH_TOKEN=s3cret-t0ken")
	c := &cluster{t: t, orders: t.TempDir(), daemon: startDaemon(t, scalingConfig, security...)}
	c.head = testbed.StartHead(t, testbed.HeadOptions{Env: append(security, "RAY_AUTH_MODE=token")})

	t.Log("tasks get nodes, and a task that nothing can hold gets a reason")
	c.do(`
hold = ray.remote(lambda: time.sleep(900))
tasks = [hold.remote() for _ in range(4)]
impossible = hold.options(resources={"TPU": 1}).remote()`)
	first := c.waitForWorkers("cpu busy", "cpu busy")
	c.driver.WaitFor(t, "node(s) of type cpu")
	testbed.Wait(t, "only the impossible task to wait", func() bool {
		demands := c.daemon.Status(t).Demands
		return len(demands) == 1 && demands[0].Reason == "no_type_fits" && demands[0].Resources["TPU"] == 1
	})
	expectText(t, c.head.Status(t), "2 cpu", "4.0/4.0 CPU")

	t.Log("a killed daemon finds its workers again")
	c.daemon.Kill()
	c.daemon = testbed.StartDaemon(t, c.daemon.Options)
	expectNodes(t, c.waitForWorkers("cpu busy", "cpu busy"), first...)

	t.Log("a killed worker is replaced")
	c.killWorker(first[0])
	testbed.Wait(t, "the killed worker to go", func() bool { return c.why(first[0].Node).State == "terminated" })
	if now := c.waitForWorkers("cpu busy", "cpu busy"); !slices.ContainsFunc(now, func(n testbed.Node) bool { return n.Node == first[1].Node }) {
		t.Errorf("the other worker went too: %+v", now)
	}

	t.Log("a placement group takes the nodes over, and an actor gets a node by its label, though the daemon dies meanwhile")
	c.do(`
by_label = {"label_selector": {"zone": "b"}} if tuple(map(int, ray.__version__.split(".")[:2])) >= (2, 52) else {}
group = placement_group([{"CPU": 2}] * 2, "STRICT_SPREAD")
for task in [*tasks, impossible]:
    ray.cancel(task, force=True)
ray.get(group.ready())
@ray.remote(num_gpus=1, **by_label)
class Model:
    def ping(self): return 1
actor = Model.remote()`)
	testbed.Wait(t, "the launch of a GPU node", func() bool {
		return slices.ContainsFunc(c.daemon.Status(t).Nodes, func(node testbed.Node) bool { return node.Type == "gpu" })
	})
	c.daemon.Kill()
	c.daemon = testbed.StartDaemon(t, c.daemon.Options)
	c.do(`ray.get(actor.ping.remote())`)
	c.waitForWorkers("cpu busy", "cpu busy", "gpu busy")
	if running := processes("tidelog-worker "); len(running) != 3 {
		t.Errorf("three workers are listed, and these run: %q", running)
	}

	t.Log("request_resources keeps an idle node")
	c.do(`
request_resources(bundles=[{"CPU": 2}])
ray.kill(actor)
remove_placement_group(group)`)
	last := c.waitForWorkers("cpu requested_resources")

	t.Log("stock ray status shows a node that cannot start")
	c.do(`request_resources(bundles=[{"broken": 1}])`)
	testbed.Wait(t, "the failure in ray status", func() bool {
		_, failures, _ := strings.Cut(c.head.Status(t), "Recent failures:")
		return strings.Contains(failures, "broken") && strings.Contains(failures, "exited with status")
	})

	t.Log("the cluster goes back to zero")
	c.do(`request_resources(bundles=[])`)
	c.waitForWorkers()
	if answer := c.why(last[0].Node); answer.State != "terminated" || answer.Reason != "idle" {
		t.Errorf("the last worker is %+v", answer)
	}
	testbed.Wait(t, "only the head's raylet to be left", func() bool {
		return len(processes("tidelog-worker")) == 0 && len(processes("--raylet_socket_name")) == 1
	})

	var told struct {
		Version string `json:"ray_version"`
	}
	c.daemon.Query(t, &told, "status")
	if log := testbed.Tidelog(t, "log", "--json", "--from", c.daemon.Options.DataDir); told.Version != string(testbed.RayVersion(t)) || strings.Contains(log, "ray_calls_failing") {
		t.Errorf("the version is %q, or some call kept failing:\n%s", told.Version, c.daemon.Output())
	}

	if status := c.daemon.Stop(t); status != 0 {
		t.Errorf("the daemon exited with status %d", status)
	}
	t.Log(testbed.Tidelog(t, "replay", "--verify", "--from", c.daemon.Options.DataDir))
	if strings.Contains(testbed.Tidelog(t, "log", "--json", "--from", c.daemon.Options.DataDir), "s3cret-t0ken") {
		t.Error("the token is in the log")
	}
}

func expectNodes(t *testing.T, got []testbed.Node, want ...testbed.Node) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b testbed.Node) bool { return a.Node == b.Node }) {
		t.Fatalf("the workers are %+v, want %+v", got, want)
	}
}
