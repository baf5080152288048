//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	idleSeconds = 3
	fakeHeadID  = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
	liveConfig  = `{"cluster_name": "bench", "provider": %s, "max_workers": 1, "upscaling_speed": 1, "idle_timeout_minutes": 0.05,
		"head_node_type": "ray.head.default", "available_node_types": {
		"ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
		"worker": {"resources": {"CPU": 1, "object_store_memory": 80000000}, "node_config": {}, "max_workers": 1}}}`
	fakeProvider = `{"type": "fake_multinode", "use_node_id_as_ip": true, "disable_node_updaters": true, "disable_launch_config_check": true,
		"launch_multiple": true, "gcs_address": "127.0.0.1:6379"}, "auth": {}, "file_mounts": {}, "cluster_synced_files": [],
		"initialization_commands": [], "setup_commands": [], "head_setup_commands": [], "worker_setup_commands": [],
		"head_start_ray_commands": [], "worker_start_ray_commands": []`
)

// TestLive scales a real Ray cluster from zero and back under each autoscaler, and times their provider calls.
func TestLive(t *testing.T) {
	t.Run("tidelog", func(t *testing.T) {
		if !testbed.Isolate(t) {
			return
		}
		head := testbed.StartHead(t, testbed.HeadOptions{})
		daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{writeConfig(t, fmt.Sprintf(liveConfig, `{"type": "process"}`))}})
		trials := runTrials(t, head, 1)
		// A command's call follows its commit by the one disk sync.
		calls := map[string][]float64{}
		for line := range strings.Lines(testbed.Tidelog(t, "log", "--from", daemon.Options.DataDir, "--kind", "launch,terminate", "--json")) {
			var entry struct {
				Kind string
				Time time.Time
			}
			check(t, json.Unmarshal([]byte(line), &entry))
			calls[entry.Kind] = append(calls[entry.Kind], float64(entry.Time.UnixMilli())/1000)
		}
		report("tidelog", trials, calls, daemon.PID())
	})
	for _, peer := range []struct {
		version, module string
		period          int
	}{
		{"v1", "ray.autoscaler._private.monitor", 5}, {"v1", "ray.autoscaler._private.monitor", 1},
		{"v2", "ray.autoscaler.v2.monitor", 5}, {"v2", "ray.autoscaler.v2.monitor", 1},
	} {
		t.Run(fmt.Sprintf("%s-%ds", peer.version, peer.period), func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			env := []string{"RAY_FAKE_CLUSTER=1", "RAY_NODE_TYPE_NAME=ray.head.default", "RAY_CLOUD_INSTANCE_ID=" + fakeHeadID, "RAY_OVERRIDE_NODE_ID_FOR_TESTING=" + fakeHeadID}
			if peer.version == "v2" {
				env = append(env, "RAY_enable_autoscaler_v2=1")
			}
			head := testbed.StartHead(t, testbed.HeadOptions{Env: env})
			command := head.Command("python3", must(filepath.Abs("testdata/ray_monitor.py")), peer.module, "--gcs-address=127.0.0.1:6379",
				"--logs-dir="+t.TempDir(), "--autoscaling-config="+writeConfig(t, strings.Join(strings.Fields(fmt.Sprintf(liveConfig, fakeProvider)), " ")))
			command.Env = append(command.Env, fmt.Sprint("AUTOSCALER_UPDATE_INTERVAL_S=", peer.period))
			monitor := testbed.Start(t, command)
			testbed.Wait(t, "Ray's autoscaler reports", func() bool { return monitor.Exited() || strings.Contains(head.Status(t), "Node status") })
			if monitor.Exited() {
				t.Fatal("Ray's autoscaler has ended")
			}
			trials := runTrials(t, head, peer.period)
			calls := map[string][]float64{}
			for _, word := range []string{"launch", "terminate"} {
				calls[word] = slices.Concat(numbersAfter(word, monitor.Output())...)
			}
			report(fmt.Sprintf("Ray %s every %d s", peer.version, peer.period), trials, calls, monitor.PID())
		})
	}
}

func runTrials(t *testing.T, head *testbed.Head, period int) [][]float64 {
	command := head.Python(t, string(must(os.ReadFile("testdata/trials.py"))))
	command.Env = append(command.Env, fmt.Sprint("PERIOD=", period), fmt.Sprint("TRIALS=", setting(t, "TRIALS", 1, 6)))
	driver := testbed.Start(t, command)
	testbed.WaitWithin(t, time.Duration(setting(t, "TRIALS", 1, 6))*time.Minute, "the trials end", driver.Exited)
	if driver.Wait(t) != 0 {
		t.Fatal("the driver failed")
	}
	return numbersAfter("trial", driver.Output())
}

func numbersAfter(word, output string) (rows [][]float64) {
	for line := range strings.Lines(output) {
		if rest, found := strings.CutPrefix(line, word+" "); found {
			var row []float64
			for _, field := range strings.Fields(rest) {
				row = append(row, must(strconv.ParseFloat(field, 64)))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func report(who string, trials [][]float64, calls map[string][]float64, pid int) {
	firstAfter := func(word string, moment float64) float64 {
		return calls[word][slices.IndexFunc(calls[word], func(at float64) bool { return at > moment })]
	}
	var floor, launch, beyond, terminate []float64
	for _, trial := range trials {
		submitted, visible, done := trial[0], trial[1], trial[2]
		floor, launch = append(floor, visible-submitted), append(launch, firstAfter("launch", submitted)-submitted)
		beyond = append(beyond, firstAfter("launch", submitted)-visible)
		terminate = append(terminate, firstAfter("terminate", done)-done-idleSeconds)
	}
	figure(who+": submit to demand visible", "%s", spread(floor))
	figure(who+": submit to launch call", "%s", spread(launch))
	figure(who+": demand visible to launch call", "%s", spread(beyond))
	figure(who+": idle deadline to terminate call", "%s", spread(terminate))
	share, resident := usage(pid, 10*time.Second)
	figure(who+": quiet", "%.1f%% of a core, %.0f MiB resident", 100*share, resident)
}
