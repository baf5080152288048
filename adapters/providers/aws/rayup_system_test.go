//go:build system

package aws_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestUnderRayUp(t *testing.T) {
	testbed.Need(t, "ray", "moto_server")
	if !sshhosts.Isolate(t) {
		return
	}
	s := newSite(t, clusterFile{Tidelog: true, BreakSecond: true, IdleMinutes: 0.05})
	s.head.Install(t, "tidelog", testbed.Binary(t))
	s.launcher("up")
	s.waitForNode(s.head.IP, "running", "head")

	// A task brings up a worker, and holds it until the test lets go.
	driver := s.startDriver(`
@ray.remote(num_cpus=1, max_retries=-1)
def hold():
    home = pathlib.Path.home()
    (home / "holding").touch()
    while not (home / "let-go").exists():
        time.sleep(0.1)
    return (home / "data/greeting").read_text()

print("the worker says", ray.get(hold.remote()))`)
	holding := func() bool { return s.first.Command("rm holding").Run() == nil }
	testbed.Wait(t, "the task to run", holding)
	worker := s.waitForSetup(s.first).ID
	s.waitForNode(worker, "running", "busy")
	s.expectRayTags(s.first, "first")
	s.waitForRayStatus("head", "first")

	// A killed raylet is started again on the same instance.
	s.first.Run(t, "kill -9 "+s.raylet(s.first))
	testbed.Wait(t, "the task to run again", holding)
	s.waitForNode(worker, "running", "busy")
	s.expectOneSetup(s.first)
	if changes := s.changes(); changes != 1 {
		t.Errorf("one worker and its recovery took %d launches and terminations", changes)
	}

	// The idle worker goes, while a setup command fails on another.
	doomed := s.startDriver(`ray.get(ray.remote(num_cpus=0, resources={"second": 1})(lambda: 1).remote())`)
	s.first.Run(t, "touch let-go")
	driver.WaitFor(t, "the worker says hello")
	broken := s.waitForInstance(s.second, "stopped").ID
	s.waitForNode(broken, "terminated", "setup_failed")
	if why := s.tidelog("why " + broken); !strings.Contains(why, "worker_setup_commands[1]") || !strings.Contains(why, "no such package") {
		t.Errorf("`why` lacks the failing step or its output:\n%s", why)
	}
	if strings.Contains(s.tidelog("log --json"), "hunter2") {
		t.Error("the log holds a command's text")
	}
	doomed.KillGroup()
	s.waitForNode(worker, "terminated", "idle")
	s.waitForInstance(s.first, "stopped")

	// `ray up` again replaces Ray and the daemon. The new minimum starts the stopped worker, which keeps its set-up.
	daemon := s.head.PIDs(t, "tidelog")
	s.cluster.MinWorkers = 1
	s.writeFile()
	s.launcher("up")
	s.waitForNode(worker, "running", "min_workers")
	s.waitForRayStatus("head", "first")
	s.expectOneSetup(s.first)
	if now := s.head.PIDs(t, "tidelog"); len(now) != 2 || slices.Contains(daemon, now[0]) || slices.Contains(daemon, now[1]) {
		t.Errorf("the daemons were %v and are %v, want a new one and its supervisor", daemon, now)
	}
	s.waitForNode(broken, "terminated", "setup_failed")

	// The emulated head stays powered after `ray down`, so the daemon has every chance to restore the minimum.
	before := len(s.Calls("RunInstances")) + len(s.Calls("StartInstances"))
	s.launcher("down")
	s.waitForListings(5)
	for _, each := range s.Instances() {
		if each.State != "stopped" {
			t.Errorf("after `ray down`, %s at %s is %s", each.ID, each.IP, each.State)
		}
	}
	if after := len(s.Calls("RunInstances")) + len(s.Calls("StartInstances")); after != before {
		t.Errorf("tidelog made %d launches during or after `ray down`", after-before)
	}
	s.tidelog("stop")
	s.tidelog("replay --verify")
}
