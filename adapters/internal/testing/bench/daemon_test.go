//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const (
	large = 10_000
	day   = 24 * time.Hour
	// fleetConfig keeps a number of workers on EC2, and so replaces those that are preempted.
	fleetConfig = `{"cluster_name": "bench", "max_workers": %[1]d, "head_node_type": "head",
		"provider": {"type": "aws", "region": "us-west-2", "disable_node_updaters": true, "cache_stopped_nodes": false},
		"auth": {"ssh_user": "ubuntu"}, "available_node_types": {
		"head": {"node_config": {"InstanceType": "m5.2xlarge"}},
		"worker": {"min_workers": %[1]d, "resources": {"CPU": 8, "memory": 34359738368}, "node_config": {"InstanceType": "m5.2xlarge"}}}}`
)

// manage starts the built daemon on a cluster that already has its workers.
func manage(t *testing.T, workers int) (*account, *testbed.Daemon) {
	gcs := fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1"})
	cloud := openAccount(t, gcs, workers)
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{
		writeConfig(t, fmt.Sprintf(fleetConfig, workers)), "--ray-address", gcs.Address, "--metrics-listen", "127.0.0.1:0",
	}})
	awaitWorkers(t, daemon, cloud, workers)
	return cloud, daemon
}

func awaitWorkers(t *testing.T, daemon *testbed.Daemon, cloud *account, workers int) {
	testbed.Wait(t, "the daemon and the cloud have every worker, and no more", func() bool {
		living, _ := cloud.counts()
		nodes := daemon.Status(t).Nodes
		return living == workers && len(nodes) == workers+1 && !slices.ContainsFunc(nodes, func(n testbed.Node) bool {
			return n.State != "running" || n.Reason == "unmanaged" || n.Reason == "stale_view"
		})
	})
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

// TestQuietDaemon watches the real daemon beside a stand-in GCS and EC2 in which nothing happens.
func TestQuietDaemon(t *testing.T) {
	_, daemon := manage(t, 5)
	began, length := time.Now(), time.Duration(setting(t, "SECONDS_QUIET", 20, 120))*time.Second
	before := diskUse(filepath.Join(daemon.Options.DataDir, "stream"))
	share, resident := usage(daemon.PID(), length)
	stream := float64(diskUse(filepath.Join(daemon.Options.DataDir, "stream"))-before) * float64(day) / float64(length)
	figure("quiet daemon, 5 nodes", "%.1f%% of a core, %.0f MiB resident, of which %.0f are pages of the binary", 100*share, resident, memory(daemon.PID(), "RssFile"))
	figure("quiet daemon: log growth", "%.1f MB a day of records, %.1f MB with the stream's framing", growth(t, daemon, began)/1e6, stream/1e6)
}

// TestLargeDaemon runs the real daemon and log beside a stand-in GCS and EC2 of 10,000 nodes. Each second
// 2% of them change their use, and one is preempted and must be replaced.
func TestLargeDaemon(t *testing.T) {
	cloud, daemon := manage(t, large)
	gcs := cloud.gcs
	repeat(t.Context(), 100*time.Millisecond, func() { gcs.Churn(large / 50 / 10) })
	turnover, endTurnover := context.WithCancel(t.Context())
	defer endTurnover()
	repeat(turnover, time.Second, cloud.preempt)

	const parts = 8
	length := time.Duration(setting(t, "SECONDS_LARGE", 16, 240)) * time.Second
	var meanShare, meanResident float64
	for part := range parts {
		share, resident := usage(daemon.PID(), length/parts)
		meanShare, meanResident = meanShare+share/parts, meanResident+resident/parts
		_, launched := cloud.counts()
		figure(fmt.Sprintf("10,000 nodes, after %s and %d replacements", length/parts*time.Duration(part+1), launched-large),
			"%.0f%% of a core, %.0f MiB resident", 100*share, resident)
	}
	endTurnover()
	figure("10,000 nodes, in all", "%.0f%% of a core, %.0f MiB resident, with a peak of %.0f", 100*meanShare, meanResident, memory(daemon.PID(), "VmHWM"))

	awaitWorkers(t, daemon, cloud, large)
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
	share, _ := usage(daemon.PID(), 20*time.Second)
	figure("10,000 nodes with 100,000 tasks of 100 shapes waiting", "%.0f%% of a core, %.0f MiB at the peak", 100*share, memory(daemon.PID(), "VmHWM"))
}

func repeat(ctx context.Context, interval time.Duration, do func()) {
	go func() {
		for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
			do()
		}
	}()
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
