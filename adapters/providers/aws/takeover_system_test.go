//go:build system

package aws_test

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// The first autoscaler checks both hashes, so it is the one to hand the cluster back to.
func TestTakeOverFromV1AndHandBack(t *testing.T) {
	testbed.Need(t, "ray", "moto_server")
	if !sshhosts.Isolate(t) {
		return
	}
	t.Setenv("RAY_UP_enable_autoscaler_v2", "0")
	s, monitor := takeOver(t)

	s.startDriver(`ray.get(ray.remote(num_cpus=0, resources={"second": 1})(lambda: 1).remote()); print("served")`).WaitFor(t, "served")
	s.waitForSetup(s.second)
	s.tidelog("stop")
	raylets, logins, changes := s.raylet(s.first)+","+s.raylet(s.second), s.first.Logins()+s.second.Logins(), s.changes()

	testbed.Start(t, s.head.Command(monitor))
	s.waitForListings(8)
	// `ray status` goes on showing tidelog's last report until Ray restarts, so this reads the autoscaler's own.
	testbed.Wait(t, "Ray's autoscaler to count both workers as active", func() bool {
		return strings.Contains(s.head.Run(t, "tail -n 60 /tmp/ray/session_latest/logs/monitor.log"), " 1 first\n 1 second\nPending:\n (no pending nodes)")
	})
	if now := s.raylet(s.first) + "," + s.raylet(s.second); now != raylets || s.first.Logins()+s.second.Logins() != logins || s.changes() != changes {
		t.Errorf("Ray's autoscaler touched a worker: the raylets were %s and are %s, after %d calls", raylets, now, s.changes()-changes)
	}
}

func TestTakeOverFromV2(t *testing.T) {
	testbed.Need(t, "ray", "moto_server")
	if !sshhosts.Isolate(t) {
		return
	}
	s, _ := takeOver(t)
	// Only this autoscaler tells Ray its nodes' types, which `ray status` takes from Ray itself.
	s.waitForRayStatus("head", "first")

	// The adopted worker is tidelog's to manage.
	raylet := s.raylet(s.first)
	s.first.Run(t, "kill -9 "+raylet)
	testbed.Wait(t, "a new raylet", func() bool { now := s.raylet(s.first); return now != "" && now != raylet })
	s.waitForNode(s.first.IP, "running", "min_workers")
	s.expectOneSetup(s.first)
}

// takeOver has Ray's autoscaler build a worker, and puts tidelog in its place. It returns the command that restarts Ray's.
func takeOver(t *testing.T) (s *site, monitor string) {
	s = newSite(t, clusterFile{MinWorkers: 1, IdleMinutes: 60})
	s.head.Install(t, "tidelog", testbed.Binary(t))
	s.launcher("up")
	worker := s.waitForSetup(s.first).ID
	s.waitForRayStatus("head", "first")
	raylet, logins, changes := s.raylet(s.first), s.first.Logins(), s.changes()
	tagWrites := len(s.Calls("CreateTags"))

	s.tidelog("run --observe --detach --data-dir observed")
	s.waitForNode(s.first.IP+" --from observed", "running", "")
	s.tidelog("stop --from observed")

	pid := strings.TrimSpace(s.head.Run(t, "ps -A -o pid= -o args= | awk '/autoscaler.*[m]onitor[.]py/ {print $1}'"))
	monitor = "exec"
	for word := range strings.SplitSeq(strings.TrimRight(s.head.Run(t, "cat /proc/"+pid+"/cmdline"), "\x00"), "\x00") {
		monitor += " " + setup.Quote(word)
	}
	s.head.Run(t, "kill -9 "+pid)
	s.tidelog("run --detach")
	// Until Ray's last report has aged, tidelog only watches, and would leave any worker alone.
	testbed.Wait(t, "tidelog to take control", func() bool {
		s.waitForListings(1)
		return strings.Contains(s.tidelog("timeline"), "the other autoscaler is gone")
	})
	s.waitForNode(worker, "running", "min_workers")
	s.waitForListings(8)
	if now := s.raylet(s.first); raylet == "" || now != raylet || s.first.Logins() != logins {
		t.Errorf("the raylet was %q and is %q, after %d logins", raylet, now, s.first.Logins()-logins)
	}
	if s.changes() != changes || len(s.Calls("CreateTags")) != tagWrites {
		t.Error("taking over changed something in EC2")
	}
	return s, monitor
}
