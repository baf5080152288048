//go:build system

package python_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

type azureKeys = map[string]any

// azureSite is a cluster in a resource group of the stand-in. Its node types are small, large and spot.
type azureSite struct {
	*azuretest.Group
	t                *testing.T
	cluster, dataDir string
	// file is the cluster file, and section its provider.
	file, section azureKeys
	config        *clusteryaml.Config
	provider      *python.Provider
	stop          context.CancelFunc

	mutex    sync.Mutex
	warnings []string
}

func azureType(size string, more azureKeys) azureKeys {
	parameters := azureKeys{"vmSize": size, "adminUsername": "ubuntu", "publicKey": "ssh-rsa AAAA\n"}
	maps.Copy(parameters, more)
	return azureKeys{
		"max_workers": 2000, "resources": azureKeys{"CPU": 2},
		"node_config": azureKeys{"azure_arm_parameters": parameters, "tags": azureKeys{"team": "vision"}},
	}
}

func azureNewSite(t *testing.T, group *azuretest.Group, cluster string) *azureSite {
	s := &azureSite{Group: group, t: t, cluster: cluster, dataDir: t.TempDir(), section: group.Section()}
	s.section["type"], s.section["cache_stopped_nodes"] = "azure", false
	s.section["tidelog"] = azureKeys{"vanish_timeout_s": 1}
	s.file = azureKeys{
		"cluster_name": cluster, "max_workers": 2000, "provider": s.section, "head_node_type": "head",
		"auth": azureKeys{"ssh_user": "ubuntu"},
		"available_node_types": azureKeys{
			"head":  azureKeys{"resources": azureKeys{}, "node_config": azureType(azuretest.Small, nil)["node_config"]},
			"small": azureType(azuretest.Small, nil),
			"large": azureType(azuretest.Large, nil),
			"spot":  azureType(azuretest.Small, azureKeys{"priority": "Spot"}),
		},
	}
	return s
}

func (s *azureSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *azureSite) text() []byte {
	text, err := json.Marshal(s.file)
	s.must(err)
	return text
}

// start ends the provider's process, if there is one, and starts another.
func (s *azureSite) start() *azureSite {
	s.t.Helper()
	if s.stop != nil {
		s.stop()
	}
	config, err := clusteryaml.Parse("cluster.yaml", s.text(), clusteryaml.Options{})
	s.must(err)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.t.Context())
	s.config = config
	s.provider, err = python.New(ctx, python.Options{
		Config: func() *clusteryaml.Config { return config }, DataDir: s.dataDir,
		Warn: func(message string) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.warnings = append(s.warnings, message)
		},
	})
	s.must(err)
	return s
}

func (s *azureSite) warned(text string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.ContainsFunc(s.warnings, func(each string) bool { return strings.Contains(each, text) })
}

// rayName is the name that Ray would give to a deployment of workers.
func (s *azureSite) rayName(number int) string {
	return fmt.Sprintf("ray-%s-worker-%s-%04x", s.cluster, azuretest.UniqueID, number)
}

func (s *azureSite) workerTags() map[string]string {
	return map[string]string{
		"ray-cluster-name": s.cluster, "ray-node-type": "worker", "ray-user-node-type": "small",
		"ray-node-status": "uninitialized",
	}
}

func (s *azureSite) addWorker(number int, vm azuretest.VM) string {
	if vm.Tags == nil {
		vm.Tags = s.workerTags()
	}
	return s.AddVM(s.rayName(number), 0, vm)
}

func (s *azureSite) vm(name string) azuretest.VM {
	s.t.Helper()
	for _, each := range s.VMs() {
		if each.Name == name {
			return each
		}
	}
	s.t.Fatalf("there is no VM %s", name)
	return azuretest.VM{}
}

func (s *azureSite) tryLaunch(nodeType string, count int) ([]events.Instance, error) {
	request := dispatch.LaunchRequest{
		ID: events.UUID(uuid.New()), Type: nodeType, Count: count, RayVersion: testbed.RayVersion(s.t),
	}
	return s.provider.Launch(s.t.Context(), request)
}

func (s *azureSite) launch(nodeType string, count int) (ids []string) {
	s.t.Helper()
	granted, err := s.tryLaunch(nodeType, count)
	s.must(err)
	for _, each := range granted {
		ids = append(ids, each.ID)
	}
	if len(ids) != count {
		s.t.Fatalf("a launch of %d gave %v", count, ids)
	}
	return ids
}

// launchSetUp returns a worker that runs, and is tagged as set up.
func (s *azureSite) launchSetUp(nodeType string) string {
	s.t.Helper()
	id := s.launch(nodeType, 1)[0]
	s.must(s.provider.SetTags(s.t.Context(), id, map[string]string{"ray-node-status": "up-to-date"}))
	s.waitForState(id, events.InstanceRunning)
	return id
}

func (s *azureSite) terminate(ids ...string) {
	s.t.Helper()
	s.must(s.provider.Terminate(s.t.Context(), ids))
}

func (s *azureSite) list() map[string]events.Instance {
	s.t.Helper()
	listed, err := s.provider.List(s.t.Context())
	s.must(err)
	byID := map[string]events.Instance{}
	for _, each := range listed {
		byID[each.ID] = each
	}
	return byID
}

// listUntil keeps listing, as the daemon does. The driver's clean-up goes by listings.
func (s *azureSite) listUntil(what string, condition func(map[string]events.Instance) bool) {
	s.t.Helper()
	testbed.Wait(s.t, what, func() bool {
		const listingsPerPause = 5
		for range listingsPerPause {
			if condition(s.list()) {
				return true
			}
		}
		return false
	})
}

func (s *azureSite) waitForState(id string, state events.InstanceState) (found events.Instance) {
	s.t.Helper()
	s.listUntil(fmt.Sprint(id, " to be ", state), func(listed map[string]events.Instance) bool {
		found = listed[id]
		return found.State == state
	})
	return found
}

func (s *azureSite) waitForStopped(id string) (found events.Instance) {
	s.t.Helper()
	s.listUntil(id+" to be stopped", func(listed map[string]events.Instance) bool {
		found = listed[id]
		return found.Stopped != ""
	})
	return found
}

// waitForResources waits until the group has exactly these, and fails as soon as one of them is gone.
func (s *azureSite) waitForResources(want ...string) {
	s.t.Helper()
	s.listUntil(fmt.Sprint("the group to have only ", want), func(map[string]events.Instance) bool {
		got := s.Resources()
		for _, each := range want {
			if !slices.Contains(got, each) {
				s.t.Fatalf("%s has been deleted", each)
			}
		}
		return len(got) == len(want)
	})
}

// waitForSweeps returns once a whole clean-up, at least, has begun and ended since the call.
func (s *azureSite) waitForSweeps() {
	s.t.Helper()
	target := s.Count("list disks") + 3
	s.listUntil("more clean-ups", func(map[string]events.Instance) bool { return s.Count("list disks") >= target })
}

func (s *azureSite) refuse(action string, failure *azuretest.Error) {
	s.Refuse(func(call azuretest.Call) *azuretest.Error {
		if call.Action != action {
			return nil
		}
		return failure
	})
}

func (s *azureSite) expectProblem(err error, class events.ProblemClass, code string) (message string) {
	s.t.Helper()
	problem, ok := errors.AsType[*events.Problem](err)
	if !ok || problem.Class != class || problem.Code != code {
		s.t.Fatalf("got %#v, want a problem of class %s with the code %s", err, class, code)
	}
	return problem.Message
}
