//go:build system

package savings_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// cluster is a real Ray head, a driver and the built daemon.
type cluster struct {
	t       *testing.T
	head    *testbed.Head
	console *testbed.Console
	daemon  *testbed.Daemon
	config  string
	// witness sees Ray whether or not a daemon runs.
	witness *ray.Client
}

func isolate(t *testing.T) bool {
	t.Helper()
	testbed.Need(t, "ray")
	// These tests mostly wait.
	t.Parallel()
	return testbed.Isolate(t)
}

func startCluster(t *testing.T, config string) *cluster {
	t.Helper()
	c := &cluster{t: t, config: writeConfig(t, config)}
	c.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{c.config}})
	c.head = testbed.StartHead(t, testbed.HeadOptions{})
	c.console = c.head.StartConsole(t)
	var err error
	c.witness, err = ray.New(ray.Options{Observe: true})
	must(t, err)
	t.Cleanup(func() { _ = c.witness.Close() })
	return c
}

func (c *cluster) edit(config string) {
	c.t.Helper()
	must(c.t, os.WriteFile(c.config, []byte(config), 0o600))
}

func (c *cluster) do(code string) {
	c.t.Helper()
	c.console.Do(c.t, code)
}

// awaitWorkers waits until Ray's workers, each described by a word, are just these.
func (c *cluster) awaitWorkers(word func(dispatch.RayNode) fmt.Stringer, want ...string) (workers []dispatch.RayNode) {
	c.t.Helper()
	testbed.Wait(c.t, fmt.Sprintf("the workers %q", want), func() bool {
		view, err := c.witness.View(c.t.Context())
		workers = slices.DeleteFunc(slices.Clone(view.Nodes), func(node dispatch.RayNode) bool { return node.Head })
		var got []string
		for _, worker := range workers {
			got = append(got, word(worker).String())
		}
		slices.Sort(got)
		return err == nil && slices.Equal(got, want)
	})
	return workers
}

func door(node dispatch.RayNode) fmt.Stringer { return node.Door }

func activity(node dispatch.RayNode) fmt.Stringer { return node.Activity }

// entry has those fields of an event that the tests ask about.
type entry struct {
	Kind  string
	Event struct {
		Count                      int
		Job, Reason, Notice, Error string
		Needed, Again, Unsupported bool
		Withdrawn                  bool
		DeadlineMS                 int64 `json:"deadline_ms"`
	}
}

func (c *cluster) logged(kinds string) (entries []entry) {
	c.t.Helper()
	output := testbed.Tidelog(c.t, "log", "--from", c.daemon.Options.DataDir, "--kind", kinds, "--json")
	for line := range strings.Lines(output) {
		var each entry
		must(c.t, json.Unmarshal([]byte(line), &each))
		entries = append(entries, each)
	}
	return entries
}

func (c *cluster) awaitLogged(kind string, count int) (entries []entry) {
	c.t.Helper()
	testbed.Wait(c.t, fmt.Sprint(count, " of ", kind), func() bool {
		entries = c.logged(kind)
		return len(entries) >= count
	})
	return entries
}

func (c *cluster) expectHealthyLog() {
	c.t.Helper()
	status, err := testbed.Try(c.t, "status", "--check", "--from", c.daemon.Options.DataDir)
	if err != nil {
		c.t.Errorf("%v\n%s", err, status)
	}
	testbed.Tidelog(c.t, "replay", "--verify", "--from", c.daemon.Options.DataDir)
}
