//go:build system

package python_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/gcptest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func TestGCPFaults(t *testing.T) {
	cloud := gcpIsolate(t)
	if cloud == nil {
		return
	}
	c := gcpNewCluster(t, cloud.NewProject(), "ours", "type: gcp, cache_stopped_nodes: true")
	c.start()
	c.run("every page is listed, or none", gcpPages)
	c.run("no state is lost", gcpStates)
	c.run("a missing node is gone", gcpMissingNode)
	c.run("only a preempted VM is called so", gcpPreemptedVM)
	c.run("a preempted TPU gives its quota back", gcpPreemptedTPU)
	c.run("a slow creation holds nothing up", gcpSlowCreation)
	c.run("a failed poll is no verdict", gcpFailedPoll)
	c.run("a launch keeps the part that was made", gcpPartialLaunch)
	c.run("a failed deletion is reported and shields no other", gcpFailedDeletion)
	c.run("a failed stop is reported", gcpFailedStop)
	c.run("a label write survives a rival", gcpStaleFingerprint)
	c.run("stopped VMs are relabelled and started", gcpReuse)
	c.run("one stop does not wait for another", gcpSlowStops)
	c.run("a TPU that Ray has stopped is started, and later deleted", gcpStoppedTPU)
	c.run("slices are made and deleted whole", gcpSlices)
	c.run("a queued resource goes with its only TPU", gcpQueuedResource)
	c.run("errors get their class", gcpErrorClasses)
}

func gcpPages(c *gcpCluster) {
	const vms, tpus = 1200, 120
	for i := range vms {
		c.addWorker(gcptest.Node{Name: fmt.Sprintf("many-%d-compute", i), State: "RUNNING"})
	}
	for i := range tpus {
		c.addWorker(gcptest.Node{Name: fmt.Sprintf("many-%d-tpu", i), State: "READY", TPU: true})
	}
	c.addWorker(gcptest.Node{Name: "host-of-a-tpu", State: "RUNNING"})
	c.SetLabel("host-of-a-tpu", "tpu_cores", "8")
	c.Add(gcptest.Node{Name: "unlabelled-tpu", State: "READY", TPU: true})
	if listed := len(c.list()); listed != vms+tpus {
		c.t.Errorf("%d nodes are listed, want %d", listed, vms+tpus)
	}
	for _, method := range []gcptest.Method{gcptest.ListVMs, gcptest.ListTPUs} {
		c.Inject(func(call gcptest.Call) gcptest.Fault {
			if call.Method == method && call.Query.Has("pageToken") {
				return gcptest.Broken
			}
			return gcptest.Fault{}
		})
		if listed, err := c.provider.List(c.t.Context()); err == nil {
			c.t.Errorf("a page of %s failed, and the listing has %d nodes and no error", method, len(listed))
		}
	}
}

func gcpStates(c *gcpCluster) {
	want := map[string]events.InstanceState{}
	add := func(tpu bool, state events.InstanceState, words string) {
		for word := range strings.FieldsSeq(words) {
			want[c.addWorker(gcptest.Node{Name: fmt.Sprint(word, "-", tpu), State: word, TPU: tpu})] = state
		}
	}
	add(false, events.InstancePending, "PENDING PROVISIONING STAGING REPAIRING SOMETHING_NEW")
	add(false, events.InstanceGone, "PENDING_STOP STOPPING SUSPENDING DEPROVISIONING TERMINATED SUSPENDED")
	add(true, events.InstancePending, "CREATING RESTARTING REIMAGING REPAIRING")
	add(true, events.InstanceGone, "DELETING STOPPING STOPPED")
	add(true, events.InstanceFailed, "TERMINATED")
	listed := c.list()
	for id, state := range want {
		word := c.Node(id).State
		stopped := state == events.InstanceGone && strings.Contains("TERMINATED SUSPENDED STOPPED", word)
		if got := listed[id]; got.State != state || got.Preempted || (got.Stopped != "") != stopped {
			c.t.Errorf("%s is listed as %+v, want it %s with stopped %t", id, got, state, stopped)
		}
	}
}

func gcpMissingNode(c *gcpCluster) {
	vms, slice := c.launch("spot", 3), c.launch("slice", 2)
	// Each vanishes after the listing that precedes the call.
	c.Inject(func(call gcptest.Call) gcptest.Fault {
		if call.Name == vms[0] || call.Name == vms[1] || call.Method == gcptest.GetTPU {
			c.Remove(call.Name)
		}
		return gcptest.Fault{}
	})
	c.finishSetup(vms[0])
	c.terminate(vms[1], slice[0], vms[2])
	c.expectStates()
}

func gcpPreemptedVM(c *gcpCluster) {
	spot, regular := c.launch("spot", 3), c.launch("vm", 1)[0]
	c.Preempt(spot[0])
	c.SetState(spot[1], "TERMINATED")
	c.SetState(regular, "TERMINATED")
	c.expectListed(spot[0], events.InstanceFailed, true)
	lookups := len(c.Calls(gcptest.ListVMOperations))
	c.expectListed(spot[1], events.InstanceGone, false)
	c.expectListed(regular, events.InstanceGone, false)
	if now := len(c.Calls(gcptest.ListVMOperations)); now != lookups {
		c.t.Errorf("the same VMs were looked up %d more times", now-lookups)
	}

	c.Fail(gcptest.ListVMOperations, -1, gcptest.Forbidden)
	c.Preempt(spot[2])
	c.expectListed(spot[2], events.InstanceFailed, true)
	c.expectListed(spot[1], events.InstanceGone, false)
	c.terminate(spot[0], spot[2])
	c.expectStates("TERMINATED", "TERMINATED")
}

func gcpPreemptedTPU(c *gcpCluster) {
	c.SetTPUQuota(1)
	defer c.SetTPUQuota(0)
	hosts := c.launch("slice", 2)
	c.Preempt(hosts[0])
	for _, each := range hosts {
		c.expectListed(each, events.InstanceFailed, true)
	}
	_, err := c.tryLaunch("slice", 2)
	if problem := gcpProblem(c.t, err); problem.Class != events.ProblemQuota || !strings.Contains(problem.Message, "exhausted") {
		c.t.Errorf("got %+v, want a quota and its violation", problem)
	}
	c.terminate(hosts...)
	c.launch("slice", 2)
}

// gcpHoldSlice launches a slice whose creation lasts until finish is called, which returns the launch's error.
func gcpHoldSlice(c *gcpCluster, fault gcptest.Fault) (finish func() error) {
	held, result := make(chan struct{}), make(chan error, 1)
	release := sync.OnceFunc(func() { close(held) })
	c.t.Cleanup(release)
	fault.Until = held
	c.Fail(gcptest.CreateTPU, 1, fault)
	polls := len(c.Calls(gcptest.PollTPU))
	go func() {
		_, err := c.tryLaunch("slice", 2)
		result <- err
	}()
	testbed.Wait(c.t, "the creation to be polled", func() bool {
		if len(result) > 0 {
			c.t.Fatalf("the launch ended before its operation, with the error %v", <-result)
		}
		return len(c.Calls(gcptest.PollTPU)) > polls+1
	})
	return func() error {
		release()
		return <-result
	}
}

func gcpSlowCreation(c *gcpCluster) {
	finish := gcpHoldSlice(c, gcptest.TPUSoldOut)
	slice := c.TPUName(c.Nodes()[0].Name)
	c.expectListed(slice, events.InstancePending, false)
	vm := c.launch("spot", 1)[0]
	c.finishSetup(vm)
	c.terminate(vm)
	if problem := gcpProblem(c.t, finish()); problem.Class != events.ProblemCapacity || strings.Contains(problem.Message, "EID") {
		c.t.Errorf("got %+v, want a lack of capacity, with no error id", problem)
	}
	if gone := c.expectListed(slice, events.InstanceGone, false); gone.Problem.Class != events.ProblemCapacity {
		c.t.Errorf("the slice that was listed briefly has the problem %+v", gone.Problem)
	}
}

func gcpFailedPoll(c *gcpCluster) {
	var polls atomic.Int32
	c.Inject(func(call gcptest.Call) gcptest.Fault {
		switch {
		case call.Method == gcptest.InsertVM:
			return gcptest.OverQuota
		case call.Method == gcptest.PollVM && polls.Add(1) <= 2:
			return []gcptest.Fault{gcptest.Throttled, gcptest.Broken}[polls.Load()-1]
		}
		return gcptest.Fault{}
	})
	_, err := c.tryLaunch("vm", 1)
	if problem := gcpProblem(c.t, err); problem.Class != events.ProblemQuota {
		c.t.Errorf("got %+v, want the operation's own error", problem)
	}
}

func gcpPartialLaunch(c *gcpCluster) {
	c.Fail(gcptest.InsertVM, 1, gcptest.SoldOut)
	granted, err := c.tryLaunch("vm", 12)
	if err != nil || len(granted) != 11 {
		c.t.Fatalf("got %d instances and %v, want 11", len(granted), err)
	}
	for _, each := range granted {
		if each.State != events.InstanceRunning || each.IP == "" {
			c.t.Errorf("the launch did not wait for %+v", each)
		}
	}
}

func gcpFailedDeletion(c *gcpCluster) {
	vms := c.launch("spot", 4)
	late := gcptest.Fault{Status: http.StatusBadRequest, Code: "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", Later: true}
	for i, fault := range []gcptest.Fault{gcptest.Forbidden, late} {
		stubborn, other := vms[2*i], vms[2*i+1]
		c.Inject(func(call gcptest.Call) gcptest.Fault {
			if call.Method == gcptest.DeleteVM && call.Name == stubborn {
				return fault
			}
			return gcptest.Fault{}
		})
		err := c.provider.Terminate(c.t.Context(), []string{stubborn, other})
		if problem := gcpProblem(c.t, err); problem.Code != fault.Code || c.Node(other).State != "" {
			c.t.Errorf("got %+v, and the other VM is %q", problem, c.Node(other).State)
		}
		c.expectListed(stubborn, events.InstanceRunning, false)
	}
	c.Inject(nil)
	c.terminate(vms...)
	c.expectStates()
}

func gcpFailedStop(c *gcpCluster) {
	vm := c.launch("vm", 1)[0]
	c.finishSetup(vm)
	c.Fail(gcptest.StopVM, 1, gcptest.Fault{Status: http.StatusServiceUnavailable, Code: "INTERNAL_ERROR", Later: true})
	if err := c.provider.Terminate(c.t.Context(), []string{vm}); err == nil {
		c.t.Error("the stop failed, and Terminate did not")
	}
	c.terminate(vm)
	c.expectStates("TERMINATED")
}

func gcpStaleFingerprint(c *gcpCluster) {
	vm := c.launch("vm", 1)[0]
	rival := sync.OnceFunc(func() { c.SetLabel(vm, "owner", "finance") })
	c.Inject(func(call gcptest.Call) gcptest.Fault {
		if call.Method == gcptest.LabelVM {
			rival()
		}
		return gcptest.Fault{}
	})
	listings, gets := len(c.Calls(gcptest.ListVMs)), len(c.Calls(gcptest.GetVM))
	c.finishSetup(vm)
	if labels := c.Node(vm).Labels; labels["owner"] != "finance" || labels[raytags.Status] != raytags.StatusUpToDate {
		c.t.Errorf("the labels are %v", labels)
	}
	listings, gets = len(c.Calls(gcptest.ListVMs))-listings, len(c.Calls(gcptest.GetVM))-gets
	if listings != 0 || gets != 2 {
		c.t.Errorf("two attempts took %d listings and %d gets", listings, gets)
	}
}

func gcpReuse(c *gcpCluster) {
	vms := c.launch("vm", 2)
	first := c.Node(vms[0]).Labels[raytags.LaunchID]
	c.finishSetup(vms[0])
	c.finishSetup(vms[1])
	c.terminate(vms...)
	c.expectStates("TERMINATED", "TERMINATED")
	c.SetState(vms[1], "SUSPENDED")
	c.list()

	c.launch("vm", 3)
	c.expectStates("RUNNING", "RUNNING", "RUNNING")
	for _, each := range vms {
		if labels := c.Node(each).Labels; labels[raytags.LaunchID] == first || labels[raytags.Status] != raytags.StatusUninitialized {
			c.t.Errorf("a reused VM has the labels %v", labels)
		}
	}
}

func gcpSlowStops(c *gcpCluster) {
	vms := c.launch("vm", 2)
	c.finishSetup(vms[0])
	c.finishSetup(vms[1])
	held, result := make(chan struct{}), make(chan error, 1)
	c.Fail(gcptest.StopVM, -1, gcptest.Fault{Until: held})
	go func() { result <- c.provider.Terminate(c.t.Context(), vms) }()
	testbed.Wait(c.t, "both VMs to be stopping", func() bool {
		return c.Node(vms[0]).State == "STOPPING" && c.Node(vms[1]).State == "STOPPING"
	})
	close(held)
	check(c.t, <-result)
	c.expectStates("TERMINATED", "TERMINATED")
}

func gcpStoppedTPU(c *gcpCluster) {
	tpu := c.launch("tpu", 1)[0]
	c.finishSetup(tpu)
	c.SetState(tpu, "STOPPED")
	c.list()
	c.launch("tpu", 1)
	c.expectStates("READY")
	c.finishSetup(tpu)
	c.terminate(tpu)
	c.expectStates()
}

func gcpSlices(c *gcpCluster) {
	hosts := c.launch("slice", 4)
	listed := c.list()
	for _, tpu := range c.Nodes() {
		id := c.TPUName(tpu.Name)
		if first, second := listed[id], listed[id+"/host-1"]; first.IP != tpu.Addresses[0] || second.IP != tpu.Addresses[1] {
			c.t.Errorf("the hosts at %v are listed as %+v and %+v", tpu.Addresses, first, second)
		}
	}
	c.finishSetup(hosts[0])
	c.finishSetup(hosts[1])
	if labels := c.Node(hosts[0]).Labels; labels[raytags.Status] != raytags.StatusUpToDate || labels[raytags.Type] != "slice" {
		c.t.Errorf("the labels are %v", labels)
	}
	c.terminate(hosts[1])
	c.expectStates("READY")
}

func gcpQueuedResource(c *gcpCluster) {
	add := func(name, request string) string {
		return c.addWorker(gcptest.Node{Name: name, State: "READY", TPU: true, QueuedResource: request})
	}
	alone, shared, spared := add("alone-tpu", "single"), add("shared-tpu", "double"), add("spared-tpu", "double")
	c.terminate(alone, shared)
	calls := c.Calls(gcptest.DeleteQueued)
	if len(calls) != 1 || calls[0].Name != "single" || len(c.Nodes()) != 1 || c.Node(spared).State != "READY" {
		c.t.Errorf("after %+v the project has %+v", calls, c.Nodes())
	}
}

func gcpErrorClasses(c *gcpCluster) {
	late := func(status int, code, message string) gcptest.Fault {
		return gcptest.Fault{Status: status, Code: code, Message: message, Later: true}
	}
	for _, each := range []struct {
		nodeType string
		fault    gcptest.Fault
		class    events.ProblemClass
		code     string
	}{
		{"vm", gcptest.SoldOut, events.ProblemCapacity, "ZONE_RESOURCE_POOL_EXHAUSTED"},
		{"vm", gcptest.OverQuota, events.ProblemQuota, "QUOTA_EXCEEDED"},
		{"vm", gcptest.Throttled, events.ProblemThrottled, "rateLimitExceeded"},
		{"vm", gcptest.Forbidden, events.ProblemDenied, "forbidden"},
		{"vm", gcptest.Fault{Status: 401, Code: "authError"}, events.ProblemDenied, "RefreshError"},
		{"vm", gcptest.Fault{Status: 404, Code: "notFound", Message: "no such image"}, events.ProblemConfig, "notFound"},
		{"vm", gcptest.Broken, events.ProblemUnknown, "backendError"},
		{"vm", late(412, "CONDITION_NOT_MET", "Constraint violated"), events.ProblemConfig, "CONDITION_NOT_MET"},
		{"vm", late(503, "INTERNAL_ERROR", "Internal error"), events.ProblemUnknown, "INTERNAL_ERROR"},
		{"badlabel", gcptest.Fault{}, events.ProblemConfig, "invalid"},
		{"slice", gcptest.TPUSoldOut, events.ProblemCapacity, "RESOURCE_EXHAUSTED"},
		{"slice", gcptest.TPUThrottled, events.ProblemThrottled, "RATE_LIMIT_EXCEEDED"},
		{"slice", late(429, "RESOURCE_EXHAUSTED", "Quota limit 'TPUV4' has been exceeded"), events.ProblemQuota, "RESOURCE_EXHAUSTED"},
		{"slice", gcptest.Forbidden, events.ProblemDenied, "PERMISSION_DENIED"},
		{"slice", late(400, "FAILED_PRECONDITION", "Insufficient reserved capacity"), events.ProblemCapacity, "FAILED_PRECONDITION"},
		{"slice", late(400, "INVALID_ARGUMENT", "cannot update in state PREEMPTED"), events.ProblemCapacity, "INVALID_ARGUMENT"},
		{"slice", late(400, "INVALID_ARGUMENT", "no such runtime version"), events.ProblemConfig, "INVALID_ARGUMENT"},
		{"slice", late(500, "INTERNAL", "an internal error has occurred"), events.ProblemCapacity, "INTERNAL"},
	} {
		method := gcptest.InsertVM
		if each.nodeType == "slice" {
			method = gcptest.CreateTPU
		}
		c.Fail(method, -1, each.fault)
		_, err := c.tryLaunch(each.nodeType, 1)
		problem := gcpProblem(c.t, err)
		if problem.Class != each.class || problem.Code != each.code || strings.Contains(problem.Message, "https:") {
			c.t.Errorf("%+v gave %+v, want the class %s and the code %s", each.fault, *problem, each.class, each.code)
		}
	}
}
