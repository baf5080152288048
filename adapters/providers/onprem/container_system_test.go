//go:build system

package onprem

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// The container borrows Ray, and the libraries that it needs, from the machine.
const containerConfig = `
cluster_name: lab
provider: {type: local, head_ip: head, worker_ips: [worker-1]}
auth: {ssh_user: root, ssh_private_key: %q}
min_workers: 0
idle_timeout_minutes: 60
docker:
  use_podman: true
  container_name: ray
  image: %s
  run_options: ["-v /usr:/usr:ro", "-v '%s:%[3]s:ro'", "-e 'PATH=%[3]s/bin:/usr/bin'"]
cluster_synced_files: ["~/secret"]
worker_start_ray_commands:
  - "'%[3]s/bin/ray' start --address=$RAY_HEAD_IP:6379 --num-cpus=1 --object-store-memory=80000000"
`

const readInContainer = `
import os
def read():
    return f"{os.getuid()} in {os.environ['IMAGE']} has " + open(os.path.expanduser("~/secret")).read()
print(ray.get(ray.remote(read).remote()))
`

// The task's second attempt fails by itself, so there is a third only if the eviction of the first used no retry.
const outlastAnEviction = `
import time
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

@ray.remote(num_cpus=0)
class Counter:
    count = 0
    def add(self, more):
        self.count += more
        return self.count

def here():
    return ray.get_runtime_context().get_node_id()

attempts = Counter.options(scheduling_strategy=On(here(), soft=False)).remote()

@ray.remote(num_cpus=0, max_retries=1, retry_exceptions=True)
def work():
    attempt = ray.get(attempts.add.remote(1))
    time.sleep(600 if attempt == 1 else 0)
    assert attempt == 3
    return "finished"

result = work.options(scheduling_strategy=On(ray.get(ray.remote(here).remote()), soft=True)).remote()
while not ray.get(attempts.add.remote(0)):
    time.sleep(0.1)
print("working")
print(ray.get(result))
`

func TestTheLifeOfAWorkerInAContainer(t *testing.T) {
	testbed.Need(t, "ray")
	if !sshhosts.Isolate(t) {
		return
	}
	ray, err := exec.LookPath("ray")
	must(t, err)
	network := sshhosts.NewNetwork(t)
	network.Name(t, "head", sshhosts.Gateway)
	l := &lab{t: t, config: filepath.Join(t.TempDir(), "lab.yaml")}
	l.worker = network.Start(t, sshhosts.Options{IP: "172.31.0.11", Name: "worker-1", Podman: true})
	l.worker.ServeImages(t)
	useImage := func(tag string) {
		l.worker.Publish(t, sshhosts.Image{
			Name: "ray:" + tag,
			// Without that file Ray asks the clouds' metadata addresses where it runs.
			Script:  "rm -rf lib lib64; ln -s usr/lib usr/lib64 .; echo {} > home/ray/ray_bootstrap_config.yaml",
			Changes: []string{"USER ray", "ENV HOME=/home/ray", "ENV RAY_USAGE_STATS_ENABLED=0", "ENV IMAGE=" + tag},
		})
		l.write(l.config, fmt.Sprintf(containerConfig, network.Key, "ray:"+tag, filepath.Dir(filepath.Dir(ray))))
	}
	useImage("old")
	l.write(filepath.Join(os.Getenv("HOME"), "secret"), "the key")
	l.head = testbed.StartHead(t, testbed.HeadOptions{IP: sshhosts.Gateway})
	l.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{l.config, "--ray-address", l.head.Address}})

	t.Log("a task runs in the container, as its user, and reads a private file")
	l.awaitTask(l.head.StartDriver(t, readInContainer), "1000 in old has the key")
	l.awaitState("running")
	raylet := l.raylets()

	t.Log("a restart of the daemon leaves the container alone")
	l.daemon.Kill()
	l.daemon = testbed.StartDaemon(t, l.daemon.Options)
	l.awaitTask(l.head.StartDriver(t, readInContainer), "1000 in old has the key")
	if now := l.raylets(); now != raylet {
		t.Fatalf("the raylet %q is now %q", raylet, now)
	}

	t.Log("another image replaces it")
	useImage("new")
	testbed.Wait(t, "a new raylet", func() bool { now := l.raylets(); return now != "" && now != raylet })
	l.awaitState("running")
	l.awaitTask(l.head.StartDriver(t, readInContainer), "1000 in new has the key")

	t.Log("it goes with the node, and the task that it ran keeps its retry")
	driver := l.head.StartDriver(t, outlastAnEviction)
	driver.WaitFor(t, "working")
	testbed.Tidelog(t, "remove", "worker-1", "--force", "--from", l.daemon.Options.DataDir)
	l.awaitTask(driver, "finished\n")
	l.awaitState("terminated")
	if left := strings.TrimSpace(l.worker.Run(t, "podman ps --all --quiet")) + l.raylets(); left != "" {
		t.Errorf("%q is left", left)
	}
}
