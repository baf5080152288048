//go:build system

package durability

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	serverVariable = "TIDELOG_TEST_NATS_CONFIG"
	natsURL        = "tls://127.0.0.1:4220,tls://127.0.0.1:4221,tls://127.0.0.1:4222"
	streamName     = "tidelog_durability"
)

// TestMain lets the test binary be a NATS server, of the version that the daemon embeds.
func TestMain(m *testing.M) {
	path := os.Getenv(serverVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	options, err := server.ProcessConfigFile(path)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	s, err := server.NewServer(options)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
}

// trio is three servers that run the config in examples/nats.
type trio struct {
	dir     string
	servers [3]*testbed.Process
}

func startTrio(t *testing.T) *trio {
	c := &trio{dir: t.TempDir()}
	certs := exec.Command(filepath.Join(testbed.Root(t), "examples/nats/make-certs.sh"), "IP:127.0.0.1")
	certs.Dir = c.dir
	must(t, certs.Run())
	for name, value := range map[string]string{
		"NATS_TIDELOG_PASSWORD": "one", "NATS_SYNC_CHECK_PASSWORD": "two",
		"NATS_CA": filepath.Join(c.dir, "ca.pem"), "NATS_USER": "tidelog", "NATS_PASSWORD": "one",
		"TIDELOG_NATS_SYSTEM_USER": "sync-check", "TIDELOG_NATS_SYSTEM_PASSWORD": "two",
	} {
		t.Setenv(name, value)
	}
	for i := range c.servers {
		c.start(t, i)
	}
	for _, each := range c.servers {
		each.WaitFor(t, "metadata leader")
	}
	return c
}

func (c *trio) start(t *testing.T, i int) {
	self, err := os.Executable()
	must(t, err)
	command := exec.Command(self)
	command.Dir = c.dir
	command.Env = append(os.Environ(), serverVariable+"="+filepath.Join(testbed.Root(t), "examples/nats/server.conf"),
		fmt.Sprint("NATS_NAME=n", i), fmt.Sprint("NATS_STORE=store", i),
		fmt.Sprint("NATS_LISTEN=127.0.0.1:422", i), fmt.Sprint("NATS_CLUSTER_LISTEN=127.0.0.1:622", i),
		`NATS_ROUTES=["nats://127.0.0.1:6220", "nats://127.0.0.1:6221", "nats://127.0.0.1:6222"]`)
	c.servers[i] = testbed.Start(t, command)
}

// leader waits until all three replicas of the log and of the lease are current, and returns the log's leader.
func (c *trio) leader(t *testing.T) (index int) {
	t.Helper()
	testbed.Wait(t, "three current replicas", func() bool {
		conn, err := nats.Connect(natsURL, nats.UserInfo("tidelog", "one"), nats.RootCAs(os.Getenv("NATS_CA")))
		if err != nil {
			return false
		}
		defer conn.Close()
		api, err := jetstream.New(conn)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		for _, name := range []string{"KV_tidelog-leases", streamName} {
			stream, err := api.Stream(ctx, name)
			if err != nil {
				return false
			}
			group := stream.CachedInfo().Cluster
			if _, err := fmt.Sscanf(group.Leader, "n%d", &index); err != nil || len(group.Replicas) != 2 ||
				slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current }) {
				return false
			}
		}
		return true
	})
	return index
}

// pair is two daemons on one log, each started again when it ends, as by a service manager.
type pair struct {
	*world
	dirs    []string
	daemons [2]*testbed.Process
	archive string
}

func (p *pair) revive(t *testing.T) {
	for i, daemon := range p.daemons {
		if daemon == nil || daemon.Exited() {
			p.daemons[i] = p.startDaemon(t, p.dirs[i], "--nats", natsURL, "--archive", p.archive)
		}
	}
}

// active waits until one daemon commits and the other stands by.
func (p *pair) active(t *testing.T) int {
	t.Helper()
	for {
		p.revive(t)
		active := p.awaitCommit(t, p.dirs...)
		other := p.daemons[1-active]
		testbed.Wait(t, "a standby", func() bool { return other.Exited() || strings.Contains(other.Output(), "standing by") })
		if !other.Exited() {
			return active
		}
	}
}

func signal(t *testing.T, process *testbed.Process, signal syscall.Signal) {
	must(t, syscall.Kill(process.PID(), signal))
}

func TestReplicatedLogSurvivesKillsAndPauses(t *testing.T) {
	testbed.Need(t, "openssl")
	if !testbed.Isolate(t) {
		return
	}
	w, servers := newWorld(t), startTrio(t)
	p := &pair{world: w, dirs: []string{w.dataDir(t, t.TempDir()), w.dataDir(t, t.TempDir())}, archive: t.TempDir()}
	stops := []func(){w.witness(t, p.dirs[0]), w.witness(t, p.dirs[1])}

	// Each fault returns what undoes it. All strike as a launch or a removal begins.
	faults := []struct {
		name     string
		takeOver bool
		strike   func(leader, active int) (undo func())
	}{
		{"the stream's leader is killed", false, func(leader, _ int) func() {
			servers.servers[leader].Kill()
			return func() { servers.start(t, leader) }
		}},
		{"the stream's leader is paused", false, func(leader, _ int) func() {
			signal(t, servers.servers[leader], syscall.SIGSTOP)
			return func() { signal(t, servers.servers[leader], syscall.SIGCONT) }
		}},
		{"the active daemon is paused", true, func(_, active int) func() {
			// A daemon paused inside the process provider's launch would keep that worker's file lock, which no
			// cloud has, and its successor would wait for the worker. So this one is paused in a removal.
			drains := len(w.gcs.Drains())
			for len(w.gcs.Drains()) == drains {
				w.awaitAction(t)
			}
			signal(t, p.daemons[active], syscall.SIGSTOP)
			return func() { signal(t, p.daemons[active], syscall.SIGCONT) }
		}},
		{"the active daemon and the stream's leader are killed", true, func(leader, active int) func() {
			p.daemons[active].Kill()
			servers.servers[leader].Kill()
			return func() { servers.start(t, leader) }
		}},
	}
	for range setting(t, "TIDELOG_NATS_ROUNDS", 1) {
		for _, fault := range faults {
			p.active(t)
			leader, active := servers.leader(t), p.active(t)
			w.awaitAction(t)
			undo := fault.strike(leader, active)
			struck := time.Now()
			if fault.takeOver {
				w.awaitCommit(t, p.dirs[1-active])
			} else {
				w.awaitCommit(t, p.dirs...)
			}
			t.Logf("%s: commits again after %v", fault.name, time.Since(struck).Round(100*time.Millisecond))
			w.awaitLaunch(t)
			undo()
			if fault.takeOver && w.commit(t.Context(), p.dirs[active]) {
				t.Errorf("%s: the old leader still commits", fault.name)
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
	active := p.active(t)
	w.scaleToZero(t, p.dirs[active])
	p.daemons[1-active].Stop(t)
	p.daemons[active].Stop(t)
	w.audit(t, natsURL)
	w.audit(t, p.archive)
}
