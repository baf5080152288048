//go:build system

package python_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/events"
)

func TestAzureRemoval(t *testing.T) {
	azureRun(t, map[string]func(*testing.T, *azureSite){
		"refused and failed": azureFailedRemovals,
		"a reserved NIC":     azureReservedNIC,
		"a crash":            azureCrashInDeletion,
		"a lock":             azureLockedDisk,
	})
}

func azureFailedRemovals(t *testing.T, s *azureSite) {
	s.section["cache_stopped_nodes"] = true
	s.start()
	for _, each := range []struct{ nodeType, action string }{
		{"small", "deallocate virtualMachines"}, {"spot", "delete virtualMachines"},
	} {
		id := s.launchSetUp(each.nodeType)
		s.refuse(each.action, azureForbidden)
		s.expectProblem(s.provider.Terminate(t.Context(), []string{id}), events.ProblemDenied, azureForbidden.Code)
		s.Refuse(nil)

		release := s.Hold(each.action)
		s.FailNext(each.action, azuretest.Error{Code: "InternalExecutionError", Message: "Try again."})
		s.terminate(id)
		if got := s.list()[id]; got.State != events.InstanceGone || got.Stopped != "" || got.Preempted {
			t.Errorf("during %q the VM is %+v", each.action, got)
		}
		release()
		if got := s.waitForState(id, events.InstanceFailed); got.Problem.Code != "InternalExecutionError" {
			t.Errorf("after %q has failed, the VM is %+v", each.action, got)
		}
		s.terminate(id)
		s.waitForResources()
	}
}

func azureReservedNIC(t *testing.T, s *azureSite) {
	s.FailNext("put deployments", azuretest.Error{Code: "InvalidParameter", Message: "No."})
	_, err := s.start().tryLaunch("small", 2)
	s.expectProblem(err, events.ProblemConfig, "InvalidParameter")
	s.listUntil("many refusals", func(map[string]events.Instance) bool { return s.Count("delete networkInterfaces") >= 12 })
	if len(s.Resources()) != 4 || s.warned("cannot delete") {
		t.Errorf("during the reservation the group has %v, and a warning is given: %v", s.Resources(), s.warned("cannot delete"))
	}
	s.start().waitForSweeps()
	s.EndReservations()
	s.waitForResources()
}

// The next process has only the names and tags in the group to go by.
func azureCrashInDeletion(t *testing.T, s *azureSite) {
	suffix := "0_OsDisk_1_" + strings.Repeat("a", 32)
	head := "ray-demo-head-" + azuretest.UniqueID + "-0001"
	s.AddDeployment(s.rayName(9), "Running")
	for _, each := range []azuretest.Part{
		{Kind: azuretest.Disk, Name: s.rayName(1) + "0_DataDisk_0"},
		{Kind: azuretest.Disk, Name: s.rayName(2) + suffix},
		{Kind: azuretest.Disk, Name: head + suffix, FromImage: true},
		{Kind: azuretest.NIC, Name: head + "-nic0"},
		{Kind: azuretest.NIC, Name: s.rayName(9) + "-nic0"},
		{Kind: azuretest.NIC, Name: s.rayName(3) + "-nic0-spare"},
		{Kind: azuretest.PublicIP, Name: "ray-demo2-worker-" + azuretest.UniqueID + "-0001-ip0"},
		{Kind: azuretest.PublicIP, Name: "ray-demo-worker-ffff-0001-ip0"},
	} {
		s.AddPart(each)
	}
	s.addWorker(4, azuretest.VM{Power: "deallocated"})
	kept := s.Resources()

	s.AddPart(azuretest.Part{Kind: azuretest.Disk, Name: s.rayName(1) + "0_lun_0_2_" + strings.Repeat("b", 32), FromImage: true})
	withDisk := s.addWorker(1, azuretest.VM{Disks: []string{s.rayName(1) + "0_DataDisk_0"}})
	oddlyNamed := s.AddVM("named-by-a-subclass-", 0, azuretest.VM{Tags: s.workerTags()})
	ids := append(s.start().launch("small", 1), withDisk, oddlyNamed)
	release := s.Hold("delete virtualMachines")
	s.terminate(ids...)
	s.dataDir = t.TempDir()
	s.start()
	release()
	s.waitForResources(kept...)
	s.waitForSweeps()
	s.waitForResources(kept...)
}

func azureLockedDisk(_ *testing.T, s *azureSite) {
	s.section["use_internal_ips"] = true
	s.refuse("delete disks", &azuretest.Error{Status: http.StatusConflict, Code: "ScopeLocked", Message: "It is locked."})
	id := s.start().launch("small", 1)[0]
	disk := s.vm(id).Disks[0]
	s.terminate(id)
	s.listUntil("a warning", func(map[string]events.Instance) bool {
		return s.warned("cannot delete " + disk + ", and will keep trying: ScopeLocked")
	})
	s.waitForResources(disk)
	s.Refuse(nil)
	s.waitForResources()
}
