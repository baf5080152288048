//go:build system

package python_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// holdTasks keeps tasks running, without retries, until a file appears.
const holdTasks = `
import os, time
@ray.remote(num_cpus=1, max_retries=0)
def hold():
    while not os.path.exists(%q):
        time.sleep(0.1)
ray.get([hold.remote() for _ in range(%d)])
print("all done")`

const shedSetup = `
upscaling_speed: 1
auth: {}
file_mounts: {code: %s}
cluster_synced_files: []
file_mounts_sync_continuously: false
initialization_commands: [echo initializing]
setup_commands: []
worker_setup_commands: ["test -e code/job.py && while test -e %s; do sleep 0.1; done"]
head_start_ray_commands: []
worker_start_ray_commands:
  - >-
    ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$SHED_IP --object-store-memory=80000000
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 --disable-usage-stats
`

// startHead gives the namespace addresses other than loopback's, which Ray would replace.
func startHead(t *testing.T) *testbed.Head {
	check(t, exec.Command("sh", "-c", "ip address add 10.9.0.1/16 dev lo && ip route add default dev lo src 10.9.0.1").Run())
	return testbed.StartHead(t, testbed.HeadOptions{IP: "10.9.0.1"})
}

func (s *shed) startDaemon(config string) *testbed.Daemon {
	args := []string{s.write("cluster.yaml", config), "--ray-address", "10.9.0.1:6379"}
	return testbed.StartDaemon(s, testbed.DaemonOptions{Args: args})
}

func (s *shed) withSetup(config string) string {
	check(s, os.MkdirAll(s.path("code"), 0o700))
	s.write("code/job.py", "")
	return config + fmt.Sprintf(shedSetup, s.path("code"), s.path("fault-setup"))
}

// awaitWorkers waits until the workers, each as "type reason", are exactly these.
func awaitWorkers(t *testing.T, daemon *testbed.Daemon, want ...string) {
	t.Helper()
	var last []string
	testbed.Wait(t, fmt.Sprintf("the workers %q", want), func() bool {
		var got []string
		for _, node := range daemon.Status(t).Nodes {
			if node.Reason != "head" {
				got = append(got, node.Type+" "+node.Reason)
			}
		}
		if slices.Sort(got); !slices.Equal(got, last) {
			last = got
			t.Logf("workers: %q", got)
		}
		return slices.Equal(got, want)
	})
}

// processesWith returns the namespace's processes whose command line holds a text.
func processesWith(text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), text) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

const aChild, aRaylet = "bridge/main.py", "--raylet_socket_name"

func awaitProcesses(t *testing.T, text string, count int) {
	t.Helper()
	testbed.Wait(t, fmt.Sprint(count, " of ", text), func() bool { return len(processesWith(text)) == count })
}

func killChild(t *testing.T) {
	t.Helper()
	awaitProcesses(t, aChild, 1)
	check(t, syscall.Kill(processesWith(aChild)[0], syscall.SIGKILL))
}

func crashAndRestart(t *testing.T, daemon *testbed.Daemon, meanwhile func()) *testbed.Daemon {
	t.Helper()
	daemon.Kill()
	awaitProcesses(t, aChild, 0)
	meanwhile()
	return testbed.StartDaemon(t, daemon.Options)
}

func TestRealRayScalesThroughTheFakeMultiNodeProvider(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s, head := newShed(t), startHead(t)
	daemon := s.startDaemon(`
cluster_name: fake
provider: {type: fake_multinode, use_node_id_as_ip: true, disable_node_updaters: true, disable_launch_config_check: true}
max_workers: 3
idle_timeout_minutes: 0.05
available_node_types:
  ray.head.default: {resources: {}, node_config: {}}
  cpu: {resources: {CPU: 1, object_store_memory: 80000000}, node_config: {}}
`)
	hold := func() *testbed.Process { return head.StartDriver(t, fmt.Sprintf(holdTasks, s.path("release"), 1)) }
	first := hold()
	awaitWorkers(t, daemon, "cpu busy")

	// Each new provider object has forgotten the workers, and would give the next one the first one's id.
	killChild(t)
	second := hold()
	awaitWorkers(t, daemon, "cpu busy", "cpu busy")
	daemon = crashAndRestart(t, daemon, func() {})
	awaitWorkers(t, daemon, "cpu busy", "cpu busy")

	s.write("release", "")
	first.WaitFor(t, "all done")
	second.WaitFor(t, "all done")
	awaitWorkers(t, daemon)
	awaitProcesses(t, aRaylet, 1)
	if timeline := testbed.Tidelog(t, "timeline", "--from", daemon.Options.DataDir); strings.Contains(timeline, "vanished") {
		t.Errorf("a worker was lost:\n%s", timeline)
	}
}

func TestRealRayScalesThroughAnExternalProvidersOwnRunner(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s, head := newShed(t), startHead(t)
	t.Setenv("SHED_TOKEN", "from-the-environment")
	mendListing := s.fault("list", "key-of-the-shed and from-the-environment with Authorization: Bearer abcdef0123456789 refused")
	daemon := s.startDaemon(strings.Replace(s.withSetup(s.config("c", "Shed", "")), "-usage-stats", "-usage-stats --block", 1))
	query := func(command string) string { return testbed.Tidelog(t, command, "--from", daemon.Options.DataDir) }
	const redacted = "[redacted] and [redacted] with Authorization: Bearer [redacted] refused"
	testbed.Wait(t, "the failed listing", func() bool { return strings.Contains(query("status"), redacted) })
	mendListing()

	// The daemon dies in the middle of a launch, after the fallback from a type that is sold out.
	s.fault("create-large", "sold out")
	mendCreation, mendSetup := s.fault("created", "hang"), s.fault("setup", "")
	s.write("cluster.yaml", strings.Replace(s.read("cluster.yaml"), "tidelog: {", "tidelog: {node_types: {large: {priority: 1}}, ", 1))
	testbed.Wait(t, "the edit", func() bool { return strings.Contains(query("timeline"), "priority") })
	driver := head.StartDriver(t, fmt.Sprintf(holdTasks, s.path("release"), 1))
	s.awaitCalls("fault created", 1)
	mustHave(t, daemon.Output(), redacted)
	output := daemon.Output()
	daemon = crashAndRestart(t, daemon, mendCreation)

	// The child dies in the middle of the set-up, and takes its command along.
	const waiting = "do sleep 0.1"
	awaitProcesses(t, waiting, 1)
	command := processesWith(waiting)[0]
	killChild(t)
	testbed.Wait(t, "the command to run again", func() bool {
		now := processesWith(waiting)
		return len(now) == 1 && now[0] != command
	})
	mendSetup()
	awaitWorkers(t, daemon, "small busy")

	// Neither death ends a worker, though its start command has not returned.
	killChild(t)
	output += daemon.Output()
	daemon = crashAndRestart(t, daemon, func() {})
	awaitWorkers(t, daemon, "small busy")
	s.write("release", "")
	driver.WaitFor(t, "all done")
	awaitWorkers(t, daemon)
	awaitProcesses(t, aRaylet, 1)

	s.expectCalls("create", 1)
	s.expectCalls("terminate", 1)
	s.expectCalls("tear down", 0)
	_, id, _ := strings.Cut(s.read("calls"), "\ncreate ")
	id, _, _ = strings.Cut(id, "\n")
	mustHave(t, strings.ReplaceAll(s.read("calls"), id, "N"),
		"run N host uptime\nrun N host mkdir -p code\ncopy N code/\nrun N host echo initializing\ninit N True\nrun N auto done\nrun N auto ray start")
	mustHave(t, query("timeline"), "OutOfCapacity")
	mustHave(t, testbed.Tidelog(t, "why", id, "--from", daemon.Options.DataDir), "idle")
	for _, secret := range []string{"key-of-the-shed", "from-the-environment", "abcdef0123456789"} {
		if strings.Contains(output+daemon.Output()+query("timeline"), secret) {
			t.Errorf("%q is in the log or the daemon's output", secret)
		}
	}
}

func TestTakeOverFromRealRaysAutoscalerAndHandBack(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s, head := newShed(t), startHead(t)
	config := s.withSetup(strings.Replace(s.config("c", "ShedForRay", ""), "min_workers: 0", "min_workers: 1", 1))
	startMonitor := func() *testbed.Process {
		return testbed.Start(t, head.Command(testbed.Python(t), "-m", "ray.autoscaler._private.monitor",
			"--gcs-address", head.Address, "--autoscaling-config", s.write("cluster.yaml", config),
			"--logs-dir", s.root, "--logging-rotate-bytes=1000000", "--logging-rotate-backup-count=1"))
	}
	t.Setenv("AUTOSCALER_UPDATE_INTERVAL_S", "1")
	awaitSetUp := func(count int) {
		testbed.Wait(t, "the last tags", func() bool {
			paths, _ := filepath.Glob(s.path("c/*/tags"))
			return count == len(slices.DeleteFunc(paths, func(path string) bool {
				tags, _ := os.ReadFile(path)
				return !strings.Contains(string(tags), "up-to-date")
			}))
		})
	}
	monitor := startMonitor()
	awaitSetUp(1)
	monitor.Kill()

	config = strings.Replace(config, "min_workers: 0", "min_workers: 1", 1)
	daemon := s.startDaemon(config)
	awaitWorkers(t, daemon, "large min_workers", "small min_workers")
	awaitSetUp(2)
	daemon.Stop(t)

	s.write("monitor.log", "")
	startMonitor()
	testbed.Wait(t, "three rounds with both workers", func() bool {
		log := s.read("monitor.log")
		return min(strings.Count(log, " 1 small\n"), strings.Count(log, " 1 large\n")) >= 3
	})
	s.expectCalls("create", 2)
	s.expectCalls("terminate", 0)
	if calls := s.read("calls"); strings.Count(calls, " uptime\n") != 2 {
		t.Errorf("a worker was set up again:\n%s", calls)
	}
}
