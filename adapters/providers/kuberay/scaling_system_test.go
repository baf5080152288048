//go:build system

package kuberay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const demoPath = "/apis/ray.io/v1/namespaces/default/rayclusters/demo"

// TestTheExampleScalesRealTasks runs the shipped manifest. The operator starts tidelog through the
// entry script, in the head pod, with the role that it made.
func TestTheExampleScalesRealTasks(t *testing.T) {
	kubetest.NeedKubelet(t, "ray", "ray-operator")
	if !testbed.Isolate(t) {
		return
	}
	image := kubetest.Image(t)
	kubetest.StartNetwork(t)
	kube := kubetest.Start(t, kubetest.NodeIP)
	kube.StartOperator()
	kubelet := kube.StartKubelet(16, image)
	kube.Apply("default", strings.NewReplacer(
		"blocked_timeout_s: 120", "blocked_timeout_s: 2\n      list_interval_s: 1\n      backoff_min_s: 600",
		`{num-cpus: "0"}`, `{num-cpus: "0", include-dashboard: "false"}`,
		"idleTimeoutSeconds: 60", "idleTimeoutSeconds: 3600",
	).Replace(kubetest.Example(t, "raycluster.yaml")))
	head := kubelet.Head(t, kindLabel, "head")
	idleTimeout := func(seconds int) {
		kube.Do(t, "PATCH", demoPath, fmt.Sprintf(`{"spec": {"autoscalerOptions": {"idleTimeoutSeconds": %d}}}`, seconds), nil)
	}

	t.Log("The preferred group fits on no node, so the other is used.")
	driver := head.StartTasks(2, 1)
	head.Await("didn't match Pod's node affinity/selector", "why", kube.AwaitPods(groupLabel+"=spot", 2)[0])
	workers := kube.AwaitPods(groupLabel+"=steady", 2)
	for _, pod := range workers {
		head.Await(`"busy"`, "why", "--json", pod)
	}

	t.Log("A worker is killed for lack of memory. The operator deletes its pod at once, and the cause is kept.")
	kubelet.Container(t, "", workers[0], "ray").Kill("OOMKilled")
	head.Await("OOMKilled", "why", workers[0])

	t.Log("The daemon crashes, and the entry script starts it again.")
	head.Autoscaler.Run("sh", "-c", `for p in /proc/[0-9]*; do [ "$(tr '\0' ' ' <$p/cmdline | cut -c-12)" != "tidelog run " ] || kill -9 ${p#/proc/}; done`)
	testbed.Wait(t, "the restart", func() bool { return strings.Count(head.Autoscaler.Output(), `"ready"`) == 2 })
	head.Await(`"busy"`, "why", "--json", workers[1])

	t.Log("The API server is down when the tasks end. Nothing is removed until it is back.")
	kube.KillServer()
	head.Await("the API server did not answer", "status")
	head.Release()
	driver.WaitFor(t, "ran in demo-steady-worker")
	head.Await(`"stale_view"`, "why", "--json", workers[1])
	kube.StartServer()
	idleTimeout(1)
	kube.AwaitPods(kindLabel+"=worker", 0)
	if why := head.Why(workers[1]); why.Reason != "idle" {
		t.Errorf("the worker ended as %+v", why)
	}
	expectReplicas(t, kube, 0)

	t.Log("A new group is preferred and over its quota, so the other is used again.")
	kube.Quota(t, "default", "requests.example.com/licence", 0)
	kube.Do(t, "PATCH", demoPath, `[
		{"op": "add", "path": "/metadata/annotations/tidelog~1settings", "value": "node_types: {licensed: {priority: 2}, steady: {priority: 1}}"},
		{"op": "add", "path": "/spec/workerGroupSpecs/0", "value": {"groupName": "licensed", "maxReplicas": 5, "template": {"spec": {"containers":
			[{"name": "ray", "image": "ray", "resources": {"limits": {"cpu": 1, "example.com/licence": 1}}}]}}}}]`, nil)
	head.Await("licensed", "log", "--json")
	driver = head.StartTasks(1, 1)
	head.Await("exceeded quota: team", "status")
	head.Release()
	driver.WaitFor(t, "ran in demo-steady-worker")
	kube.AwaitPods(kindLabel+"=worker", 0)
	expectReplicas(t, kube, 0)

	head.Autoscaler.Run("tidelog", "replay", "--verify")
	if output := head.Autoscaler.Output(); strings.Contains(output, "history will die") {
		t.Errorf("the log is on a claim, and yet:\n%s", output)
	}
}

func expectReplicas(t *testing.T, kube *kubetest.Cluster, want int32) {
	t.Helper()
	var cluster rayCluster
	kube.Do(t, "GET", demoPath, nil, &cluster)
	for _, g := range cluster.Spec.Workers {
		if g.Replicas != want {
			t.Errorf("group %s has replicas %d, want %d", g.Name, g.Replicas, want)
		}
	}
}
