package ray

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func describeCPUs(node dispatch.RayNode) string {
	return fmt.Sprintf("%s, %s, %s of %s",
		node.Door, node.Activity, node.InUse.Get(events.CPU), node.Total.Get(events.CPU))
}

// startResizable serves a cluster of one node, which has a raylet of its own.
func startResizable(t *testing.T, node fakegcs.Node) (gcs *fakegcs.Server, r *rig, id string) {
	gcs = fakegcs.Start(t)
	id = gcs.SetNode(node)
	gcs.SetWorkers(id)
	return gcs, newRig(t, gcs.Address, Options{}), id
}

func (r *rig) expectCPUs(want string) {
	r.t.Helper()
	expect(r.t, "the node", describeCPUs(r.viewAfter(0).Nodes[0]), want)
}

func TestAClosedNodeKeepsItsTotalsForEveryClient(t *testing.T) {
	gcs, r, id := startResizable(t, fakegcs.Node{Total: amounts{"CPU": 4.35, "GPU": 1}, InUse: amounts{"CPU": 1}})
	open := r.viewAfter(0).Nodes[0]
	for range 2 {
		must(t, r.CloseNode(t.Context(), id))
	}
	r.expectCPUs("closed, busy, 1 of 4.35")

	rival := newRig(t, gcs.Address, Options{Log: events.UUID{2}})
	expect(t, "another client's view", rival.viewAfter(0).Nodes[0].Life, open.Life)
	expectError(t, rival.CloseNode(t.Context(), id), "the cluster belongs to")
	must(t, rival.Reopen(t.Context(), id))
	expect(t, "the reopened node", r.viewAfter(0).Nodes[0], open)
}

func TestAdmittingLeavesEachDoorAsItWas(t *testing.T) {
	_, r, id := startResizable(t, fakegcs.Node{Total: amounts{"CPU": 4}, InUse: amounts{"CPU": 1}})
	must(t, r.Admit(t.Context(), []string{id}))
	r.expectCPUs("open, busy, 1 of 4")
	must(t, r.CloseNode(t.Context(), id))
	must(t, r.Admit(t.Context(), []string{id}))
	r.expectCPUs("closed, busy, 1 of 4")
}

func TestDoors(t *testing.T) {
	for want, node := range map[string]fakegcs.Node{
		"ajar, busy, 1 of 4":   {Total: amounts{"CPU": 2, closedMark: 4}, InUse: amounts{"CPU": 1}},
		"closed, idle, 0 of 4": {Total: amounts{closedMark: 4}},
		"ajar, idle, 0 of 8":   {Total: amounts{"CPU": 8, closedMark: 4}},
		"open, busy, 2 of 4":   {Total: amounts{"CPU": 4}, InUse: amounts{"CPU": 2}, CallsItselfIdle: true},
	} {
		_, r, _ := startResizable(t, node)
		r.expectCPUs(want)
	}
}

func TestANodeThatRayWronglyCallsIdleIsNotDrained(t *testing.T) {
	node := fakegcs.Node{Total: amounts{"CPU": 2}, InUse: amounts{"CPU": 2}, CallsItselfIdle: true}
	_, r, id := startResizable(t, node)
	expect(t, "the answer", r.drain(id, false), dispatch.DrainAnswer{Message: "its CPUs are in use"})
}

func TestWhatIsNeverResized(t *testing.T) {
	gcs, r, head := startResizable(t, fakegcs.Node{Head: true, Total: amounts{"CPU": 4}})
	bare := gcs.SetNode(fakegcs.Node{Total: amounts{"GPU": 1}})
	gcs.SetWorkers(bare)
	expectError(t, r.CloseNode(t.Context(), head), "it is the head")
	expectError(t, r.CloseNode(t.Context(), bare), "it has no CPUs")
	expectError(t, r.CloseNode(t.Context(), "abcd"), "is not a Ray node id")
	must(t, r.Reopen(t.Context(), bare))
	observer := newRig(t, gcs.Address, Options{Observe: true})
	expectError(t, observer.CloseNode(t.Context(), bare), "only watches")
	expectError(t, observer.Reopen(t.Context(), bare), "only watches")
	expect(t, "calls, which only read", gcs.Calls()[raypb.Resize], 3)
}

func TestARayThatCannotResizeIsNotFailing(t *testing.T) {
	gcs, r, id := startResizable(t, fakegcs.Node{Total: amounts{"CPU": 4}})
	gcs.Fail(raypb.Resize, status.Error(codes.Unimplemented, ""))
	expect(t, "the error", errors.Is(r.CloseNode(t.Context(), id), dispatch.ErrCannotResize), true)
	expect(t, "failing calls", r.viewAfter(0).Failing, nil)
}

func TestAReopeningWaitsForAClosingThatWasCancelled(t *testing.T) {
	gcs, r, id := startResizable(t, fakegcs.Node{Total: amounts{"CPU": 4}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	overtaking := make(chan error, 1)
	gcs.Before(raypb.Resize, func() {
		gcs.Before(raypb.Resize, func() {
			cancel()
			brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			overtaking <- r.Reopen(brief, id)
		})
	})
	must(t, r.CloseNode(ctx, id))
	expect(t, "a reopening during the write", <-overtaking, context.DeadlineExceeded)
	must(t, r.Reopen(t.Context(), id))
	r.expectCPUs("open, idle, 0 of 4")
}
