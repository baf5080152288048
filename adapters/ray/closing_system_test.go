//go:build system

package ray

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// waitForNode waits until the node with a resource is as described.
func (r *rig) waitForNode(resource, want string) dispatch.RayNode {
	r.t.Helper()
	last := ""
	return nodeWith(r.viewWhen(want, func(view dispatch.RayView) bool {
		node := nodeWith(view, resource)
		if node.RayID == "" && last != "" {
			r.t.Fatal("the node has died")
		}
		if now := describeCPUs(node); node.RayID != "" && now != last {
			last = now
			r.t.Log("node:", now)
		}
		return last == want
	}), resource)
}

// The head has tokens and TLS on.
func TestClosingAndForewarningOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	security := append(testbed.TLS(t), "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=s3cret")
	head := testbed.StartHead(t, testbed.HeadOptions{Env: security})
	r := newRig(t, "", Options{Getenv: environment(security...)})
	console := head.StartConsole(t)
	console.Do(t, "hold = ray.remote(max_retries=0)(wait_at)")

	head.StartWorker(t, "--num-cpus=2", `--resources={"spot": 1}`, "--node-ip-address=127.0.0.2")
	spot := r.waitForNode("spot", "open, idle, 0 of 2").RayID
	if testbed.RayAtLeast(t, "2.52") {
		checkForewarning(t, r, console, spot)
		head.StartWorker(t, "--num-cpus=4", `--resources={"w": 1}`, "--node-ip-address=127.0.0.2")
		checkClosing(t, r, newRig(t, "", Options{Observe: true, Getenv: environment(security...)}), console)
	} else {
		expect(t, "closing", errors.Is(r.CloseNode(t.Context(), spot), dispatch.ErrCannotResize), true)
		checkForewarning(t, r, console, spot)
	}
	expect(t, "failing calls", r.viewAfter(0).Failing, nil)
	expect(t, "warnings", r.warnings, nil)
}

func checkForewarning(t *testing.T, r *rig, console *testbed.Console, id string) {
	console.Do(t, `last = hold.remote("last")`)
	r.viewWhen("the task", func(dispatch.RayView) bool { return kinds(r.holdersNow()[id]) == "task" })
	deadline := time.Now().Add(time.Hour)
	must(t, r.Forewarn(t.Context(), id, deadline))
	expect(t, "the deadline", r.waitForNode("spot", "open, draining, 1 of 2").DrainDeadlineMS, deadline.UnixMilli())
	expect(t, "holders", kinds(r.holdersNow()[id]), "task")
	console.Do(t, `lift("last"); ray.get(last)`)
	expect(t, "the death", r.viewWhen("the node to leave", hasNodes(1)).Deaths[id], events.DeathPreempted)
}

func checkClosing(t *testing.T, r, newcomer *rig, console *testbed.Console) {
	open := r.waitForNode("w", "open, idle, 0 of 4")
	id := open.RayID
	closeIt := func() { must(t, r.CloseNode(t.Context(), id)) }
	reopen := func() { must(t, r.Reopen(t.Context(), id)) }

	t.Log("what runs goes on, and what comes waits")
	console.Do(t, `first = hold.options(num_cpus=1.1).remote("first")`)
	r.waitForNode("w", "open, busy, 1.1 of 4")
	closeIt()
	r.waitForNode("w", "closed, busy, 1.1 of 4")
	expect(t, "a newcomer's totals", newcomer.waitForNode("w", "closed, busy, 1.1 of 4").Total, open.Total)

	t.Log("a task that is aimed at the node waits there as no demand, until it is admitted")
	console.Do(t, `
On = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
aimed = [hold.options(scheduling_strategy=On("`+id+`", soft=soft)).remote("aimed") for soft in (True, False)]
assert not ray.wait(aimed, timeout=1)[0]`)
	expect(t, "the demand", len(r.viewAfter(0).Demands), 0)
	testbed.Wait(t, "both to be admitted", func() bool {
		must(t, r.Admit(t.Context(), []string{id}))
		return describeCPUs(nodeWith(r.viewAfter(0), "w")) == "closed, busy, 3.1 of 4"
	})
	console.Do(t, `lift("aimed"); lift("first"); ray.get([first, *aimed])`)
	r.waitForNode("w", "ajar, idle, 0 of 4")
	closeIt()
	r.waitForNode("w", "closed, idle, 0 of 4")
	console.Do(t, `
@ray.remote(max_retries=0)
def parent() -> None:
    ray.get(ray.remote(num_cpus=0)(lambda: (lift("blocked"), wait_at("child"))).remote())
    lift("awake")
    wait_at("parent")
second = parent.remote()`)
	r.waitForDemand("tasks 1 x {CPU: 1}")
	reopen()

	t.Log("a task that is blocked in ray.get has lent its CPU, and takes it back")
	console.Do(t, `wait_at("blocked")`)
	r.waitForNode("w", "open, busy, 0 of 4")
	closeIt()
	r.waitForNode("w", "closed, busy, 0 of 4")
	console.Do(t, `lift("child"); wait_at("awake")`)
	reopen()
	r.waitForNode("w", "open, busy, 1 of 4")
	console.Do(t, `lift("parent"); ray.get(second)`)
	r.waitForNode("w", "open, idle, 0 of 4")

	t.Log("a bundle keeps the node, though Ray now calls it idle")
	console.Do(t, `group = ray.util.placement_group([{"CPU": 2}]); assert group.wait(100)`)
	r.waitForNode("w", "open, busy, 2 of 4")
	closeIt()
	expect(t, "reserved", r.waitForNode("w", "closed, busy, 2 of 4").Reserved, true)
	var raw raypb.StateReply
	must(t, r.cluster.head.call(t.Context(), raypb.GetState, &raypb.Empty{}, &raw))
	callsItIdle := func(node *raypb.Node) bool { return node.Total["w"] > 0 && node.Status == raypb.Node_IDLE }
	expect(t, "Ray calls it idle", slices.ContainsFunc(raw.State.Nodes, callsItIdle), true)
	expect(t, "its drain", r.drain(id, false).Accepted, false)
	console.Do(t, `
inside = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(group)
ray.get(hold.options(scheduling_strategy=inside).remote("first"))
ray.util.remove_placement_group(group)`)
	r.waitForNode("w", "ajar, idle, 0 of 4")

	t.Log("closings that race reopenings lose no CPU")
	var racers sync.WaitGroup
	for range 10 {
		racers.Go(closeIt)
		racers.Go(reopen)
	}
	racers.Wait()
	reopen()
	expect(t, "the totals", r.waitForNode("w", "open, idle, 0 of 4").Total, open.Total)

	t.Log("someone else's resize is not undone")
	raylet, err := r.rayletOf(t.Context(), r.cluster.head, id)
	must(t, err)
	defer raylet.conn.Close()
	shrink := &raypb.ResizeRequest{Totals: amounts{events.CPU: 3}}
	must(t, raylet.call(t.Context(), raypb.Resize, shrink, &raypb.ResizeReply{}))
	reopen()
	r.waitForNode("w", "open, idle, 0 of 3")
	closeIt()
	r.waitForNode("w", "closed, idle, 0 of 3")

	t.Log("a closed node goes like any idle one")
	testbed.Wait(t, "an accepted drain", func() bool { return r.drain(id, false).Accepted })
	expect(t, "the death", r.viewWhen("the node to leave", hasNodes(1)).Deaths[id], events.DeathIdleDrain)
	reopen()
}
