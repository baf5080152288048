package aws_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestBehaviourInMemory(t *testing.T) {
	checkBehaviour(t, func() http.Handler { return &ec2test.Fake{} })
}

// checkBehaviour holds the cases that run both in memory and against moto.
func checkBehaviour(t *testing.T, backend func() http.Handler) {
	for _, reuse := range []bool{true, false} {
		t.Run(fmt.Sprint("contract with reuse ", reuse), func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Fixture {
				a := newAccount(t, backend())
				a.configure(fmt.Sprint("cache_stopped_nodes: ", reuse), onDemand)
				if reuse {
					a.park(1)
				}
				return providertest.Fixture{New: a.restart, Other: newCluster(t, a.Layer).restart, Type: "worker", UnknownID: "i-0123456789abcdef0", Lag: a.Freeze}
			})
		})
	}
	t.Run("a crash at any call", func(t *testing.T) { crashAtAnyCall(t, backend) })
	for _, each := range []struct {
		name  string
		check func(*testing.T, *account)
	}{
		{"a short grant is no error and its repeat adds nothing", shortGrant},
		{"a whole launch gets all or none", allOrNone},
		{"a whole launch reuses stopped instances only if they are enough", wholeReuse},
		{"a whole launch whose reply is lost is settled by the token", wholeLostReply},
		{"a lost reply with stale reads is settled by the token", lostReply},
		{"a lost reply and an edited config wait for the reads", lostReplyThenEdit},
		{"a repeat waits for reads that would hide a restart", laggingRestart},
		{"stopped instances are reused before fresh ones", reuse},
		{"only matching stopped instances are reused", reuseOnlyMatching},
		{"a refused start falls back to a fresh launch", refusedStart},
		{"restarted instances are a short grant when fresh ones are refused", refusedRest},
		{"stopped instances that a quota refuses serve the smaller launch", startAboveQuota},
		{"a claim holds for its launch, but not for ever", abandonedClaim},
		{"an instance that fails twice is not kept", failsTwice},
		{"an instance is not reused while its stop is in doubt", stopInDoubt},
		{"a worker that cannot be reused is terminated", uselessIsTerminated},
		{"only this cluster's useless stopped workers are swept", sweepOnlyUseless},
		{"a sweep spares what has become useful", sweepSpares},
		{"spot instances are terminated", spotIsTerminated},
		{"only workers are touched", onlyWorkers},
		{"nothing is launched once the head is gone", headGone},
		{"an instance that reads lack is not taken for terminated", terminateUnseen},
		{"a new process ends an instance that its first read lacks", terminateUnseenAfterRestart},
		{"a new process does not reuse what the last one has just started", reuseAfterRestart},
	} {
		t.Run(each.name, func(t *testing.T) { each.check(t, newAccount(t, backend())) })
	}
}

// crashAtAnyCall cuts a launch off before and after each of its calls, and has a new process repeat it.
func crashAtAnyCall(t *testing.T, backend func() http.Handler) {
	for _, startRefused := range []bool{false, true} {
		for cut, finished := 0, false; !finished; cut++ {
			t.Run(fmt.Sprintf("start refused %t, call %d, took effect %t", startRefused, cut/2, cut%2 == 1), func(t *testing.T) {
				finished = true
				a := newAccount(t, backend())
				a.park(2)
				ordinary := func(call ec2test.Call) ec2test.Fault {
					if startRefused && call.Action == "StartInstances" {
						return soldOut
					}
					return ec2test.Fault{}
				}
				calls := 0
				a.Inject(func(call ec2test.Call) ec2test.Fault {
					if calls++; calls <= cut/2 {
						return ordinary(call)
					}
					return ec2test.Fault{Drop: true, TakesEffect: calls == cut/2+1 && cut%2 == 1 && ordinary(call).Code == ""}
				})
				first := request(3)
				if _, err := a.provider.Launch(t.Context(), first); err != nil {
					problem(t, err, events.ProblemUnknown)
					finished = false
				}
				a.Inject(ordinary)
				a.restart()
				for _, each := range a.list() {
					if each.Launch == first.ID && each.State == events.InstanceGone {
						t.Errorf("List shows %s as gone before the launch has started it", each.ID)
					}
				}
				granted := a.launch(repeatOf(first))
				if len(granted) != 3 || len(a.inState("stopped")) != map[bool]int{true: 2}[startRefused] {
					t.Errorf("the repeat gave %v and left %v stopped", granted, a.inState("stopped"))
				}
				a.expect("running", granted...)
			})
		}
	}
}

var (
	soldOut  = ec2test.Fault{Code: "InsufficientInstanceCapacity", Message: "We currently do not have sufficient capacity.", Status: 500}
	lostCall = ec2test.Fault{Drop: true, TakesEffect: true}
)

func shortGrant(t *testing.T, a *account) {
	a.Fail("RunInstances", 1, ec2test.Fault{Grant: 3})
	first := request(10)
	granted := a.launch(first)
	a.restart()
	if again := a.launch(repeatOf(first)); len(granted) != 3 || !slices.Equal(again, granted) {
		t.Errorf("got %v and then %v, want the same three", granted, again)
	}
	a.expect("running", granted...)
}

func whole(count int) dispatch.LaunchRequest {
	launch := request(count)
	launch.Whole = true
	return launch
}

func allOrNone(_ *testing.T, a *account) {
	a.Fail("RunInstances", -1, ec2test.Fault{Grant: 6})
	a.failToLaunch(whole(8), events.ProblemCapacity)
	a.expect("running")
	a.expect("running", a.launch(whole(6))...)
}

func wholeReuse(_ *testing.T, a *account) {
	parked := a.park(2)
	a.Fail("RunInstances", -1, soldOut)
	a.failToLaunch(whole(3), events.ProblemCapacity)
	a.expect("stopped", parked...)
	a.launch(whole(2))
	a.expect("running", parked...)
}

func wholeLostReply(t *testing.T, a *account) {
	parked := a.park(1)
	a.Freeze()
	a.Fail("RunInstances", 1, lostCall)
	first := whole(3)
	a.failToLaunch(first, events.ProblemUnknown)
	a.restart()
	granted := a.launch(repeatOf(first))
	if len(granted) != 3 {
		t.Errorf("the repeat gave %v", granted)
	}
	a.expect("running", granted...)
	a.expect("stopped", parked...)
}

func lostReply(t *testing.T, a *account) {
	a.Freeze()
	a.Fail("RunInstances", 1, lostCall)
	first := request(2)
	a.failToLaunch(first, events.ProblemUnknown)
	if calls := len(a.Calls("RunInstances")); calls != 1 {
		t.Errorf("one Launch made %d attempts", calls)
	}
	a.restart()
	a.expect("running", a.launch(repeatOf(first))...)
}

func lostReplyThenEdit(_ *testing.T, a *account) {
	thaw := a.Freeze()
	a.Fail("RunInstances", 1, lostCall)
	first := request(2)
	a.failToLaunch(first, events.ProblemUnknown)
	a.configure("", spot)
	a.failToLaunch(repeatOf(first), events.ProblemUnknown)
	thaw()
	a.configureTypes("", "renamed: {resources: {}, node_config: "+spot+"}")
	a.expect("running", a.launch(repeatOf(first))...)
}

func laggingRestart(t *testing.T, a *account) {
	parked := a.park(1)
	thaw := a.Freeze()
	a.Fail("StartInstances", 1, lostCall)
	first := request(1)
	a.failToLaunch(first, events.ProblemUnknown)
	// With reuse turned off, only the claim can tell the repeat that it has an instance.
	a.configure("cache_stopped_nodes: false", onDemand)
	a.restartBehind(thaw)
	if granted := a.launch(repeatOf(first)); !slices.Equal(granted, parked) {
		t.Errorf("the repeat gave %v, want %v", granted, parked)
	}
	a.expect("running", parked...)
}

func reuse(t *testing.T, a *account) {
	old := a.launch(request(1))[0]
	if err := a.provider.SetTags(t.Context(), old, map[string]string{"ray-node-status": "up-to-date", "ray-runtime-config": "hash"}); err != nil {
		t.Fatal(err)
	}
	a.terminate(old)
	if got := a.list()[old]; got.State != events.InstanceGone || got.Problem != (events.Problem{}) {
		t.Errorf("the stopped instance is listed as %+v", got)
	}
	thaw := a.Freeze()
	second := request(2)
	granted := a.launch(second)
	if got, listed := a.list()[old]; listed {
		t.Errorf("a stale listing shows the restarted instance as %+v", got)
	}
	third := a.launch(request(1))
	thaw()
	a.expect("running", append(third, granted...)...)
	tags, err := a.provider.Tags(t.Context(), old)
	if got := a.list()[old]; err != nil || got.Launch != second.ID || got.SetUp || tags["ray-runtime-config"] != "hash" {
		t.Errorf("the reused instance is %+v with the tags %v (%v)", got, tags, err)
	}
}

func reuseOnlyMatching(_ *testing.T, a *account) {
	hash := a.config.Load().Type("worker").LaunchHash.SHA256
	stopped := []string{
		a.plant("ray-node-type", "head", "ray-user-node-type", "worker", "ray-launch-config", hash),
		a.plant("ray-node-type", "worker", "ray-user-node-type", "other", "ray-launch-config", hash),
		a.plant("ray-node-type", "worker", "ray-user-node-type", "worker", "ray-launch-config", "old"),
	}
	fromRay := a.plant("ray-node-type", "worker", "ray-user-node-type", "worker", "ray-launch-config", hash)
	for _, id := range append(stopped, fromRay) {
		a.Do("StopInstances", url.Values{"InstanceId.1": {id}}, nil)
	}
	other := newCluster(a.t, a.Layer)
	theirs := other.park(1)
	a.launch(request(4))
	a.expect("stopped", stopped...)
	other.expect("stopped", theirs...)
}

func refusedStart(t *testing.T, a *account) {
	parked := a.park(2)
	partial := soldOut
	partial.TakesEffect = true
	a.Fail("StartInstances", 1, partial)
	granted := a.launch(request(2))
	a.expect("stopped", parked...)
	a.expect("running", granted...)
	a.restart()
	if later := a.launch(request(2)); len(granted) != 2 || !slices.Equal(later, parked) {
		t.Errorf("got %v and then %v, want two fresh ones and then %v", granted, later, parked)
	}
}

func refusedRest(t *testing.T, a *account) {
	parked := a.park(1)
	a.Fail("RunInstances", -1, soldOut)
	if granted := a.launch(request(3)); !slices.Equal(granted, parked) {
		t.Errorf("got %v, want %v", granted, parked)
	}
	a.failToLaunch(request(2), events.ProblemCapacity)
}

func startAboveQuota(t *testing.T, a *account) {
	parked := a.park(4)
	quota := ec2test.Fault{Quota: a.Running() + 2}
	a.Inject(func(ec2test.Call) ec2test.Fault { return quota })
	if got := a.failToLaunch(request(4), events.ProblemQuota); !got.TooMany {
		t.Errorf("got %+v", got)
	}
	a.launch(request(2))
	a.expect("running", parked[:2]...)
	a.expect("stopped", parked[2:]...)
}

// Moto takes every market for spot.
func TestAMarketThatIsNotSpotReusesItsInstances(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", "{InstanceType: m5.large, ImageId: "+image+", InstanceMarketOptions: {MarketType: capacity-block}}")
	parked := a.park(1)
	a.launch(request(1))
	a.expect("running", parked...)
}

func abandonedClaim(_ *testing.T, a *account) {
	parked := a.park(1)
	a.Fail("StartInstances", 1, ec2test.Fault{Drop: true})
	a.failToLaunch(request(1), events.ProblemUnknown)
	a.restart()
	a.launch(request(1))
	a.expect("stopped", parked...)
	a.Do("CreateTags", url.Values{"ResourceId.1": parked, "Tag.1.Key": {"tidelog-restarted-at"}, "Tag.1.Value": {"2020-01-01T00:00:00Z"}}, nil)
	a.launch(request(1))
	a.expect("stopped")
}

func failsTwice(_ *testing.T, a *account) {
	parked := a.park(1)
	a.terminate(a.launch(request(1))...)
	a.expect("terminated", parked...)
}

func stopInDoubt(_ *testing.T, a *account) {
	old := a.launch(request(1))
	a.Fail("StopInstances", 1, lostCall)
	problem(a.t, a.provider.Terminate(a.t.Context(), old), events.ProblemUnknown)
	fresh := a.launch(request(1))
	a.terminate(old...)
	a.expect("running", fresh...)
}

func spotIsTerminated(_ *testing.T, a *account) {
	a.configure("", spot)
	cheap := a.launch(request(1))
	a.configure("", onDemand)
	steady := a.launch(request(1))
	a.terminate(steady[0], cheap[0])
	a.expect("stopped", steady...)
	a.expect("terminated", cheap...)
}

func onlyWorkers(t *testing.T, a *account) {
	roles := map[string]events.Role{
		a.plant("ray-node-type", "head"):      events.RoleHead,
		a.plant("ray-node-type", "unmanaged"): events.RoleUnmanaged,
		a.plant():                             events.RoleUnmanaged,
	}
	listed := a.list()
	for id, role := range roles {
		if listed[id].Role != role {
			t.Errorf("%s is listed as %+v, want the role %s", id, listed[id], role)
		}
		problem(t, a.provider.Terminate(t.Context(), []string{id}), events.ProblemConfig)
		problem(t, a.provider.SetTags(t.Context(), id, map[string]string{"a": "b"}), events.ProblemConfig)
	}
	theirs := newCluster(t, a.Layer).plant("ray-node-type", "worker")
	problem(t, a.provider.SetTags(t.Context(), theirs, map[string]string{"a": "b"}), events.ProblemConfig)
	a.expect("running", slices.Collect(maps.Keys(roles))...)
	if calls := a.Calls("CreateTags"); len(calls) > 0 {
		t.Errorf("tags were written: %v", calls)
	}
}

func headGone(t *testing.T, a *account) {
	head := url.Values{"InstanceId.1": {a.plant("ray-node-type", "head")}}
	a.list()
	a.Do("StopInstances", head, nil)
	a.list()
	if got := a.failToLaunch(request(1), events.ProblemConfig); got.Code != "HeadGone" {
		t.Errorf("got %+v", got)
	}
	a.expect("running")
	a.Do("StartInstances", head, nil)
	a.list()
	a.launch(request(1))
}

func terminateUnseen(t *testing.T, a *account) {
	thaw := a.Freeze()
	granted := a.launch(request(1))
	problem(t, a.provider.Terminate(t.Context(), granted), events.ProblemUnknown)
	thaw()
	a.terminate(granted...)
	a.expect("running")
}

func terminateUnseenAfterRestart(_ *testing.T, a *account) {
	thaw := a.Freeze()
	granted := a.launch(request(1))
	a.restartBehind(thaw)
	a.terminate(granted...)
	a.expect("running")
}

func reuseAfterRestart(_ *testing.T, a *account) {
	a.park(1)
	thaw := a.Freeze()
	first := a.launch(request(1))
	a.restartBehind(thaw)
	a.expect("running", append(first, a.launch(request(1))...)...)
}
