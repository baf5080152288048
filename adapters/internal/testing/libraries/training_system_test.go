//go:build system

package libraries_test

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const search = `
from ray import tune
def trial(config):
    await_sign("scaled")
    return {"loss": (config["x"] - 2) ** 2}
results = tune.Tuner(
    tune.with_resources(trial, {"cpu": 1}), param_space={"x": tune.grid_search([0, 1, 2, 3, 4])}).fit()
assert len(results) == 5 and not results.errors, results.errors
assert results.get_best_result("loss", "min").config["x"] == 2`

// Each trial is a placement group, and there are more of them than the limit has room for.
func TestTuneRunsItsTrialsOnNodesThatComeAndGo(t *testing.T) {
	if !isolate(t, "ray.tune") {
		return
	}
	c := startCluster(t, "\n  cpu: {resources: {CPU: 1}, max_workers: 2}", testbed.HeadOptions{})
	driver := c.start(search)
	c.awaitWorkers(driver, "cpu busy", "cpu busy")
	c.sign("scaled")
	c.succeed(driver)
	c.awaitWorkers(nil)
	c.expectNothingWrong()
}

const train = `
from ray.train import ScalingConfig
try:
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
except ImportError:
    from ray.train.data_parallel_trainer import DataParallelTrainer
def fit(workers):
    DataParallelTrainer(lambda: None, scaling_config=ScalingConfig(num_workers=workers, use_gpu=True)).fit()
`

const trainTooWide = train + `
try:
    fit(3)
except Exception as refusal:
    print("refused:", refusal)`

// The head has no node type, and one of the cluster's two GPUs.
func TestTrainMayUseAllThatTheClusterCanHave(t *testing.T) {
	if !isolate(t, "ray.train") {
		return
	}
	c := startCluster(t, "\n  gpu: {resources: {CPU: 1, GPU: 1}, max_workers: 1}",
		testbed.HeadOptions{CPUs: 1, Args: []string{"--num-gpus=1"}})
	c.awaitWorkers(nil)
	c.succeed(c.start(train + "fit(2)"))
	c.expectLaunched("gpu", 1)

	driver := c.start(trainTooWide)
	if testbed.RayAtLeast(t, "2.52") {
		c.succeed(driver)
		if want := `only has a maximum of {"GPU": 2}`; !strings.Contains(driver.Output(), want) {
			t.Errorf("Train did not say that the cluster %s", want)
		}
		return
	}
	// An older Train makes no check and waits, so it is for tidelog to say why.
	c.await(driver, "the group to wait at the limit", func(s testbed.Status) bool {
		return len(s.Demands) == 1 && s.Demands[0].Resources["GPU"] == 3 && s.Demands[0].Reason == "max_workers_per_type"
	})
}
