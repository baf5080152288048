//go:build bench

package bench

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
)

const (
	// One real sshd answers at all of these addresses.
	workerAddresses = "10.64.0.0/16"
	setUpConfig     = `{"cluster_name": "bench", "max_workers": %[1]d, "head_node_type": "head",
		"provider": {"type": "aws", "region": "us-west-2", "cache_stopped_nodes": false},
		"auth": {"ssh_user": "root", "ssh_private_key": %[2]q},
		"setup_commands": [], "worker_setup_commands": ["true"], "worker_start_ray_commands": ["true"],
		"available_node_types": {"head": {"node_config": {"InstanceType": "m5.2xlarge"}},
		"worker": {"min_workers": %[1]d, "resources": {"CPU": 8, "memory": 34359738368}, "node_config": {"InstanceType": "m5.2xlarge"}}}}`
)

// TestSetUp has the daemon launch workers in the stand-in EC2, and set each up over real SSH with two commands that
// do nothing. A worker joins the stand-in GCS when it is tagged as set up.
func TestSetUp(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	network := sshhosts.NewNetwork(t)
	host := network.Start(t, sshhosts.Options{IP: "172.31.0.11"})
	host.Run(t, "ip route add local "+workerAddresses+" dev lo")
	check(t, exec.Command("ip", "route", "add", workerAddresses, "via", host.IP).Run())

	tryTwoSizes(t, "%d set-ups", setting(t, "SETUPS", 10, 500)/10, func(c *trial) error {
		cloud := openAccount(c.T, c.gcs, 0)
		cloud.host = func(n int) string { return fmt.Sprintf("10.64.%d.%d", n/250, 1+n%250) }
		cloud.listHead("127.0.0.1")
		logins := host.Logins()
		c.start(writeConfig(c.T, fmt.Sprintf(setUpConfig, c.size, network.Key)))
		pid := c.daemon.PID()
		var processes, descriptors atomic.Int64
		ctx, end := context.WithCancel(c.Context())
		defer end()
		repeat(ctx, 250*time.Millisecond, func() {
			open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
			processes.Store(max(processes.Load(), int64(children(pid))))
			descriptors.Store(max(descriptors.Load(), int64(len(open))))
		})
		took, err := c.awaitWorkers(c.size)
		if err != nil {
			return err
		}
		each := func(total float64) float64 { return total / float64(c.size) }
		c.figure("in all", "%s; at the peak %.0f MiB, %d child processes and %d descriptors", took, c.peak(), processes.Load(), descriptors.Load())
		c.figure("each", "%.1f ms of the daemon's CPU and %.0f ms of its children's, and %.1f logins",
			each(1000*cpuTime(pid).Seconds()), each(1000*childrenCPU(pid).Seconds()), each(float64(host.Logins()-logins)))
		c.figure("EC2 calls", "%s", tally(cloud.requests()))
		return nil
	})
}

func children(pid int) (count int) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		if fields := statFields(path); len(fields) > 1 && fields[1] == strconv.Itoa(pid) {
			count++
		}
	}
	return count
}

// childrenCPU is the time of the children that have ended, which the kernel gives in hundredths.
func childrenCPU(pid int) time.Duration {
	fields := statFields(fmt.Sprintf("/proc/%d/stat", pid))
	return time.Duration(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) * 10 * time.Millisecond
}

// statFields returns those after the process's name, or none if it has ended.
func statFields(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text)[strings.LastIndexByte(string(text), ')')+1:])
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
