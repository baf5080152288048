package ray

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var otherLog = Options{Log: events.UUID{2}}

func expectRival(t *testing.T, view dispatch.RayView, want string) {
	t.Helper()
	if (want == "") != (view.Rival == "") || !strings.Contains(view.Rival, want) {
		t.Fatalf("the rival is %q, want %q", view.Rival, want)
	}
}

func TestAnotherLogWaitsForSilence(t *testing.T) {
	gcs := startHead(t)
	first, second := newRig(t, gcs.Address, Options{}), newRig(t, gcs.Address, otherLog)
	for range 10 {
		expectRival(t, first.viewAfter(10*time.Second), "")
		expectRival(t, second.viewAfter(10*time.Second), events.UUID{1}.String())
	}
	expectRival(t, second.viewAfter(claimSilence-time.Second), events.UUID{1}.String())
	expectRival(t, second.viewAfter(time.Second), "")
	expectRival(t, first.viewAfter(time.Second), otherLog.Log.String())
	must(t, first.Close())
	expectRival(t, newRig(t, gcs.Address, Options{}).viewAfter(0), otherLog.Log.String())
}

func TestClosingFreesTheCluster(t *testing.T) {
	gcs := startHead(t)
	first := newRig(t, gcs.Address, Options{})
	first.viewAfter(0)
	must(t, first.Close())
	expectRival(t, newRig(t, gcs.Address, otherLog).viewAfter(0), "")
	_, err := first.View(t.Context())
	expectError(t, err, "closed")
}

func TestTheSameLogTakesOverAtOnceAndItsEarlierDaemonYields(t *testing.T) {
	gcs := startHead(t)
	earlier, later := newRig(t, gcs.Address, Options{}), newRig(t, gcs.Address, Options{})
	earlier.viewAfter(0)
	for range 3 {
		expectRival(t, later.viewAfter(time.Second), "")
		expectRival(t, earlier.viewAfter(time.Second), events.UUID{1}.String())
	}
}

func TestOfDaemonsThatStartAtOnceOneActs(t *testing.T) {
	gcs := startHead(t)
	// Each round but the first contends for a released claim.
	for round := range 10 {
		rigs, rivals := make([]*rig, 8), make([]string, 8)
		var starts sync.WaitGroup
		for i := range rigs {
			rigs[i] = newRig(t, gcs.Address, Options{Log: events.UUID{9, byte(round), byte(i)}})
			starts.Go(func() {
				view, err := rigs[i].View(t.Context())
				if rivals[i] = view.Rival; err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		acting := 0
		for i, r := range rigs {
			if must(t, r.Close()); rivals[i] == "" {
				acting++
			}
		}
		expect(t, "daemons that act", acting, 1)
	}
}

func TestAHolderThatWakesAsItIsReplacedIsWaitedOut(t *testing.T) {
	gcs := startHead(t)
	sleeper, taker := newRig(t, gcs.Address, Options{}), newRig(t, gcs.Address, otherLog)
	sleeper.viewAfter(0)
	taker.viewAfter(0)
	gcs.Before(raypb.KVPut, func() { expectRival(t, sleeper.viewAfter(time.Minute), "") })
	expectRival(t, taker.viewAfter(claimSilence), "until just now")
	expectRival(t, sleeper.viewAfter(time.Second), otherLog.Log.String())
	expectRival(t, taker.viewAfter(claimSilence), "")
}

func TestAClaimThatCannotBeRenewedGivesNoView(t *testing.T) {
	gcs := startHead(t)
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	gcs.Fail(raypb.KVPut, errors.New("full"))
	r.elapsed.Add(int64(time.Second))
	for range 2 {
		_, err := r.View(t.Context())
		expectError(t, err, "full")
	}
}

func TestAnUnreadableClaimExpires(t *testing.T) {
	gcs := startHead(t)
	gcs.Put(ownNamespace, "claim/7", "\x1b[2J")
	r := newRig(t, gcs.Address, Options{})
	expectRival(t, r.viewAfter(0), "tidelog daemon")
	expectRival(t, r.viewAfter(claimSilence), "")
}

func TestRaysOwnAutoscaler(t *testing.T) {
	for name, round := range map[string]func(*fakegcs.Server, int){
		"starting": func(gcs *fakegcs.Server, n int) { gcs.Put("", metricsKey.name, fmt.Sprint("127.0.0.1:", n)) },
		"first":    func(gcs *fakegcs.Server, n int) { gcs.Put("", statusKey.name, fmt.Sprintf(`{"time": %d}`, n)) },
		"second":   func(gcs *fakegcs.Server, n int) { gcs.SetReport(&raypb.Report{StateSeen: int64(n), Version: 41}) },
	} {
		t.Run(name, func(t *testing.T) {
			gcs := fakegcs.Start(t)
			id := gcs.Populate("cpu", 1)[0]
			r := newRig(t, gcs.Address, Options{MetricsAddress: "127.0.0.1:44217"})
			expectRival(t, r.viewAfter(0), "")
			for n := 1; n < 5; n++ {
				round(gcs, n)
				expectRival(t, r.viewAfter(40*time.Second), "--no-monitor")
				// The first trace could be that of an autoscaler that has been killed.
				expect(t, "the rounds that were seen", r.MonitorRounds(), uint64(n-1))
			}
			gcs.Calls()
			must(t, r.Report(t.Context(), dispatch.Report{Error: "a rival"}))
			answer, err := r.Drain(t.Context(), dispatch.DrainRequest{RayID: id, Evict: true})
			must(t, err)
			expect(t, "the drain's acceptance", answer.Accepted, false)
			expect(t, "calls beside a rival", gcs.Calls(), map[string]int{})

			expectRival(t, r.viewAfter(59*time.Second), "--no-monitor")
			expectRival(t, r.viewAfter(time.Second), "")
			restarted := newRig(t, gcs.Address, Options{MetricsAddress: "127.0.0.1:44217"})
			expectRival(t, restarted.viewAfter(0), "")
			must(t, restarted.Report(t.Context(), dispatch.Report{Pending: []dispatch.PendingNode{{Type: "cpu"}}}))
			expectRival(t, restarted.viewAfter(time.Second), "")
			report, _, _ := gcs.Reported()
			expect(t, "launches in the stored report", len(report.GetLaunches()), 1)
		})
	}
}

func TestAnObserverOnlyReads(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := gcs.Populate("cpu", 1)[0]
	newRig(t, gcs.Address, otherLog).viewAfter(0)
	gcs.Put("", statusKey.name, "{}")
	gcs.SetDemands(demandOf(events.DemandRequest, 1, amounts{"CPU": 1}))
	gcs.Calls()

	r := newRig(t, gcs.Address, Options{Observe: true, MetricsAddress: ":44217"})
	expect(t, "the rival", r.viewAfter(0).Rival, "Ray's own autoscaler")
	gcs.Put("", olderFloorKey.name, "[]")
	expectRival(t, r.viewAfter(time.Hour), "")
	must(t, r.Report(t.Context(), dispatch.Report{Error: "x", News: []dispatch.News{{Text: "y"}}}))
	_, err := r.Drain(t.Context(), dispatch.DrainRequest{RayID: id})
	expectError(t, err, "observer")
	r.holdersNow()
	must(t, r.Close())
	for method := range gcs.Calls() {
		if !strings.Contains(method, "/Get") && !strings.HasPrefix(method, "/grpc.reflection.") && method != raypb.KVGet && method != raypb.KVGetMany {
			t.Errorf("an observer called %s", method)
		}
	}
}

func TestAnObserverIsNotToldToStopRaysAutoscaler(t *testing.T) {
	gcs := startHead(t)
	gcs.Stop()
	_, err := newRig(t, gcs.Address, Options{Observe: true}).View(t.Context())
	expectError(t, err, "start Ray's head, or set --ray-address")
}

func TestAWatcherGivesTheClusterUpAndCanTakeItAgain(t *testing.T) {
	gcs := startHead(t)
	id := gcs.SetNode(fakegcs.Node{})
	first, second := newRig(t, gcs.Address, Options{}), newRig(t, gcs.Address, otherLog)
	first.viewAfter(0)
	first.WatchOnly(true)
	first.viewAfter(0)
	gcs.Calls()
	first.viewAfter(time.Minute)
	must(t, first.Report(t.Context(), sampleReport()))
	expect(t, "an eviction", first.drain(id, true).Accepted, false)
	expect(t, "a watcher's calls", gcs.Calls(), map[string]int{raypb.GetState: 1, raypb.KVGetMany: 1})
	expectRival(t, second.viewAfter(0), "")

	first.WatchOnly(false)
	expect(t, "an eviction before the next view", first.drain(id, true).Accepted, false)
	expectRival(t, first.viewAfter(0), otherLog.Log.String())
	must(t, second.Close())
	expectRival(t, first.viewAfter(time.Second), "")

	first.WatchOnly(true)
	first.viewAfter(0)
	first.WatchOnly(false)
	expectRival(t, first.viewAfter(0), "")
	expectRival(t, newRig(t, gcs.Address, otherLog).viewAfter(0), events.UUID{1}.String())
}
