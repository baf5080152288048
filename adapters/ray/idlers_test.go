package ray

import (
	"errors"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// idleRig is a head and a worker that has been looked at, and has been idle for no time.
type idleRig struct {
	*rig
	gcs          *fakegcs.Server
	head, worker string
}

func newIdleRig(t *testing.T, options Options) *idleRig {
	gcs := fakegcs.Start(t)
	r := &idleRig{rig: newRig(t, gcs.Address, options), gcs: gcs, worker: gcs.SetNode(fakegcs.Node{})}
	r.head = gcs.SetNode(fakegcs.Node{Head: true})
	gcs.SetWorkers(r.worker, ofJobTwo(&worker{ExecutedTasks: 1}))
	r.holdersNow()
	r.waitForFeed()
	return r
}

func (r *idleRig) waitForFeed() {
	testbed.Wait(r.t, "the feed", func() bool { _, caughtUp := r.gcs.Subscribers(); return caughtUp == 1 })
}

// restart lets a minute pass, and restarts Ray's clock as processes exit on the given nodes.
func (r *idleRig) restart(exits ...string) {
	r.elapsed.Add(int64(time.Minute))
	for _, id := range exits {
		r.gcs.Exit(id)
	}
	r.waitForFeed()
	r.gcs.SetNode(fakegcs.Node{ID: r.worker})
}

func (r *idleRig) expectIdle(when string, minutes time.Duration) {
	r.t.Helper()
	if got := r.viewAfter(0).Nodes[0].IdleFor.Round(time.Minute); got != minutes*time.Minute {
		r.t.Errorf("%s it is idle for %s, want %s", when, got, minutes*time.Minute)
	}
}

func TestExitsElsewhereDoNotRestartTheIdleClock(t *testing.T) {
	for _, options := range []Options{{}, {Observe: true}} {
		r := newIdleRig(t, options)
		for minutes := range time.Duration(3) {
			r.restart(r.head)
			r.expectIdle("after an exit", minutes+1)
			r.holdersNow()
		}
		r.restart()
		r.expectIdle("after a restart that no exit explains", 0)
		must(t, r.Close())
		subscribers, _ := r.gcs.Subscribers()
		expect(t, "subscribers left", subscribers, 0)
	}
}

func TestAnotherNodesEndDoesNotRestartTheIdleClock(t *testing.T) {
	r := newIdleRig(t, Options{})
	other := r.gcs.SetNode(fakegcs.Node{})
	r.viewAfter(0)
	r.restart()
	r.gcs.Kill(other)
	r.expectIdle("after the death", 1)
}

func TestAnExitOnTheNodeItselfRestartsItsClock(t *testing.T) {
	r := newIdleRig(t, Options{})
	r.restart(r.head, r.worker)
	r.expectIdle("after the exits", 0)
}

func TestATaskThatHidesBehindAnExitIsFound(t *testing.T) {
	for name, look := range map[string]func(*idleRig){
		"by Holders": func(r *idleRig) { r.holdersNow() },
		"by a drain": func(r *idleRig) { expect(t, "accepted", r.drain(r.worker, false).Accepted, false) },
	} {
		r := newIdleRig(t, Options{})
		r.gcs.SetWorkers(r.worker, ofJobTwo(&worker{ExecutedTasks: 2}))
		r.restart(r.head)
		r.expectIdle("before the look", 1)
		look(r)
		r.expectIdle("once the task is found "+name, 0)
		expect(t, "the next drain", r.drain(r.worker, false).Accepted, true)
	}
}

func TestRaysClockStandsWhileTheRayletCannotBeAsked(t *testing.T) {
	r := newIdleRig(t, Options{})
	r.gcs.Fail(raypb.GetRayletStats, errors.New("busy"))
	for range 2 {
		r.restart(r.head)
		r.viewAfter(0)
		r.holdersNow()
		r.expectIdle("after a failed look", 0)
	}
	expect(t, "warnings", len(r.warnings), 1)
}
