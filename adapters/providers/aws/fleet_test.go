package aws_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/events"
)

func TestStatesAndReasons(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	id := a.launch(request(1))[0]
	for _, each := range []struct {
		state, reason string
		want          events.InstanceState
		class         events.ProblemClass
		preempted     bool
	}{
		{"pending", "", events.InstancePending, "", false},
		{"running", "Server.SpotInstanceShutdown", events.InstanceRunning, "", false},
		{"stopping", "Client.UserInitiatedShutdown", events.InstanceGone, "", false},
		{"shutting-down", "Server.SpotInstanceTermination", events.InstanceGone, events.ProblemCapacity, true},
		{"stopped", "Server.SpotInstanceShutdown", events.InstanceGone, events.ProblemCapacity, true},
		{"terminated", "Client.VolumeLimitExceeded", events.InstanceGone, events.ProblemQuota, false},
		{"terminated", "Client.InternalError", events.InstanceGone, events.ProblemConfig, false},
	} {
		cloud.Edit(id, func(i *ec2test.Instance) { i.State, i.Reason = each.state, each.reason })
		if got := a.list()[id]; got.State != each.want || got.Problem.Class != each.class || got.Preempted != each.preempted || got.IP == "" || got.StartedMS == 0 {
			t.Errorf("%s for %q is listed as %+v", each.state, each.reason, got)
		}
	}
}

func TestAnEndIsDatedByEC2sReason(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	id := a.launch(request(1))[0]
	launched := time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)
	ended := launched.Add(5*time.Minute + 9*time.Second).UnixMilli()
	for _, each := range []struct {
		state, transition string
		want              int64
	}{
		{"shutting-down", "User initiated (2026-03-01 14:05:09 GMT)", ended},
		{"terminated", "Service initiated (2026-03-01 14:05:09 GMT)", ended},
		{"stopped", "User initiated (2026-03-01 14:05:09 UTC)", ended},
		{"stopped", "User initiated (2026-02-27 09:00:00 GMT)", 0},
		{"running", "User initiated (2026-03-01 14:05:09 GMT)", 0},
		{"terminated", "Server.InternalError", 0},
		{"terminated", "User initiated (", 0},
		{"terminated", "", 0},
	} {
		cloud.Edit(id, func(i *ec2test.Instance) { i.State, i.Transition, i.Launched = each.state, each.transition, launched })
		if got := a.list()[id].EndedMS; got != each.want {
			t.Errorf("%s for %q ended at %d, want %d", each.state, each.transition, got, each.want)
		}
	}
}

func TestWhatCannotBeStoppedIsTerminated(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	ids := a.launch(request(2))
	cloud.Edit(ids[0], func(i *ec2test.Instance) { i.State = "pending" })
	cloud.Edit(ids[1], func(i *ec2test.Instance) { i.RootDevice = "instance-store" })
	a.terminate(ids...)
	a.expect("terminated", ids...)
}

func TestAnInstanceThatEC2CouldNotStartIsPassedOver(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	parked := a.park(1)
	cloud.Edit(parked[0], func(i *ec2test.Instance) { i.Reason = "Client.InternalError" })
	a.launch(request(1))
	a.expect("stopped", parked...)
}

func TestAPersistentSpotRequestEndsWithItsInstance(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", "{InstanceMarketOptions: {MarketType: spot, SpotOptions: {SpotInstanceType: persistent}}}")
	id := a.launch(request(1))[0]
	a.terminate(id)
	if calls := a.Calls("CancelSpotInstanceRequests"); len(calls) != 1 || calls[0].Form.Get("SpotInstanceRequestId.1") != a.instance(id).SpotRequest {
		t.Errorf("the cancellations were %v", calls)
	}
}

func TestALargeFleetIsPagedAndBatched(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	ids := a.launch(request(250))
	if listed := len(a.list()); listed != 250 {
		t.Errorf("List gave %d instances", listed)
	}
	a.Inject(func(call ec2test.Call) ec2test.Fault { return ec2test.Fault{Drop: call.Form.Has("NextToken")} })
	if listed, err := a.provider.List(t.Context()); err == nil || listed != nil {
		t.Errorf("with a page lost, List gave %d instances and the error %v", len(listed), err)
	}
	a.Inject(nil)

	var updaters errgroup.Group
	for _, id := range ids {
		updaters.Go(func() error {
			return a.provider.SetTags(t.Context(), id, map[string]string{"ray-node-status": "up-to-date"})
		})
	}
	if err := updaters.Wait(); err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(a.Instances(), func(each ec2test.Instance) bool { return each.Tag("ray-node-status") != "up-to-date" }) {
		t.Error("an instance lacks its tag")
	}
	a.terminate(ids...)
	a.expect("stopped", ids...)
	if tagging, stops := len(a.Calls("CreateTags")), len(a.Calls("StopInstances")); tagging > 25 || stops != 3 {
		t.Errorf("250 instances took %d calls to tag and %d to stop", tagging, stops)
	}
}

func TestABurstOfLaunchesIsHeldBackAndListingsAreNot(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("cache_stopped_nodes: false", onDemand)
	for sent := 0; ; sent++ {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := a.provider.Launch(ctx, request(1))
		cancel()
		if refusal, ok := errors.AsType[*events.Problem](err); ok && refusal.Class == events.ProblemThrottled {
			break
		}
		if sent == 100 {
			t.Fatal("100 launches in a row met no limit")
		}
	}
	if len(a.list()) == 0 {
		t.Error("nothing was launched")
	}
}

func TestTagsOutlastThrottlingAndLag(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	id := a.launch(request(1))[0]
	faults := []ec2test.Fault{{Code: "InvalidInstanceID.NotFound"}, {Code: "RequestLimitExceeded", Status: 503}, {}, {Body: "<Nothing/>"}, {}}
	a.Inject(func(ec2test.Call) (next ec2test.Fault) {
		next, faults = faults[0], faults[1:]
		return next
	})
	if err := a.provider.SetTags(t.Context(), id, map[string]string{"ray-node-name": "new", "ray-node-status": ""}); err != nil {
		t.Fatal(err)
	}
	tags, err := a.provider.Tags(t.Context(), id)
	if err != nil || tags["ray-node-name"] != "new" || tags["ray-node-status"] != "" || a.instance(id).Tag("Name") != "new" {
		t.Errorf("got %v (%v)", tags, err)
	}
}

func TestCompleteOutlastsAnOutageAndATypo(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configureTypes("", "typo: {resources: {CPU: 3}, node_config: {InstanceType: m5.lage}}, worker: {resources: {CPU: 0, disk: 1}, node_config: "+onDemand+"}")
	a.Fail("DescribeInstanceTypes", -1, ec2test.Fault{Drop: true})
	config := a.config.Load()
	policy, err := a.provider.Complete(t.Context(), config)
	if got := policy.Type("worker").Resources.String(); err == nil || got != "{disk: 1}" {
		t.Errorf("with EC2 down, got %s and the error %v", got, err)
	}

	a.Inject(func(call ec2test.Call) ec2test.Fault {
		if slices.Contains(ec2test.List(call.Form, "InstanceType"), "m5.lage") {
			return ec2test.Fault{Code: "InvalidInstanceType", Message: "No such type."}
		}
		return ec2test.Fault{Body: `<R><instanceTypeSet><item><instanceType>m5.large</instanceType><vCpuInfo><defaultVCpus>2</defaultVCpus></vCpuInfo>
			<memoryInfo><sizeInMiB>16384</sizeInMiB></memoryInfo></item></instanceTypeSet></R>`}
	})
	for range 2 {
		policy, err = a.provider.Complete(t.Context(), config)
		for name, want := range map[string]string{"head": "{CPU: 2}", "worker": "{disk: 1, memory: 12025908428}", "typo": "{CPU: 3}"} {
			if got := policy.Type(name).Resources.String(); got != want {
				t.Errorf("%s has %s, want %s", name, got, want)
			}
		}
		if err == nil || !strings.Contains(err.Error(), `"typo"`) || strings.Contains(err.Error(), `"worker"`) {
			t.Errorf("got the error %v", err)
		}
		// What was learnt survives the next outage.
		a.Fail("DescribeInstanceTypes", -1, ec2test.Fault{Drop: true})
	}
	if got := config.Policy.Type("head").Resources; got != nil {
		t.Errorf("the shared config was changed to %s", got)
	}
}

func TestASliceOfAGPUIsOneGPU(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", "{InstanceType: g6f.large}")
	a.Fail("DescribeInstanceTypes", -1, ec2test.Fault{Body: `<R><instanceTypeSet><item><instanceType>g6f.large</instanceType>
		<gpuInfo><gpus><item><name>L4</name><count>0</count><logicalGpuCount>1</logicalGpuCount></item></gpus></gpuInfo></item></instanceTypeSet></R>`})
	policy, _ := a.provider.Complete(t.Context(), a.config.Load())
	if got := policy.Type("worker").Resources.String(); got != "{GPU: 1, accelerator_type:L4: 1}" {
		t.Errorf("got %s", got)
	}
}
