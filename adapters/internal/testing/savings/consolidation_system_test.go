//go:build system

package savings_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// consolidating has room for one node more than the work needs.
func consolidating(idleTimeout time.Duration) string {
	return configWith(4, idleTimeout, "consolidate: true")
}

func TestATrickleEndsOnOneNode(t *testing.T) {
	if !isolate(t) {
		return
	}
	// No node may go before the end.
	c := startCluster(t, consolidating(time.Hour))
	c.do(work + burstAndTrickle)
	if testbed.RayAtLeast(t, "2.52") {
		c.checkConsolidation()
	} else {
		c.checkThatNothingIsClosed()
	}
	c.do("end_trickle()")
	c.expectHealthyLog()
}

func (c *cluster) checkConsolidation() {
	t := c.t
	c.awaitWorkers(door, "closed", "closed", "open")

	t.Log("an orderly stop reopens them")
	if status := c.daemon.Stop(t); status != 0 {
		t.Errorf("the daemon exited with status %d", status)
	}
	c.awaitWorkers(door, "open", "open", "open")
	c.daemon = testbed.StartDaemon(t, c.daemon.Options)
	c.awaitWorkers(door, "closed", "closed", "open")

	t.Log("after a crash, a daemon with a new log reopens them")
	c.daemon.Kill()
	fresh := c.daemon.Options
	fresh.DataDir = t.TempDir()
	// This provider's list of instances is a folder there, whereas a cloud would keep it.
	must(t, os.Symlink(filepath.Join(c.daemon.Options.DataDir, "workers"), filepath.Join(fresh.DataDir, "workers")))
	c.daemon = testbed.StartDaemon(t, fresh)
	c.awaitLogged("reopen", 2)
	c.awaitLogged("close", 2)
	c.awaitWorkers(door, "closed", "closed", "open")

	t.Log("a second burst needs them, and no new node")
	c.do(`burst("second", 7)`)
	if !slices.ContainsFunc(c.logged("reopen"), func(each entry) bool { return each.Event.Needed }) {
		t.Error("no node was reopened as needed")
	}

	t.Log("they are closed again, and go")
	c.edit(consolidating(6 * time.Second))
	c.awaitWorkers(door, "open")
	for _, removal := range c.awaitLogged("terminate", 2) {
		if removal.Event.Reason != "consolidated" {
			t.Errorf("a node went as %q", removal.Event.Reason)
		}
	}
	if launches := c.logged("launch"); len(launches) > 0 {
		t.Errorf("the second daemon launched %+v", launches)
	}
}

func (c *cluster) checkThatNothingIsClosed() {
	for _, outcome := range c.awaitLogged("resized", 1) {
		if !outcome.Event.Unsupported {
			c.t.Errorf("a resize ended in %+v", outcome.Event)
		}
	}
	c.do(`burst("second", 7)`)
	c.awaitWorkers(door, "open", "open", "open")
	if tries := len(c.logged("resized")); tries > 2 {
		c.t.Errorf("it tried %d times to resize a node", tries)
	}
}
