//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const (
	day = 24 * time.Hour
	// fleetConfig keeps a number of workers on EC2, and so replaces those that are preempted.
	fleetConfig = `{"cluster_name": "bench", "max_workers": %[1]d, "head_node_type": "head",
		"provider": {"type": "aws", "region": "us-west-2", "disable_node_updaters": true, "cache_stopped_nodes": false},
		"auth": {"ssh_user": "ubuntu"}, "available_node_types": {
		"head": {"node_config": {"InstanceType": "m5.2xlarge"}},
		"worker": {"min_workers": %[1]d, "resources": {"CPU": 8, "memory": 34359738368}, "node_config": {"InstanceType": "m5.2xlarge"}}}}`
)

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

// TestQuietDaemon watches each release's daemon, at the same time, beside a stand-in GCS and EC2 in which nothing happens.
func TestQuietDaemon(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	const workers = 5
	all, daemons := releases(t), []*testbed.Daemon{}
	for _, r := range all {
		t.Setenv("TIDELOG_BIN", r.binary)
		gcs := fakegcs.Start(t)
		gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1"})
		openAccount(t, gcs, workers)
		daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{
			writeConfig(t, fmt.Sprintf(fleetConfig, workers)), "--ray-address", gcs.Address, "--metrics-listen", "127.0.0.1:0",
		}})
		testbed.Wait(t, "the daemon to manage every worker", func() bool {
			nodes := daemon.Status(t).Nodes
			return len(nodes) == workers+1 && !slices.ContainsFunc(nodes, func(n testbed.Node) bool {
				return n.State != "running" || n.Reason == "unmanaged" || n.Reason == "stale_view"
			})
		})
		daemons = append(daemons, daemon)
	}
	began, length := time.Now(), time.Duration(setting(t, "SECONDS_QUIET", 20, 120))*time.Second
	streams := make([]float64, len(all))
	var watches sync.WaitGroup
	for i, daemon := range daemons {
		watches.Go(func() {
			stream := filepath.Join(daemon.Options.DataDir, "stream")
			before := diskUse(stream)
			share, resident := usage(daemon.PID(), length)
			streams[i] = float64(diskUse(stream)-before) * float64(day) / float64(length)
			figure("quiet daemon, 5 nodes: "+all[i].name, "%.2f%% of a core, %.0f MiB resident; at the end %.0f, of which %.0f are pages of the binary",
				100*share, resident, memory(daemon.PID(), "VmRSS"), memory(daemon.PID(), "RssFile"))
		})
	}
	watches.Wait()
	for i, daemon := range daemons {
		t.Setenv("TIDELOG_BIN", all[i].binary)
		figure("quiet daemon, log growth: "+all[i].name, "%.1f MB a day of records, %.1f MB with the stream's framing",
			growth(t, daemon, began)/1e6, streams[i]/1e6)
	}
}

// TestLargeDaemon runs the real daemon and log beside a stand-in GCS and EC2 of 5,000 and 50,000 nodes.
func TestLargeDaemon(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	tryTwoSizes(t, "%d nodes", setting(t, "NODES", 100, 50_000)/10, func(c *trial) error {
		cloud := openAccount(c.T, c.gcs, c.size)
		c.start(writeConfig(c.T, fmt.Sprintf(fleetConfig, c.size)))
		took, err := c.awaitWorkers(c.size)
		if err != nil {
			return err
		}
		c.figure("adoption", "%s, with %.1f s of CPU and %.0f MiB at the peak", took, cpuTime(c.daemon.PID()).Seconds(), c.peak())
		repeat(c.Context(), 100*time.Millisecond, func() { c.gcs.Churn(c.size / 50 / 10) })
		for _, part := range []func(*trial, *account) error{turnOver, answerQueries, restart, queueTasks} {
			if err := part(c, cloud); err != nil {
				return err
			}
		}
		return nil
	})
}

// turnOver preempts a node each second, which must be replaced, and scrapes the metrics as often.
func turnOver(c *trial, cloud *account) error {
	ctx, end := context.WithCancel(c.Context())
	defer end()
	var scrapes, stale, mostMissing atomic.Int64
	repeat(ctx, time.Second, cloud.preempt)
	repeat(ctx, time.Second, func() {
		scrapes.Add(1)
		if !scrape().fresh() {
			stale.Add(1)
		}
		living, _ := cloud.counts()
		mostMissing.Store(max(mostMissing.Load(), int64(c.size-living)))
	})
	const parts = 4
	length := time.Duration(setting(c.T, "SECONDS_LARGE", 16, 60)) * time.Second
	var meanShare float64
	var residents []string
	for range parts {
		share, resident := usage(c.daemon.PID(), length/parts)
		meanShare, residents = meanShare+share/parts, append(residents, fmt.Sprintf("%.0f", resident))
	}
	end()
	c.figure("turnover", "%.0f%% of a core; by quarter %s MiB, and %.0f at the peak", 100*meanShare, strings.Join(residents, ", "), c.peak())
	_, err := c.await("the last replacement", func() bool {
		living, _ := cloud.counts()
		return living == c.size
	})
	if err == nil {
		_, err = c.awaitWorkers(c.size)
	}
	if err != nil {
		return err
	}
	_, launched := cloud.counts()
	c.figure("replacements", "%d, with at most %d missing at a time", launched-c.size, mostMissing.Load())
	if stale.Load() > 0 {
		return fmt.Errorf("%d of %d scrapes had no answer or a stale view", stale.Load(), scrapes.Load())
	}
	return nil
}

func answerQueries(c *trial, cloud *account) error {
	_, status, err := c.ask("status")
	if err != nil {
		return err
	}
	instance := cloud.newest()
	answer, why, err := c.ask("why", instance)
	if err != nil || !strings.Contains(answer, instance) {
		return cmp.Or(err, fmt.Errorf("`why %s` says %s", instance, answer))
	}
	c.figure("queries", "status in %s and why NODE in %s; the daemon's peak is then %.0f MiB", status, why, c.peak())
	return nil
}

// restart ends with a replacement, which takes both views and a decision.
func restart(c *trial, cloud *account) error {
	c.daemon.Kill()
	cloud.preempt()
	c.start()
	ray, err := c.await("a view of Ray", func() bool { return scrape().sum(`tidelog_view_fresh{view="ray"`) == 1 })
	if err != nil {
		return err
	}
	acting, err := c.await("a replacement", func() bool {
		living, _ := cloud.counts()
		return living == c.size
	})
	if err == nil {
		c.figure("restart after kill -9", "%s to a decision on a view of Ray, and %s to a launch; %.0f MiB at the peak", ray, ray+acting, c.peak())
	}
	return err
}

func queueTasks(c *trial, _ *account) error {
	var demands []events.Demand
	for shape := range 100 {
		demands = append(demands, events.Demand{Kind: events.DemandTasks, Count: 1000, Shape: events.Shape{
			Resources: events.ResourcesOf(map[string]float64{"CPU": float64(1 + shape%4), "memory": float64(shape+1) * (1 << 26)}),
		}})
	}
	c.gcs.SetDemands(demands...)
	share, _ := usage(c.daemon.PID(), 15*time.Second)
	c.figure("100,000 tasks of 100 shapes waiting", "%.0f%% of a core, %.0f MiB at the peak", 100*share, c.peak())
	return nil
}

func repeat(ctx context.Context, interval time.Duration, do func()) {
	go func() {
		for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
			do()
		}
	}()
}
