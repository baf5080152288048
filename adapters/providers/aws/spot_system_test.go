//go:build system

package aws_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// TestTheDaemonWithSpotWorkers runs against the stand-in in memory, as moto has neither notices nor prices.
func TestTheDaemonWithSpotWorkers(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	fake := &ec2test.Fake{}
	a := newAccount(t, fake)
	fake.AddSpotPrices(ec2test.SpotPrice{InstanceType: "m5.large", Zone: ec2test.Region + "a", Price: "0.0375", Changed: time.Now()})
	a.Inject(func(call ec2test.Call) ec2test.Fault {
		switch call.Action {
		case "GetProducts":
			return ec2test.Fault{Code: "AccessDeniedException", Message: "The role is not authorized."}
		case "DescribeInstanceTypes":
			return ec2test.Fault{Body: `<r><instanceTypeSet><item><instanceType>m5.large</instanceType>
				<vCpuInfo><defaultVCpus>2</defaultVCpus></vCpuInfo></item></instanceTypeSet></r>`}
		}
		return ec2test.Fault{}
	})
	daemon, gcs := a.startDaemon("min_workers: 1, max_workers: 1, node_config: " + spot)
	query := func(args ...string) string {
		return testbed.Tidelog(t, append(args, "--from", daemon.Options.DataDir)...)
	}
	join := func(id string) {
		cpus := map[string]float64{"CPU": 2}
		gcs.SetNode(fakegcs.Node{InstanceID: id, IP: a.instance(id).IP, Type: "worker", Total: cpus, InUse: cpus})
		var node testbed.Node
		testbed.Wait(t, "the worker to join", func() bool { daemon.Query(t, &node, "why", id); return node.State == "running" })
	}

	t.Log("The spot price is logged, and the daemon says what the head's price needs.")
	daemon.WaitFor(t, "allow pricing:GetProducts")
	testbed.Wait(t, "the price", func() bool { return strings.Contains(query("log", "--json"), "0.0375") })
	first := a.waitForRunning(1)[0]
	join(first)

	t.Log("A notice has the worker drained, and replaced at max_workers while it runs.")
	given := soon()
	fake.SetSpotStatus(first, ec2test.SpotRequest{Code: "instance-terminated-no-capacity", Updated: given})
	second := a.waitForRunning(2)[1]
	if drains := gcs.Drains(); len(drains) != 1 || drains[0].DeadlineMs != given.Add(2*time.Minute).UnixMilli() {
		t.Errorf("for a notice at %d Ray got the drains %v", given.UnixMilli(), drains)
	}
	join(second)
	fake.Edit(first, func(each *ec2test.Instance) { each.State, each.Reason = "terminated", "Server.SpotInstanceTermination" })
	var node testbed.Node
	testbed.Wait(t, "its end", func() bool { daemon.Query(t, &node, "why", first); return node.State == "terminated" })
	a.waitForRunning(1)
	if ended := len(a.Calls("TerminateInstances")); node.Reason != "interrupted" || ended > 0 {
		t.Errorf("it ended as %+v, after %d calls to terminate", node, ended)
	}

	t.Log("Without the permission for notices, listings go on.")
	a.Fail(spotRequests, -1, unauthorized)
	daemon.WaitFor(t, "allow ec2:"+spotRequests)
	a.letDaemonRun()
	query("replay", "--verify")
}
