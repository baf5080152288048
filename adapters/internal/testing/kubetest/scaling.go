package kubetest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// Head is a head pod with Ray in the container "ray" and tidelog in the container "autoscaler".
type Head struct {
	Ray, Autoscaler Container
}

// RayHead waits until Ray runs in the pod that has the label, whichever autoscaler is beside it.
func (k *Kubelet) RayHead(t testing.TB, label, value string) Head {
	t.Helper()
	head := Head{Ray: k.Container(t, label, value, "ray"), Autoscaler: k.Container(t, label, value, "autoscaler")}
	testbed.Wait(t, "Ray to start", func() bool { return strings.Contains(head.Ray.Output(), rayStarted) })
	return head
}

// Head waits until Ray and tidelog answer in the pod that has the label.
func (k *Kubelet) Head(t testing.TB, label, value string) Head {
	t.Helper()
	head := k.RayHead(t, label, value)
	head.Await(head.Ray.Pod(), "status")
	return head
}

// Await runs a command of tidelog's, as `kubectl exec` would, until its output has the text.
func (h Head) Await(text string, args ...string) string {
	t := h.Autoscaler.t
	t.Helper()
	var output string
	var err error
	defer func() {
		if !strings.Contains(output, text) {
			log, _ := h.Autoscaler.Try("tidelog", "timeline")
			t.Logf("the last answer was %v:\n%s\n%s", err, output, log)
		}
	}()
	testbed.Wait(t, fmt.Sprintf("`tidelog %s` to say %q", strings.Join(args, " "), text), func() bool {
		output, err = h.Autoscaler.Try(append([]string{"tidelog"}, args...)...)
		return strings.Contains(output, text)
	})
	return output
}

// Why returns what `tidelog why --json` says of a pod.
func (h Head) Why(pod string) (node testbed.Node) {
	h.Autoscaler.t.Helper()
	must(h.Autoscaler.t, json.Unmarshal([]byte(h.Autoscaler.Run("tidelog", "why", "--json", pod)), &node))
	return node
}

// StartTasks starts a driver whose tasks each hold that many CPUs until Release. The driver then
// prints the names of the pods that they ran in.
func (h Head) StartTasks(count, cpus int) *testbed.Process {
	h.Ray.Run("rm", "-f", h.gate())
	return testbed.Start(h.Ray.t, h.Ray.Command("python3", "-u", "-c", fmt.Sprintf(`
import os, socket, time, ray
ray.init("auto")

@ray.remote(num_cpus=%d, max_retries=3)
def hold() -> str:
    while not os.path.exists(%q):
        time.sleep(0.2)
    return socket.gethostname()

print("ran in", *sorted(ray.get([hold.remote() for _ in range(%d)])))`, cpus, h.gate(), count)))
}

// StartGang starts a driver with an actor on each of that many hosts, in one placement group, until Release. When one
// dies it starts them all again, as a trainer would. It prints their pods each time.
func (h Head) StartGang(hosts int) *testbed.Process {
	h.Ray.Run("rm", "-f", h.gate())
	return testbed.Start(h.Ray.t, h.Ray.Command("python3", "-u", "-c", fmt.Sprintf(`
import os, socket, time, ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
ray.init("auto")

@ray.remote(num_cpus=1)
class Member:
    def pod(self) -> str:
        return socket.gethostname()

title = "gang on"
while not os.path.exists(%q):
    group = ray.util.placement_group([{"CPU": 1}] * %d, strategy="STRICT_SPREAD")
    inside = Member.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group))
    members = [inside.remote() for _ in group.bundle_specs]
    try:
        print(title, *sorted(ray.get([member.pod.remote() for member in members])))
        while not os.path.exists(%[1]q):
            ray.get([member.pod.remote() for member in members])
            time.sleep(0.5)
    except ray.exceptions.RayError:
        title = "gang again on"
    ray.util.remove_placement_group(group)`, h.gate(), hosts)))
}

// Release lets the tasks end.
func (h Head) Release() { h.Ray.Run("touch", h.gate()) }

// gate is a file that every pod can see.
func (h Head) gate() string { return h.Ray.sandbox.dir + "/gate" }

// AwaitPods waits until that many pods of the default namespace match the selector, and returns their names.
func (c *Cluster) AwaitPods(selector string, count int) []string {
	c.t.Helper()
	var list corev1.PodList
	testbed.Wait(c.t, fmt.Sprintf("%d pods with %s", count, selector), func() bool {
		err := c.Try("GET", "/api/v1/namespaces/default/pods?labelSelector="+selector, nil, &list)
		return err == nil && len(list.Items) == count
	})
	names := make([]string, count)
	for i, pod := range list.Items {
		names[i] = pod.Name
	}
	return names
}
