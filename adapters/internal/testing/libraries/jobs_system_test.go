//go:build system

package libraries_test

import (
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/projections"
)

const squares = `
import ray
ray.init()
@ray.remote(num_gpus=1, num_cpus=0)
def square(x):
    await_sign("done")
    return x * x
assert ray.get(square.remote(7)) == 49`

func TestASubmittedJobGetsNodesForItsDriverAndItsTasks(t *testing.T) {
	if !isolate(t, "ray.job_submission") {
		return
	}
	c := startCluster(t, `
  cpu: {resources: {CPU: 1}, max_workers: 2}
  gpu: {resources: {CPU: 1, GPU: 1}, max_workers: 2}`, testbed.HeadOptions{JobServer: true})
	c.head.Submit(t, testbed.Submission{
		ID: "nightly", Metadata: map[string]string{"team": "search"},
		Script: c.script(squares), Args: []string{"--entrypoint-num-cpus=1"},
	})
	c.awaitWorkers(nil, "cpu busy", "gpu busy")
	var job projections.Job
	testbed.Wait(t, "the job to be known on both nodes", func() bool {
		c.daemon.Query(t, &job, "why", "nightly")
		return len(job.Nodes) == 2
	})

	c.sign("done")
	c.awaitWorkers(nil)
	c.head.Run(t, `
from ray.job_submission import JobSubmissionClient
status = JobSubmissionClient().get_job_status("nightly")
assert status == "SUCCEEDED", status`)
	c.daemon.Query(t, &job, "why", "nightly")
	if job.Running || job.Metadata["team"] != "search" || job.WaitedS == 0 || len(job.LeftBehind) > 0 {
		t.Errorf("got %+v", job)
	}
	c.expectLaunched("cpu", 1)
	c.expectLaunched("gpu", 1)
	c.expectNothingWrong()
}
