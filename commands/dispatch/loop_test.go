package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// rig is every port of a loop that runs on the machine's clock, which synctest makes virtual.
type rig struct {
	loop    *dispatch.Loop
	refusal func() error
	sync.Mutex
	sim.Log
	appendErr, leaseErr, launchErr error
	view                           dispatch.RayView
	viewTime, listTime             time.Duration
	views, lists, launches         int
	instances                      []events.Instance
	report                         dispatch.Report
	news                           []string
	launch                         dispatch.LaunchRequest
}

func locked[T any](r *rig, get func() T) T {
	r.Lock()
	defer r.Unlock()
	return get()
}

func (r *rig) set(change func()) { locked(r, func() bool { change(); return true }) }

func (r *rig) Append(ctx context.Context, seq events.Seq, record events.Record) error {
	return locked(r, func() error {
		if r.appendErr != nil {
			return r.appendErr
		}
		return r.Log.Append(ctx, seq, record)
	})
}

func (r *rig) CheckLease() error { return locked(r, func() error { return r.leaseErr }) }

func (r *rig) View(context.Context) (dispatch.RayView, error) {
	time.Sleep(r.viewTime)
	if refusal := locked(r, func() func() error { return r.refusal }); refusal != nil {
		return dispatch.RayView{}, refusal()
	}
	return locked(r, func() dispatch.RayView { r.views++; return r.view }), nil
}

func (*rig) Holders(context.Context) (map[string][]events.Holder, error) { return nil, nil }
func (*rig) Terminate(context.Context, []string) error                   { return nil }

func (*rig) Drain(context.Context, dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	return dispatch.DrainAnswer{Message: "in use by hunter2"}, nil
}

func (r *rig) Report(_ context.Context, report dispatch.Report) error {
	r.set(func() {
		r.report = report
		for _, news := range report.News {
			r.news = append(r.news, news.Text)
		}
	})
	return nil
}

func (r *rig) List(context.Context) ([]events.Instance, error) {
	r.set(func() { r.lists++ })
	time.Sleep(r.listTime)
	return locked(r, func() []events.Instance { return r.instances }), nil
}

func (r *rig) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	r.Lock()
	defer r.Unlock()
	r.launch = request
	if r.launches++; r.launchErr != nil {
		return nil, r.launchErr
	}
	r.instances = []events.Instance{{ID: "i-1", Type: request.Type, State: events.InstancePending, Launch: request.ID}}
	return r.instances, nil
}

var oneCPU = events.ResourcesOf(map[string]float64{"CPU": 1})

func (r *rig) submit(demands ...events.Demand) {
	r.set(func() {
		r.view.Demands = append(demands, events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: oneCPU}, Count: 1})
	})
}

func (r *rig) state(t *testing.T) *aggregate.State {
	r.Lock()
	defer r.Unlock()
	state, err := replay.StateAt(t.Context(), &r.Log, events.Seq(len(r.Records)))
	if err != nil {
		t.Fatal(err)
	}
	return state
}

// pass lets virtual time go by.
func pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func withLoop(t *testing.T, r *rig, test func(t *testing.T, ended chan error)) {
	// The compressor makes a channel on first use, which must not belong to one test's bubble.
	if _, err := events.Seal(events.Commit{Events: []events.Event{&events.ConfigRejected{Error: strings.Repeat("x", 999)}}}); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r.view = dispatch.RayView{ClusterID: "1", Nodes: []dispatch.RayNode{{Life: events.Life{RayID: "head", Head: true}}}}
		policy := events.DefaultPolicy()
		policy.Types = []events.NodeType{{Name: "worker", Resources: oneCPU, MaxWorkers: 5}}
		ended := make(chan error, 1)
		r.loop = dispatch.New(dispatch.Options{
			Log: r, Policy: policy, Ray: r, Provider: r, Redact: strings.NewReplacer("hunter2", "[secret]").Replace,
		})
		ctx, stop := context.WithCancel(t.Context())
		go func() { ended <- r.loop.Run(ctx) }()
		pass(time.Second)
		test(t, ended)
		stop()
		pass(time.Second)
	})
}

func TestNoLogNoAction(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.set(func() { r.appendErr = errors.New("no space left") })
		r.submit()
		pass(time.Minute)
		if r.launches != 0 || !strings.Contains(r.report.Error, "no space left") {
			t.Errorf("%d launches, and Ray was told %q", r.launches, r.report.Error)
		}
		r.set(func() { r.appendErr = nil })
		pass(time.Minute)
		if r.launches != 1 || r.report.Error != "" || len(r.report.Pending) != 1 || r.news[0] != "Adding 1 node(s) of type worker." {
			t.Errorf("%d launches, and Ray was told %+v and %q", r.launches, r.report, r.news)
		}
	})
}

func TestAFencedLoopEnds(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, ended chan error) {
		r.set(func() { r.appendErr = dispatch.ErrFenced })
		r.submit()
		if err := <-ended; !errors.Is(err, dispatch.ErrFenced) || r.launches != 0 {
			t.Errorf("ended with %v after %d launches", err, r.launches)
		}
	})
}

func TestNoProviderCallStartsOnADoubtfulLease(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.set(func() { r.leaseErr = errors.New("not renewed") })
		r.submit()
		if pass(time.Minute); r.launches != 0 {
			t.Errorf("%d launches", r.launches)
		}
		r.set(func() { r.leaseErr = nil })
		if pass(2 * time.Minute); r.launches != 1 {
			t.Errorf("%d launches once the lease was back", r.launches)
		}
	})
}

func TestNothingIsDoneBesideARival(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.set(func() { r.view.Rival = "Ray's own" })
		r.submit()
		pass(time.Minute)
		if state := r.state(t); r.launches != 0 || state.Demands()[0].Verdict.Reason != events.WaitReadOnly || state.Type("worker").Advice != 1 {
			t.Errorf("%d launches, and the demand is %+v", r.launches, state.Demands()[0].Verdict)
		}
	})
}

func TestErrorsAreRedactedBeforeTheyAreLogged(t *testing.T) {
	r := &rig{launchErr: &events.Problem{Class: events.ProblemConfig, Message: "bad UserData hunter2"}}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.submit()
		pass(time.Second)
		if got := r.state(t).Type("worker").Setback.Problem.Message; got != "bad UserData [secret]" {
			t.Errorf("got %q", got)
		}
		if pass(time.Hour); r.launches > 12 {
			t.Errorf("an hour of refusals took %d calls", r.launches)
		}
	})
}

func TestAnOversizedRecordAffectsOnlyItself(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.submit(events.Demand{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: oneCPU.With(strings.Repeat("x", 8<<20), 1)}})
		if pass(time.Second); r.launches != 1 {
			t.Errorf("%d launches", r.launches)
		}
		shown := locked(r, func() string { return r.report.Error })
		if problems := projections.StatusOf(r.state(t)).Problems; len(problems) != 1 || !strings.Contains(shown, "shape") {
			t.Errorf("status has the problems %q, and `ray status` %q", problems, shown)
		}
	})
}

func TestPollsTakeUnderFivePercentOfASlowHeadsTime(t *testing.T) {
	r := &rig{viewTime: 200 * time.Millisecond}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		pass(10 * time.Minute)
		if share := float64(time.Duration(r.views)*r.viewTime) / float64(10*time.Minute); share >= 0.05 || share < 0.03 {
			t.Errorf("%d views took %.3f of the time", r.views, share)
		}
	})
}

func TestAQuietClusterIsLoggedEveryTenSeconds(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		before := locked(r, func() int { return len(r.Records) })
		pass(10 * time.Minute)
		var last time.Duration
		for _, record := range r.Records {
			header, _ := record.Header()
			if header.Time-last > 10*time.Second {
				t.Errorf("nothing was logged from %s to %s", last, header.Time)
			}
			last = header.Time
		}
		if commits := len(r.Records) - before; commits > 62 {
			t.Errorf("ten quiet minutes took %d commits", commits)
		}
	})
}

func TestALaunchHurriesOnlyACheapListing(t *testing.T) {
	for listTime, hurried := range map[time.Duration]bool{10 * time.Millisecond: true, 900 * time.Millisecond: false} {
		r := &rig{listTime: listTime}
		withLoop(t, r, func(t *testing.T, _ chan error) {
			r.submit()
			pass(3 * time.Second)
			if lists := locked(r, func() int { return r.lists }); r.launches != 1 || (lists > 1) != hurried {
				t.Errorf("%d launches and %d listings of %s each", r.launches, lists, listTime)
			}
		})
	}
}

func TestARefusedDrainIsRedactedToo(t *testing.T) {
	r := &rig{instances: []events.Instance{{ID: "i-1", Type: "worker", Role: events.RoleWorker, State: events.InstanceRunning}}}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		r.set(func() {
			r.view.Nodes = append(slices.Clone(r.view.Nodes), dispatch.RayNode{
				Life: events.Life{RayID: "w", InstanceID: "i-1", Type: "worker", Total: oneCPU}, Activity: events.Idle, IdleFor: time.Hour,
			})
		})
		pass(10 * time.Minute)
		if refusal := r.state(t).NodeOfInstance("i-1").Refusal; refusal == nil || refusal.Message != "in use by [secret]" {
			t.Errorf("the refusal is %+v", refusal)
		}
	})
}

func TestAnOutageHasItsLatestCause(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		causeAfter := func(refusal func() error) string {
			r.set(func() { r.refusal = refusal })
			pass(time.Minute)
			return r.state(t).Cluster().Ray.Problem.Message
		}
		causeAfter(func() error { return errors.New("connection reset") })
		if got := causeAfter(func() error { return errors.New("it hung up") }); got != "it hung up" {
			t.Errorf("the cause is %q", got)
		}
		if got := causeAfter(func() error { return fmt.Errorf("request %d failed", time.Now().UnixNano()) }); got != "it hung up" {
			t.Errorf("a message that never repeats was logged: %q", got)
		}
	})
}

func TestRaysVersionAndFailingCallsAreFacts(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		status := func() projections.Status { return projections.StatusOf(r.state(t)) }
		r.set(func() {
			r.view.Version = "2.61.0"
			r.view.Failing = []events.FailingCall{{Call: "GcsPublish", Error: "no answer"}}
		})
		r.submit()
		pass(time.Minute)
		got := status()
		if r.launch.RayVersion != "2.61.0" || got.RayVersion != "2.61.0" || !slices.Contains(got.Notes, "the head runs Ray 2.61.0; tidelog is tested with 2.37 to 2.54") {
			t.Errorf("the launch was for Ray %q, and the status is:\n%s", r.launch.RayVersion, got)
		}
		if len(got.Problems) != 1 || got.Findings[0].Code != "ray_call_fails" || got.Findings[0].Cause != "GcsPublish: no answer" {
			t.Errorf("a failing call shows as:\n%s", got)
		}
		r.set(func() { r.view.Version, r.view.Failing = "2.54.1", nil })
		pass(time.Second)
		if got := status(); len(got.Problems)+len(got.Notes) > 0 {
			t.Errorf("a tested Ray whose calls work shows as:\n%s", got)
		}
	})
}
