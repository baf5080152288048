package pods

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// oneWorker is a provider with a pod that runs.
type oneWorker struct {
	t        *testing.T
	provider *Provider
	memory   *kubetest.Memory
	front    *kubetest.Front
	name     string
}

func newOneWorker(t *testing.T) *oneWorker {
	w := &oneWorker{t: t}
	w.provider, w.memory, w.front = inMemory(t)
	granted, err := w.provider.Launch(t.Context(), dispatch.LaunchRequest{ID: events.UUID{1}, Type: "w", Count: 1})
	if err != nil {
		t.Fatal(err)
	}
	w.name = granted[0].ID
	w.edit(func(*corev1.Pod) { w.memory.Run(w.name) })
	return w
}

func (w *oneWorker) edit(change func(*corev1.Pod)) {
	w.memory.Lock()
	defer w.memory.Unlock()
	change(w.memory.Pods[w.name])
}

func (w *oneWorker) expect(state events.InstanceState, notice events.Notice, preempted bool) events.Instance {
	w.t.Helper()
	listed, err := w.provider.List(w.t.Context())
	if err != nil || len(listed) != 1 || listed[0].State != state || listed[0].Notice != notice || listed[0].Preempted != preempted {
		w.t.Fatalf("the listing is %+v and %v, want %s with the notice %q", listed, err, state, notice)
	}
	return listed[0]
}

func (w *oneWorker) terminate() {
	if err := w.provider.Terminate(w.t.Context(), []string{w.name}); err != nil {
		w.t.Fatal(err)
	}
}

func TestADisruptedPodRunsUntilItsEnd(t *testing.T) {
	for name, end := range map[string]func(*oneWorker, *corev1.Pod){
		"it is removed":       func(w *oneWorker, pod *corev1.Pod) { w.memory.Remove(pod.Name) },
		"its container exits": func(_ *oneWorker, pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Running = nil },
		"its node is lost":    func(_ *oneWorker, pod *corev1.Pod) { pod.DeletionTimestamp.Time = time.Now().Add(-time.Minute) },
	} {
		for code, disrupt := range map[string]func(*kubetest.Memory, string){
			"EvictionByEvictionAPI": (*kubetest.Memory).Evict, "Deleted": (*kubetest.Memory).Delete,
		} {
			t.Run(code+" until "+name, func(t *testing.T) {
				w := newOneWorker(t)
				var deadline int64
				w.edit(func(pod *corev1.Pod) {
					disrupt(w.memory, pod.Name)
					deadline = pod.DeletionTimestamp.UnixMilli()
				})
				first := w.expect(events.InstanceRunning, events.NoticeDisruption, false)
				second := w.expect(events.InstanceRunning, events.NoticeDisruption, false)
				if first != second || first.DeadlineMS != deadline || first.Problem != (events.Problem{}) {
					t.Errorf("it is listed as %+v and then as %+v, want the deadline %d", first, second, deadline)
				}
				w.edit(func(pod *corev1.Pod) { end(w, pod) })
				if got := w.expect(events.InstanceGone, "", true); got.Problem.Code != code {
					t.Errorf("it ended as %+v", got)
				}
			})
		}
	}
}

func TestWhatIsNoNotice(t *testing.T) {
	t.Run("our own deletion, also to a later daemon", func(t *testing.T) {
		w := newOneWorker(t)
		w.terminate()
		w.provider = newProvider(t, w.front.Kubeconfig, clusterFile("demo", "ml", sleeper, ""))
		w.expect(events.InstanceGone, "", false)
	})
	t.Run("our own deletion, where pods cannot be labelled", func(t *testing.T) {
		w := newOneWorker(t)
		w.front.Inject(func(response http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPatch {
				kubetest.Refuse(response, http.StatusForbidden, "Forbidden", "no")
				return
			}
			server.ServeHTTP(response, r)
		})
		w.terminate()
		w.expect(events.InstanceGone, "", false)
	})
	t.Run("an eviction, once we have terminated the pod", func(t *testing.T) {
		w := newOneWorker(t)
		w.edit(func(pod *corev1.Pod) { w.memory.Evict(pod.Name) })
		w.terminate()
		w.expect(events.InstanceGone, "", true)
	})
	t.Run("an eviction that has not come to a deletion", func(t *testing.T) {
		w := newOneWorker(t)
		w.edit(func(pod *corev1.Pod) {
			w.memory.Evict(pod.Name)
			pod.DeletionTimestamp = nil
		})
		w.expect(events.InstanceRunning, "", false)
	})
	t.Run("the head's deletion", func(t *testing.T) {
		w := newOneWorker(t)
		w.edit(func(pod *corev1.Pod) {
			pod.Labels[raytags.Kind] = raytags.KindHead
			w.memory.Delete(pod.Name)
		})
		w.expect(events.InstanceGone, "", false)
	})
}
