package aws_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const spotRequests = "DescribeSpotInstanceRequests"

var unauthorized = ec2test.Fault{Status: 403, Code: "UnauthorizedOperation", Message: "You are not authorized."}

func spotAccount(t *testing.T, workers int) (*account, *ec2test.Fake, []string) {
	fake := &ec2test.Fake{}
	a := newAccount(t, fake)
	a.configure("", spot)
	return a, fake, a.launch(request(workers))
}

// soon is a time after the launches so far, in the whole seconds that EC2 gives.
func soon() time.Time { return time.Now().Add(time.Second).Truncate(time.Second) }

// expectDeadline takes the zero time for no notice.
func (a *account) expectDeadline(id string, want time.Time) {
	a.t.Helper()
	got, notice, deadline := a.list()[id], events.NoticeSpot, want.UnixMilli()
	if want.IsZero() {
		notice, deadline = "", 0
	}
	if got.State != events.InstanceRunning || got.Notice != notice || got.DeadlineMS != deadline {
		a.t.Errorf("the listing has %+v, want it running with the notice %q for %d", got, notice, deadline)
	}
}

func TestWhichStatusesAreANotice(t *testing.T) {
	given := soon()
	end := given.Add(2 * time.Minute)
	for name, c := range map[string]struct {
		status   ec2test.SpotRequest
		deadline time.Time
	}{
		"marked for termination":  {ec2test.SpotRequest{Code: "marked-for-termination"}, end},
		"marked for a stop":       {ec2test.SpotRequest{Code: "marked-for-stop"}, end},
		"terminated, yet running": {ec2test.SpotRequest{Code: "instance-terminated-no-capacity"}, end},
		"an experiment":           {ec2test.SpotRequest{Code: "instance-terminated-by-experiment"}, end},
		"hibernation":             {ec2test.SpotRequest{Code: "marked-for-stop", Behaviour: "hibernate"}, given},
		"fulfilled":               {status: ec2test.SpotRequest{Code: "fulfilled"}},
		"a cancelled request":     {status: ec2test.SpotRequest{Code: "request-canceled-and-instance-running"}},
		"another instance":        {status: ec2test.SpotRequest{Code: "marked-for-termination", Instance: "i-earlier"}},
		"an earlier run":          {status: ec2test.SpotRequest{Code: "marked-for-stop", Updated: given.Add(-time.Hour)}},
	} {
		t.Run(name, func(t *testing.T) {
			a, fake, ids := spotAccount(t, 2)
			if c.status.Updated.IsZero() {
				c.status.Updated = given
				fake.Edit(ids[0], func(each *ec2test.Instance) { each.Launched = given.Add(-time.Minute) })
			}
			fake.SetSpotStatus(ids[0], c.status)
			a.expectDeadline(ids[0], c.deadline)
			a.expectDeadline(ids[1], time.Time{})
		})
	}
}

func TestADeadlineStandsUntilTheInstanceEnds(t *testing.T) {
	a, fake, ids := spotAccount(t, 1)
	id, given := ids[0], soon()
	end := given.Add(2 * time.Minute)
	fake.SetSpotStatus(id, ec2test.SpotRequest{Code: "marked-for-termination", Updated: given})
	a.expectDeadline(id, end)
	a.restart()
	a.expectDeadline(id, end)
	fake.SetSpotStatus(id, ec2test.SpotRequest{Code: "instance-terminated-by-price", Updated: given.Add(time.Minute)})
	a.expectDeadline(id, end)
	a.Fail(spotRequests, 1, ec2test.Fault{Drop: true})
	a.expectDeadline(id, end)
	if len(a.warnings) > 0 {
		t.Errorf("one lost reply gave the warnings %q", a.warnings)
	}

	t.Log("It is stopped and started again between two listings.")
	fake.Edit(id, func(each *ec2test.Instance) { each.Launched = given.Add(time.Hour) })
	a.expectDeadline(id, time.Time{})

	fake.Edit(id, func(each *ec2test.Instance) { each.State, each.Reason = "terminated", "Server.SpotInstanceTermination" })
	if got := a.list()[id]; !got.Preempted || got.Notice != "" {
		t.Errorf("it ended as %+v", got)
	}
}

func TestOnlyRunningSpotWorkersAreAskedAbout(t *testing.T) {
	a, fake, ids := spotAccount(t, 1)
	a.terminate(ids...)
	a.configure("", onDemand)
	a.launch(request(1))
	fake.Edit(a.plant("ray-node-type", "head"), func(each *ec2test.Instance) { each.SpotRequest = "sir-head" })
	a.list()
	if calls := a.Calls(spotRequests); len(calls) > 0 {
		t.Errorf("a cluster without a spot worker made %v", calls)
	}
}

func TestNoticesForALargeFleet(t *testing.T) {
	a, fake, ids := spotAccount(t, 500)
	a.list()
	if calls := len(a.Calls(spotRequests)); calls != 1 {
		t.Errorf("a quiet fleet took %d calls", calls)
	}
	other := newCluster(t, a.Layer)
	other.configure("", spot)
	for _, id := range append(other.launch(request(5)), ids[:90]...) {
		fake.SetSpotStatus(id, ec2test.SpotRequest{Code: "marked-for-termination", Updated: soon()})
	}
	listed := a.list()
	for i, id := range ids {
		if noticed := listed[id].Notice != ""; noticed != (i < 90) {
			t.Fatalf("worker %d is listed as %+v", i, listed[id])
		}
	}
}

func TestNoticesThatCannotBeReadAreWarnedOfOnce(t *testing.T) {
	for words, fault := range map[string]ec2test.Fault{
		"allow ec2:" + spotRequests: unauthorized,
		"RequestLimitExceeded":      {Status: 503, Code: "RequestLimitExceeded"},
	} {
		a, fake, ids := spotAccount(t, 1)
		a.Fail(spotRequests, 3, fault)
		fake.SetSpotStatus(ids[0], ec2test.SpotRequest{Code: "marked-for-stop", Updated: soon()})
		testbed.Wait(t, "the notice", func() bool { return a.list()[ids[0]].Notice != "" })
		if len(a.warnings) != 2 || !strings.Contains(a.warnings[0], words) || !strings.Contains(a.warnings[1], "again") {
			t.Errorf("the warnings are %q, want one with %q and one of its end", a.warnings, words)
		}
		if fault == unauthorized && len(a.Calls("DescribeInstances")) <= len(a.Calls(spotRequests)) {
			t.Error("the denied call was repeated with each listing")
		}
	}
}
