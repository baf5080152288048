//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testbed"
	"github.com/tidelog/tidelog/events"
)

const (
	large = 10_000
	// The daemon has no provider here, so the figures leave out listing the instances.
	watchedConfig = `{"cluster_name": "bench", "provider": {"type": "readonly"}, "max_workers": 100000, "idle_timeout_minutes": 600,
		"available_node_types": {"worker": {"resources": {"CPU": 8, "memory": 34359738368}, "node_config": {}}}}`
	day = 24 * time.Hour
)

func watch(t *testing.T, workers int) (*fakegcs.Server, *testbed.Daemon) {
	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1"})
	gcs.Populate("worker", workers)
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{
		writeFile(t, "cluster.yaml", watchedConfig), "--ray-address", gcs.Address, "--metrics-listen", "127.0.0.1:0",
	}})
	testbed.Wait(t, "the daemon knows every node", func() bool { return len(daemon.Status(t).Nodes) == workers+1 })
	return gcs, daemon
}

// growth returns the bytes a day of the steps that the daemon has logged since a time.
// Checkpoints come too rarely to be sampled here; TestStep has their share.
func growth(t *testing.T, daemon *testbed.Daemon, since time.Time) float64 {
	path := filepath.Join(t.TempDir(), "all.tlog")
	testbed.Tidelog(t, "export", "--from", daemon.Options.DataDir, "-o", path)
	file := must(archive.OpenFile(t.Context(), path))
	defer file.Close()
	first, last, err := file.Bounds(t.Context())
	check(t, err)
	var bytes int
	var end time.Time
	for record, err := range file.Read(t.Context(), first, last) {
		check(t, err)
		if header := must(record.Header()); header.Wall().After(since) && header.Decided {
			bytes, end = bytes+len(record), header.Wall()
		}
	}
	return float64(bytes) * float64(day) / float64(end.Sub(since))
}

func diskUse(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// TestQuietDaemon watches the real daemon beside a stand-in GCS in which nothing happens.
func TestQuietDaemon(t *testing.T) {
	_, daemon := watch(t, 5)
	began, length := time.Now(), time.Duration(setting("SECONDS_QUIET", 120))*time.Second
	before := diskUse(filepath.Join(daemon.Options.DataDir, "stream"))
	share := cores(daemon.PID(), length)
	stream := float64(diskUse(filepath.Join(daemon.Options.DataDir, "stream"))-before) * float64(day) / float64(length)
	figure("quiet daemon, 5 nodes", "%.1f%% of a core, %.0f MiB resident", 100*share, memory(daemon.PID(), "VmRSS"))
	figure("quiet daemon: log growth", "%.1f MB a day of records, %.1f MB with the stream's framing", growth(t, daemon, began)/1e6, stream/1e6)
}

// TestLargeDaemon runs the real daemon and log beside a stand-in GCS of 10,000 nodes, of which 2% change each second.
func TestLargeDaemon(t *testing.T) {
	gcs, daemon := watch(t, large)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			gcs.Churn(large / 50 / 10)
		}
	}()
	began, length := time.Now(), time.Duration(setting("SECONDS_LARGE", 120))*time.Second
	gcs.Calls()
	for quarter := range 4 {
		share := cores(daemon.PID(), length/4)
		figure(fmt.Sprintf("10,000 nodes, after %s", length/4*time.Duration(quarter+1)), "%.0f%% of a core, %.0f MiB resident", 100*share, memory(daemon.PID(), "VmRSS"))
	}
	most := 0
	for _, calls := range gcs.Calls() {
		most = max(most, calls)
	}
	figure("10,000 nodes: peak memory, busiest call", "%.0f MiB, %.1f calls a second", memory(daemon.PID(), "VmHWM"), float64(most)/length.Seconds())
	figure("10,000 nodes: log growth without checkpoints", "%.0f MB a day", growth(t, daemon, began)/1e6)

	daemon.Kill()
	killed := time.Now()
	daemon = testbed.StartDaemon(t, daemon.Options)
	figure("10,000 nodes: restart after kill -9 to first decision", "%s", firstSince(t, daemon, killed, "view_seen").Sub(killed).Round(time.Millisecond))

	var demands []events.Demand
	for shape := range 100 {
		demands = append(demands, events.Demand{Kind: events.DemandTasks, Count: 1000, Shape: events.Shape{
			Resources: events.ResourcesOf(map[string]float64{"CPU": float64(1 + shape%4), "memory": float64(shape+1) * (1 << 26)}),
		}})
	}
	gcs.SetDemands(demands...)
	share := cores(daemon.PID(), 20*time.Second)
	figure("10,000 nodes with 100,000 tasks of 100 shapes waiting", "%.0f%% of a core, %.0f MiB at the peak", 100*share, memory(daemon.PID(), "VmHWM"))
}

func firstSince(t *testing.T, daemon *testbed.Daemon, since time.Time, kind string) (at time.Time) {
	testbed.Wait(t, "a new "+kind, func() bool {
		output := testbed.Tidelog(t, "log", "--from", daemon.Options.DataDir, "--json", "--kind", kind, "--since", since.Format(time.RFC3339Nano))
		var entry struct{ Time time.Time }
		found := json.NewDecoder(strings.NewReader(output)).Decode(&entry) == nil
		at = entry.Time
		return found
	})
	return at
}
