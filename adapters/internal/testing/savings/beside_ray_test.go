//go:build bench

package savings_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	fakeHeadID = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
	raysConfig = `{"cluster_name": "savings", "max_workers": 3, "upscaling_speed": 10, "idle_timeout_minutes": 0.1,
		"provider": {"type": "fake_multinode", "use_node_id_as_ip": true, "disable_node_updaters": true,
			"disable_launch_config_check": true, "launch_multiple": true, "gcs_address": "127.0.0.1:6379"},
		"head_node_type": "ray.head.default", "available_node_types": {
			"ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
			"cpu": {"resources": {"CPU": 3, "object_store_memory": 80000000}, "node_config": {}, "max_workers": 3}},
		"auth": {}, "file_mounts": {}, "cluster_synced_files": [], "initialization_commands": [], "setup_commands": [],
		"head_setup_commands": [], "worker_setup_commands": [], "head_start_ray_commands": [],
		"worker_start_ray_commands": []}`
	countWorkers = `
began, counts = time.time(), []
while time.time() - began < 120:
    counts.append((time.time() - began, sum(node["Alive"] for node in ray.nodes()) - 1))
    time.sleep(0.5)
end_trickle()
mean = sum(count for _, count in counts) / len(counts)
last = max(at for at, count in counts if count > 1)
print(f"FIGURE {counts[-1][1]} workers at the end, {120 * mean:.0f} node-seconds, several until {last:.0f} s;",
      trickling.result(), "tasks done, none failed")`
)

// TestBesideRay counts the workers during two minutes of trickle after a burst, with an idle timeout of 6 s.
func TestBesideRay(t *testing.T) {
	for _, consolidate := range []bool{true, false} {
		t.Run(fmt.Sprint("tidelog-consolidate-", consolidate), func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			config := configWith(3, 6*time.Second, fmt.Sprint("consolidate: ", consolidate))
			testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{writeConfig(t, config)}})
			measure(t, testbed.StartHead(t, testbed.HeadOptions{}))
		})
	}
	for _, peer := range []struct{ name, module, flag string }{
		{"ray-v1", "ray.autoscaler._private.monitor", "0"}, {"ray-v2", "ray.autoscaler.v2.monitor", "1"},
	} {
		t.Run(peer.name, func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			head := testbed.StartHead(t, testbed.HeadOptions{Env: []string{
				"RAY_FAKE_CLUSTER=1", "RAY_NODE_TYPE_NAME=ray.head.default", "RAY_CLOUD_INSTANCE_ID=" + fakeHeadID,
				"RAY_OVERRIDE_NODE_ID_FOR_TESTING=" + fakeHeadID, "RAY_enable_autoscaler_v2=" + peer.flag,
			}})
			monitor, err := filepath.Abs("../bench/testdata/ray_monitor.py")
			must(t, err)
			config := writeConfig(t, strings.Join(strings.Fields(raysConfig), " "))
			testbed.Start(t, head.Command("python3", monitor, peer.module, "--gcs-address="+head.Address,
				"--logs-dir="+t.TempDir(), "--autoscaling-config="+config))
			measure(t, head)
		})
	}
}

func measure(t *testing.T, head *testbed.Head) {
	console := head.StartConsole(t)
	console.Do(t, work)
	// On a small machine, raylets that start together give up on their agents.
	console.Do(t, `burst("one node", 3); burst("two nodes", 6)`+burstAndTrickle)
	console.Do(t, countWorkers)
	for line := range strings.Lines(console.Output()) {
		if strings.HasPrefix(line, "FIGURE ") {
			t.Log(strings.TrimSpace(line))
		}
	}
}
