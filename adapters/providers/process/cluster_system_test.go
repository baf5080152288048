//go:build system

package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// cluster is a real Ray head, the built daemon, and one driver that does as it is told.
type cluster struct {
	t      *testing.T
	head   *testbed.Head
	daemon *testbed.Daemon
	driver *testbed.Process
	orders string
	given  int
}

const obeyOrders = `
import pathlib, sys, time
from ray.autoscaler.sdk import request_resources
from ray.util import placement_group, remove_placement_group
for order in range(1, 1000):
    path = pathlib.Path(%q, str(order))
    while not path.exists():
        time.sleep(0.05)
    exec(path.read_text())
    print(f"order {order} done")`

func startCluster(t *testing.T, config string, env ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, orders: t.TempDir()}
	// The daemon comes first, as it may in a head's start commands.
	c.daemon = startDaemon(t, config, env...)
	c.head = testbed.StartHead(t, testbed.HeadOptions{Env: env})
	return c
}

func startDaemon(t *testing.T, config string, env ...string) *testbed.Daemon {
	t.Helper()
	path := writeFile(t, filepath.Join(t.TempDir(), "cluster.yaml"), config)
	return testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{path}, Env: env})
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

// do runs Python in the driver, whose variables last.
func (c *cluster) do(code string) {
	c.t.Helper()
	if c.driver == nil {
		c.driver = c.head.StartDriver(c.t, fmt.Sprintf(obeyOrders, c.orders))
	}
	c.given++
	writeFile(c.t, filepath.Join(c.orders, strconv.Itoa(c.given)), code)
	c.driver.WaitFor(c.t, fmt.Sprintf("order %d done", c.given))
}

func workersOf(status testbed.Status) []testbed.Node {
	workers := slices.DeleteFunc(status.Nodes, func(node testbed.Node) bool { return node.Reason == "head" })
	slices.SortFunc(workers, func(a, b testbed.Node) int { return strings.Compare(a.Type+a.Reason+a.Node, b.Type+b.Reason+b.Node) })
	return workers
}

// waitForWorkers waits until the workers, sorted and each as "type reason", are exactly these.
func (c *cluster) waitForWorkers(want ...string) (workers []testbed.Node) {
	c.t.Helper()
	var last []string
	testbed.Wait(c.t, fmt.Sprintf("the workers %q", want), func() bool {
		var got []string
		workers = workersOf(c.daemon.Status(c.t))
		for _, worker := range workers {
			got = append(got, worker.Type+" "+worker.Reason)
		}
		if !slices.Equal(got, last) {
			last = got
			c.t.Logf("workers: %q", got)
		}
		return slices.Equal(got, want)
	})
	return workers
}

func (c *cluster) why(node string) (answer testbed.Node) {
	c.t.Helper()
	c.daemon.Query(c.t, &answer, "why", node)
	return answer
}

func (c *cluster) killWorker(worker testbed.Node) {
	c.t.Helper()
	pid, _ := os.ReadFile(filepath.Join(c.daemon.Options.DataDir, "workers", worker.Node, "pid"))
	id, err := strconv.Atoi(strings.TrimSpace(string(pid)))
	if err != nil || syscall.Kill(id, syscall.SIGKILL) != nil {
		c.t.Fatalf("the worker's pid is %q", pid)
	}
}

// processes lists the namespace's processes whose command line holds the text.
func processes(text string) (found []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		raw, _ := os.ReadFile(path)
		if line := strings.ReplaceAll(string(raw), "\x00", " "); line != "" && strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
