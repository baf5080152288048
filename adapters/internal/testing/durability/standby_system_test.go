//go:build system

package durability

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const ready = `"message":"ready"`

const cloudConfig = `
cluster_name: durability
provider: {type: aws, region: us-west-2, disable_node_updaters: true, cache_stopped_nodes: false}
auth: {ssh_user: ubuntu}
max_workers: 8
head_node_type: head
available_node_types:
  head: {node_config: {InstanceType: m5.large}, resources: {CPU: 0}}
  worker: {node_config: {InstanceType: m5.large}, resources: {CPU: 1}, max_workers: 8}
`

// rivals are a leader and a standby on three servers, with EC2 as their provider.
type rivals struct {
	configPath      string
	servers         *trio
	gcs             *fakegcs.Server
	cloud           *ec2test.Layer
	leader, standby *testbed.Daemon
}

func startRivals(t *testing.T) *rivals {
	r := &rivals{servers: startTrio(t), gcs: fakegcs.Start(t), cloud: ec2test.NewLayer(t, "127.0.0.1", &ec2test.Fake{})}
	r.gcs.SetNode(fakegcs.Node{Head: true})
	ec2test.SetEnvironment(t, r.cloud.URL)
	r.configPath = filepath.Join(t.TempDir(), "cluster.yaml")
	must(t, os.WriteFile(r.configPath, []byte(cloudConfig), 0o600))
	// Each daemon signs with a key of its own, which tells their calls apart.
	start := func(key, until string) *testbed.Daemon {
		dir := filepath.Join(t.TempDir(), "data")
		command := exec.Command(testbed.Binary(t), "run", r.configPath, "--data-dir", dir, "--ray-address", r.gcs.Address, "--nats", natsURL, "--metrics-listen", "127.0.0.1:0")
		command.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID="+key)
		daemon := &testbed.Daemon{Process: testbed.Start(t, command), Options: testbed.DaemonOptions{DataDir: dir}}
		daemon.WaitFor(t, until)
		return daemon
	}
	r.leader = start("leader", ready)
	r.standby = start("standby", "standing by")
	return r
}

func (r *rivals) submit(tasks int) {
	r.gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Count: tasks, Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"CPU": 1})}})
}

func awaitInstances(t *testing.T, daemon *testbed.Daemon, count int) {
	testbed.Wait(t, "the daemon to know the instances", func() bool {
		return len(slices.DeleteFunc(daemon.Status(t).Nodes, func(n testbed.Node) bool { return n.Type != "worker" || n.State == "requested" })) >= count
	})
}

func scrape(t *testing.T, daemon *testbed.Daemon) string {
	address := regexp.MustCompile(`"address":"(127\.0\.0\.1:\d+)"`).FindStringSubmatch(daemon.Output())[1]
	response, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}

func TestALeaderPausedInsideALaunchDoublesNothing(t *testing.T) {
	testbed.Need(t, "openssl")
	if !testbed.Isolate(t) {
		return
	}
	r := startRivals(t)
	var once sync.Once
	r.cloud.Inject(func(call ec2test.Call) ec2test.Fault {
		if call.Action == "RunInstances" {
			once.Do(func() { signal(t, r.leader.Process, syscall.SIGSTOP) })
		}
		return ec2test.Fault{}
	})
	r.submit(2)
	r.standby.WaitFor(t, ready)
	awaitInstances(t, r.standby, 2)
	r.submit(3)
	awaitInstances(t, r.standby, 3)
	signal(t, r.leader.Process, syscall.SIGCONT)
	r.leader.WaitFor(t, "standing by")
	if !strings.Contains(scrape(t, r.leader), "\ntidelog_active 0\n") {
		t.Error("the old leader's metrics do not show it standing by")
	}

	var keys []string
	for _, call := range r.cloud.Calls("RunInstances") {
		keys = append(keys, call.Key)
	}
	if instances := len(r.cloud.Instances()); instances != 3 || !slices.Equal(keys, []string{"leader", "standby"}) {
		t.Errorf("%d instances for 3 tasks, from launches by %q", instances, keys)
	}
	testbed.Tidelog(t, "replay", "--verify", "--from", natsURL)
}

func TestALeaderDeposedInAnOutageLeadsAgainUnimpaired(t *testing.T) {
	testbed.Need(t, "openssl")
	if !testbed.Isolate(t) {
		return
	}
	r := startRivals(t)
	for _, server := range r.servers.servers {
		server.Kill()
	}
	r.submit(1)
	r.leader.WaitFor(t, "the log cannot be written")
	signal(t, r.leader.Process, syscall.SIGSTOP)
	for i := range r.servers.servers {
		r.servers.start(t, i)
	}
	r.standby.WaitFor(t, ready)
	signal(t, r.leader.Process, syscall.SIGCONT)
	r.leader.WaitFor(t, "standing by")
	r.standby.Stop(t)
	testbed.Wait(t, "the first leader to take an operator's command", func() bool {
		_, err := testbed.Try(t, "pause", "--from", r.leader.Options.DataDir)
		return err == nil
	})
}

func TestAStandbyTakesOverWithTheLastGoodEdit(t *testing.T) {
	testbed.Need(t, "openssl")
	if !testbed.Isolate(t) {
		return
	}
	r := startRivals(t)
	must(t, os.WriteFile(r.configPath, []byte(cloudConfig+"idle_timeout_minutes: 77\n"), 0o600))
	testbed.Wait(t, "the leader to take the edit", func() bool { return strings.Count(r.leader.Output(), "config in force") == 2 })
	r.standby.WaitFor(t, "ready for a take-over")
	must(t, os.WriteFile(r.configPath, []byte(cloudConfig+"idle_timeout_minutes: soon\n"), 0o600))
	r.leader.Stop(t)
	r.standby.WaitFor(t, ready)
	// The first is the config that the leader started with.
	changes := slices.Collect(strings.Lines(testbed.Tidelog(t, "log", "--from", natsURL, "--kind", "config_changed", "--json")))
	if len(changes) < 2 || slices.ContainsFunc(changes[1:], func(line string) bool { return !strings.Contains(line, strconv.Itoa(77*60)) }) {
		t.Errorf("the edit did not stay in force:\n%s", changes)
	}
}
