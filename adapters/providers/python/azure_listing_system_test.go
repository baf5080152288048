//go:build system

package python_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/events"
)

func TestAzureListing(t *testing.T) {
	azureRun(t, map[string]func(*testing.T, *azureSite){
		"states":           azureStates,
		"evictions":        azureEvictions,
		"a thousand VMs":   azureThousand,
		"no survey":        azureWithoutSurvey,
		"a failed listing": azureFailedListing,
		"no credential":    azureWithoutCredential,
	})
}

func azureStates(t *testing.T, s *azureSite) {
	soldOut := &azuretest.Error{Code: "AllocationFailed", Message: "No room. Activity ID: 0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"}
	setUp := s.workerTags()
	setUp["ray-node-status"] = "up-to-date"
	want := map[string]events.InstanceState{}
	add := func(state events.InstanceState, vm azuretest.VM) string {
		id := s.addWorker(len(want), vm)
		want[id] = state
		return id
	}
	running := add(events.InstanceRunning, azuretest.VM{})
	add(events.InstancePending, azuretest.VM{Provisioning: "Creating", Power: "starting"})
	add(events.InstancePending, azuretest.VM{Provisioning: "Updating", Power: "stopped"})
	add(events.InstanceGone, azuretest.VM{Provisioning: "Deleting"})
	add(events.InstanceGone, azuretest.VM{Provisioning: "Updating", Power: "deallocating"})
	add(events.InstanceRunning, azuretest.VM{Provisioning: "Failed", Failure: &azuretest.Error{Code: "X"}, Tags: setUp})
	failed := add(events.InstanceFailed, azuretest.VM{Provisioning: "Failed", Power: "deallocated", Failure: soldOut})
	billed := add(events.InstanceFailed, azuretest.VM{Power: "stopped"})
	stopped := add(events.InstanceGone, azuretest.VM{Power: "deallocated"})
	s.RemovePart(strings.TrimSuffix(add(events.InstanceRunning, azuretest.VM{}), "0") + "-ip0")
	s.RemovePart(s.vm(add(events.InstancePending, azuretest.VM{})).NIC)
	s.Change(add(events.InstancePending, azuretest.VM{}), func(vm *azuretest.VM) { vm.NIC, vm.Power = "", "" })
	missing, broken := add(events.InstanceGone, azuretest.VM{}), add(events.InstancePending, azuretest.VM{})
	strangers := map[string]bool{
		s.AddVM("untagged", 0, azuretest.VM{}):                                                    true,
		s.AddVM("theirs", 0, azuretest.VM{Tags: map[string]string{"ray-cluster-name": "theirs"}}): true,
	}
	s.Refuse(func(call azuretest.Call) *azuretest.Error {
		switch {
		case strangers[call.Name]:
			t.Errorf("a call for a VM of somebody else: %v", call)
		case call == azuretest.Call{Action: "instanceView virtualMachines", Name: missing}:
			return &azuretest.Error{Status: http.StatusNotFound, Code: "ResourceNotFound"}
		case call == azuretest.Call{Action: "instanceView virtualMachines", Name: broken}:
			return &azuretest.Error{Status: http.StatusInternalServerError, Code: "InternalExecutionError"}
		}
		return nil
	})

	s.start().list()
	listed, got := s.list(), map[string]events.InstanceState{}
	for id, each := range listed {
		got[id] = each.State
	}
	if !maps.Equal(got, want) {
		t.Errorf("the states are\n%v, want\n%v", got, want)
	}
	if each := listed[running]; each.IP == "" || time.Since(time.UnixMilli(each.StartedMS)).Abs() > time.Hour {
		t.Errorf("the running VM is %+v", each)
	}
	if got := listed[failed].Problem; got.Class != events.ProblemCapacity || got.Error() != "AllocationFailed: No room." {
		t.Errorf("the failed VM has the problem %+v", got)
	}
	if listed[billed].Problem.Code != "StoppedButBilled" || listed[stopped].Stopped == "" || listed[stopped].Preempted {
		t.Errorf("the VM that was shut down is %+v, and the deallocated one %+v", listed[billed], listed[stopped])
	}
}

func azureEvictions(t *testing.T, s *azureSite) {
	// The names of its disks are cut short.
	s.cluster = "a-cluster-with-a-rather-long-name"
	s.file["cluster_name"] = s.cluster
	spot := s.start().launch("spot", 2)
	kept := s.addWorker(0, azuretest.VM{Eviction: "Deallocate"})
	s.waitForState(kept, events.InstanceRunning)
	s.Evict(spot[0])
	s.Evict(kept)
	for _, id := range []string{spot[0], kept} {
		if got := s.waitForState(id, events.InstanceGone); !got.Preempted {
			t.Errorf("an evicted VM is listed as %+v", got)
		}
	}
	s.terminate(spot[1])
	s.listUntil("the other to go", func(listed map[string]events.Instance) bool {
		if listed[spot[1]].Preempted {
			t.Fatal("a VM that was terminated passes for evicted")
		}
		return listed[spot[1]].ID == ""
	})
	_, err := s.provider.Sweep(t.Context(), []string{kept})
	s.must(err)
	s.waitForResources()
}

// azureAddMany adds workers, and stops the first.
func azureAddMany(s *azureSite, count int) (ids []string) {
	for index := range count {
		ids = append(ids, s.AddVM(s.rayName(index/50), index%50, azuretest.VM{Tags: s.workerTags()}))
	}
	s.Change(ids[0], func(vm *azuretest.VM) { vm.Power = "deallocated" })
	return ids
}

func azureExpectRunning(s *azureSite, want int) {
	s.t.Helper()
	got := 0
	for _, each := range s.list() {
		if each.State == events.InstanceRunning && each.IP != "" {
			got++
		}
	}
	if got != want {
		s.t.Fatalf("%d VMs are listed as running, want %d", got, want)
	}
}

func azureThousand(t *testing.T, s *azureSite) {
	// A minute has this many listings. In it ARM refills 1,500 reads, and Compute 300 pages of listings.
	const listings, mostReads, mostPages = 12, 750, 300
	ids := azureAddMany(s, 1000)
	azureExpectRunning(s.start(), 999)
	if views := s.Count("instanceView virtualMachines") + s.Count("get networkInterfaces"); views > 0 {
		t.Errorf("the first listing made %d calls for single VMs", views)
	}
	s.listUntil("the first clean-up", func(map[string]events.Instance) bool { return s.Count("list deployments") > 0 })

	pages := func() int { return s.Count("list virtualMachines") + s.Count("survey virtualMachines") }
	readsBefore, pagesBefore, began := len(s.Calls()), pages(), time.Now()
	s.Change(ids[997], func(vm *azuretest.VM) { vm.SurveyedPower = "deallocated" })
	s.Change(ids[998], func(vm *azuretest.VM) { vm.Power = "deallocated" })
	s.Change(ids[999], func(vm *azuretest.VM) { vm.Provisioning, vm.Failure = "Failed", &azuretest.Error{Code: "X"} })
	if got := s.list()[ids[999]]; got.State != events.InstanceFailed {
		t.Errorf("the next listing has a failed VM as %s", got.State)
	}
	for range listings - 2 {
		s.list()
	}
	azureExpectRunning(s, 997)
	reads, paged := len(s.Calls())-readsBefore, pages()-pagesBefore
	t.Logf("%d listings took %v and %d calls, of which %d were pages", listings, time.Since(began), reads, paged)
	if reads > mostReads || paged > mostPages {
		t.Errorf("want at most %d calls and %d pages", mostReads, mostPages)
	}
}

func azureWithoutSurvey(t *testing.T, s *azureSite) {
	ids := azureAddMany(s, 100)
	s.refuse("survey virtualMachines", azureForbidden)
	azureExpectRunning(s.start(), 99)
	s.Change(ids[99], func(vm *azuretest.VM) { vm.Power = "deallocated" })
	for range 6 {
		s.list()
	}
	azureExpectRunning(s, 98)
	if surveys := s.Count("survey virtualMachines"); surveys != 1 {
		t.Errorf("the forbidden call was made %d times", surveys)
	}

	s.UseReads(200)
	before := s.Count("instanceView virtualMachines")
	azureExpectRunning(s, 98)
	if reads := s.Count("instanceView virtualMachines") - before; reads > 0 {
		t.Errorf("%d of ARM's last reads went on VMs that are not in doubt", reads)
	}
}

func azureWithoutCredential(t *testing.T, s *azureSite) {
	loggedOut := t.TempDir()
	s.must(os.WriteFile(filepath.Join(loggedOut, "az"), []byte("#!/bin/sh\necho 'Please run az login' >&2\nexit 1\n"), 0o700))
	t.Setenv("PATH", loggedOut+":"+os.Getenv("PATH"))
	_, err := s.start().provider.List(t.Context())
	s.expectProblem(err, events.ProblemDenied, "ClientAuthenticationError")
}

func azureFailedListing(t *testing.T, s *azureSite) {
	azureAddMany(s, 60)
	pages := 0
	s.Refuse(func(call azuretest.Call) *azuretest.Error {
		if call.Action == "list virtualMachines" {
			pages++
			if pages == 2 {
				return azuretest.Throttled(600)
			}
		}
		return nil
	})
	_, err := s.start().provider.List(t.Context())
	s.expectProblem(err, events.ProblemThrottled, "TooManyRequests")

	// Without power states, a stopped VM would pass for a worker.
	s.Refuse(func(call azuretest.Call) *azuretest.Error {
		if call.Action == "survey virtualMachines" || call.Action == "instanceView virtualMachines" {
			return azuretest.Throttled(600)
		}
		return nil
	})
	_, err = s.provider.List(t.Context())
	s.expectProblem(err, events.ProblemThrottled, "TooManyRequests")

	s.Refuse(nil)
	azureExpectRunning(s, 59)
	s.refuse("instanceView virtualMachines", azuretest.Throttled(600))
	for range 3 {
		azureExpectRunning(s, 59)
	}
}
