//go:build system

package onprem

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// The set-up hangs until the file "go" exists, so that it can be cut off.
const labConfig = `
cluster_name: lab
provider:
  type: local
  head_ip: head
  worker_ips: [dead, worker-1]
auth: {ssh_user: root, ssh_private_key: %q}
min_workers: 0
max_workers: 1
idle_timeout_minutes: %v
file_mounts: {"~/project": %q}
file_mounts_sync_continuously: true
setup_commands:
  - echo %s >> ~/setups; test -e ~/go || sleep 600
worker_start_ray_commands:
  - echo stop >> ~/stops; ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --num-cpus=1 --object-store-memory=80000000
`

const readOnWorker = `
import os, socket
def read():
    return socket.gethostname() + " has " + open(os.path.expanduser("~/project/f")).read()
print(ray.get(ray.remote(read).remote()))
`

// lab is a Ray head with tidelog beside it, one host that works, and one name that nothing answers to.
type lab struct {
	t                    *testing.T
	head                 *testbed.Head
	worker               *sshhosts.Host
	daemon               *testbed.Daemon
	key, config, project string
}

func newLab(t *testing.T) *lab {
	network := sshhosts.NewNetwork(t)
	network.Name(t, "head", sshhosts.Gateway)
	network.Name(t, "dead", "172.31.0.99")
	l := &lab{t: t, key: network.Key, config: filepath.Join(t.TempDir(), "lab.yaml"), project: t.TempDir()}
	l.worker = network.Start(t, sshhosts.Options{IP: "172.31.0.11", Name: "worker-1"})
	l.head = testbed.StartHead(t, testbed.HeadOptions{IP: sshhosts.Gateway})
	l.write(filepath.Join(l.project, "f"), "one")
	l.configure("first", 60)
	l.daemon = testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{l.config, "--ray-address", l.head.Address}})
	return l
}

func (l *lab) write(path, text string) {
	l.t.Helper()
	temporary := filepath.Join(l.t.TempDir(), "new")
	must(l.t, os.WriteFile(temporary, []byte(text), 0o600))
	must(l.t, os.Rename(temporary, path))
}

func (l *lab) configure(setup string, idleMinutes float64) {
	l.write(l.config, fmt.Sprintf(labConfig, l.key, idleMinutes, l.project, setup))
}

func (l *lab) words(name string) []string {
	text, _ := os.ReadFile(l.worker.HomeFile(name))
	return strings.Fields(string(text))
}

func (l *lab) awaitFile(name string, want ...string) {
	l.t.Helper()
	testbed.Wait(l.t, fmt.Sprintf("%s to hold %q", name, want), func() bool { return slices.Equal(l.words(name), want) })
}

// edit changes the config, and returns once the daemon has read it.
func (l *lab) edit(setup string, idleMinutes float64) {
	l.t.Helper()
	edits := func() int { return strings.Count(l.daemon.Output(), "config in force") }
	before := edits()
	l.configure(setup, idleMinutes)
	testbed.Wait(l.t, "the edit to be read", func() bool { return edits() > before })
}

func (l *lab) awaitState(want string) {
	l.t.Helper()
	testbed.Wait(l.t, "the worker to be "+want, func() bool {
		state := "terminated"
		for _, node := range l.daemon.Status(l.t).Nodes {
			if node.Node == "worker-1" && node.State != "terminated" {
				state = node.State
			}
		}
		return state == want
	})
}

func (l *lab) awaitTask(driver *testbed.Process, want string) {
	l.t.Helper()
	driver.WaitFor(l.t, want)
	driver.Wait(l.t)
}

func (l *lab) raylets() string { return strings.Join(l.worker.PIDs(l.t, "raylet"), " ") }

func TestTheLifeOfAnOnPremisesWorker(t *testing.T) {
	testbed.Need(t, "ray")
	if !sshhosts.Isolate(t) {
		return
	}
	l := newLab(t)

	t.Log("a task brings up the host that answers, although the daemon is killed during its set-up")
	driver := l.head.StartDriver(t, readOnWorker)
	testbed.Wait(t, "the set-up to hang", func() bool { return len(l.worker.PIDs(t, "sleep")) == 1 })
	l.daemon.WaitFor(t, "host dead is passed over")
	l.daemon.Kill()
	testbed.Wait(t, "the set-up to end with the daemon", func() bool { return len(l.worker.PIDs(t, "sleep")) == 0 })
	l.write(l.worker.HomeFile("go"), "")
	l.daemon = testbed.StartDaemon(t, l.daemon.Options)
	l.awaitTask(driver, "worker-1 has one")
	l.awaitState("running")
	l.awaitFile("setups", "first", "first")
	raylet := l.raylets()

	t.Log("an edited file is synced, and Ray runs on")
	l.write(filepath.Join(l.project, "f"), "second")
	l.awaitFile("project/f", "second")
	l.awaitState("running")
	if now := l.raylets(); now != raylet || len(l.words("setups")) != 2 {
		t.Fatalf("after a sync the raylet %q is %q, and the set-ups are %q", raylet, now, l.words("setups"))
	}

	t.Log("an edited command updates the node in place")
	l.edit("edited", 60)
	l.awaitFile("setups", "first", "first", "edited")
	testbed.Wait(t, "a new raylet", func() bool { now := l.raylets(); return now != "" && now != raylet })
	l.awaitState("running")
	l.awaitTask(l.head.StartDriver(t, readOnWorker), "worker-1 has second")

	t.Log("the idle worker goes, and leaves nothing of Ray behind")
	l.edit("edited", 0.02)
	l.awaitState("terminated")
	var node testbed.Node
	if l.daemon.Query(t, &node, "why", "worker-1"); node.Reason != "idle" {
		t.Errorf("it went as %s", node.Reason)
	}
	l.awaitFile("stops", "stop", "stop", "stop")
	testbed.Wait(t, "Ray's processes to end", func() bool { return !strings.Contains(l.worker.Run(t, "ps -A -ww -o args="), "/tmp/ray") })

	t.Log("the host is used again, is removed while it is cut off, and is stopped when it returns")
	l.edit("edited", 60)
	l.awaitTask(l.head.StartDriver(t, readOnWorker), "worker-1 has second")
	l.awaitState("running")
	l.worker.Disconnect(t)
	testbed.Tidelog(t, "remove", "worker-1", "--force", "--from", l.daemon.Options.DataDir)
	l.awaitState("terminated")
	l.daemon.WaitFor(t, "host worker-1 may still run Ray")
	stops := len(l.words("stops"))
	l.worker.Reconnect(t)
	l.daemon.WaitFor(t, "host worker-1 is back")
	if l.raylets() != "" || len(l.words("stops")) != stops+1 {
		t.Errorf("the host has the raylets %q after the stops %q", l.raylets(), l.words("stops"))
	}
}
