package kuberay

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// fake is an API server with one RayCluster, and an operator that reconciles it on each change.
// It is for faults at exact moments; the system tests hold the provider against the real operator.
type fake struct {
	*kubetest.Memory
	*kubetest.Front
	t       *testing.T
	cluster *rayCluster
	made    int
	// asleep keeps the operator from acting. quota is the most pods that a group may have.
	asleep bool
	quota  map[string]int
}

func newFake(t *testing.T, groups ...string) *fake {
	cluster, err := decodeCluster(manifest("", "", groups...))
	if err != nil {
		t.Fatal(err)
	}
	f := &fake{Memory: kubetest.NewMemory(), t: t, cluster: cluster, quota: map[string]int{}}
	f.Routes.HandleFunc("/apis/ray.io/v1/namespaces/ml/rayclusters/demo", f.serve)
	f.Front = kubetest.NewFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.ServeHTTP(w, r)
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/") {
			f.Lock()
			defer f.Unlock()
			f.reconcilePods()
		}
	}), "token")
	f.edit(func() {})
	return f
}

func (f *fake) provider() *Provider {
	p, err := New(Options{Namespace: "ml", Name: "demo", Kubeconfig: f.Kubeconfig, OperatorWait: time.Minute})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { p.Close() })
	return p
}

// edit is someone else's change of the spec or the pods.
func (f *fake) edit(change func()) {
	f.Lock()
	defer f.Unlock()
	change()
	f.cluster.Metadata.Generation++
	f.reconcile()
}

func (f *fake) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPatch {
		var operations []kube.Operation
		_ = json.NewDecoder(r.Body).Decode(&operations)
		if !f.patch(operations) {
			kubetest.Refuse(w, http.StatusUnprocessableEntity, "Invalid", "the server rejected our request due to an error in our request")
			return
		}
		defer f.reconcile()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(f.cluster)
}

func (f *fake) patch(operations []kube.Operation) bool {
	var document any
	data, _ := json.Marshal(f.cluster)
	_ = json.Unmarshal(data, &document)
	for _, operation := range operations {
		at, steps := document, strings.Split(operation.Path, "/")[1:]
		for _, step := range steps[:len(steps)-1] {
			if index, err := strconv.Atoi(step); err == nil {
				at = at.([]any)[index]
			} else {
				at = at.(map[string]any)[step]
			}
		}
		object, key := at.(map[string]any), strings.ReplaceAll(steps[len(steps)-1], "~1", "/")
		if operation.Op == "test" && object[key] != operation.Value {
			return false
		}
		object[key] = operation.Value
	}
	data, _ = json.Marshal(document)
	f.cluster, _ = decodeCluster(data)
	if slices.ContainsFunc(operations, func(o kube.Operation) bool { return strings.HasPrefix(o.Path, "/spec/") }) {
		f.cluster.Metadata.Generation++
	}
	return true
}

func (f *fake) reconcile() {
	f.cluster.Metadata.ResourceVersion += "1"
	f.reconcilePods()
}

func (f *fake) reconcilePods() {
	if f.asleep {
		return
	}
	f.cluster.Status.ObservedGeneration, f.cluster.Status.Conditions = f.cluster.Metadata.Generation, nil
	for _, g := range f.cluster.Spec.Workers {
		for _, pod := range f.Select(groupLabel + "=" + g.Name) {
			if pod.Status.Phase == corev1.PodFailed || slices.Contains(g.ScaleStrategy.WorkersToDelete, pod.Name) {
				f.Delete(pod.Name)
			}
		}
		for have := len(f.Select(groupLabel + "=" + g.Name)); have < g.desired()*g.hosts(); have++ {
			if most, limited := f.quota[g.Name]; limited && have >= most {
				_ = json.Unmarshal([]byte(`[{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreateWorkerPod",
					"message": "FailedCreateWorkerPod\npods \"x\" is forbidden: exceeded quota: team"}]`), &f.cluster.Status.Conditions)
				return
			}
			// Like the operator's, the names say nothing of the order.
			f.made++
			f.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Name:   fmt.Sprintf("demo-%s-%03d", g.Name, f.made*37%1000),
				Labels: map[string]string{clusterLabel: "demo", kindLabel: "worker", groupLabel: g.Name},
			}})
		}
	}
}

func (f *fake) pods(group string) []string {
	f.Lock()
	defer f.Unlock()
	var names []string
	for _, pod := range f.Select(groupLabel + "=" + group) {
		names = append(names, pod.Name)
	}
	return names
}

func (f *fake) expect(group string, replicas, pods int) {
	f.t.Helper()
	have := len(f.pods(group))
	f.Lock()
	defer f.Unlock()
	if got := int(f.cluster.group(group).Replicas); got != replicas || have != pods {
		f.t.Fatalf("group %s has replicas %d and %d pods, want %d and %d", group, got, have, replicas, pods)
	}
}

// onPatch applies a fault to the nth patch from now, counted from 1.
func (f *fake) onPatch(n int, fault kubetest.Fault) {
	left := make(chan kubetest.Fault, n)
	for range n - 1 {
		left <- nil
	}
	left <- fault
	close(left)
	f.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch {
			if fault := <-left; fault != nil {
				fault(w, r, server)
				return
			}
		}
		server.ServeHTTP(w, r)
	})
}

func request(group string, count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: group, Count: count}
}

func mustLaunch(t testing.TB, p *Provider, request dispatch.LaunchRequest, want int) []events.Instance {
	t.Helper()
	granted, err := p.Launch(t.Context(), request)
	if err != nil || len(granted) != want {
		t.Fatalf("a launch of %d gave %d and %v, want %d", request.Count, len(granted), err, want)
	}
	return granted
}

func mustTerminate(t testing.TB, p *Provider, ids ...string) {
	t.Helper()
	if err := p.Terminate(t.Context(), ids); err != nil {
		t.Fatal(err)
	}
}

func mustList(t testing.TB, p *Provider) map[string]events.Instance {
	t.Helper()
	listed, err := p.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	byID := map[string]events.Instance{}
	for _, each := range listed {
		byID[each.ID] = each
	}
	return byID
}

func idsOf(instances []events.Instance) []string {
	var ids []string
	for _, each := range instances {
		ids = append(ids, each.ID)
	}
	return ids
}
