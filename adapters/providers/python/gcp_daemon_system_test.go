//go:build system

package python_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/gcptest"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// The slice has no TPU resource, because Ray asks the metadata server about a host that has one.
const gcpDaemonFile = `
cluster_name: fleet
max_workers: 4
idle_timeout_minutes: 0.05
provider: {type: gcp, %s, tidelog: {list_interval_s: 0.5, backoff_min_s: 600}}
auth: {ssh_user: root, ssh_private_key: %q}
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}, node_config: {machineType: n1-standard-2}}
  small: {resources: {CPU: 0, vm: 1}, max_workers: 1, priority: 1, node_config: {machineType: n1-standard-1}}
  large: {resources: {CPU: 0, vm: 2}, max_workers: 1, node_config: {machineType: n1-standard-2}}
  slice: {resources: {CPU: 0, TPU: 0}, max_workers: 1, node_config: {acceleratorType: v4-16, runtimeVersion: tpu-vm-v4-base}}
setup_commands: []
worker_setup_commands: ["echo done >> ~/setup-runs"]
head_start_ray_commands: [ray start --head --no-monitor]
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$OWN_IP --object-store-memory=80000000 --disable-usage-stats
`

const gcpActors = `
# A worker of Ray now and then crashes as it starts.
@ray.remote(num_cpus=0, max_restarts=2, max_task_retries=2)
class Holder:
    def address(self):
        return ray.util.get_node_ip_address()
def hold(resource):
    return Holder.options(resources={resource: 0.5 if ":" in resource else 1}).remote()
def having(resource):
    return [each["NodeManagerAddress"] for each in ray.nodes() if each["Alive"] and resource in each["Resources"]]`

func TestGCPDaemon(t *testing.T) {
	testbed.Need(t, "ray")
	if !sshhosts.Isolate(t) {
		return
	}
	network, project := sshhosts.NewNetwork(t), gcptest.Start(t).NewProject()
	var hosts []*sshhosts.Host
	for _, ip := range []string{"172.31.0.11", "172.31.0.12", "172.31.0.13"} {
		hosts = append(hosts, network.Start(t, sshhosts.Options{IP: ip, Env: []string{"OWN_IP=" + ip}}))
	}
	first, second, vm := hosts[0], hosts[1], hosts[2]
	project.UseAddresses(first.IP, second.IP, vm.IP)
	project.Add(gcptest.Node{
		Name: "ray-fleet-head-00000000-compute", State: "RUNNING", Addresses: []string{sshhosts.Gateway},
		Labels: map[string]string{raytags.Cluster: "fleet", raytags.Kind: raytags.KindHead, raytags.Type: "head"},
	})
	project.Inject(func(call gcptest.Call) gcptest.Fault {
		if call.Method == gcptest.InsertVM && strings.HasSuffix(fmt.Sprint(call.Body["machineType"]), "standard-1") {
			return gcptest.SoldOut
		}
		return gcptest.Fault{}
	})
	config := filepath.Join(t.TempDir(), "cluster.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, gcpDaemonFile, project.Provider(), network.Key), 0o600))
	head := testbed.StartHead(t, testbed.HeadOptions{IP: sshhosts.Gateway})
	console := head.StartConsole(t)
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config, "--ray-address", head.Address}})
	t.Cleanup(func() {
		if t.Failed() {
			timeline, _ := exec.Command(testbed.Binary(t), "timeline", "--from", daemon.Options.DataDir).CombinedOutput()
			t.Logf("%s", timeline)
		}
	})

	t.Log("demand for the head resource launches a slice from zero")
	console.Do(t, gcpActors)
	console.Do(t, `leader = hold("TPU-v4-16-head")`)
	testbed.Wait(t, "a slice", func() bool { return len(project.Nodes()) == 2 && project.Nodes()[1].State == "READY" })
	slice := project.Nodes()[1].Name

	t.Log("a type that is sold out gives way to another")
	console.Do(t, fmt.Sprintf(`clock = hold("vm"); assert ray.get(clock.address.remote()) == %q`, vm.IP))
	var asked []string
	for _, each := range project.Calls(gcptest.InsertVM) {
		asked = append(asked, filepath.Base(fmt.Sprint(each.Body["machineType"])))
	}
	if got := strings.Join(asked, " "); got != "n1-standard-1 n1-standard-2" {
		t.Errorf("the daemon asked for %s", got)
	}

	t.Log("both hosts are set up, and only the first has the head resource")
	console.Do(t, fmt.Sprintf(`assert ray.get(leader.address.remote()) == %q`, first.IP))
	console.Do(t, fmt.Sprintf(`follower = hold("node:%s"); ray.get(follower.address.remote())`, second.IP))
	console.Do(t, fmt.Sprintf(`assert having("TPU-v4-16-head") == [%q], ray.nodes()`, first.IP))
	testbed.Wait(t, "the slice to be labelled as set up", func() bool {
		return project.Node(slice).Labels[raytags.Status] == raytags.StatusUpToDate
	})
	for _, each := range hosts {
		if runs := each.Run(t, "cat setup-runs"); runs != "done\n" {
			t.Errorf("the setup command has left %q on %s, want one run", runs, each.IP)
		}
	}

	t.Log("the slice stays while its second host is busy, although a VM that fell idle after its first is deleted")
	console.Do(t, `ray.kill(leader)`)
	console.Do(t, `while not ray.available_resources().get("TPU-v4-16-head"): time.sleep(0.05)`)
	console.Do(t, `ray.kill(clock)`)
	testbed.Wait(t, "the VM to be deleted", func() bool { return len(project.Nodes()) < 3 })
	console.Do(t, fmt.Sprintf(`assert having("TPU-v4-16-head") == [%q]; ray.get(follower.address.remote())`, first.IP))
	if calls := project.Calls(gcptest.DeleteTPU); len(calls) > 0 {
		t.Fatal("the slice was deleted while a host was busy")
	}

	t.Log("it is deleted whole once it is idle")
	console.Do(t, `ray.kill(follower)`)
	testbed.Wait(t, "only the head to be left", func() bool { return len(project.Nodes()) == 1 })
	if made, deleted := len(project.Calls(gcptest.CreateTPU)), len(project.Calls(gcptest.DeleteTPU)); made != 1 || deleted != 1 {
		t.Errorf("%d slices were made, and %d deleted", made, deleted)
	}
}
