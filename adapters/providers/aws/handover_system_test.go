//go:build system

package aws_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// missedRestart is the hardest way back for a daemon: it has crashed since it was taken out of the file, and does not
// see Ray go. The next head has work waiting, and its autoscaler has left no trace yet.
func missedRestart(t *testing.T, a *account) {
	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true})
	config, data, archive := filepath.Join(t.TempDir(), "cluster.yaml"), t.TempDir(), t.TempDir()
	configure := func(startCommand string) {
		write(t, config, fmt.Sprintf(`
cluster_name: %s
provider: {type: aws, region: %s, disable_node_updaters: true, tidelog: {list_interval_s: 0.2}}
head_node_type: head
available_node_types:
  head: {resources: {}, node_config: %[3]s}
  worker: {resources: {}, min_workers: 1, node_config: %[3]s}
head_start_ray_commands: [%s]
`, a.cluster, ec2test.Region, onDemand, startCommand))
	}
	signal := func(signal syscall.Signal) {
		lock, err := os.ReadFile(filepath.Join(data, "lock"))
		must(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(lock)))
		must(t, err)
		must(t, syscall.Kill(pid, signal))
	}
	printed := func() string {
		output, _ := os.ReadFile(detach.OutputPath(data))
		return string(output)
	}
	configure("tidelog run --detach")
	testbed.Tidelog(t, "run", config, "--detach", "--ray-address", gcs.Address,
		"--data-dir", data, "--archive", archive)
	a.waitForRunning(1)

	configure("ray start --head")
	signal(syscall.SIGKILL)
	testbed.Wait(t, "the daemon to be back", func() bool { return strings.Count(printed(), `"ready"`) == 2 })
	a.letDaemonRun()

	signal(syscall.SIGSTOP)
	gcs.Restart()
	gcs.SetNode(fakegcs.Node{Head: true})
	oneCPU := events.Shape{Resources: events.ResourcesOf(map[string]float64{"CPU": 1})}
	gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Shape: oneCPU, Count: 8})
	signal(syscall.SIGCONT)
	testbed.Wait(t, "the daemon and its supervisor to end", func() bool { return !detach.Supervised(data) })

	if !strings.Contains(printed(), "no longer start this daemon and Ray has restarted") {
		t.Errorf("the daemon does not say why it stopped:\n%s", printed())
	}
	running, log := a.inState("running"), testbed.Tidelog(t, "log", "--json", "--from", archive)
	if len(running) != 1 || strings.Count(log, "ray_cluster_changed") != 1 || !strings.Contains(log, "daemon_stopped") {
		t.Errorf("%v are running, and the archive has another head or lacks the stop:\n%s", running, log)
	}
}
