//go:build system

package kuberay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// live is a RayCluster under the real operator. Its providers have the role that the operator made for it.
type live struct {
	t               testing.TB
	kube            *kubetest.Cluster
	namespace, name string
	credentials     string
}

// newLive makes a RayCluster whose groups are given by their fields in YAML.
func newLive(t testing.TB, kube *kubetest.Cluster, namespace, name string, groups ...string) *live {
	const template = "template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}"
	for i := range groups {
		groups[i] = "{" + groups[i] + ", maxReplicas: 2000, " + template + "}"
	}
	kube.Apply(namespace, fmt.Sprintf("apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: %s}\n"+
		"spec: {enableInTreeAutoscaling: true, headGroupSpec: {%s}, workerGroupSpecs: [%s]}", name, template, strings.Join(groups, ",")))
	l := &live{t: t, kube: kube, namespace: namespace, name: name, credentials: kube.Credentials(namespace, name)}
	testbed.Wait(t, "the head pod", func() bool { return len(l.pods(headGroup)) == 1 })
	return l
}

func (l *live) provider() *Provider {
	p, err := New(Options{Namespace: l.namespace, Name: l.name, Kubeconfig: l.credentials, OperatorWait: testbed.Patience})
	if err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() { p.Close() })
	return p
}

func (l *live) path() string {
	return "/apis/ray.io/v1/namespaces/" + l.namespace + "/rayclusters/" + l.name
}

func (l *live) podPath(name string) string {
	return "/api/v1/namespaces/" + l.namespace + "/pods/" + name
}

func (l *live) pods(group string) []corev1.Pod {
	var list corev1.PodList
	l.kube.Do(l.t, "GET", l.podPath("")+"?labelSelector="+clusterLabel+"="+l.name+","+groupLabel+"="+group, nil, &list)
	return list.Items
}

func (l *live) expect(group string, replicas, pods int) {
	l.t.Helper()
	testbed.Wait(l.t, fmt.Sprintf("group %s to have replicas %d and %d pods", group, replicas, pods), func() bool {
		var cluster rayCluster
		l.kube.Do(l.t, "GET", l.path(), nil, &cluster)
		return int(cluster.group(group).Replicas) == replicas && len(l.pods(group)) == pods
	})
}

// front routes the providers' calls through a place where faults can be injected.
func (l *live) front() *kubetest.Front {
	front := l.kube.Front(l.t, l.kube.Token(l.namespace, l.name))
	l.credentials = front.Kubeconfig
	return front
}

func TestWithTheOperator(t *testing.T) {
	kubetest.NeedPrograms(t, "ray-operator")
	if !testbed.Isolate(t) {
		return
	}
	kube := kubetest.Start(t, "")
	operator := kube.StartOperator()
	start := func(t *testing.T, groups ...string) *live {
		return newLive(t, kube, kube.Namespace(), "demo", groups...)
	}

	t.Run("contract", func(t *testing.T) {
		providertest.Run(t, func(t *testing.T) providertest.Fixture {
			l := start(t, "groupName: a")
			return providertest.Fixture{
				Type: "a", Timeout: testbed.Patience,
				New:   func() dispatch.Provider { return l.provider() },
				Other: func() dispatch.Provider { return newLive(t, kube, l.namespace, "other", "groupName: a").provider() },
			}
		})
	})
	t.Run("the examples are valid", func(t *testing.T) {
		for _, name := range []string{"raycluster.yaml", "raycluster-nats.yaml"} {
			kube.Apply(kube.Namespace(), kubetest.Example(t, name))
		}
	})
	t.Run("what init writes", func(t *testing.T) { switchedManifests(t, kube) })
	t.Run("reordered groups", func(t *testing.T) { reorderedGroups(t, start(t, "groupName: a", "groupName: b, replicas: 3")) })
	t.Run("lost reply", func(t *testing.T) { lostReply(t, start(t, "groupName: a, replicas: 1")) })
	t.Run("quota", func(t *testing.T) { overQuota(t, start(t, "groupName: a", "groupName: b")) })
	t.Run("failed pod", func(t *testing.T) { failedPod(t, start(t, "groupName: a")) })
	t.Run("slow deletion", func(t *testing.T) { slowDeletion(t, start(t, "groupName: a")) })
	t.Run("evictions", func(t *testing.T) { evictions(t, start(t, "groupName: a, replicas: 3", "groupName: b")) })
	t.Run("an eviction under the daemon", func(t *testing.T) { evictionUnderTheDaemon(t, start(t, "groupName: a, replicas: 2")) })
	t.Run("a scale-down is no notice", func(t *testing.T) { scaleDownIsNoNotice(t, start(t, "groupName: a, replicas: 1")) })
	t.Run("rotated token and throttling", func(t *testing.T) { rotationAndThrottling(t, start(t, "groupName: a")) })
	t.Run("several hosts", func(t *testing.T) { severalHosts(t, start(t, "groupName: a, numOfHosts: 2")) })

	operator.Kill()
	kube.StartOperator("--feature-gates=RayMultiHostIndexing=true")
	t.Run("evictions of indexed pods", func(t *testing.T) { evictions(t, start(t, "groupName: a, replicas: 3", "groupName: b")) })
	t.Run("several hosts that the operator indexes", func(t *testing.T) { severalHosts(t, start(t, "groupName: a, numOfHosts: 2")) })
}

// beforePatch applies a fault to the next patch.
func beforePatch(front *kubetest.Front, fault kubetest.Fault) {
	var once sync.Once
	front.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		first := false
		if r.Method == http.MethodPatch {
			once.Do(func() { first = true })
		}
		if first {
			fault(w, r, server)
			return
		}
		server.ServeHTTP(w, r)
	})
}

func reorderedGroups(t *testing.T, l *live) {
	front := l.front()
	reorder := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if err := l.kube.Try("PATCH", l.path(), `[{"op": "move", "from": "/spec/workerGroupSpecs/0", "path": "/spec/workerGroupSpecs/-"}]`, nil); err != nil {
			t.Error(err)
		}
		server.ServeHTTP(w, r)
	}
	p := l.provider()
	beforePatch(front, reorder)
	granted := mustLaunch(t, p, request("a", 2), 2)
	beforePatch(front, reorder)
	mustTerminate(t, p, granted[0].ID)
	l.expect("a", 1, 1)
	l.expect("b", 3, 3)
}

func lostReply(t *testing.T, l *live) {
	l.expect("a", 1, 1)
	old, asked := l.pods("a")[0].Name, request("a", 2)
	beforePatch(l.front(), kubetest.LoseReply)
	_, err := l.provider().Launch(t.Context(), asked)
	expectProblem(t, err, events.ProblemUnknown, "did not answer")
	asked.Repeat = true
	if slices.Contains(idsOf(mustLaunch(t, l.provider(), asked, 2)), old) {
		t.Error("the launch took a pod from before it")
	}
	l.expect("a", 3, 3)
}

func overQuota(t *testing.T, l *live) {
	l.kube.Quota(t, l.namespace, "pods", 2)
	p := l.provider()
	granted := mustLaunch(t, p, request("a", 3), 2)
	_, err := p.Launch(t.Context(), request("b", 1))
	expectProblem(t, err, events.ProblemQuota, "ExceededQuota: exceeded quota: team, requested: pods=1")
	l.expect("a", 2, 2)
	l.expect("b", 0, 0)
	mustTerminate(t, p, idsOf(granted)...)
	l.expect("a", 0, 0)
}

func failedPod(t *testing.T, l *live) {
	p := l.provider()
	mustList(t, p)
	failed := mustLaunch(t, p, request("a", 1), 1)[0].ID
	l.kube.Do(t, "PATCH", l.podPath(failed)+"/status", `{"status": {"phase": "Failed",
		"containerStatuses": [{"name": "ray", "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}}`, nil)
	testbed.Wait(t, "the replacement", func() bool {
		pods := l.pods("a")
		return len(pods) == 1 && pods[0].Name != failed
	})
	if got := mustList(t, p)[failed]; got.State != events.InstanceFailed || got.Problem.Code != "OOMKilled" {
		t.Fatalf("the deleted pod is listed as %+v", got)
	}
	mustTerminate(t, p, failed)
	l.expect("a", 0, 0)
}

// slowDeletion shows that the operator makes no pod while one that it deleted lingers, and that the launch says so.
func slowDeletion(t *testing.T, l *live) {
	p := l.provider()
	slow := mustLaunch(t, p, request("a", 1), 1)[0].ID
	l.kube.Do(t, "PATCH", l.podPath(slow), `{"metadata": {"finalizers": ["example.com/hold"]}}`, nil)
	mustTerminate(t, p, slow)
	testbed.Wait(t, "the deletion", func() bool { return l.pods("a")[0].DeletionTimestamp != nil })
	p.wait = testbed.Patience / 360
	_, err := p.Launch(t.Context(), request("a", 1))
	expectProblem(t, err, events.ProblemCapacity, "it waits for pod "+slow)
	l.expect("a", 0, 1)
	l.kube.Do(t, "PATCH", l.podPath(slow), `{"metadata": {"finalizers": null}}`, nil)
	mustLaunch(t, l.provider(), request("a", 1), 1)
	l.expect("a", 1, 1)
}

func rotationAndThrottling(t *testing.T, l *live) {
	front := l.front()
	// A token that is bound to a secret is revoked with it.
	secret := "/api/v1/namespaces/" + l.namespace + "/secrets"
	l.kube.Do(t, "POST", secret, `{"metadata": {"name": "bound"}}`, nil)
	var answer struct{ Status struct{ Token string } }
	l.kube.Do(t, "POST", "/api/v1/namespaces/"+l.namespace+"/serviceaccounts/demo/token",
		`{"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "bound"}}}`, &answer)
	front.Rotate(t, answer.Status.Token)
	p := l.provider()
	mustList(t, p)
	l.kube.Do(t, "DELETE", secret+"/bound", nil, nil)
	var err error
	testbed.Wait(t, "the token to be refused", func() bool {
		_, err = p.List(t.Context())
		return err != nil
	})
	expectProblem(t, err, events.ProblemDenied, "refused the token")
	front.Rotate(t, l.kube.Token(l.namespace, l.name))
	mustList(t, p)

	asked := request("a", 1)
	front.Inject(kubetest.Throttle)
	_, err = p.Launch(t.Context(), asked)
	expectProblem(t, err, events.ProblemThrottled, "")
	front.Inject(nil)
	mustLaunch(t, p, asked, 1)
	l.expect("a", 1, 1)
}

func severalHosts(t *testing.T, l *live) {
	granted := mustLaunch(t, l.provider(), request("a", 4), 4)
	l.expect("a", 2, 4)
	p := l.provider()
	mustTerminate(t, p, granted[0].ID)
	l.expect("a", 1, 2)
	listed := mustList(t, p)
	for _, each := range granted {
		if now, stays := listed[each.ID]; stays != (each.Replica != granted[0].Replica) || stays && now.Replica != each.Replica {
			t.Errorf("%+v became %+v when replica %s was removed", each, now, granted[0].Replica)
		}
	}
	l.kube.Quota(t, l.namespace, "pods", 1)
	_, err := p.Launch(t.Context(), request("a", 2))
	expectProblem(t, err, events.ProblemQuota, "exceeded quota")
	l.expect("a", 1, 2)
}
