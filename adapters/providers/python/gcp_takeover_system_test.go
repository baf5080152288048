//go:build system

package python_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/gcptest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func TestGCPTakeOverAndHandBack(t *testing.T) {
	cloud := gcpIsolate(t)
	if cloud == nil {
		return
	}
	c := gcpNewCluster(t, cloud.NewProject(), "ours", "")
	c.start()
	c.launch("vm", 1)
	c.launch("slice", 2)

	var complaint strings.Builder
	script := exec.Command(testbed.Python(t), "testdata/gcp_as_ray.py", c.path, "vm", "slice")
	script.Stderr = &complaint
	output, err := script.Output()
	if err != nil {
		t.Fatalf("Ray's provider failed: %v\n%s", err, &complaint)
	}
	var raysView map[string]struct {
		Type, IP string
		Current  bool
	}
	check(t, json.Unmarshal(output, &raysView))

	listed, nodes := c.list(), c.Nodes()
	if len(raysView) != 4 || len(listed) != 6 {
		t.Fatalf("Ray sees %+v, and tidelog %+v", raysView, listed)
	}
	for id, rays := range raysView {
		ours, labels := listed[id], c.Node(id).Labels
		madeByRay := labels[raytags.LaunchID] == ""
		if ours.Type != rays.Type || ours.IP != rays.IP || ours.Role != events.RoleWorker || ours.SetUp != madeByRay {
			t.Errorf("Ray sees %+v, and tidelog %+v", rays, ours)
		}
		if !rays.Current || !c.config.Type(rays.Type).LaunchHash.Is(labels[raytags.LaunchHash]) {
			t.Errorf("one side would replace %s, whose labels are %v", id, labels)
		}
	}
	for i, ours := range nodes[:2] {
		if got, want := gcpRequest(ours), gcpRequest(nodes[2+i]); !reflect.DeepEqual(got, want) {
			t.Errorf("tidelog asked for\n\t%v, and Ray for\n\t%v", got, want)
		}
	}
}

// gcpRequest returns what a node was made with, less its launch's id and the random part of its name.
func gcpRequest(node gcptest.Node) map[string]any {
	body := maps.Clone(node.Body)
	labels, _ := body["labels"].(map[string]any)
	labels = maps.Clone(labels)
	delete(labels, raytags.LaunchID)
	body["labels"], body["name"] = labels, regexp.MustCompile(`-[0-9a-f]{8}-`).ReplaceAllString(node.Name, "-")
	return body
}

func TestGCPSubclass(t *testing.T) {
	cloud := gcpIsolate(t)
	if cloud == nil {
		return
	}
	folder, err := filepath.Abs("testdata")
	check(t, err)
	t.Setenv("PYTHONPATH", folder)
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	c := gcpNewCluster(t, cloud.NewProject(), "ours", "type: external, module: gcp_subclass.Provider, _has_tpus: true")
	c.start()

	c.run("its methods are called", func(c *gcpCluster) {
		// The file does not say that this is GCP, so the type has one host until a slice has shown more.
		granted, err := c.tryLaunch("slice", 1)
		if len(granted) != 2 {
			c.t.Fatalf("the first slice is %+v, %v", granted, err)
		}
		hosts := append([]string{granted[0].ID, granted[1].ID}, c.launch("slice", 4)...)
		c.finishSetup(hosts[0])
		c.finishSetup(hosts[1])
		tags, err := c.provider.Tags(c.t.Context(), hosts[1])
		if err != nil || tags["made-by"] == "" || tags["read-by"] == "" || tags["written-by"] == "" {
			c.t.Errorf("the tags are %v, %v", tags, err)
		}
		if second := c.list()[hosts[1]]; second.IP != c.Nodes()[0].Addresses[1] {
			c.t.Errorf("the second host is listed as %+v", second)
		}
		c.terminate(hosts...)
		c.expectStates()
		if writes := c.Calls(gcptest.LabelTPU); !strings.Contains(fmt.Sprint(writes[len(writes)-1].Body), "ended-by") {
			c.t.Error("terminate_node was not called")
		}
	})
	c.run("its listing has every page, and hides what it likes", func(c *gcpCluster) {
		for i := range 501 {
			c.addWorker(gcptest.Node{Name: fmt.Sprintf("many-%d-compute", i), State: "RUNNING"})
		}
		c.addWorker(gcptest.Node{Name: "hidden-1-compute", State: "RUNNING"})
		c.addWorker(gcptest.Node{Name: "hidden-2-compute", State: "TERMINATED"})
		if listed := len(c.list()); listed != 501 {
			c.t.Errorf("%d nodes are listed, want 501", listed)
		}
	})
	c.run("a slow creation holds nothing up", gcpSlowCreation)
	c.run("a preempted TPU gives its quota back", gcpPreemptedTPU)
}
