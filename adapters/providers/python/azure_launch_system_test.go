//go:build system

package python_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/events"
)

func TestAzureLaunch(t *testing.T) {
	azureRun(t, map[string]func(*testing.T, *azureSite){
		"refusals":          azureRefusals,
		"a sold-out zone":   azureSoldOutZone,
		"a slow deployment": azureSlowDeployment,
		"long names":        azureLongNames,
		"a full history":    azureFullHistory,
		"stop and reuse":    azureStopAndReuse,
		"tags":              azureTags,
	})
}

func azureRefusals(t *testing.T, s *azureSite) {
	s.file["available_node_types"].(azureKeys)["large"].(azureKeys)["node_config"] = azureKeys{"vmSize": azuretest.Large}
	s.start()
	for _, each := range []struct {
		failure *azuretest.Error
		class   events.ProblemClass
		code    string
	}{
		{azuretest.Preflight("SkuNotAvailable", "Capacity Restrictions"), events.ProblemCapacity, "SkuNotAvailable"},
		{azuretest.Preflight("QuotaExceeded", "Current Limit: 10"), events.ProblemQuota, "QuotaExceeded"},
		{azuretest.Preflight("OperationNotAllowed", "exceeding approved LowPriorityCores"), events.ProblemQuota, "OperationNotAllowed"},
		{azuretest.Preflight("OperationNotAllowed", "The disk is too small."), events.ProblemConfig, "OperationNotAllowed"},
		{azuretest.Preflight("RequestDisallowedByPolicy", "No public IPs."), events.ProblemDenied, "RequestDisallowedByPolicy"},
		{&azuretest.Error{Code: "InvalidTemplate", Message: "The parameter 'quota' is not valid."}, events.ProblemConfig, "InvalidTemplate"},
		{azuretest.Throttled(600), events.ProblemThrottled, "TooManyRequests"},
		{azureForbidden, events.ProblemDenied, "AuthorizationFailed"},
	} {
		s.refuse("put deployments", each.failure)
		_, err := s.tryLaunch("small", 1)
		if message := s.expectProblem(err, each.class, each.code); strings.ContainsAny(message, "{}") {
			t.Errorf("the message is %q", message)
		}
	}

	s.Refuse(nil)
	_, err := s.tryLaunch("large", 1)
	s.expectProblem(err, events.ProblemConfig, "MissingKey")

	s.FailNext("put deployments", azuretest.Error{Code: "PlatformImageNotFound", Message: "No such image."})
	_, err = s.tryLaunch("small", 1)
	if message := s.expectProblem(err, events.ProblemConfig, "PlatformImageNotFound"); message != "No such image." {
		t.Errorf("the message is %q", message)
	}
	if lists := s.Count("list skus"); lists != 1 && azureHasZones(t) {
		t.Errorf("the sizes were listed %d times", lists)
	}
}

func azureSoldOutZone(t *testing.T, s *azureSite) {
	s.SellOut(func(_, zone string) bool { return zone != "2" })
	release, result := s.start().Hold("allocate virtualMachines"), make(chan error, 1)
	go func() {
		_, err := s.tryLaunch("small", 1)
		result <- err
	}()
	s.listUntil("the VM to be listed", func(listed map[string]events.Instance) bool { return len(listed) == 1 })
	release()
	message := s.expectProblem(<-result, events.ProblemCapacity, "ZonalAllocationFailed")
	if !strings.HasSuffix(message, "in this zone.") {
		t.Errorf("the message is %q", message)
	}
	failed := s.VMs()[0].Name
	if got := s.waitForState(failed, events.InstanceFailed); got.Problem.Message != message {
		t.Errorf("the VM has the problem %+v", got.Problem)
	}
	s.terminate(failed)
	s.waitForResources()
	if !azureHasZones(t) {
		return
	}

	// The next launch begins with the next zone, leaves out the closed one, and gets a part.
	granted, err := s.tryLaunch("small", 3)
	s.must(err)
	var zones []string
	for _, each := range s.VMs() {
		zones = append(zones, each.Zone)
	}
	if len(granted) != 2 || !slices.Equal(zones, []string{"2", "1", "2"}) {
		t.Errorf("%d VMs were granted, of those in the zones %v", len(granted), zones)
	}
}

func azureSlowDeployment(t *testing.T, s *azureSite) {
	// More than Ray's two launchers.
	const launches = 3
	release := s.start().Hold("put deployments")
	polls := map[string]int{}
	s.Refuse(func(call azuretest.Call) *azuretest.Error {
		if call.Action == "put deployments" {
			return &azuretest.Error{Status: http.StatusGatewayTimeout, Code: "GatewayTimeout", TakesEffect: true}
		}
		if call.Action == "get deployments" {
			polls[call.Name]++
			// Each launch first asks whether its deployment has arrived.
			if polls[call.Name] > 1 && polls[call.Name] <= 4 {
				return &azuretest.Error{Status: http.StatusBadGateway, Code: "BadGateway"}
			}
		}
		return nil
	})
	results := make(chan error, launches)
	for range launches {
		go func() {
			_, err := s.tryLaunch("small", 1)
			results <- err
		}()
	}
	s.listUntil("the deployments", func(map[string]events.Instance) bool { return len(s.Deployments()) == launches })
	s.waitForSweeps()
	if len(results) > 0 || len(s.Resources()) != 2*launches {
		t.Fatalf("while the deployments run, %d launches have ended, and the group has %v", len(results), s.Resources())
	}
	release()
	for range launches {
		s.must(<-results)
	}
	if vms := s.VMs(); len(vms) != launches {
		t.Errorf("there are %d VMs", len(vms))
	}
}

// With Ray's names, each deployment of these clusters would have the same one.
func azureLongNames(t *testing.T, s *azureSite) {
	prefix := strings.Repeat("long-", 12)
	ours, theirs := azureNewSite(t, s.Group, prefix+"ours").start(), azureNewSite(t, s.Group, prefix+"theirs").start()
	theirs.FailNext("put deployments", azuretest.Error{Code: "InvalidParameter"})
	_, err := theirs.tryLaunch("small", 1)
	theirs.expectProblem(err, events.ProblemConfig, "InvalidParameter")
	theirs.stop()
	s.EndReservations()
	leftByThem := s.Resources()

	ids := append(ours.launch("small", 11), ours.launch("small", 1)...)
	for _, id := range ids {
		if !regexp.MustCompile(`^ray-long-.*-[0-9a-f]{12}\d\d?$`).MatchString(id) {
			t.Errorf("a VM is named %s", id)
		}
	}
	ours.terminate(ids...)
	ours.waitForResources(leftByThem...)
}

func azureFullHistory(t *testing.T, s *azureSite) {
	kept := []string{"ray-config", s.rayName(0)}
	s.AddDeployment(kept[0], "Succeeded")
	s.AddDeployment(kept[1], "Running")
	for number := 1; number <= 200; number++ {
		s.AddDeployment(s.rayName(number), "Succeeded")
	}
	s.start().listUntil("old records to go", func(map[string]events.Instance) bool { return len(s.Deployments()) <= 52 })
	if left := s.Deployments(); len(left) != 52 || !slices.Contains(left, s.rayName(200)) {
		t.Fatalf("the history has %v", left)
	}

	for len(kept) < 750 {
		kept = append(kept, fmt.Sprint("theirs-", len(kept)))
		s.AddDeployment(kept[len(kept)-1], "Succeeded")
	}
	_, err := s.tryLaunch("small", 1)
	s.expectProblem(err, events.ProblemQuota, "DeploymentQuotaExceeded")
	slices.Sort(kept)
	s.listUntil("the rest to go", func(map[string]events.Instance) bool { return slices.Equal(s.Deployments(), kept) })
	s.launch("small", 1)
}

func azureStopAndReuse(t *testing.T, s *azureSite) {
	delete(s.section, "cache_stopped_nodes")
	id, spot := s.start().launchSetUp("small"), s.launchSetUp("spot")
	first := s.list()[id]
	s.terminate(id, spot)
	if got := s.waitForStopped(id); got.Stopped != events.ProspectReusable {
		t.Fatalf("the stopped worker is %+v", got)
	}
	s.listUntil("the spot VM to be deleted", func(map[string]events.Instance) bool { return len(s.Resources()) == 4 })

	// A start that finds no room leaves the VM for another time.
	s.FailNext("start virtualMachines", azuretest.Error{Code: "AllocationFailed", Message: "No room."})
	if made := s.launch("small", 1)[0]; made == id || s.waitForStopped(id).Stopped != events.ProspectReusable {
		t.Fatalf("after a failed start the launch gave %s, and the stopped worker is %+v", made, s.list()[id])
	}

	if reused := s.launch("small", 1)[0]; reused != id {
		t.Fatalf("the launch gave %s, not the stopped worker", reused)
	}
	again := s.waitForState(id, events.InstanceRunning)
	if again.Launch == first.Launch || again.StartedMS <= first.StartedMS || again.SetUp || s.vm(id).Tags["team"] != "vision" {
		t.Errorf("the worker was %+v, and is %+v with the tags %v", first, again, s.vm(id).Tags)
	}
}

func azureTags(t *testing.T, s *azureSite) {
	id := s.start().launch("small", 1)[0]
	s.Change(id, func(vm *azuretest.VM) { vm.Tags["added"] = "by a policy" })
	const writes = 14
	for number := range writes {
		for range 2 {
			s.must(s.provider.SetTags(t.Context(), id, map[string]string{"count": fmt.Sprint(number + 1)}))
		}
	}
	if tags := s.vm(id).Tags; tags["count"] != fmt.Sprint(writes) || tags["added"] == "" || tags["team"] != "vision" {
		t.Errorf("the tags are %v", tags)
	}
	// The last two are throttled once at most, and a write that changes nothing is not sent.
	if patches := s.Count("patch virtualMachines"); patches > writes+2 {
		t.Errorf("%d changes took %d calls", writes, patches)
	}
	s.FailNext("patch virtualMachines", *azureForbidden)
	s.expectProblem(s.provider.SetTags(t.Context(), id, map[string]string{"a": "b"}), events.ProblemDenied, azureForbidden.Code)
}
