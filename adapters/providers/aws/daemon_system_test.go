//go:build system

package aws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// TestDaemonUnderFaults runs the built daemon against moto. No worker has to join, so Ray is a stand-in.
func TestDaemonUnderFaults(t *testing.T) {
	testbed.Need(t, "moto_server")
	if !testbed.Isolate(t) {
		return
	}
	_, moto := ec2test.StartMoto(t, "127.0.0.1")
	for name, check := range map[string]func(*testing.T, *account){
		"refused credentials":      refusedCredentials,
		"a missing permission":     refusedLaunch(ec2test.Fault{Status: 403, Code: "UnauthorizedOperation", Message: "You are not authorized to perform this operation."}, "allow ec2:RunInstances"),
		"a bad AMI":                refusedLaunch(ec2test.Fault{Code: "InvalidAMIID.NotFound", Message: "The image id '[" + image + "]' does not exist"}, "set ImageId"),
		"a sold-out subnet":        soldOutSubnet,
		"a quota and a bad subnet": quotaAndBadSubnet,
		"a grant taken back":       grantTakenBack,
		"a new image":              newImage,
		"an archive in the region": archiveInRegion,
		"a crash in a launch":      crashInLaunch,
		"a previewed edit":         previewedEdit,
		"a preempted worker":       preemptedWorker,
		"a missed restart of Ray":  missedRestart,
	} {
		t.Run(name, func(t *testing.T) { check(t, newAccount(t, moto)) })
	}
}

// startDaemon gives the one worker type these keys, and no resources.
func (a *account) startDaemon(worker string, flags ...string) (*testbed.Daemon, *fakegcs.Server) {
	return a.startDaemonWithBackoff(600, worker, flags...)
}

func (a *account) startDaemonWithBackoff(seconds int, worker string, flags ...string) (*testbed.Daemon, *fakegcs.Server) {
	gcs := fakegcs.Start(a.t)
	gcs.SetNode(fakegcs.Node{Head: true})
	config := filepath.Join(a.t.TempDir(), "cluster.yaml")
	write(a.t, config, fmt.Sprintf(`
cluster_name: %s
max_workers: 20
idle_timeout_minutes: %v
provider: {type: aws, region: %s, disable_node_updaters: true, tidelog: {list_interval_s: 0.2, backoff_min_s: %d, vanish_timeout_s: %d}}
head_node_type: head
available_node_types: {head: {resources: {}, node_config: %s}, worker: {resources: {}, %s}}
`, a.cluster, a.patience.Minutes(), ec2test.Region, seconds, int(min(a.patience, 30*time.Second).Seconds()), onDemand, worker))
	return testbed.StartDaemon(a.t, testbed.DaemonOptions{Args: append([]string{config, "--ray-address", gcs.Address}, flags...)}), gcs
}

func (a *account) waitForStatus(daemon *testbed.Daemon, texts ...string) {
	a.t.Helper()
	var status string
	defer func() { a.t.Log(status) }()
	testbed.Wait(a.t, fmt.Sprintf("status to show %q", texts), func() bool {
		status = testbed.Tidelog(a.t, "status", "--from", daemon.Options.DataDir)
		for _, text := range texts {
			if !strings.Contains(status, text) {
				return false
			}
		}
		return true
	})
}

func (a *account) waitForRunning(count int) []string {
	a.t.Helper()
	testbed.Wait(a.t, fmt.Sprint(count, " running instances"), func() bool { return len(a.inState("running")) >= count })
	a.letDaemonRun()
	running := a.inState("running")
	if len(running) != count {
		a.t.Fatalf("%v are running, want %d", running, count)
	}
	return running
}

func (a *account) letDaemonRun() {
	target := len(a.Calls("DescribeInstances")) + 10
	testbed.Wait(a.t, "ten more listings", func() bool { return len(a.Calls("DescribeInstances")) >= target })
}

func expectPersonNeeded(t *testing.T, daemon *testbed.Daemon) {
	t.Helper()
	if output, err := testbed.Try(t, "status", "--check", "--from", daemon.Options.DataDir); err == nil {
		t.Errorf("`status --check` finds nothing wrong:\n%s", output)
	}
}

func refusedCredentials(t *testing.T, a *account) {
	a.Inject(func(ec2test.Call) ec2test.Fault {
		return ec2test.Fault{Status: 401, Code: "AuthFailure", Message: "AWS was not able to validate the provided access credentials"}
	})
	daemon, gcs := a.startDaemon("node_config: " + onDemand)
	gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"CPU": 1})}, Count: 4})
	a.waitForStatus(daemon, "AuthFailure", "not able to validate", "instance profile")
	expectPersonNeeded(t, daemon)
	listings, since := len(a.Calls("DescribeInstances")), time.Now()
	testbed.Wait(t, "two more tries", func() bool { return len(a.Calls("DescribeInstances")) >= listings+2 })
	if took := time.Since(since); took < 500*time.Millisecond {
		t.Errorf("two tries came within %s, which is no back-off", took)
	}
	if calls := a.Calls("RunInstances"); len(calls) > 0 {
		t.Errorf("%d launches were tried without a listing", len(calls))
	}
	// Four CPUs make two workers only if the instance type's resources arrive late too.
	a.Inject(nil)
	a.waitForRunning(2)
}

func refusedLaunch(fault ec2test.Fault, cure string) func(*testing.T, *account) {
	return func(t *testing.T, a *account) {
		a.Fail("RunInstances", -1, fault)
		daemon, _ := a.startDaemon("min_workers: 2, node_config: " + onDemand)
		a.waitForStatus(daemon, fault.Code, fault.Message, cure)
		expectPersonNeeded(t, daemon)
		a.letDaemonRun()
		if calls := len(a.Calls("RunInstances")); calls != 1 {
			t.Errorf("the launch was tried %d times within its back-off", calls)
		}
	}
}

func soldOutSubnet(t *testing.T, a *account) {
	subnets := a.subnets()
	a.Inject(func(call ec2test.Call) ec2test.Fault {
		if call.Form.Get("SubnetId") == subnets[0] {
			return soldOut
		}
		return ec2test.Fault{}
	})
	a.startDaemon(inSubnets(1, subnets[:2]))
	if got := a.instance(a.waitForRunning(1)[0]); got.Subnet != subnets[1] || len(a.Calls("RunInstances")) != 2 {
		t.Errorf("the worker is in %s after %d calls, want the second of %v", got.Subnet, len(a.Calls("RunInstances")), subnets)
	}
}

func inSubnets(workers int, subnets []string) string {
	return fmt.Sprintf("min_workers: %d, node_config: {InstanceType: m5.large, ImageId: %s, SubnetIds: [%s]}", workers, image, strings.Join(subnets, ", "))
}

// The reply to the first call that the quota has room for is lost.
func quotaAndBadSubnet(t *testing.T, a *account) {
	subnets, quota, lost := a.subnets(), a.Running()+6, false
	a.Inject(func(call ec2test.Call) ec2test.Fault {
		switch {
		case call.Form.Get("SubnetId") == subnets[0]:
			return ec2test.Fault{Code: "InvalidSubnetID.NotFound", Message: "The subnet ID does not exist"}
		case call.Form.Get("MaxCount") == "5" && !lost:
			lost = true
			return lostCall
		}
		return ec2test.Fault{Quota: quota}
	})
	daemon, _ := a.startDaemon(inSubnets(20, subnets[:2]))
	a.waitForStatus(daemon, "VcpuLimitExceeded", "Service Quotas", "6 of the 20", "failed in "+subnets[0])
	a.waitForRunning(6)
	if calls := len(a.Calls("RunInstances")); calls > 16 {
		t.Errorf("it took %d calls", calls)
	}
}

func grantTakenBack(t *testing.T, a *account) {
	subnets := a.subnets()
	a.Inject(func(ec2test.Call) ec2test.Fault {
		return ec2test.Fault{Rewrite: strings.NewReplacer("Client.UserInitiatedShutdown", "Server.InsufficientInstanceCapacity")}
	})
	a.startDaemon(inSubnets(1, subnets[:2]))
	a.Do("TerminateInstances", url.Values{"InstanceId.1": a.waitForRunning(1)}, nil)
	if got := a.instance(a.waitForRunning(1)[0]); got.Subnet != subnets[1] {
		t.Errorf("the next worker is in %s, want the second of %v", got.Subnet, subnets)
	}
}

// The old fleet is partly stopped and partly running.
func newImage(t *testing.T, a *account) {
	a.patience = 3 * time.Second
	daemon, _ := a.startDaemon("min_workers: 3, node_config: " + onDemand)
	old, config := a.waitForRunning(3), daemon.Options.Args[0]
	edit := func(from, to string) {
		text, _ := os.ReadFile(config)
		write(t, config, strings.ReplaceAll(string(text), from, to))
	}
	head := a.plantStopped("head", "head", "old")
	edit("min_workers: 3", "min_workers: 1")
	a.waitForStatus(daemon, "2 stopped workers kept for reuse")
	var status struct {
		Stopped struct{ Reusable, Unusable int }
	}
	if daemon.Query(t, &status, "status"); status.Stopped.Reusable != 2 || status.Stopped.Unusable != 0 {
		t.Errorf("status has %+v", status)
	}

	testbed.Tidelog(t, "pause", "--from", daemon.Options.DataDir)
	edit(image, "ami-12c6146b")
	a.waitForStatus(daemon, "2 stopped workers that cannot be reused: 2 of type worker (outdated)")
	a.letDaemonRun()
	a.letDaemonRun()
	a.expect("terminated")
	testbed.Tidelog(t, "resume", "--from", daemon.Options.DataDir)
	testbed.Wait(t, "the old fleet to be terminated", func() bool { return len(a.inState("terminated")) == len(old) })
	a.waitForRunning(1)
	a.expect("terminated", old...)
	a.expect("stopped", head)
	if told := testbed.Tidelog(t, "timeline", "--from", daemon.Options.DataDir); !strings.Contains(told, "terminated 2 stopped workers") {
		t.Errorf("the timeline is:\n%s", told)
	}
}

// Only the cluster's region answers, as behind a regional endpoint, and a query of the stopped directory finds it too.
func archiveInRegion(t *testing.T, a *account) {
	endpoint, moto := ec2test.StartMoto(t, "127.0.0.1")
	bucket := httptest.NewRequest(http.MethodPut, endpoint+"/logs", strings.NewReader(""))
	bucket.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
	moto.ServeHTTP(httptest.NewRecorder(), bucket)
	var calls atomic.Int32
	s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1); !strings.Contains(r.Header.Get("Authorization"), "/"+ec2test.Region+"/") {
			t.Errorf("%s %s was signed for another region", r.Method, r.URL.Path)
		}
		moto.ServeHTTP(w, r)
	}))
	t.Cleanup(s3.Close)
	t.Setenv("AWS_ENDPOINT_URL_S3", s3.URL)
	daemon, _ := a.startDaemon("node_config: "+onDemand, "--archive", "s3://logs/ray")
	testbed.Tidelog(t, "stop", "--from", daemon.Options.DataDir)
	before := calls.Load()
	testbed.Tidelog(t, "timeline", "--from", daemon.Options.DataDir)
	if before == 0 || calls.Load() == before {
		t.Errorf("the daemon made %d calls, and the query %d", before, calls.Load()-before)
	}
}

func crashInLaunch(t *testing.T, a *account) {
	thaw := a.Freeze()
	a.Fail("RunInstances", 1, lostCall)
	daemon, _ := a.startDaemon("min_workers: 2, node_config: " + onDemand)
	testbed.Wait(t, "the launch", func() bool { return len(a.Calls("RunInstances")) > 0 })
	daemon.Kill()
	daemon = testbed.StartDaemon(t, daemon.Options)
	testbed.Wait(t, "the repeat", func() bool { return len(a.Calls("RunInstances")) > 1 })
	thaw()
	a.waitForStatus(daemon, a.waitForRunning(2)...)
}

func preemptedWorker(t *testing.T, a *account) {
	daemon, gcs := a.startDaemonWithBackoff(1, "min_workers: 1, node_config: "+spot)
	first := a.instance(a.waitForRunning(1)[0])
	gcs.SetNode(fakegcs.Node{InstanceID: first.ID, IP: first.IP, Type: "worker"})
	var node testbed.Node
	testbed.Wait(t, "the worker to join", func() bool { daemon.Query(t, &node, "why", first.ID); return node.State == "running" })

	a.Inject(func(ec2test.Call) ec2test.Fault {
		return ec2test.Fault{Rewrite: strings.NewReplacer("Client.UserInitiatedShutdown", "Server.SpotInstanceTermination")}
	})
	a.Do("TerminateInstances", url.Values{"InstanceId.1": {first.ID}}, nil)
	a.waitForRunning(1)
	if daemon.Query(t, &node, "why", first.ID); node.Reason != "preempted" {
		t.Errorf("`why` says %+v", node)
	}
	a.waitForStatus(daemon, "node type worker has failed 1 time", "died_young")
}

// The preview has the instance type's CPUs from the log alone.
func previewedEdit(t *testing.T, a *account) {
	daemon, gcs := a.startDaemon("max_workers: 0, node_config: " + onDemand)
	gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"CPU": 1})}, Count: 5})
	a.waitForStatus(daemon, "max_workers_per_type")
	config, copied := daemon.Options.Args[0], filepath.Join(t.TempDir(), "copy.yaml")
	var preview struct {
		Changes []any
		Launch  map[string]int
	}
	if daemon.Query(t, &preview, "plan", config); len(preview.Changes)+len(preview.Launch) > 0 {
		t.Errorf("the file in force previews %+v", preview)
	}
	text, _ := os.ReadFile(config)
	edited := strings.Replace(string(text), "max_workers: 0", "max_workers: 4", 1)
	write(t, copied, edited)
	lookups := len(a.Calls("DescribeInstanceTypes"))
	if daemon.Query(t, &preview, "plan", copied); preview.Launch["worker"] != 3 || len(a.Calls("DescribeInstanceTypes")) != lookups {
		t.Errorf("the edit previews %+v, or EC2 was asked", preview)
	}
	write(t, config, edited)
	a.waitForRunning(3)
}
