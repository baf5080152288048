//go:build system

package ray

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// waitForWork waits until the holders and waiters are just these. Jobs are named by their submission.
func (r *rig) waitForWork(want ...string) (work dispatch.RayWork) {
	r.t.Helper()
	slices.Sort(want)
	last := ""
	r.viewWhen(strings.Join(want, "\n"), func(view dispatch.RayView) bool {
		work = r.workNow()
		var got []string
		for _, holders := range work.Holders {
			for _, holder := range holders {
				got = append(got, describe(work, holder))
			}
		}
		for _, demand := range view.Demands {
			line := "waits for " + demand.Shape.String() + ":"
			for _, waiter := range work.Waiters[demand.Key()] {
				line += " " + describe(work, waiter)
			}
			got = append(got, line)
		}
		slices.Sort(got)
		if now := strings.Join(got, "\n"); now != last {
			last = now
			r.t.Log("work:\n" + now)
		}
		return slices.Equal(got, want)
	})
	return work
}

func describe(work dispatch.RayWork, h events.Holder) string {
	name := h.Name
	if name == h.ID || h.App != "" && h.Kind == events.HolderPlacementGroup {
		name = ""
	}
	text := fmt.Sprintf("%d %s %s %s %s of %s %s", h.Count, h.Kind, h.Class, name, h.Resources, jobOf(work, h.Job).Submission, h.App)
	if h.JobEnded {
		text += " ended"
	}
	return strings.Join(strings.Fields(text), " ")
}

func holderWith(work dispatch.RayWork, resource string) events.Holder {
	for _, holders := range work.Holders {
		for _, holder := range holders {
			if holder.Resources.Get(resource) > 0 {
				return holder
			}
		}
	}
	return events.Holder{}
}

func startJobServer(t *testing.T, resources string) (*rig, *testbed.Head) {
	t.Helper()
	head := testbed.StartHead(t, testbed.HeadOptions{JobServer: true, CPUs: 4, Args: []string{"--num-gpus=1", "--resources=" + resources}})
	return newRig(t, "", Options{}), head
}

func TestSubmissionsAndTheirLeaksOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	r, head := startJobServer(t, `{"a": 1, "b": 1, "c": 2, "d": 1}`)

	t.Log("a submission that never calls ray.init holds and waits through its supervisor")
	sleeper := testbed.Submission{
		ID: "first", Metadata: map[string]string{"team": "vision"}, Script: "import time; time.sleep(900)",
		Args: []string{"--entrypoint-num-gpus=1"},
	}
	const supervisor = "1 actor JobSupervisor _ray_internal_job_actor_%[1]s {GPU: 1} of %[1]s"
	head.Submit(t, sleeper)
	r.waitForWork(fmt.Sprintf(supervisor, "first"))
	sleeper.ID = "second"
	head.Submit(t, sleeper)
	work := r.waitForWork(fmt.Sprintf(supervisor, "first"), "waits for {GPU: 1}: "+fmt.Sprintf(supervisor, "second"))
	if job := jobOf(work, "second"); len(work.Jobs) != 2 || job.Ended || job.StartedMS == 0 || job.Metadata["team"] != "vision" {
		t.Errorf("the jobs are %+v", work.Jobs)
	}
	head.StopJob(t, "first")
	work = r.waitForWork(fmt.Sprintf(supervisor, "second"))
	if job := jobOf(work, "first"); !job.Ended || job.EndedMS <= job.StartedMS {
		t.Errorf("the stopped job is %+v", job)
	}
	head.StopJob(t, "second")

	t.Log("what a job leaves behind has all that it takes to end it")
	head.RunJob(t, testbed.Submission{ID: "night", Metadata: map[string]string{"team": "search"}, Script: `
import ray
ray.init()
@ray.remote(num_cpus=0, lifetime="detached")
class Cache:
    def ping(self): pass
caches = [Cache.options(name="emb", resources={"a": 1}).remote(), Cache.options(resources={"b": 1}).remote()]
ray.get([cache.ping.remote() for cache in caches])
ray.util.placement_group([{"c": 1}] * 2, name="pair", lifetime="detached").wait(100)
ray.util.placement_group([{"d": 1}], lifetime="detached").wait(100)`})
	work = r.waitForWork(
		"1 actor Cache emb {a: 1} of night ended", "1 actor Cache {b: 1} of night ended",
		"2 placement_group pair {c: 2} of night ended", "1 placement_group {d: 1} of night ended",
	)
	named, pair := holderWith(work, "a"), holderWith(work, "c")
	expect(t, "the team", jobOf(work, named.Job).Metadata["team"], "search")
	succeeds := func(script string, args ...any) {
		expect(t, script, testbed.Start(t, head.Python(t, fmt.Sprintf(script, args...))).Wait(t), 0)
	}
	succeeds("import ray; ray.init(); ray.kill(ray.get_actor(%q, namespace=%q))", named.Name, named.Namespace)
	succeeds("import ray; ray.init(namespace=%q); ray.util.remove_placement_group(ray.util.get_placement_group(%q))", pair.Namespace, pair.Name)
	succeeds(`import ray; ray.init(); from ray.util.placement_group import PlacementGroup
ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(%q)))`, holderWith(work, "d").ID)
	succeeds(`from ray._private.gcs_utils import create_gcs_channel
from ray.core.generated import gcs_service_pb2 as m, gcs_service_pb2_grpc as s
request = m.KillActorViaGcsRequest(actor_id=bytes.fromhex(%q), force_kill=True, no_restart=True)
s.ActorInfoGcsServiceStub(create_gcs_channel(%q)).KillActorViaGcs(request)`, holderWith(work, "b").ID, head.Address)
	r.waitForWork()
	expect(t, "warnings", r.warnings, nil)
}

func TestWaitersOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	head := testbed.StartHead(t, testbed.HeadOptions{})
	r := newRig(t, "", Options{})
	start := func(name, script string) {
		testbed.Start(t, head.Python(t, fmt.Sprintf(`
import ray, time
ray.init(job_config=ray.job_config.JobConfig(metadata={"job_submission_id": %q}))
@ray.remote
def work(): pass
@ray.remote
class Plain: pass
%s
time.sleep(900)`, name, script)))
	}
	small := []string{
		"waits for {}: 2 placement_group ring {} of small",
		"waits for {CPU: 1}: 1 actor Plain {} of small",
		"waits for {CPU: 2}: 1 task work {CPU: 2} of small",
	}
	modern, picky := testbed.RayAtLeast(t, "2.52"), ""
	if modern {
		picky = `held.append(work.options(num_cpus=2, label_selector={"zone": "in(b,a)"}).remote())`
		small = append(small, "waits for {CPU: 2} zone=in(a,b): 1 task work {CPU: 2} of small")
	}
	start("small", `
removed = ray.util.placement_group([{"GPU": 9}])
group = ray.util.placement_group([{"GPU": 8}] * 2, name="ring")
held = [removed.ready(), group.ready(), Plain.remote(), work.options(num_cpus=2).remote()]
time.sleep(2)
ray.util.remove_placement_group(removed)
`+picky)
	r.waitForWork(small...)

	t.Log("a flood hides neither another job's tasks nor its own job's other function")
	start("flood", `
@ray.remote(num_cpus=4)
def rare(): pass
held = [rare.remote()]
time.sleep(2)
held += [work.options(num_cpus=3).remote() for _ in range(20_000)]`)
	testbed.Wait(t, "the flood to reach the task table", func() bool {
		r.viewAfter(longQueueInterval)
		r.workNow()
		return len(r.holders.queue.rows) > 0
	})
	rare := "waits for {CPU: 4}: 1 task rare {CPU: 4} of flood"
	if !modern {
		// This Ray cannot be asked to leave a job or a function out, so the demands behind the flood have no waiters.
		rare = "waits for {CPU: 4}:"
		small[slices.Index(small, "waits for {CPU: 2}: 1 task work {CPU: 2} of small")] = "waits for {CPU: 2}:"
	}
	r.waitForWork(append(small, "waits for {CPU: 3}: 20000 task work {CPU: 3} of flood", rare)...)
	expect(t, "warnings", r.warnings, nil)
}

func TestServeOnRealRay(t *testing.T) {
	testbed.NeedServe(t)
	if !testbed.Isolate(t) {
		return
	}
	r, head := startJobServer(t, `{"r": 9}`)
	head.RunJob(t, testbed.Submission{ID: "deploy", Script: `
import ray, time
from ray import serve
@ray.remote(num_cpus=0, resources={"r": 1})
class Helper:
    def ping(self): pass
@ray.remote(num_cpus=0, resources={"r": 1})
def chore(): time.sleep(900)
@serve.deployment(ray_actor_options={"num_cpus": 0.5})
class Model:
    def __init__(self):
        self.held = [Helper.remote(), chore.remote(), ray.util.placement_group([{"r": 2}])]
        Helper.options(name="shared", lifetime="detached").remote()
@serve.deployment(ray_actor_options={"num_cpus": 1}, placement_group_bundles=[{"CPU": 1}, {"GPU": 1}])
class Ranker: pass
serve.run(Model.bind(), name="chat")
serve.run(Ranker.bind(), name="rank", route_prefix="/rank")
leak = Helper.options(name="leak", lifetime="detached").remote()
ray.get(leak.ping.remote())`})
	r.waitForWork(
		"1 actor ServeReplica:chat:Model {CPU: 0.5} of deploy chat",
		"1 actor Helper {r: 1} of deploy chat", "1 actor Helper shared {r: 1} of deploy chat",
		"1 task chore {r: 1} of deploy chat", "1 placement_group {r: 2} of deploy chat",
		"2 placement_group {CPU: 1, GPU: 1} of deploy rank",
		"1 actor Helper leak {r: 1} of deploy ended",
	)
	var own []string
	for _, row := range r.holders.tables[actorsTable].rows {
		if row.App == events.ServeItself {
			own = append(own, row.Class)
		}
	}
	slices.Sort(own)
	expect(t, "Serve's own actors", own, []string{"ProxyActor", "ServeController"})

	t.Log("an expiry ends only what the driver itself left")
	var ended []string
	testbed.Wait(t, "the leak to end", func() bool {
		for _, job := range r.workNow().Jobs {
			names, _ := r.endLeftovers(job.ID, 0)
			ended = append(ended, names...)
		}
		return len(ended) > 0
	})
	expect(t, "ended", ended, []string{"leak"})

	t.Log("neither Serve nor the job server's own driver counts as a use of request_resources")
	inUse, err := r.DropRequest(t.Context(), 0)
	must(t, err)
	expect(t, "the use", inUse, "")
}
