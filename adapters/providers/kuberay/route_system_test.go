//go:build system

package kuberay

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/switchover"
)

const scaledByRay = `apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: demo}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 2
    securityContext: &restricted
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
    # The test's API server does not add this mount by itself.
    volumeMounts: [{name: random-name, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
  headGroupSpec:
    rayStartParams: {num-cpus: "0", include-dashboard: "false"}
    template:
      spec:
        containers: [{name: ray, image: ray, securityContext: *restricted, resources: {limits: {cpu: 1, memory: 4Gi}}}]
        volumes: [{name: random-name, emptyDir: {}}]
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      maxReplicas: 1
      template:
        spec:
          containers:
            - name: ray
              image: ray
              securityContext: *restricted
              resources: {limits: {cpu: 1, memory: 2Gi}}
              lifecycle: {preStop: {exec: {HOOK}}}
`

const workerPods = kindLabel + "=worker"

// A route is a user's way through the commands that init prints.
type route struct {
	site
	t          *testing.T
	file, home string
}

// TestTheAdvisedRoute switches a RayCluster to tidelog and back, with the real kubectl, in a restricted namespace.
func TestTheAdvisedRoute(t *testing.T) {
	kubetest.NeedKubelet(t, "ray", "ray-operator", "kubectl")
	if !testbed.Isolate(t) {
		return
	}
	image := kubetest.Image(t)
	kubetest.StartNetwork(t)
	kube := kubetest.Start(t, kubetest.NodeIP)
	kube.StartOperator()
	r := route{site: site{kube: kube, kubelet: kube.StartKubelet(16, image)}, t: t, home: t.TempDir()}
	r.file = filepath.Join(r.home, "my cluster.yaml")
	manifest := strings.Replace(scaledByRay, "HOOK", advisedHook(t), 1)
	if err := os.WriteFile(r.file, []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	r.run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
	r.run("kubectl apply -f 'my cluster.yaml'")

	t.Log("An observer joins a cluster that Ray's autoscaler scales, and the job goes on.")
	head := r.runningHead()
	job := head.StartTasks(1, 1)
	worker := kube.AwaitPods(workerPods, 1)[0]
	r.follow("--observe", "--image", kubetest.TidelogImage)
	r.await("kubectl exec HEAD_POD -c tidelog-observer -- tidelog why "+worker, "it goes 2s after its work ends")
	if added := r.run("kubectl get pod HEAD_POD -o jsonpath={.spec.ephemeralContainers}"); !strings.Contains(added, "random-name") {
		t.Errorf("the observer lacks the service account's token: %s", added)
	}
	head.Release()
	job.WaitFor(t, "ran in "+worker)
	kube.AwaitPods(workerPods, 0)

	t.Log("A later head has an observer of its own.")
	r.run("kubectl delete pod HEAD_POD")
	r.await("kubectl exec HEAD_POD -c tidelog-observer -- tidelog status", "demo (readonly)")

	t.Log("tidelog scales the cluster, and its log outlasts a head.")
	r.follow()
	worker = r.scaleUpAndDown()
	r.evictUnderATask()
	r.run("kubectl delete pod HEAD_POD")
	r.await("kubectl exec HEAD_POD -c autoscaler -- tidelog why "+worker, "idle")
	r.run("kubectl exec HEAD_POD -c autoscaler -- tidelog export -o - > history.tlog")
	testbed.Tidelog(t, "replay", "--verify", "--from", filepath.Join(r.home, "history.tlog"))

	t.Log("The way back leaves the cluster to Ray's autoscaler.")
	r.follow("--undo")
	r.scaleUpAndDown()
	if pod := r.run("kubectl get pod HEAD_POD -o jsonpath={.spec}"); strings.Contains(pod, "tidelog") {
		t.Errorf("the head still has something of tidelog: %s", pod)
	}
}

// follow rewrites the manifest, and runs the next steps as they are printed.
func (r route) follow(flags ...string) {
	r.t.Helper()
	var result switchover.Result
	printed := testbed.Tidelog(r.t, slices.Concat([]string{"init", r.file, "--write", "--json"}, flags)...)
	if err := json.Unmarshal([]byte(printed), &result); err != nil || len(result.Steps) == 0 {
		r.t.Fatalf("init %v names no step (%v):\n%s", flags, err, printed)
	}
	for _, step := range result.Steps {
		for _, command := range step.Commands {
			if strings.HasSuffix(command, "tidelog status") {
				r.await(command, "demo-head")
			} else {
				r.run(command)
			}
		}
	}
}

func (r route) headPod() string { return r.kube.AwaitPods(kindLabel+"=head", 1)[0] }

func (r route) runningHead() kubetest.Head { return r.kubelet.RayHead(r.t, "", r.headPod()) }

func (r route) scaleUpAndDown() (worker string) {
	head := r.runningHead()
	job := head.StartTasks(1, 1)
	worker = r.kube.AwaitPods(workerPods, 1)[0]
	head.Release()
	job.WaitFor(r.t, "ran in "+worker)
	r.kube.AwaitPods(workerPods, 0)
	return worker
}

// evictUnderATask expects the task to end where it began, and then the pod, long before its grace period does.
func (r route) evictUnderATask() {
	head := r.runningHead()
	job := head.StartTasks(1, 1)
	worker := r.kube.AwaitPods(workerPods, 1)[0]
	head.Await("task hold", "why", worker)
	r.kube.Evict(r.t, "default", worker, time.Hour)
	head.Await("draining", "why", worker)
	head.Release()
	job.WaitFor(r.t, "ran in "+worker)
	r.kube.AwaitPods(workerPods, 0)
}

// advisedHook is the preStop command of the manual.
func advisedHook(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "kubernetes.md"))
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`preStop:\s+exec:\s+(.*)`).FindStringSubmatch(string(page))[1]
}

func (r route) try(line string) (string, error) {
	if strings.Contains(line, "HEAD_POD") {
		line = strings.ReplaceAll(line, "HEAD_POD", r.headPod())
	}
	command := exec.Command("bash", "-c", line)
	command.Dir, command.Env = r.home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.home, "KUBECONFIG=" + r.kube.Admin}
	output, err := command.CombinedOutput()
	return string(output), err
}

func (r route) run(line string) string {
	r.t.Helper()
	output, err := r.try(line)
	if err != nil {
		r.t.Fatalf("%s: %v:\n%s", line, err, output)
	}
	return output
}

// await repeats a command, as for a container that is still starting, until it succeeds and prints the text.
func (r route) await(line, text string) {
	r.t.Helper()
	var output string
	defer func() { r.t.Logf("%s:\n%s", line, output) }()
	testbed.Wait(r.t, line+" to say "+text, func() bool {
		var err error
		output, err = r.try(line)
		return err == nil && strings.Contains(output, text)
	})
}
