//go:build system

package ray

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func nodeWith(view dispatch.RayView, resource string) dispatch.RayNode {
	for _, node := range view.Nodes {
		if node.Total.Get(resource) > 0 {
			return node
		}
	}
	return dispatch.RayNode{}
}

func (r *rig) waitForDemand(want ...string) {
	r.t.Helper()
	last := ""
	r.viewWhen(strings.Join(want, "; "), func(view dispatch.RayView) bool {
		var got []string
		for _, demand := range view.Demands {
			line := string(demand.Kind) + " " + events.AmountOf(float64(demand.Count)).String() + " x " + demand.Shape.String()
			if demand.Kind == events.DemandGroup {
				line = string(demand.Strategy) + " " + demand.Bundles[0].String()
			}
			got = append(got, line)
		}
		slices.Sort(got)
		if now := strings.Join(got, "; "); now != last {
			last = now
			r.t.Log("demand:", now)
		}
		return slices.Equal(got, want)
	})
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const plainWork = `
request_resources(bundles=[{"TPU": 1}])
group = ray.util.placement_group([{"GPU": 1}] * 2, "STRICT_SPREAD")`

const pickyWork = `
print("at most:", ray._private.state.state.get_max_resources_from_cluster_config())
request_resources(bundles=[{"TPU": 1}], bundle_label_selectors=[{"zone": "!a"}])
picky = task.options(label_selector={"zone": "in(y,x)"}).remote()
group = ray.util.placement_group([{"GPU": 1}] * 2, "STRICT_SPREAD", bundle_label_selector=[{"zone": "b"}] * 2)
try:
    ray.get(task.options(num_gpus=8).remote())
except ray.exceptions.TaskUnschedulableError:
    print("unschedulable")`

// The head has tokens and TLS on, so that every kind of call is shown to work with both.
func TestAgainstRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	security := append(testbed.TLS(t), "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=s3cret")
	r := newRig(t, "", Options{Getenv: environment(security...), MetricsAddress: ":44217"})
	_, err := r.View(t.Context())
	expectError(t, err, "nothing listens")
	headOptions := testbed.HeadOptions{Env: append(security, "RAY_enable_infeasible_task_early_exit=true")}
	head := testbed.StartHead(t, headOptions)
	first := r.viewWhen("the head", hasNodes(1))
	expect(t, "the version", first.Version, testbed.RayVersion(t))
	// Tokens, label selectors, the cluster's config and early failures are unknown to 2.39.
	modern := testbed.RayAtLeast(t, "2.52")
	if node := first.Nodes[0]; !node.Head || node.StartedMS == 0 || first.Rival != "" || !strings.HasPrefix(first.Session, "session_") {
		t.Fatalf("the first view is %+v", first)
	}

	t.Log("clients without the token or without TLS are told so")
	if modern {
		_, err = newRig(t, "", Options{Getenv: environment(security[:len(security)-2]...)}).View(t.Context())
		expectError(t, err, "the head wants a token")
	}
	plain := newRig(t, "", Options{})
	_, err = plain.View(t.Context())
	expectError(t, err, "RAY_USE_TLS")
	must(t, plain.Close())
	expectRival(t, newRig(t, "", Options{Log: otherLog.Log, Getenv: environment(security...)}).viewAfter(0), events.UUID{1}.String())

	t.Log("a driver that starts before the first report uses the older forms")
	older := head.StartDriver(t, `
import time
from ray.autoscaler.sdk import request_resources
request_resources(num_cpus=3)
time.sleep(900)`)
	r.waitForDemand("requested 3 x {CPU: 1}")
	report := sampleReport()
	must(t, r.Report(t.Context(), report))
	expectText(t, head.Status(t), "cpu, 2 launching", "i-7: cpu, setting up", "sold out", "the disk is full")

	script := `
import time
from ray.autoscaler.sdk import request_resources
task = ray.remote(lambda: 1)
plain = [task.remote() for _ in range(5)]
%s
print("sum", sum(ray.get(plain)))
time.sleep(900)`
	work, demands := plainWork, []string{"STRICT_SPREAD {GPU: 1}", "requested 1 x {TPU: 1}", "tasks 5 x {CPU: 1}"}
	if modern {
		work, demands = pickyWork, []string{
			"STRICT_SPREAD {GPU: 1} zone=b", "requested 1 x {TPU: 1} zone!=a", "tasks 1 x {CPU: 1, GPU: 8}",
			"tasks 1 x {CPU: 1} zone=in(x,y)", "tasks 5 x {CPU: 1}",
		}
	}
	newer := head.StartDriver(t, fmt.Sprintf(script, work))
	r.waitForDemand(demands...)
	// A driver misses what is published before it has subscribed, and its threads can split a line.
	report.News = []dispatch.News{{Text: "Adding 3 node(s) of type cpu."}, {Text: "No type fits.", Warning: true}}
	for _, driver := range []*testbed.Process{older, newer} {
		testbed.Wait(t, "the news, as whole lines", func() bool {
			must(t, r.Report(t.Context(), report))
			output := driver.Output()
			return strings.Contains(output, " Adding 3 node(s) of type cpu.\n") && strings.Contains(output, " No type fits.\n") &&
				!strings.Contains(output, "ip=)")
		})
	}
	report.Infeasible = slices.DeleteFunc(r.viewAfter(0).Demands, func(demand events.Demand) bool { return demand.Shape.String() == "{CPU: 1}" })
	must(t, r.Report(t.Context(), report))
	if modern {
		expectText(t, newer.Output(), "'CPU': 20")
		newer.WaitFor(t, "unschedulable")
	}
	worker := head.StartWorker(t, "--num-cpus=2", `--resources={"w": 1}`, `--labels={"zone": "c"}`, "--node-ip-address=127.0.0.2")
	newer.WaitFor(t, "sum 5")
	older.KillGroup()
	newer.KillGroup()

	checkHoldersAndDrains(t, r, head)

	expect(t, "failing calls", r.viewAfter(0).Failing, nil)

	t.Log("a new head is a new cluster")
	worker.KillGroup()
	head.KillGroup()
	testbed.StartHead(t, headOptions)
	second := r.viewWhen("the second head", func(view dispatch.RayView) bool { return view.ClusterID != first.ClusterID })
	expectRival(t, second, "")
	expect(t, "warnings", r.warnings, nil)
}

func checkHoldersAndDrains(t *testing.T, r *rig, head *testbed.Head) {
	view := r.viewWhen("the worker", hasNodes(2))
	worker := nodeWith(view, "w")
	expect(t, "the worker's labels", worker.Labels, events.Labels{"zone": "c"})
	waitForHolders := func(want string) (holders []events.Holder) {
		last := ""
		r.viewWhen(want, func(dispatch.RayView) bool {
			// Ray's task table lags, so the task that made the object may still show as running.
			holders = slices.DeleteFunc(r.holdersNow()[worker.RayID], func(h events.Holder) bool { return h.Name == "<lambda>" })
			if kinds(holders) != last {
				last = kinds(holders)
				t.Logf("holders: %+v", holders)
			}
			return kinds(holders) == want && !slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Kind == events.HolderObjects && h.Count == 0 })
		})
		return holders
	}
	driver := testbed.Start(t, head.Python(t, `
import ray, time
ray.init(namespace="mine")
@ray.remote(num_cpus=0, resources={"w": 0.1})
class Cache:
    def wait(self): time.sleep(900)
@ray.remote
def train(): time.sleep(900)
actor = Cache.remote()
# The task and the group take both CPUs for good, so the object must be made first.
made = ray.remote(lambda: bytes(5_000_000)).remote()
ray.wait([made], fetch_local=False)
held = [actor.wait.remote(), train.remote(), ray.util.placement_group([{"CPU": 1}], name="pair")]
time.sleep(900)`))
	holders := waitForHolders("actor placement_group task objects")
	job, oneCPU := holders[0].Job, events.ResourcesOf(amounts{"CPU": 1})
	expect(t, "holders", holders, []events.Holder{
		{Kind: events.HolderActor, Class: "Cache", Job: job, Count: 1, Resources: events.ResourcesOf(amounts{"w": 0.1})},
		{Kind: events.HolderPlacementGroup, Name: "pair", Job: job, Count: 1, Resources: oneCPU, Namespace: "mine", ID: holders[1].ID},
		{Kind: events.HolderTask, Name: "train", Job: job, Count: 1, Resources: oneCPU},
		{Kind: events.HolderObjects, Job: job, Count: 1, Bytes: 5_000_000},
	})
	if total := nodeWith(r.viewAfter(0), "w").Total; !slices.Equal(total, worker.Total) {
		t.Errorf("a placement group changed the totals to %s", total)
	}
	expect(t, "a busy node's drain", r.drain(worker.RayID, false).Accepted, false)
	driver.KillGroup()

	driver = testbed.Start(t, head.Python(t, `
import ray, time
ray.init(_node_ip_address="127.0.0.2")
time.sleep(900)`))
	waitForHolders("driver")
	r.viewWhen("an idle worker", func(view dispatch.RayView) bool { return nodeWith(view, "w").IdleFor > time.Second })
	expectText(t, r.drain(worker.RayID, false).Message, "the driver of job")
	driver.KillGroup()

	testbed.Wait(t, "an accepted drain", func() bool { return r.drain(worker.RayID, false).Accepted })
	expect(t, "deaths", r.viewWhen("the worker's death", hasNodes(1)).Deaths, map[string]events.Death{worker.RayID: events.DeathIdleDrain})
}

func TestRaysRealAutoscalersAreRivals(t *testing.T) {
	testbed.Need(t, "ray")
	autoscalers := map[string]struct {
		flag  string
		trace int
	}{"first": {"0", 1}, "second": {"1", 2}}
	if !testbed.RayAtLeast(t, "2.52") {
		// There it crashes at once for want of a cluster file.
		delete(autoscalers, "second")
	}
	for name, c := range autoscalers {
		t.Run(name, func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			testbed.StartHead(t, testbed.HeadOptions{Monitor: true, Env: []string{"RAY_enable_autoscaler_v2=" + c.flag, "AUTOSCALER_UPDATE_INTERVAL_S=1"}})
			r := newRig(t, "", Options{})
			// Hours pass on the client's clock, so only a trace that keeps changing can keep the rival live.
			for range 3 {
				testbed.Wait(t, "another round of Ray's autoscaler", func() bool {
					return r.viewAfter(time.Hour).Rival == monitorRival && !r.cluster.monitor.traces[c.trace].changed.IsZero()
				})
			}
		})
	}
}
