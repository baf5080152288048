package ray

import (
	"context"
	"errors"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

var someScraps = events.Nudge{Resource: events.GPU, Piece: events.One / 10, Pieces: 5}

func nudgeRig(t *testing.T, options Options) (gcs *fakegcs.Server, r *rig, node string) {
	gcs = fakegcs.Start(t)
	node = gcs.SetNode(fakegcs.Node{Busy: true})
	gcs.SetWorkers(node)
	return gcs, newRig(t, gcs.Address, options), node
}

// interruptNudge stops a nudge once the raylet is full, as a daemon does that is shut down.
func interruptNudge(t *testing.T, gcs *fakegcs.Server, r *rig, node string, before func()) (held bool) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan bool)
	go func() {
		held, _ := r.Nudge(ctx, node, someScraps)
		done <- held
	}()
	asked := 0
	testbed.Wait(t, "the raylet to refuse a piece", func() bool {
		asked += gcs.Calls()[raypb.PrepareBundle]
		return asked == 4
	})
	expect(t, "reserved", gcs.Bundles(node), 3)
	before()
	cancel()
	return <-done
}

func TestANudgeThatIsInterruptedGivesAllBack(t *testing.T) {
	gcs, r, node := nudgeRig(t, Options{})
	interruptNudge(t, gcs, r, node, func() {})
	expect(t, "reserved", gcs.Bundles(node), 0)
}

func TestWhatANudgeLeavesBehindIsReportedAndUndone(t *testing.T) {
	gcs, r, node := nudgeRig(t, Options{})
	expect(t, "held", interruptNudge(t, gcs, r, node, func() { gcs.Fail(raypb.CancelBundle, errors.New("busy")) }), true)
	undo := someScraps
	undo.Undo = true
	held, _ := r.Nudge(t.Context(), node, undo)
	expect(t, "held while the raylet fails", held, true)

	gcs.Fail(raypb.CancelBundle, nil)
	held, err := r.Nudge(t.Context(), node, undo)
	must(t, err)
	expect(t, "held", held, false)
	expect(t, "reserved", gcs.Bundles(node), 0)
}

func TestNothingIsReservedOnARayletThatCannotCancel(t *testing.T) {
	gcs, r, node := nudgeRig(t, Options{})
	gcs.Fail(raypb.CancelBundle, errors.New("unknown method"))
	held, err := r.Nudge(t.Context(), node, someScraps)
	expectError(t, err, "unknown method")
	expect(t, "held", held, false)
	expect(t, "prepared", gcs.Calls()[raypb.PrepareBundle], 0)
}

func TestAnObserverNudgesNothing(t *testing.T) {
	_, r, node := nudgeRig(t, Options{Observe: true})
	_, err := r.Nudge(t.Context(), node, someScraps)
	expectError(t, err, "only watches")
}
