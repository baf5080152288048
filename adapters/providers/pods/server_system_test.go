//go:build system

package pods

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// withRole makes a namespace with the example's role, and returns it with the role's credentials.
func withRole(t *testing.T, kube *kubetest.Cluster) (namespace, kubeconfig string) {
	namespace = kube.Namespace()
	documents := strings.Split(kubetest.Example(t, "pods.yaml"), "---\n")
	kube.Apply(namespace, strings.Join(documents[:3], "---\n"))
	return namespace, kube.Credentials(namespace, "tidelog")
}

func TestWithTheAPIServer(t *testing.T) {
	kubetest.NeedKubelet(t)
	if !testbed.Isolate(t) {
		return
	}
	kubetest.StartNetwork(t)
	kube := kubetest.Start(t, kubetest.NodeIP)

	t.Run("contract", func(t *testing.T) {
		providertest.Run(t, func(t *testing.T) providertest.Fixture {
			namespace, kubeconfig := withRole(t, kube)
			t.Cleanup(func() { kube.Do(t, "DELETE", "/api/v1/namespaces/"+namespace+"/pods", nil, nil) })
			return fixture(t, kubeconfig, namespace)
		})
	})
	t.Run("refusals", func(t *testing.T) { refusals(t, kube) })
	t.Run("service and ingress", func(t *testing.T) { serviceAndIngress(t, kube) })
	t.Run("eviction", func(t *testing.T) { eviction(t, kube) })
	kubelet := kube.StartKubelet(16, nil)
	t.Run("unschedulable", func(t *testing.T) { unschedulable(t, kube) })
	t.Run("updater", func(t *testing.T) { updater(t, kube, kubelet) })
}

func eviction(t *testing.T, kube *kubetest.Cluster) {
	namespace, kubeconfig := withRole(t, kube)
	restart := func() *Provider { return newProvider(t, kubeconfig, clusterFile("demo", namespace, sleeper, "")) }
	granted := mustLaunch(t, restart(), request(2), 2)
	evicted, removed := granted[0].ID, granted[1].ID
	kube.PretendToRun(t, namespace, evicted, "127.1.0.1")
	kube.PretendToRun(t, namespace, removed, "127.1.0.2")
	deadline := kube.Evict(t, namespace, evicted, 10*time.Minute)
	if err := restart().Terminate(t.Context(), []string{removed}); err != nil {
		t.Fatal(err)
	}
	p := restart()
	listed, err := p.List(t.Context())
	if err != nil || len(listed) != 2 || listed[1].State != events.InstanceGone || listed[1].Notice != "" ||
		listed[0].State != events.InstanceRunning || listed[0].DeadlineMS != deadline.UnixMilli() {
		t.Fatalf("the listing is %+v and %v, want the first to run until %s", listed, err, deadline)
	}
	kube.Finish(t, namespace, evicted)
	if listed, err = p.List(t.Context()); err != nil || listed[0].State != events.InstanceGone || !listed[0].Preempted {
		t.Errorf("in the end the listing is %+v and %v", listed, err)
	}
}

func refusals(t *testing.T, kube *kubetest.Cluster) {
	namespace, kubeconfig := withRole(t, kube)
	kube.Quota(t, namespace, "pods", 1)
	p := newProvider(t, kubeconfig, clusterFile("demo", namespace, sleeper, ""))
	mustLaunch(t, p, request(2), 1)
	_, err := p.Launch(t.Context(), request(1))
	expectProblem(t, err, events.ProblemQuota, "exceeded quota: team")

	for _, c := range []struct {
		namespace, container string
		class                events.ProblemClass
		want                 string
	}{
		{namespace, `env: [{name: "SECRET=1"}]`, events.ProblemConfig, "spec.containers[0].env[0].name: Invalid value"},
		{namespace, `command: SECRET`, events.ProblemConfig, "cannot read the object"},
		{"default", `args: [SECRET]`, events.ProblemDenied, `cannot create resource "pods"`},
	} {
		pod := "{spec: {containers: [{name: ray, image: ray, " + c.container + "}]}}"
		_, err := newProvider(t, kubeconfig, clusterFile("demo", c.namespace, pod, "")).Launch(t.Context(), request(1))
		if expectProblem(t, err, c.class, c.want); strings.Contains(err.Error(), "SECRET") {
			t.Errorf("the error quotes the template: %v", err)
		}
	}
}

func serviceAndIngress(t *testing.T, kube *kubetest.Cluster) {
	namespace, kubeconfig := withRole(t, kube)
	file := clusterFile("demo", namespace, `{pod: `+sleeper+`, service: {spec: {ports: [{port: 80}]}},
  ingress: {spec: {defaultBackend: {service: {name: "${RAY_POD_NAME}", port: {number: 80}}}}}}`, "")
	narrow := newProvider(t, kubeconfig, file)
	_, err := narrow.Launch(t.Context(), request(1))
	expectProblem(t, err, events.ProblemDenied, `cannot create resource "services"`)
	if left, err := narrow.List(t.Context()); err != nil || len(left) > 0 {
		t.Fatalf("the refused launch left %v, %v", left, err)
	}

	name := mustLaunch(t, newProvider(t, kube.Admin, file), request(1), 1)[0].ID
	var service corev1.Service
	kube.Do(t, "GET", "/api/v1/namespaces/"+namespace+"/services/"+name, nil, &service)
	var ingress struct {
		Spec struct {
			DefaultBackend struct{ Service struct{ Name string } }
		}
	}
	kube.Do(t, "GET", "/apis/networking.k8s.io/v1/namespaces/"+namespace+"/ingresses/"+name, nil, &ingress)
	if service.Spec.Selector[selfLabel] != name || service.OwnerReferences[0].Name != name || ingress.Spec.DefaultBackend.Service.Name != name {
		t.Errorf("%+v\n%+v", service, ingress)
	}
}

func awaitInstance(t *testing.T, p *Provider, id string, ready func(events.Instance) bool) (found events.Instance) {
	t.Helper()
	testbed.Wait(t, "pod "+id, func() bool {
		listed, _ := p.List(t.Context())
		for _, each := range listed {
			if each.ID == id {
				found = each
			}
		}
		return ready(found)
	})
	return found
}

func unschedulable(t *testing.T, kube *kubetest.Cluster) {
	namespace, kubeconfig := withRole(t, kube)
	p := newProvider(t, kubeconfig, clusterFile("demo", namespace, strings.Replace(sleeper, "cpu: 1", "cpu: 64", 1), ""))
	got := awaitInstance(t, p, mustLaunch(t, p, request(1), 1)[0].ID, func(each events.Instance) bool { return each.Problem.Code != "" })
	if expectProblem(t, &got.Problem, events.ProblemCapacity, "Unschedulable: 0/1 nodes are available: 1 Insufficient cpu"); got.State != events.InstancePending {
		t.Errorf("%+v", got)
	}
}

func updater(t *testing.T, kube *kubetest.Cluster, kubelet *kubetest.Kubelet) {
	namespace, kubeconfig := withRole(t, kube)
	kube.Apply(namespace, `apiVersion: v1
kind: Pod
metadata: {name: head, labels: {ray-cluster-name: exec, ray-node-type: head}}
spec: {containers: [{name: ray, image: ray, command: [sleep, infinity]}]}`)
	source := tree(t)
	file := func(start string) string {
		return clusterFile("exec", namespace, sleeper, fmt.Sprintf(`file_mounts: {"~/my code; $(x)": %q, /mnt/etc/one.conf: %q}
rsync_exclude: ["*.pyc"]
setup_commands: ['test -t 1 && echo "head at $RAY_HEAD_IP" | tee ~/setup']
worker_start_ray_commands: [%q]`, source, filepath.Join(source, "a.py"), start))
	}
	p := newProvider(t, kubeconfig, file("echo started"))
	running := func(each events.Instance) bool { return each.State == events.InstanceRunning }
	head, asked := awaitInstance(t, p, "head", running), request(1)
	worker := awaitInstance(t, p, mustLaunch(t, p, asked, 1)[0].ID, running)

	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	var output bytes.Buffer
	update := dispatch.UpdateRequest{Instance: worker, Mode: events.UpdateSetup, Step: func(string) {}, Output: &output}
	if err := p.Updater().Update(ctx, update); err != nil || !strings.Contains(output.String(), "started") {
		t.Fatalf("%v\n%s", err, &output)
	}
	container := kubelet.Container(t, raytags.LaunchID, asked.ID.String(), "ray")
	got := container.Run("sh", "-c", `cd ~/my*; cat ~/setup /mnt/etc/one.conf src/deep/top.txt; readlink link; ls a.*; test -x a.py`)
	if want := "head at " + head.IP + "\na.pysrc/deep/top.txta.py\na.py\n"; got != want {
		t.Errorf("the pod has %q, want %q", got, want)
	}
	awaitInstance(t, p, worker.ID, func(each events.Instance) bool { return each.SetUp })

	update.Mode = events.UpdateRecover
	err := newProvider(t, kubeconfig, file("exit 7 # SECRET")).Updater().Update(ctx, update)
	if err == nil || !strings.Contains(err.Error(), "exit status 7") || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("a failing command gave %v", err)
	}

	kube.Do(t, "PATCH", "/apis/rbac.authorization.k8s.io/v1/namespaces/"+namespace+"/roles/tidelog", `[{"op": "remove", "path": "/rules/1"}]`, nil)
	testbed.Wait(t, "exec to be refused", func() bool {
		err = p.Updater().Update(ctx, update)
		return err != nil
	})
	if !strings.Contains(err.Error(), `resource "pods/exec"`) {
		t.Errorf("a role without exec gave %v", err)
	}
}
