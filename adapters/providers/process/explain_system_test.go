//go:build system

package process_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const heldConfig = `
cluster_name: held
provider: {type: process}
max_workers: 4
idle_timeout_minutes: 0.1
available_node_types:
  actor: {node_config: {}, resources: {CPU: 1, a: 1}, max_workers: 1}
  group: {node_config: {}, resources: {CPU: 1, g: 1}, max_workers: 1}
  object: {node_config: {}, resources: {CPU: 1, o: 1}, max_workers: 1}
  request: {node_config: {}, resources: {CPU: 1, r: 1}, max_workers: 1}
`

func TestWhyNamesWhatHoldsEachNodeNowAndFromAnExport(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	c := startCluster(t, heldConfig)
	c.head.Run(t, `
@ray.remote(num_cpus=0, resources={"a": 1})
class Cache:
    def ping(self): return 1
ray.get(Cache.options(name="embeddings", lifetime="detached").remote().ping.remote())`)
	c.do(`
group = placement_group([{"g": 1}], name="reserved")
result = ray.remote(lambda: bytes(20_000_000)).options(resources={"o": 1}).remote()
ray.wait([result], fetch_local=False)
request_resources(bundles=[{"r": 1}])`)
	workers := c.waitForWorkers("actor busy", "group busy", "object busy", "request requested_resources")

	causes := []struct {
		holders string
		words   []string
	}{
		{"actor embeddings", []string{"Cache", "embeddings", "detached", "01000000", "ended"}},
		{"placement_group reserved", []string{"placement group", "reserved", "02000000"}},
		{"objects ", []string{"1 object", "02000000"}},
		{"", []string{"request_resources"}},
	}
	live := make([]testbed.Node, len(workers))
	for i, worker := range workers {
		testbed.Wait(t, "the holders "+causes[i].holders, func() bool {
			var holders []string
			live[i] = c.why(worker.Node)
			for _, holder := range live[i].Holders {
				holders = append(holders, holder.Kind+" "+holder.Name)
			}
			return strings.Join(holders, ", ") == causes[i].holders
		})
		words := testbed.Tidelog(t, "why", worker.Node, "--from", c.daemon.Options.DataDir)
		t.Log(words)
		expectText(t, words, causes[i].words...)
	}
	then := time.Now().Format(time.RFC3339Nano)

	t.Log("once the holders are gone, so are the workers")
	c.do(`
ray.kill(ray.get_actor("embeddings", namespace=ray.util.list_named_actors(all_namespaces=True)[0]["namespace"]))
remove_placement_group(group)
del result
request_resources(bundles=[])`)
	c.waitForWorkers()
	export := filepath.Join(t.TempDir(), "incident.tlog")
	testbed.Tidelog(t, "export", "-o", export, "--from", c.daemon.Options.DataDir)
	c.daemon.Stop(t)
	c.driver.KillGroup()
	c.head.KillGroup()
	if err := os.RemoveAll(c.daemon.Options.DataDir); err != nil {
		t.Fatal(err)
	}

	for i, worker := range workers {
		var past, final testbed.Node
		if testbed.Query(t, &past, "why", worker.Node, "--at", then, "--from", export); !reflect.DeepEqual(past, live[i]) {
			t.Errorf("the export says %+v, and the daemon said %+v", past, live[i])
		}
		expectText(t, testbed.Tidelog(t, "why", worker.Node, "--at", then, "--from", export), causes[i].words...)
		if testbed.Query(t, &final, "why", worker.Node, "--from", export); final.Reason != "idle" {
			t.Errorf("at the export's end the node is %+v", final)
		}
	}
}
