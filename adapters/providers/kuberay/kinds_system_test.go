//go:build system

package kuberay

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const inDefault = "/apis/ray.io/v1/namespaces/default/"

// A site is the real control plane and operator, with pods that run real Ray.
type site struct {
	kube    *kubetest.Cluster
	kubelet *kubetest.Kubelet
	// history is the shared archive of history.yaml.
	history string
}

func TestWhatTheOperatorMakesAndEnds(t *testing.T) {
	kubetest.NeedKubelet(t, "ray", "ray-operator")
	if !testbed.Isolate(t) {
		return
	}
	image := kubetest.Image(t)
	kubetest.StartNetwork(t)
	kube := kubetest.Start(t, kubetest.NodeIP)
	operator := kube.StartOperator()
	kube.StartCollector()
	kubelet := kube.StartKubelet(16, image)
	kube.Apply("default", kubetest.Example(t, "history.yaml"))
	s := site{kube: kube, kubelet: kubelet, history: kubelet.ClaimDir("tidelog-history")}

	t.Run("job", s.jobFromStartToEnd)
	t.Run("upgrade", s.serviceUpgrade)
	t.Run("lost host", func(t *testing.T) { s.lostHost(t, "plain") })
	operator.Kill()
	kube.StartOperator("--feature-gates=RayMultiHostIndexing=true")
	t.Run("lost host that the operator indexes", func(t *testing.T) { s.lostHost(t, "indexed") })
}

// ask runs a query on the archive of a cluster, from outside Kubernetes, and expects some texts in the answer.
func (s site) ask(t *testing.T, cluster, query string, want ...string) {
	t.Helper()
	args := append(strings.Fields(query), "--from", s.history, "--cluster", cluster)
	output, err := exec.Command(testbed.Binary(t), args...).CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v:\n%s", query, err, output)
	}
	for _, text := range want {
		if !strings.Contains(string(output), text) {
			t.Errorf("%s does not say %q:\n%s", query, text, output)
		}
	}
}

func (s site) jobFromStartToEnd(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	s.kube.Apply("default", strings.NewReplacer(
		// No controller runs the Job that would submit it, so the operator does that itself.
		"  entrypoint:", "  submissionMode: HTTPMode\n  entrypoint:",
		"import ray", "import os, time, ray",
		"return n * n", fmt.Sprintf("while not os.path.exists(%q): time.sleep(0.2)", gate),
	).Replace(kubetest.Example(t, "rayjob.yaml")))
	// A task that ends between two looks at its node leaves the job nothing to be charged for.
	s.kubelet.Head(t, kindLabel, "head").Await("held by task square", "timeline")
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var job struct {
		Status struct{ JobID, JobStatus, RayClusterName, Message string }
	}
	testbed.Wait(t, "the job to end", func() bool {
		s.kube.Do(t, "GET", inDefault+"rayjobs/squares", nil, &job)
		return job.Status.JobStatus == "SUCCEEDED" || job.Status.JobStatus == "FAILED"
	})
	if job.Status.JobStatus == "FAILED" {
		t.Fatal(job.Status.Message)
	}
	cluster := job.Status.RayClusterName
	s.kube.AwaitPods(clusterLabel+"="+cluster, 0)

	// The daemon's last words reach the archive only if it ships them within the pod's grace period.
	s.ask(t, cluster, "timeline", "of type cpu for", "joined Ray", "tidelog stopped")
	s.ask(t, cluster, "why "+job.Status.JobID, job.Status.JobID, "waited")
	s.ask(t, cluster, "audit --by job", job.Status.JobID)
	s.ask(t, cluster, "replay --verify")
	s.ask(t, cluster, "plan "+filepath.Join(testbed.Root(t), "examples/kubernetes/rayjob.yaml"), "reaches only later clusters")
}

func (s site) serviceUpgrade(t *testing.T) {
	const path = inDefault + "rayservices/greeter"
	s.kube.Apply("default", strings.Replace(kubetest.Example(t, "rayservice.yaml"),
		"  serveConfigV2:", "  rayClusterDeletionDelaySeconds: 0\n  serveConfigV2:", 1))
	var service struct {
		Status struct {
			ActiveServiceStatus, PendingServiceStatus struct{ RayClusterName string }
		}
	}
	await := func(what string, name *string, other string) string {
		testbed.Wait(t, what, func() bool {
			s.kube.Do(t, "GET", path, nil, &service)
			return *name != "" && *name != other
		})
		return *name
	}
	active, pending := &service.Status.ActiveServiceStatus.RayClusterName, &service.Status.PendingServiceStatus.RayClusterName
	old := await("the first cluster to serve", active, "")
	oldHead := s.head(t, old)

	t.Log("The new cluster's worker is held behind a scheduling gate, so both heads run for as long as the test likes.")
	s.kube.Do(t, "PATCH", path, `[{"op": "add", "value": [{"name": "example.com/queue"}],
		"path": "/spec/rayClusterConfig/workerGroupSpecs/0/template/spec/schedulingGates"}]`, nil)
	next := await("the second cluster", pending, old)
	nextHead := s.head(t, next)
	gated := s.kube.AwaitPods(clusterLabel+"="+next+","+kindLabel+"=worker", 1)[0]
	nextHead.Await(`"gated":true`, "log", "--json")
	oldHead.Autoscaler.Run("tidelog", "status", "--check")
	if output := nextHead.Autoscaler.Output(); strings.Contains(output, "history will die") {
		t.Errorf("the archive is on a claim, and yet:\n%s", output)
	}

	s.kube.Do(t, "PATCH", "/api/v1/namespaces/default/pods/"+gated, `{"spec": {"schedulingGates": null}}`, nil)
	await("the second cluster to serve", active, old)
	s.kube.AwaitPods(clusterLabel+"="+old, 0)
	nextHead.Await("greeter", "why", gated)
	nextHead.Autoscaler.Run("tidelog", "status", "--check")
	s.ask(t, old, "timeline", old+"-cpu-worker", "tidelog stopped")
	s.ask(t, old, "replay --verify")

	t.Log("A month later, the CronJob removes the old cluster's history and not the running one's.")
	s.pruneAfterAMonth(t, old, next)
	s.kube.Do(t, "DELETE", path, nil, nil)
	s.kube.Do(t, "DELETE", inDefault+"rayclusters/"+next, nil, nil)
	s.kube.AwaitPods(clusterLabel+"="+next, 0)
	s.ask(t, next, "timeline", gated, "tidelog stopped")
}

func (s site) head(t *testing.T, cluster string) kubetest.Head {
	return s.kubelet.Head(t, "ray.io/identifier", cluster+"-head")
}

func (s site) pruneAfterAMonth(t *testing.T, ended, running string) {
	long := time.Now().AddDate(0, 0, -32)
	for _, cluster := range []string{ended, running} {
		if err := os.Chtimes(filepath.Join(s.history, cluster), long, long); err != nil {
			t.Fatal(err)
		}
	}
	testbed.Wait(t, "the daemon to write to its folder", func() bool {
		info, err := os.Stat(filepath.Join(s.history, running))
		return err == nil && info.ModTime().After(long.Add(time.Hour))
	})
	var cron batchv1.CronJob
	s.kube.Do(t, "GET", "/apis/batch/v1/namespaces/default/cronjobs/tidelog-history", nil, &cron)
	pod := map[string]any{"metadata": map[string]string{"name": "prune"}, "spec": cron.Spec.JobTemplate.Spec.Template.Spec}
	s.kube.Do(t, "POST", "/api/v1/namespaces/default/pods", pod, nil)
	testbed.Wait(t, "the old history to go", func() bool {
		_, err := os.Stat(filepath.Join(s.history, ended))
		return err != nil
	})
}

const oneSlice = `
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: NAME
  annotations: {tidelog/settings: "{archive: /mnt/history, list_interval_s: 1, backoff_min_s: 1}"}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    image: registry.example.com/tidelog:latest
    idleTimeoutSeconds: 2
    volumeMounts: [{name: history, mountPath: /mnt/history}]
  headGroupSpec:
    rayStartParams: {num-cpus: "0", include-dashboard: "false"}
    template:
      spec:
        containers: [{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 4Gi}}}]
        volumes: [{name: history, persistentVolumeClaim: {claimName: tidelog-history}}]
  workerGroupSpecs:
    - groupName: slice
      numOfHosts: 2
      maxReplicas: 1
      template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 2Gi}}}]}}
`

// lostHost kills one host of the only replica that a cluster may have, under a placement group that needs both.
func (s site) lostHost(t *testing.T, cluster string) {
	s.kube.Apply("default", strings.Replace(oneSlice, "NAME", cluster, 1))
	head, workers := s.head(t, cluster), clusterLabel+"="+cluster+","+kindLabel+"=worker"
	driver := head.StartGang(2)
	hosts := s.kube.AwaitPods(workers, 2)
	driver.WaitFor(t, "gang on "+strings.Join(hosts, " "))

	s.kubelet.Container(t, "", hosts[0], "ray").Kill("OOMKilled")
	head.Await("OOMKilled", "why", hosts[0])
	driver.WaitFor(t, "gang again on")
	testbed.Wait(t, "the end of the failed node", func() bool { return head.Why(hosts[0]).State == "terminated" })

	// The operator's replacement may have taken the gang before Ray gave up the failed host. It must not go with that.
	hosts = s.kube.AwaitPods(workers, 2)
	doomed := s.slice(t, cluster).ScaleStrategy.WorkersToDelete
	output := driver.Output()
	if strings.Count(output, "gang again on") != 1 || !strings.Contains(output, "again on "+strings.Join(hosts, " ")) ||
		slices.Contains(doomed, hosts[0]) || slices.Contains(doomed, hosts[1]) {
		t.Errorf("the pods are %s, workersToDelete is %s, and the driver says:\n%s", hosts, doomed, output)
	}

	head.Release()
	s.kube.AwaitPods(workers, 0)
	if replicas := s.slice(t, cluster).Replicas; replicas != 0 {
		t.Errorf("replicas is %d", replicas)
	}
	head.Autoscaler.Run("tidelog", "replay", "--verify")
	if timeline := head.Autoscaler.Run("tidelog", "timeline"); strings.Contains(timeline, "terminating: max_workers") {
		t.Errorf("the failed host has put its replacement over the limit:\n%s", timeline)
	}
	s.kube.Do(t, "DELETE", inDefault+"rayclusters/"+cluster, nil, nil)
}

func (s site) slice(t *testing.T, name string) *group {
	var cluster rayCluster
	s.kube.Do(t, "GET", inDefault+"rayclusters/"+name, nil, &cluster)
	return cluster.group("slice")
}
