//go:build system

package python_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// TestAzureBesideRay has all that depends on Ray's version.
func TestAzureBesideRay(t *testing.T) {
	azureRun(t, map[string]func(*testing.T, *azureSite){
		"take-over and hand-back": azureTakeOver,
		"a subclass":              azureSubclass,
	})
}

func azureHasZones(t *testing.T) bool {
	return testbed.RayAtLeast(t, "2.52")
}

// askRay returns the addresses of the spot workers that Ray's autoscaler would keep.
func (s *azureSite) askRay(command string) (addresses map[string]string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "cluster.json")
	s.must(os.WriteFile(path, s.text(), 0o600))
	var complaint bytes.Buffer
	script := exec.Command(testbed.Python(s.t), "testdata/azure_ray.py", path, command)
	script.Stderr = &complaint
	output, err := script.Output()
	if err != nil {
		s.t.Fatalf("Ray's provider: %v\n%s", err, &complaint)
	}
	s.must(json.Unmarshal(output, &addresses))
	return addresses
}

func azureTakeOver(t *testing.T, s *azureSite) {
	rays := s.askRay("launch")
	ids := slices.Sorted(maps.Keys(rays))
	listed := s.start().list()
	if len(ids) != 2 || len(listed) != 2 {
		t.Fatalf("Ray lists %v, and tidelog %v", rays, listed)
	}
	for index, id := range ids {
		got := listed[id]
		if got.Type != "spot" || got.Role != events.RoleWorker || got.State != events.InstanceRunning ||
			got.IP != rays[id] || got.SetUp != (index == 0) {
			t.Errorf("Ray's worker %d is listed as %+v", index, got)
		}
	}

	// The templates of older Rays fail for a regular VM.
	regular, ours := s.launch("small", 1)[0], s.launch("spot", 1)[0]
	for key, want := range s.vm(ids[1]).Tags {
		if got := s.vm(ours).Tags[key]; got != want {
			t.Errorf("the tag %s is %q, and Ray writes %q", key, got, want)
		}
	}
	s.terminate(ids[0], regular)
	s.listUntil("two workers to go", func(map[string]events.Instance) bool { return len(s.Resources()) == 8 })
	want := map[string]string{ids[1]: rays[ids[1]], ours: s.list()[ours].IP}
	if got := s.askRay("list"); !maps.Equal(got, want) {
		t.Errorf("Ray would keep %v, want %v", got, want)
	}
}

func azureSubclass(t *testing.T, s *azureSite) {
	testdata, err := filepath.Abs("testdata")
	s.must(err)
	t.Setenv("PYTHONPATH", os.Getenv("PYTHONPATH")+":"+testdata)
	s.section["type"], s.section["module"], s.section["cache_stopped_nodes"] = "external", "azure_subclass.Provider", true
	for _, key := range []string{"setup_commands", "worker_setup_commands", "worker_start_ray_commands"} {
		s.file[key] = []string{}
	}
	tags := s.workerTags()
	tags["hidden"] = "yes"
	hidden := s.addWorker(0, azuretest.VM{Tags: tags})

	id, spot := s.start().launchSetUp("small"), s.launchSetUp("spot")
	if listed := s.list(); listed[hidden].ID != "" || !strings.HasPrefix(listed[id].IP, "10.99.") {
		t.Errorf("the listing is %+v", listed)
	}
	s.terminate(id, spot)
	s.waitForStopped(id)
	if tags := s.vm(id).Tags; tags["public"] != "192.0.2.1" || tags["written-by"] == "" || tags["ended-by"] == "" {
		t.Errorf("the stopped VM has the tags %v", tags)
	}
	s.listUntil("the spot VM to be deleted", func(map[string]events.Instance) bool { return len(s.Resources()) == 8 })
}
