//go:build system

package ray

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// pair is a real head with the workers "a" and "b", and a driver that does as it is told.
type pair struct {
	*rig
	head   *testbed.Head
	a      string
	driver *testbed.Process
	orders string
	given  int
}

const obeyOrders = `
import builtins, pathlib, time
def on(resource, function):
    return ray.remote(num_cpus=0, resources={resource: 1})(function)
@ray.remote(num_cpus=0, resources={"b": 1})
class Counter:
    def __init__(self, *after): pass
    def ping(self): return 1
def counter(**options):
    made = Counter.options(**options).remote()
    ray.get(made.ping.remote())
    return made
def via_a(function):
    return ray.get(on("a", function).remote())
for order in range(1, 1000):
    path = pathlib.Path(%q, str(order))
    while not path.exists():
        time.sleep(0.02)
    exec(path.read_text())
    print(f"order {order} done")`

func startPair(t *testing.T, options Options) *pair {
	p := &pair{rig: newRig(t, "", options), head: testbed.StartHead(t, testbed.HeadOptions{}), orders: t.TempDir()}
	p.now = time.Now
	p.head.StartWorker(t, "--num-cpus=2", `--resources={"a": 9}`, "--node-ip-address=127.0.0.2")
	p.head.StartWorker(t, "--num-cpus=2", `--resources={"b": 9}`, "--node-ip-address=127.0.0.3")
	p.a = nodeWith(p.viewWhen("the workers", hasNodes(3)), "a").RayID
	p.driver = p.head.StartDriver(t, fmt.Sprintf(obeyOrders, p.orders))
	return p
}

// order returns what the driver prints once it has run the code.
func (p *pair) order(code string) string {
	p.given++
	path := filepath.Join(p.orders, fmt.Sprint(p.given))
	must(p.t, os.WriteFile(path+".new", []byte(code), 0o600))
	must(p.t, os.Rename(path+".new", path))
	return fmt.Sprintf("order %d done", p.given)
}

func (p *pair) do(code string) { p.driver.WaitFor(p.t, p.order(code)) }

// follow polls as the daemon does, until the condition holds for "a".
func (p *pair) follow(what string, condition func(dispatch.RayNode) bool) (a dispatch.RayNode) {
	p.t.Helper()
	p.viewWhen(what, func(view dispatch.RayView) bool {
		p.holdersNow()
		a = nodeWith(view, "a")
		return condition(a)
	})
	return a
}

// waitForOwned takes fresh looks, as a drain would, until "a" is idle and owns just this.
func (p *pair) waitForOwned(want string) {
	p.t.Helper()
	last := "nothing yet"
	p.follow(fmt.Sprintf("the owner of %q", want), func(a dispatch.RayNode) bool {
		found := p.inspect(p.t.Context(), p.latest.Load(), []string{p.a}, drainLookTimeout)[0]
		var words []string
		for _, holder := range p.holdersNow()[p.a] {
			words = append(words, fmt.Sprint(holder.Count, " ", holder.Kind, holder.Class))
		}
		if got := strings.Join(words, ", "); got != last {
			last = got
			p.t.Logf("held by %q", got)
		}
		return found.err == nil && a.Activity == events.Idle && a.IdleFor > time.Second && last == want
	})
}

func TestWhatKeepsAnIdleOwnerOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	p := startPair(t, Options{})
	for _, c := range []struct{ name, code, owned, release string }{
		{"nested tasks that ended", `via_a(lambda: len(ray.get(on("b", lambda: bytes(10**6)).remote())))`, "", ""},
		{"a detached actor", `detached = via_a(lambda: counter(name="d", lifetime="detached"))`, "", ""},
		{"a placement group", `group = via_a(lambda: ray.util.placement_group([{"b": 1}]))`, "", ""},
		{"a small result", `kept = via_a(lambda: [on("b", lambda: 1).remote()])`, "1 objects", "del kept"},
		{"a large result", `kept = via_a(lambda: [on("b", lambda: bytes(10**6)).remote()])`, "1 objects", "del kept"},
		{"a task that nobody waits for", `
flag = path.with_name("flag")
def until_flag():
    while not flag.exists(): time.sleep(0.05)
via_a(lambda: on("b", until_flag).remote() and None)`, "1 objects", "flag.touch()"},
		{"an actor", `kept = via_a(lambda: counter(max_restarts=-1))`, "1 actorCounter", "ray.kill(kept)"},
		{"an actor that waits for a node", `kept = via_a(lambda: Counter.options(resources={"c": 1}).remote())`,
			"1 actorCounter", "ray.kill(kept)"},
		{"an actor that waits for an argument", `
never = on("c", lambda: 1).remote()
kept = ray.get(on("a", lambda refs: Counter.remote(refs[0])).remote([never]))`,
			"1 actorCounter", "ray.kill(kept); ray.cancel(never)"},
		{"a cached result that is lent too", `
def cache():
    builtins.cached = on("b", lambda: 1).remote()
    ray.get(builtins.cached)
    return [builtins.cached]
kept = via_a(cache)`, "1 objects", "del kept"},
	} {
		t.Log(c.name)
		p.do(c.code)
		p.waitForOwned(c.owned)
		if c.owned != "" {
			if answer := p.drain(p.a, false); len(answer.Owned) == 0 {
				t.Fatalf("the drain was answered with %+v", answer)
			}
			p.do(c.release)
			p.waitForOwned("")
		}
	}
	testbed.Wait(t, "an accepted drain", func() bool { return p.drain(p.a, false).Accepted })
	p.viewWhen("the node's end", hasNodes(2))
	p.do(`ray.get([detached.ping.remote(), group.ready()])`)

	t.Log("a client that only watches leaves the cluster to another")
	other := newRig(t, "", otherLog)
	expectRival(t, other.viewAfter(0), events.UUID{1}.String())
	p.WatchOnly(true)
	p.viewAfter(0)
	expectRival(t, other.viewAfter(time.Second), "")
}

func TestTheIdleClockOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	p := startPair(t, Options{Observe: true})
	// This client never calls Holders, so it shows Ray's own clock.
	plain := newRig(t, "", Options{Observe: true})
	idleSince := func(a dispatch.RayNode) time.Time { return time.Now().Add(-a.IdleFor) }
	rested := func(dispatch.RayNode) bool { return nodeWith(plain.viewAfter(0), "a").IdleFor > 3*time.Second }
	// restarts follows an action to its end, and says which of the two clocks it restarted.
	restarts := func(start func() (done func() bool)) (rays, ours bool) {
		p.follow("a rest", rested)
		began, done := time.Now(), start()
		p.follow("the action's end", func(dispatch.RayNode) bool { return done() })
		ended := time.Now()
		a := p.follow("its news", func(a dispatch.RayNode) bool {
			return time.Since(ended) > 2*time.Second && rested(a)
		})
		p.inspect(t.Context(), p.latest.Load(), []string{a.RayID}, drainLookTimeout)
		rays = idleSince(nodeWith(plain.viewAfter(0), "a")).After(began.Add(-time.Second))
		return rays, idleSince(nodeWith(p.viewAfter(0), "a")).After(began.Add(-time.Second))
	}
	newDriver := func(script string) func() func() bool {
		return func() func() bool { return p.head.StartDriver(t, script).Exited }
	}
	order := func(code string) func() func() bool {
		return func() func() bool {
			done := p.order(code)
			return func() bool { return strings.Contains(p.driver.Output(), done) }
		}
	}
	const taskOn = `ray.get(ray.remote(num_cpus=0, resources={%q: 1})(lambda: 1).remote())`
	p.do(`via_a(lambda: 1); kept = counter()`)
	for _, c := range []struct {
		name  string
		start func() (done func() bool)
		works bool
	}{
		{"a driver that runs nothing", newDriver(""), false},
		{"a driver that runs a task elsewhere", newDriver(fmt.Sprintf(taskOn, "b")), false},
		{"a short task", order(`via_a(lambda: 1)`), true},
		{"a short task beside an exit", order(`via_a(lambda: 1); ray.kill(kept)`), true},
		{"a short-lived driver's task", newDriver(fmt.Sprintf(taskOn, "a")), true},
		{"another node's end", func() func() bool {
			other := newRig(t, "", Options{})
			other.drain(nodeWith(other.viewAfter(0), "b").RayID, true)
			return func() bool { return hasNodes(2)(plain.viewAfter(0)) }
		}, false},
	} {
		rays, ours := restarts(c.start)
		t.Logf("%s restarts Ray's clock: %t", c.name, rays)
		expect(t, c.name+" restarts the clock", ours, c.works)
	}
	view := p.viewAfter(0)
	expect(t, "the head is here", view.Port == 6379 && slices.Contains(view.HeadAddresses, "127.0.0.1"), true)
}

func TestOnlyEmptyBundlesAreReclaimedOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	p := startPair(t, Options{})
	reclaim := func() bool {
		answer, err := p.Drain(t.Context(), dispatch.DrainRequest{RayID: p.a, Reclaim: true})
		must(t, err)
		return answer.Accepted
	}
	reserved := func(a dispatch.RayNode) bool { return a.Reserved }
	p.do(`
group = ray.util.placement_group([{"a": 1}])
assert group.wait(60)
inside = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(group)`)
	for _, c := range []struct{ name, code, release string }{
		{"an actor in the bundle", `kept = counter(resources={"a": 1}, scheduling_strategy=inside)`, "ray.kill(kept)"},
		{"an object", `kept = on("a", lambda: bytes(10**6)).remote(); ray.wait([kept], fetch_local=False)`, "del kept"},
	} {
		p.follow("an empty bundle", reserved)
		p.do(c.code)
		p.follow(c.name, func(a dispatch.RayNode) bool { return !a.Reserved })
		if reclaim() {
			t.Fatalf("a node with %s was reclaimed", c.name)
		}
		p.do(c.release)
	}
	p.follow("an empty bundle", reserved)
	if p.drain(p.a, false).Accepted {
		t.Fatal("Ray gave up a node with a bundle as idle")
	}
	testbed.Wait(t, "the node to be reclaimed", reclaim)
	p.follow("the drain to show", func(a dispatch.RayNode) bool { return a.Activity == events.Draining && a.Reserved })
}
