package sim

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// bare returns a world with one type, "w", and no daemon, so that a test makes the calls itself.
func bare(t *testing.T, nodeType string, story ...string) *world {
	t.Helper()
	const form = `{"node_types": {"w": {%s}}, "story": [{%s}]}`
	return worldOf(t, fmt.Sprintf(form, nodeType, strings.Join(story, "}, {")))
}

// worldOf plays a whole story at once.
func worldOf(t *testing.T, text string) *world {
	t.Helper()
	scenario, err := Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(scenario, Options{})
	t.Cleanup(w.clock.close)
	for _, c := range scenario.story {
		w.play(c)
	}
	return w
}

// within makes calls, and lets a minute pass.
func (w *world) within(calls func(context.Context)) {
	w.clock.Go(func() { calls(context.Background()) })
	w.clock.Wait(context.Background(), nil, w.clock.now+time.Minute)
}

func (w *world) view() (view dispatch.RayView) {
	w.within(func(ctx context.Context) { view, _ = w.ray.View(ctx) })
	return view
}

func (w *world) drainFirst(evict bool) (answer dispatch.DrainAnswer) {
	request := dispatch.DrainRequest{RayID: w.ray.lives[0].RayID, Evict: evict}
	w.within(func(ctx context.Context) { answer, _ = w.ray.Drain(ctx, request) })
	return answer
}

func (w *world) broke(promise Promise) bool { return w.watch.failed[promise] > 0 }

func TestAFractionMustFitOneGPU(t *testing.T) {
	w := bare(t, `"resources": {"GPU": 2}, "running": 1`,
		`"submit": {"name": "first", "resources": {"GPU": 0.6}, "count": 2}`, `"submit": {"resources": {"GPU": 0.5}}`)
	if view := w.view(); len(view.Demands) != 1 || view.Nodes[1].InUse.Get(events.GPU) != events.AmountOf(1.2) {
		t.Errorf("half a GPU must wait beside 0.8 that are free, got %+v", view)
	}
	w.play(entry{Finish: "first", Submit: &work{Resources: amounts(0, 1), Count: 2}})
	if view := w.view(); len(view.Demands) != 1 || view.Demands[0].Count != 1 {
		t.Errorf("one device is empty, so one whole GPU must wait, got %+v", view.Demands)
	}
}

func TestOwnedWorkEndsWithItsOwner(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 1}, "running": 2`,
		`"submit": {"resources": {"CPU": 1}, "runs": "1s", "owns": {"kind": "actor"}}`)
	w.view()
	var holders map[string][]events.Holder
	w.within(func(ctx context.Context) { holders, _ = w.ray.Holders(ctx) })
	owner := w.view().Nodes[1]
	if held := holders[owner.RayID]; owner.Activity != events.Idle || len(held) != 1 || !held[0].Owned {
		t.Errorf("the first node must be an idle owner, got %+v with %+v", owner, held)
	}
	w.inflict(fault{Kind: ownersUnknown, Times: 1})
	if first, second := w.drainFirst(false), w.drainFirst(false); !first.Unchecked || len(second.Owned) != 1 {
		t.Errorf("got the answers %+v and %+v", first, second)
	}
	if w.drainFirst(true); w.ray.killed != 1 || len(w.ray.jobs) != 0 || !w.broke(workIsSafe) {
		t.Errorf("an eviction must end the actor and break a promise: killed %d, %q", w.ray.killed, w.result.Failures)
	}
}

func TestATaskThatRacesAnEvictionEndsForGood(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 1}, "running": 2`, `"fault": {"kind": "task_races_drain"}`)
	if answer := w.drainFirst(true); !answer.Accepted || w.ray.killed != 1 || w.ray.finished != 0 {
		t.Errorf("got %+v, with %d killed and %d finished", answer, w.ray.killed, w.ray.finished)
	}
}

func TestAGroupWaitsOnlyForTheBundlesThatItLost(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 4}, "running": 3`,
		`"submit": {"kind": "placement_group", "strategy": "STRICT_SPREAD",
			"resources": {"CPU": 1}, "count": 3, "runs": "90s"}`,
		`"fault": {"kind": "preempted"}`)
	if view := w.view(); len(view.Demands) != 1 || len(view.Demands[0].Bundles) != 1 || w.ray.killed != 1 {
		t.Fatalf("got %+v, and %d killed", view.Demands, w.ray.killed)
	}
	w.ray.start(w.cloud.create("w", events.UUID{}))
	for _, want := range []int{0, 1} {
		if w.view(); w.ray.finished != want {
			t.Errorf("at %s, %d have finished; the run must start over", w.clock.now, w.ray.finished)
		}
	}
}

func TestAStockIsGrantedInWholeReplicas(t *testing.T) {
	for _, c := range []struct {
		whole, ignored bool
		want           int
	}{{false, false, 2}, {true, false, 0}, {true, true, 2}} {
		const keys = `"resources": {"CPU": 1}, "hosts": 2, "running": 2, "stock": 5, "ignores_whole": %t`
		w := bare(t, fmt.Sprintf(keys, c.ignored))
		if got := w.cloud.available(dispatch.LaunchRequest{Type: "w", Count: 4, Whole: c.whole}); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestAnUpdateEndsWorkUnlessItIsToldNotTo(t *testing.T) {
	for want, requests := range [][]dispatch.UpdateRequest{
		{{NoRestart: true}, {InUse: func() bool { return true }}},
		{{}, {InUse: func() bool { return false }}},
	} {
		for _, request := range requests {
			w := bare(t, `"resources": {"CPU": 1}, "running": 1`, `"submit": {"resources": {"CPU": 1}}`)
			w.view()
			w.view()
			request.Instance, request.Mode = w.cloud.machines[0].Instance, events.UpdateInPlace
			request.Step, request.Output = func(string) {}, io.Discard
			w.within(func(ctx context.Context) { _ = w.cloud.Update(ctx, request) })
			if w.ray.killed != want || w.broke(workIsSafe) != (want > 0) {
				t.Errorf("killed %d, want %d: %q", w.ray.killed, want, w.result.Failures)
			}
		}
	}
}

func TestOnlyAGraceThatHasRunOutAllowsAnEviction(t *testing.T) {
	for _, edit := range []string{
		`"set": {"max_workers": 0, "over_limit_grace_s": 90}`,
		`"set": {"outdated_grace_s": 90}, "edit_node_config": "w"`,
	} {
		w := bare(t, `"resources": {"CPU": 1}, "running": 2`, `"submit": {"resources": {"CPU": 1}, "count": 2}`, edit)
		w.view()
		w.drainFirst(true)
		early := w.watch.failed[workIsSafe]
		if w.drainFirst(true); early != 1 || w.watch.failed[workIsSafe] != 1 {
			t.Errorf("%s: only the eviction after 60 s breaks the promise, got %q", edit, w.result.Failures)
		}
	}
}

func TestTheViewHidesWhatRayWould(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 8}, "shows": {"resources": {"CPU": 4}, "labels": {"zone": "b"}}, "running": 1`,
		`"submit": {"resources": {"CPU": 1}, "label_selector": {"zone": "a"}, "hide_selector": true}`,
		`"fault": {"kind": "wrong_ray", "for": "30s"}`)
	wrong, right := w.view(), w.view()
	if wrong.ClusterID == right.ClusterID || len(wrong.Nodes) != 1 || len(wrong.Demands) != 0 {
		t.Errorf("the wrong head must be another, empty one, got %+v", wrong)
	}
	if !slices.Equal(right.Nodes[1].Total, amounts(4, 0)) || len(right.Demands[0].Shape.Selectors) != 0 {
		t.Errorf("got %+v", right)
	}
}
