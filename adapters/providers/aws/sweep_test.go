package aws_test

import (
	"maps"
	"net/url"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/events"
)

const (
	edited    = "{InstanceType: m5.xlarge, ImageId: " + image + "}"
	protected = "{InstanceType: m5.large, ImageId: " + image + ", DisableApiTermination: true}"
)

func (a *account) plantStopped(kind, nodeType, hash string, tags ...string) string {
	id := a.plant(append(tags, "ray-node-type", kind, "ray-user-node-type", nodeType, "ray-launch-config", hash)...)
	a.Do("StopInstances", url.Values{"InstanceId.1": {id}}, nil)
	return id
}

func (a *account) sweep(ids ...string) []string {
	a.t.Helper()
	terminated, err := a.provider.Sweep(a.t.Context(), ids)
	if err != nil {
		a.t.Fatalf("Sweep: %v", err)
	}
	return terminated
}

func (a *account) expectProspect(id string, want events.Prospect) {
	a.t.Helper()
	if got := a.list()[id].Stopped; got != want {
		a.t.Errorf("%s has the prospect %q, want %q", id, got, want)
	}
}

func uselessIsTerminated(_ *testing.T, a *account) {
	old := a.launch(request(2))
	a.configure("", edited)
	current := a.launch(request(1))
	a.terminate(old[0], current[0])
	a.configureTypes("", "renamed: {resources: {}, node_config: "+onDemand+"}")
	a.terminate(old[1])
	a.expect("terminated", old...)
	a.expect("stopped", current...)
}

// Moto does not protect an instance that is launched so.
func TestAProtectedWorkerIsStoppedInstead(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", protected)
	old := a.launch(request(1))
	a.configure("", edited)
	a.terminate(old...)
	a.expectProspect(old[0], events.ProspectOutdated)
	_, err := a.provider.Sweep(t.Context(), old)
	if got := problem(t, err, events.ProblemDenied); got.Code != "OperationNotPermitted" {
		t.Errorf("got %+v", got)
	}
	a.expect("stopped", old...)
}

func sweepOnlyUseless(t *testing.T, a *account) {
	hash := a.config.Load().Type("worker").LaunchHash
	useless := map[string]events.Prospect{
		a.plantStopped("worker", "worker", "old"):      events.ProspectOutdated,
		a.plantStopped("worker", "other", hash.SHA256): events.ProspectTypeGone,
	}
	spared := map[string]events.Prospect{
		a.plantStopped("worker", "worker", hash.SHA256): events.ProspectReusable,
		a.plantStopped("worker", "worker", hash.SHA1):   events.ProspectReusable,
		a.plantStopped("head", "head", "old"):           "",
		a.plantStopped("unmanaged", "worker", "old"):    "",
	}
	running := a.plant("ray-node-type", "worker", "ray-user-node-type", "other")
	other := newCluster(t, a.Layer)
	theirs := other.plantStopped("worker", "other", "old")
	all := []string{running, theirs, "i-0123456789abcdef0"}
	for _, prospects := range []map[string]events.Prospect{useless, spared} {
		for id, want := range prospects {
			a.expectProspect(id, want)
			all = append(all, id)
		}
	}
	a.expect("terminated", a.sweep(all...)...)
	a.expect("terminated", slices.Collect(maps.Keys(useless))...)
	a.expect("stopped", slices.Collect(maps.Keys(spared))...)
	a.expect("running", running)
	other.expect("stopped", theirs)
}

func sweepSpares(_ *testing.T, a *account) {
	parked := a.park(2)
	a.configure("cache_stopped_nodes: false", onDemand)
	a.expectProspect(parked[0], events.ProspectReuseOff)
	a.configure("", onDemand)
	a.sweep(parked...)
	a.expect("stopped", parked...)

	// A read that lags shows a restarted instance as stopped.
	a.Freeze()
	a.launch(request(1))
	a.configure("", edited)
	a.sweep(parked...)
	a.expect("running", parked[0])
	a.expect("terminated", parked[1])
}

func TestASpotInstanceThatEC2StoppedIsSweptWithItsRequest(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	a.configure("", "{InstanceMarketOptions: {MarketType: spot, SpotOptions: {SpotInstanceType: persistent}}}")
	ids := a.launch(request(2))
	cloud.Edit(ids[0], func(i *ec2test.Instance) { i.State, i.Reason = "stopped", "Server.SpotInstanceShutdown" })
	a.expectProspect(ids[0], events.ProspectSpot)
	a.configure("", onDemand)

	a.Fail("CancelSpotInstanceRequests", -1, ec2test.Fault{Status: 403, Code: "UnauthorizedOperation"})
	_, err := a.provider.Sweep(t.Context(), ids)
	problem(t, err, events.ProblemDenied)
	// The request of the one that runs may well be for one time.
	a.terminate(ids[1])
	a.expect("terminated", ids[1])
	a.Inject(nil)
	a.sweep(ids...)
	a.expect("terminated", ids...)
	if calls := a.Calls("CancelSpotInstanceRequests"); len(calls) != 3 {
		t.Errorf("the cancellations were %v", calls)
	}
}

func TestAnAbandonedClaimIsCountedAndABrokenInstanceSwept(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	hash := a.config.Load().Type("worker").LaunchHash.SHA256
	id := a.plantStopped("worker", "worker", hash, "ray-node-status", "uninitialized", "tidelog-restarted-at", "2020-01-01T00:00:00Z")
	a.expectProspect(id, events.ProspectReusable)
	cloud.Edit(id, func(i *ec2test.Instance) { i.Reason = "Client.InternalError" })
	a.expectProspect(id, events.ProspectBroken)
	a.sweep(id)
	a.expect("terminated", id)
}

func TestOneProtectedWorkerDoesNotHoldBackTheRestOfASweep(t *testing.T) {
	cloud := &ec2test.Fake{}
	a := newAccount(t, cloud)
	parked := a.park(5)
	cloud.Edit(parked[1], func(i *ec2test.Instance) { i.Protected = true })
	a.configure("", edited)
	terminated, err := a.provider.Sweep(t.Context(), parked)
	problem(t, err, events.ProblemDenied)
	others := slices.Delete(slices.Clone(parked), 1, 2)
	if !slices.Equal(terminated, others) {
		t.Errorf("it reports %v as terminated, want %v", terminated, others)
	}
	a.expect("terminated", others...)
	a.expect("stopped", parked[1])
}

func TestAListedConditionForetellsTheProspectAfterAnEdit(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	id := a.plantStopped("worker", "worker", a.config.Load().Type("worker").LaunchHash.SHA1)
	listed := a.list()[id]
	for want, edit := range map[events.Prospect]func(){
		events.ProspectReusable: func() { a.configure("", onDemand) },
		events.ProspectOutdated: func() { a.configure("", edited) },
		events.ProspectReuseOff: func() { a.configure("cache_stopped_nodes: false", onDemand) },
		events.ProspectTypeGone: func() { a.configureTypes("", "renamed: {resources: {}, node_config: "+onDemand+"}") },
	} {
		edit()
		a.expectProspect(id, want)
		if got := a.config.Load().Policy.ProspectOf(listed.Type, listed.Condition); got != want {
			t.Errorf("it foretells %q, want %q", got, want)
		}
	}
}
