//go:build system

package ray

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const leaveBehind = `
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy as Inside
from ray.data._internal import stats
@ray.remote(num_cpus=0, lifetime="detached")
class Cache:
    def ping(self) -> None: pass
    def run(self, function: object) -> None: function()
def group(name: str, bundle: dict[str, int]) -> object:
    return ray.util.placement_group([bundle], name=name, lifetime="detached")
Cache.options(name="waiting", num_gpus=1).remote()
Cache.options(name="awaited", num_gpus=1).remote()
group("unplaced", {"GPU": 1})
groups = {name: group(name, {"CPU": 1}) for name in ("empty", "home", "borrowed")}
actors = [
    Cache.options(name="idle").remote(),
    Cache.options(name="busy", scheduling_strategy=Inside(groups["home"])).remote(),
    Cache.options(name="silent", enable_task_events=False).remote(),
]
find_shared = getattr(stats, "get_or_create_stats_actor", None) or stats._get_or_create_stats_actor
shared = find_shared()
ray.get([actor.ping.remote() for actor in actors] + [shared.__ray_ready__.remote()])`

const useSome = `
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy as Inside
busy, awaited = ray.get_actor("busy"), ray.get_actor("awaited")
held = [
    busy.run.remote(lambda: (lift("called"), wait_at("end"))),
    awaited.ping.remote(),
    ray.remote(lambda: (lift("started"), wait_at("end"))).options(
        scheduling_strategy=Inside(ray.util.get_placement_group("borrowed")), enable_task_events=False).remote(),
]
wait_at("called"); wait_at("started")`

// sparedOf says why each of a job's leftovers would stay.
func (r *rig) sparedOf(job string, unused time.Duration) string {
	r.t.Helper()
	view := r.latest.Load()
	tables, err := r.takeCensus(r.t.Context(), view, job)
	must(r.t, err)
	leftovers := tables.leftoversOf(job)
	if r.spareUsed(r.t.Context(), view, tables, leftovers, unused) != nil {
		return ""
	}
	var lines []string
	for _, each := range leftovers {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(each.holder.Name, " ", each.spared)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestExpiriesOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	head, r := testbed.StartHead(t, testbed.HeadOptions{CPUs: 3}), newRig(t, "", Options{})
	const job, request = "01000000", "ray.autoscaler.sdk.request_resources(bundles=[{%q: 1}])"
	maker := head.StartConsole(t)
	maker.Do(t, "import ray.autoscaler.sdk\n"+fmt.Sprintf(request, "older"))
	r.waitForDemand("requested 1 x {older: 1}")
	maker.Do(t, leaveBehind)
	ended, _ := r.endLeftovers(job, 0)
	expect(t, "ended of a job that runs", ended, nil)
	maker.Leave(t)

	must(t, r.Report(t.Context(), sampleReport()))
	user := head.StartConsole(t)
	user.Do(t, useSome)
	waitForSpared := func(unused time.Duration, want ...string) {
		last := ""
		testbed.Wait(t, strings.Join(want, "\n"), func() bool {
			if now := r.sparedOf(job, unused); now != last {
				last = now
				t.Log("leftovers:\n" + now)
			}
			return !slices.ContainsFunc(want, func(line string) bool { return !strings.Contains(last+"\n", line+"\n") })
		})
	}
	waitForSpared(time.Hour, "idle has been used lately", "datasets_stats_actor is Ray's own")
	waitForSpared(time.Second, "idle", "awaited is awaited by job 02000000", "borrowed runs a task of job 02000000",
		"busy is running a call", "silent may have been used lately: Ray's task table lacks some of its calls")
	ended, _ = r.endLeftovers(job, time.Second)
	expect(t, "ended", ended, []string{"empty", "idle", "unplaced", "waiting"})

	t.Log("the rest goes once it is no longer used")
	user.Do(t, `lift("end"); ray.get([held[0], held[2]]); import ray.autoscaler.sdk`)
	user.Do(t, fmt.Sprintf(request, "newer"))
	inUse, err := r.DropRequest(t.Context(), 0)
	must(t, err)
	expect(t, "the request's use", inUse, "the driver of job 02000000 runs")
	user.Leave(t)
	testbed.Wait(t, "all but Ray's own actor to end", func() bool {
		r.viewAfter(time.Second)
		_, inUse := r.endLeftovers(job, time.Second)
		return inUse == "actor datasets_stats_actor is Ray's own"
	})
	r.waitForDemand("requested 1 x {newer: 1}")
	r.waitForNode("CPU", "open, busy, 0 of 3")

	inUse, err = r.DropRequest(t.Context(), time.Hour)
	must(t, err)
	expect(t, "the request's use", inUse, "the driver of job 02000000 has run lately")
	_, err = r.DropRequest(t.Context(), 0)
	must(t, err)
	r.waitForDemand()
	expect(t, "a newcomer's demand", len(newRig(t, "", Options{Observe: true}).viewAfter(0).Demands), 0)
	expect(t, "failing calls", r.viewAfter(0).Failing, nil)
}
