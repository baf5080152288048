package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func (w *world) resizeFirst(call func(*ray, context.Context, string) error) (err error) {
	w.within(func(ctx context.Context) { err = call(w.ray, ctx, w.ray.lives[0].RayID) })
	return err
}

func (w *world) failedWith(text string) bool {
	return slices.ContainsFunc(w.result.Failures, func(failure string) bool { return strings.Contains(failure, text) })
}

func TestAClosedNodeOffersOnlyCPUsThatHaveComeFree(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 4}, "running": 1`, `"submit": {"name": "old", "resources": {"CPU": 1}}`)
	expect := func(when string, door events.Door, tasks int) {
		t.Helper()
		node := w.view().Nodes[1]
		if node.Door != door || len(w.ray.lives[0].tasks) != tasks || node.Total.Get(events.CPU) != 4*events.One {
			t.Errorf("%s: want %s with %d tasks, got %+v", when, door, tasks, node)
		}
	}
	_ = w.resizeFirst((*ray).CloseNode)
	w.play(entry{Submit: &work{Name: "weightless"}})
	expect("closed", events.DoorClosed, 2)
	w.play(entry{Finish: "old"})
	expect("after a task's end", events.DoorAjar, 1)
	w.play(entry{Submit: &work{Resources: amounts(1, 0), Count: 3}})
	expect("with more work", events.DoorClosed, 2)
	_ = w.resizeFirst((*ray).Reopen)
	expect("reopened", events.DoorOpen, 4)
	if !w.failedWith("closed without consolidate") {
		t.Errorf("a closing that nobody asked for must be a breach, got %q", w.result.Failures)
	}
}

func TestAResizeRestartsTheIdleClockOrFails(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 4}, "running": 1`, `"fault": {"kind": "resize_fails", "times": 1}`)
	if err := w.resizeFirst((*ray).CloseNode); err == nil || errors.Is(err, dispatch.ErrCannotResize) {
		t.Errorf("got %v", err)
	}
	if err := w.resizeFirst((*ray).CloseNode); err != nil || w.view().Nodes[1].IdleFor != time.Minute {
		t.Errorf("got %v", err)
	}
	w.checkOrderlyStop()
	w.inflict(fault{Kind: cannotResize})
	if err := w.resizeFirst((*ray).Reopen); !errors.Is(err, dispatch.ErrCannotResize) || !w.broke(nodesReopen) {
		t.Errorf("got %v and %q", err, w.result.Failures)
	}
}

func TestADrainingNodeTakesNoWorkAndLeavesWhenIdle(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 4}, "running": 1`, `"submit": {"name": "old", "resources": {"CPU": 1}}`,
		`"fault": {"kind": "drained", "by": "10s"}`, `"submit": {"name": "weightless"}`)
	w.view()
	view := w.view()
	node, deadline := view.Nodes[1], w.start.Add(10*time.Second).UnixMilli()
	if node.Activity != events.Draining || node.DrainDeadlineMS != deadline || len(view.Demands) != 1 {
		t.Errorf("it must outlast its deadline, and the new task must wait, got %+v", view)
	}
	w.play(entry{Finish: "old"})
	w.view()
	view = w.view()
	if view.Deaths[node.RayID] != events.DeathPreempted || w.cloud.billed("") != 1 || w.ray.killed > 0 {
		t.Errorf("the raylet must have gone and the machine stayed, got %+v", view)
	}
}

func TestAFallInStockTakesTheExcessBackAfterANotice(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 1}, "running": 3`, `"stock": {"w": 2}`, `"stock": {"w": 1}`)
	var listing []events.Instance
	w.within(func(ctx context.Context) { listing, _ = w.cloud.List(ctx) })
	deadline := w.start.Add(usualNotice).UnixMilli()
	if listing[1].Notice != "" || listing[2].Notice != events.NoticeSpot || listing[3].DeadlineMS != deadline {
		t.Errorf("got %+v", listing)
	}
	w.view()
	if w.cloud.billed("w") != 1 || !w.cloud.machines[2].Preempted {
		t.Errorf("%d are left", w.cloud.billed("w"))
	}
}

func TestAnExpiryEndsOnlyUnusedLeftovers(t *testing.T) {
	const ended = `"submit": {"kind": "actor", "job": "j", "job_ends": "1s", `
	w := bare(t, `"resources": {"CPU": 1}, "running": 1`, ended+`"name": "left"}`, ended+`"name": "a", "app": "shop"}`,
		ended+`"name": "used", "still_used": true}`, `"submit": {"kind": "actor", "name": "live"}`)
	w.view()
	var gone []events.Holder
	var inUse, request string
	w.within(func(ctx context.Context) {
		gone, inUse, _ = w.ray.EndLeftovers(ctx, w.ray.runs[0].id, time.Second)
		request, _ = w.ray.DropRequest(ctx, time.Second)
	})
	if len(gone) != 1 || gone[0].Class != "left" || inUse == "" || request == "" || w.tasksByNode()[0] != 3 {
		t.Errorf("got %+v, %q and %q", gone, inUse, request)
	}
}

func TestTheWorldFollowsSchedulesAndJumpsOfTheClock(t *testing.T) {
	w := worldOf(t, `{"start": "2026-03-02T07:59:30Z", "node_types": {"w": {"resources": {"CPU": 1}}}, "story": [{}],
		"settings": {"max_workers": 9,
			"schedules": [{"from": "08:00", "to": "09:00", "zone": "UTC", "set": {"max_workers": 2}}]}}`)
	limits := []int{w.policy.MaxWorkers}
	w.view()
	limits = append(limits, w.policy.MaxWorkers)
	w.inflict(fault{Kind: clockJumps, By: span(time.Hour)})
	limits = append(limits, w.policy.MaxWorkers)
	if !slices.Equal(limits, []int{9, 2, 9}) {
		t.Errorf("got %v", limits)
	}
}
