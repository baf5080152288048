//go:build system

package libraries_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/projections"
)

// cluster is a real Ray head and the built daemon.
type cluster struct {
	t      *testing.T
	head   *testbed.Head
	daemon *testbed.Daemon
	// signs is a folder in which the test leaves files for its scripts to see.
	signs string
}

// isolate is testbed.Isolate for a test that needs a module of Ray's.
func isolate(t *testing.T, module string) bool {
	t.Helper()
	testbed.Need(t, "ray")
	if os.Getenv("CI") != "true" && testbed.Start(t, new(testbed.Head).Python(t, "import "+module)).Wait(t) != 0 {
		testbed.Lacks(t, module)
	}
	return testbed.Isolate(t)
}

func startCluster(t *testing.T, nodeTypes string, head testbed.HeadOptions) *cluster {
	t.Helper()
	c := &cluster{t: t, signs: t.TempDir()}
	config := "cluster_name: libraries\nprovider: {type: process}\nidle_timeout_minutes: 0.1\nmax_workers: 10\n" +
		"available_node_types:" + nodeTypes
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	c.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{path}, Env: head.Env})
	c.head = testbed.StartHead(t, head)
	return c
}

// script gives Python the functions await_sign and leave_sign, which also work in tasks and actors.
func (c *cluster) script(code string) string {
	return fmt.Sprintf(`
import os, time
def await_sign(name):
    while not os.path.exists(os.path.join(%[1]q, name)): time.sleep(0.1)
def leave_sign(name): open(os.path.join(%[1]q, name), "w").close()
`, c.signs) + code
}

func (c *cluster) sign(name string) {
	c.t.Helper()
	if err := os.WriteFile(filepath.Join(c.signs, name), nil, 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) start(code string) *testbed.Process {
	c.t.Helper()
	return c.head.StartDriver(c.t, c.script(code))
}

func (c *cluster) succeed(driver *testbed.Process) {
	c.t.Helper()
	if status := driver.Wait(c.t); status != 0 {
		c.t.Fatalf("the driver exited with status %d", status)
	}
}

// await waits for a status, and gives up at once if the driver, which may be nil, has failed.
func (c *cluster) await(driver *testbed.Process, what string, condition func(testbed.Status) bool) {
	c.t.Helper()
	testbed.Wait(c.t, what, func() bool {
		if driver != nil && driver.Exited() {
			c.succeed(driver)
		}
		return condition(c.daemon.Status(c.t))
	})
}

// workers lists them as "type reason", sorted.
func workers(status testbed.Status) (found []string) {
	for _, node := range status.Nodes {
		if node.Reason != "head" {
			found = append(found, node.Type+" "+node.Reason)
		}
	}
	slices.Sort(found)
	return found
}

func (c *cluster) awaitWorkers(driver *testbed.Process, want ...string) {
	c.t.Helper()
	c.await(driver, fmt.Sprintf("the workers %q", want), func(s testbed.Status) bool { return slices.Equal(workers(s), want) })
}

// launched counts the nodes of a type that tidelog has ever asked for.
func (c *cluster) launched(nodeType string) (nodes int) {
	c.t.Helper()
	for line := range strings.Lines(testbed.Tidelog(c.t, "timeline", "--from", c.daemon.Options.DataDir)) {
		if strings.HasSuffix(strings.TrimSpace(line), "granted, of type "+nodeType) {
			nodes++
		}
	}
	return nodes
}

func (c *cluster) expectLaunched(nodeType string, want int) {
	c.t.Helper()
	if got := c.launched(nodeType); got != want {
		c.t.Errorf("%d nodes of type %s were launched, want %d", got, nodeType, want)
	}
}

// expectNothingWrong also looks at findings that have closed.
func (c *cluster) expectNothingWrong() {
	c.t.Helper()
	var answer projections.Diagnosis
	c.daemon.Query(c.t, &answer, "why")
	for _, finding := range answer.Findings {
		c.t.Errorf("why finds %s: %s: %s", finding.Code, finding.Summary, finding.Cause)
	}
	testbed.Tidelog(c.t, "status", "--check", "--from", c.daemon.Options.DataDir)
}
