//go:build system

package libraries_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// echoes reports whether Ray Data asks for nodes of every type. Before, it asked for the shapes of its tasks.
func echoes(t *testing.T) bool { return testbed.RayAtLeast(t, "2.54") }

// One of the types does not declare its memory.
const mixedTypes = `
  cpu: {resources: {CPU: 1, memory: 4294967296}, max_workers: %d}
  gpu: {resources: {CPU: 2, GPU: 1, memory: 8589934592}, max_workers: 2}
  tpu: {resources: {CPU: 8, TPU: 4}, max_workers: 1}`

// A pipeline's stage says where it runs, and holds its resources until the test has seen enough. With blocks of the
// usual size, Ray Data would find room for only one task's output in these nodes' small object stores.
const pipeline = `
ray.data.DataContext.get_current().target_max_block_size = 2**20
def stage(batch):
    leave_sign("on-" + ray.get_runtime_context().get_node_id())
    await_sign("done")
    return batch
class Stage:
    def __call__(self, batch): return stage(batch)
rows = ray.data.range(%[1]d, override_num_blocks=%[1]d).map_batches(%[2]s, batch_size=1)
assert sum(len(batch["id"]) for batch in rows.iter_batches()) == %[1]d`

func (c *cluster) nodesWithStages() int {
	signs, _ := filepath.Glob(filepath.Join(c.signs, "on-*"))
	return len(signs)
}

func waits(status testbed.Status, reason string, cpus float64) bool {
	for _, demand := range status.Demands {
		if demand.Reason == reason && demand.Resources["CPU"] == cpus {
			return true
		}
	}
	return false
}

func TestACPUOnlyDataJobBuysNoAccelerators(t *testing.T) {
	if !isolate(t, "ray.data, pandas") {
		return
	}
	// An older Ray Data's request looks like anyone's for CPUs, which may have accelerators once the plain type is at
	// its limit.
	limit := 8
	if echoes(t) {
		limit = 2
	}
	c := startCluster(t, fmt.Sprintf(mixedTypes, limit), testbed.HeadOptions{})
	driver := c.start(fmt.Sprintf(pipeline, 6, "stage"))
	if echoes(t) {
		c.await(driver, "the echo to be held back, and the plain type to be at its limit", func(s testbed.Status) bool {
			return waits(s, "ray_data_echo", 2) && waits(s, "ray_data_echo", 8) && waits(s, "max_workers_per_type", 1)
		})
		if text := testbed.Tidelog(t, "why", "--pending", "--from", c.daemon.Options.DataDir); !strings.Contains(text, "Ray Data asks") {
			t.Errorf("why --pending does not name Ray Data:\n%s", text)
		}
		c.expectLaunched("cpu", 2)
	} else {
		c.await(driver, "a second worker", func(s testbed.Status) bool { return len(s.Nodes) > 2 })
	}
	c.sign("done")
	c.succeed(driver)
	if strings.Contains(driver.Output(), "No available node types") {
		t.Error("the driver was told that its request cannot be met")
	}
	c.awaitWorkers(nil)
	c.expectLaunched("gpu", 0)
	c.expectLaunched("tpu", 0)
	c.expectNothingWrong()
}

func TestADataPipelineGetsGPUNodesFromNone(t *testing.T) {
	for name, script := range map[string]string{
		"tasks":  fmt.Sprintf(pipeline, 3, "stage, num_gpus=1"),
		"actors": fmt.Sprintf(pipeline, 12, "Stage, num_gpus=1, concurrency=(1, 2)"),
	} {
		t.Run(name, func(t *testing.T) {
			if !isolate(t, "ray.data, pandas") {
				return
			}
			c := startCluster(t, fmt.Sprintf(mixedTypes, 0), testbed.HeadOptions{CPUs: 1})
			driver := c.start(script)
			want := 1
			if echoes(t) {
				want = 2
			}
			c.await(driver, fmt.Sprint("GPU work on ", want, " nodes"), func(testbed.Status) bool {
				return c.nodesWithStages() >= want
			})
			c.sign("done")
			c.succeed(driver)
			c.expectLaunched("tpu", 0)
			c.expectNothingWrong()
		})
	}
}

func TestADataPipelineThatIsShortOfGPUsBuysNoMoreCPUs(t *testing.T) {
	if !isolate(t, "ray.data, pandas") {
		return
	}
	c := startCluster(t, fmt.Sprintf(mixedTypes, 5), testbed.HeadOptions{CPUs: 1})
	driver := c.start(fmt.Sprintf(pipeline, 12, "Stage, num_gpus=1, concurrency=1"))
	c.await(driver, "GPU work, with the echo of the plain type held back", func(s testbed.Status) bool {
		return c.nodesWithStages() > 0 && (!echoes(t) || waits(s, "ray_data_echo", 1))
	})
	c.sign("done")
	c.succeed(driver)
	c.expectNothingWrong()
}

const askForGPUs = `
from ray.autoscaler.sdk import request_resources
for step, bundle in enumerate([{"CPU": 2, "GPU": 1, "memory": 8589934592}, {"CPU": 2, "GPU": 1}, {"GPU": 1}]):
    request_resources(bundles=[bundle])
    await_sign(str(step))
request_resources(bundles=[])`

func TestAPersonsRequestForAWholeGPUNodeIsServed(t *testing.T) {
	if !isolate(t, "ray") {
		return
	}
	c := startCluster(t, fmt.Sprintf(mixedTypes, 2), testbed.HeadOptions{})
	driver := c.start(askForGPUs)
	for step := range 3 {
		c.await(driver, fmt.Sprint("request ", step, " to keep a node"), func(s testbed.Status) bool {
			met := len(s.Demands) == 1 && len(s.Demands[0].Resources) == 3-step && s.Demands[0].Reason == "fits_existing"
			return met && slices.Equal(workers(s), []string{"gpu requested_resources"})
		})
		c.sign(fmt.Sprint(step))
	}
	c.succeed(driver)
	c.awaitWorkers(nil)
	c.expectLaunched("gpu", 1)
}
