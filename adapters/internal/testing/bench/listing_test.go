//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/adapters/internal/testing/gcptest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/python"
)

const (
	listedNodes = 1000
	listingFile = `
cluster_name: bench
provider: %s
head_node_type: head
available_node_types: {head: {resources: {}}, small: {resources: {CPU: 1}}}
`
)

func listedTags() map[string]string {
	return map[string]string{
		"ray-cluster-name": "bench", "ray-node-type": "worker", "ray-user-node-type": "small", "ray-node-status": "up-to-date",
	}
}

func TestListing(t *testing.T) {
	for _, each := range []struct {
		name    string
		section func(t *testing.T) string
	}{{"external", inMemory}, {"GCP", onGCP}, {"Azure", onAzure}} {
		t.Run(each.name, func(t *testing.T) {
			if testbed.Isolate(t) {
				measureListing(t, each.name, writeConfig(t, fmt.Sprintf(listingFile, each.section(t))))
			}
		})
	}
}

func inMemory(t *testing.T) string {
	t.Setenv("PYTHONPATH", must(filepath.Abs("testdata")))
	return fmt.Sprintf("{type: external, module: listing.InMemory, nodes: %d}", listedNodes)
}

func onGCP(t *testing.T) string {
	project := gcptest.Start(t).NewProject()
	for i := range listedNodes {
		project.Add(gcptest.Node{Name: fmt.Sprintf("worker-%d-compute", i), State: "RUNNING", Labels: listedTags()})
	}
	return "{type: gcp, " + project.Provider() + "}"
}

func onAzure(t *testing.T) string {
	azuretest.NeedSDK(t)
	group := azuretest.Start(t).NewGroup(t)
	for i := range listedNodes {
		group.AddVM(fmt.Sprintf("ray-bench-worker-%s-%04x", azuretest.UniqueID, i/50), i%50, azuretest.VM{Tags: listedTags()})
	}
	section := group.Section()
	section["type"] = "azure"
	return string(must(json.Marshal(section)))
}

func measureListing(t *testing.T, name, path string) {
	config := must(clusteryaml.Load(path, clusteryaml.Options{}))
	provider := must(python.New(t.Context(), python.Options{
		Config: func() *clusteryaml.Config { return config }, ConfigPath: path, DataDir: t.TempDir(),
	}))
	var times []time.Duration
	for range 22 {
		began := time.Now()
		if listed := must(provider.List(t.Context())); len(listed) != listedNodes {
			t.Fatalf("%d nodes are listed", len(listed))
		}
		times = append(times, time.Since(began))
	}
	figure(name+": the child's start and first listing", "%s", times[0].Round(time.Millisecond))
	figure(name+": a listing of 1,000 nodes", "%s", median(times[1:]))
	for _, file := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), "bridge/main.py") {
			pid := must(strconv.Atoi(filepath.Base(filepath.Dir(file))))
			figure(name+": the child's memory", "%.0f MiB, at most %.0f", memory(pid, "VmRSS"), memory(pid, "VmHWM"))
		}
	}
	printed, _ := exec.Command(testbed.Python(t), "testdata/listing.py", path).CombinedOutput()
	lines := strings.Split(strings.TrimSpace(string(printed)), "\n")
	figure(name+": Ray's own listing", "%.200s", strings.TrimPrefix(lines[len(lines)-1], "RESULT "))
}
