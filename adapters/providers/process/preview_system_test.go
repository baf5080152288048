//go:build system

package process_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const previewedConfig = `
cluster_name: previewed
provider: {type: process}
available_node_types:
  old: {node_config: {}, resources: {CPU: 1}, min_workers: 2, max_workers: 2}
  new: {node_config: {}, resources: {CPU: 1, n: 1}, max_workers: 1}
`

func TestAPreviewForetellsAnEditOnRealRay(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	c := startCluster(t, previewedConfig)
	c.waitForWorkers("old min_workers", "old min_workers")
	c.do(`
@ray.remote(num_cpus=1)
class Cache:
    def ping(self): return 1
cache = Cache.options(name="embeddings").remote()
ray.get(cache.ping.remote())`)
	workers := c.waitForWorkers("old busy", "old min_workers")
	busy, idle := workers[0].Node, workers[1].Node
	testbed.Wait(t, "the actor to be named", func() bool { return len(c.why(busy).Holders) > 0 })

	config, dataDir := c.daemon.Options.Args[0], c.daemon.Options.DataDir
	expectText(t, testbed.Tidelog(t, "plan", config, "--from", dataDir), "No change")
	edited := strings.NewReplacer("min_workers: 2, max_workers: 2", "max_workers: 0", "max_workers: 1", "min_workers: 1, max_workers: 1").Replace(previewedConfig)
	copied, export := writeFile(t, filepath.Join(t.TempDir(), "copy.yaml"), edited), filepath.Join(t.TempDir(), "now.tlog")
	testbed.Tidelog(t, "export", "-o", export, "--from", dataDir)
	for _, source := range []string{dataDir, export} {
		text := testbed.Tidelog(t, "plan", copied, "--from", source)
		t.Log(text)
		expectText(t, text, "launch     1 x new", idle+" (old): max_workers_per_type, now",
			busy+" (old): max_workers_per_type, once it is idle", `held by actor Cache "embeddings"`)
	}

	writeFile(t, config, edited)
	if left := c.waitForWorkers("new min_workers", "old busy"); left[1].Node != busy {
		t.Errorf("%s is left, and not %s", left[1].Node, busy)
	}
	c.do("ray.kill(cache)")
	c.waitForWorkers("new min_workers")
	for _, node := range []string{idle, busy} {
		if got := c.why(node); got.Reason != "max_workers_per_type" {
			t.Errorf("%s went as %s", node, got.Reason)
		}
	}
}
