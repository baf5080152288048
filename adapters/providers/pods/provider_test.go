package pods

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const sleeper = `{metadata: {generateName: w-, labels: {team: ml}}, spec: {restartPolicy: Never,
  containers: [{name: ray, image: ray, command: [sleep, infinity], resources: {requests: {cpu: 1}}}]}}`

// clusterFile has one worker type, "w", and the further top-level lines.
func clusterFile(name, namespace, nodeConfig, further string) string {
	return fmt.Sprintf(`cluster_name: %s
provider: {type: kubernetes, namespace: %s}
head_node_type: head
available_node_types: {head: {node_config: {}, resources: {}}, w: {resources: {}, node_config: %s}}
%s`, name, namespace, nodeConfig, further)
}

func newProvider(t testing.TB, kubeconfig, file string) *Provider {
	t.Helper()
	config, err := clusteryaml.Parse("cluster.yaml", []byte(file), clusteryaml.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(Options{Config: func() *clusteryaml.Config { return config }, Kubeconfig: kubeconfig})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func fixture(t *testing.T, kubeconfig, namespace string) providertest.Fixture {
	named := func(name string) func() dispatch.Provider {
		return func() dispatch.Provider { return newProvider(t, kubeconfig, clusterFile(name, namespace, sleeper, "")) }
	}
	return providertest.Fixture{Type: "w", New: named("demo"), Other: named("other")}
}

func inMemory(t *testing.T) (*Provider, *kubetest.Memory, *kubetest.Front) {
	memory := kubetest.NewMemory()
	front := kubetest.NewFront(t, memory, "token")
	return newProvider(t, front.Kubeconfig, clusterFile("demo", "ml", sleeper, "")), memory, front
}

func request(count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: "w", Count: count}
}

func mustLaunch(t *testing.T, p *Provider, request dispatch.LaunchRequest, want int) []events.Instance {
	t.Helper()
	granted, err := p.Launch(t.Context(), request)
	if err != nil || len(granted) != want {
		t.Fatalf("a launch of %d gave %d and %v, want %d", request.Count, len(granted), err, want)
	}
	return granted
}

func expectProblem(t *testing.T, err error, class events.ProblemClass, text string) {
	t.Helper()
	if problem, ok := errors.AsType[*events.Problem](err); !ok || problem.Class != class || !strings.Contains(problem.Error(), text) {
		t.Fatalf("got %#v (%v), want a problem of class %s with %q", problem, err, class, text)
	}
}

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		return fixture(t, kubetest.NewFront(t, kubetest.NewMemory(), "token").Kubeconfig, "ml")
	})
}

func TestARepeatFinishesALaunchAndReplacesNothing(t *testing.T) {
	p, memory, front := inMemory(t)
	var creations atomic.Int32
	front.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && creations.Add(1) == 2 {
			kubetest.LoseReply(w, r, server)
		}
		server.ServeHTTP(w, r)
	})
	asked := request(3)
	_, err := p.Launch(t.Context(), asked)
	expectProblem(t, err, events.ProblemUnknown, "did not answer")
	memory.Remove(memory.Select("")[0].Name)
	asked.Repeat = true
	mustLaunch(t, p, asked, 2)
	if creations.Load() != 3 {
		t.Errorf("%d pods were created for a launch of 3", creations.Load())
	}
}

func TestAQuotaGrantsWhatFits(t *testing.T) {
	p, memory, _ := inMemory(t)
	memory.Admit = func(*corev1.Pod) string {
		if len(memory.Pods) >= 2 {
			return "exceeded quota: team"
		}
		return ""
	}
	asked := request(3)
	mustLaunch(t, p, asked, 2)
	mustLaunch(t, p, asked, 2)
	_, err := p.Launch(t.Context(), request(1))
	expectProblem(t, err, events.ProblemQuota, "exceeded quota: team")
}

func TestOnlyWorkersAreDeleted(t *testing.T) {
	p, memory, _ := inMemory(t)
	memory.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "head", Labels: map[string]string{raytags.Cluster: "demo", raytags.Kind: "head"}}})
	if err := p.Terminate(t.Context(), []string{"head", "", "../secrets/x"}); err != nil || len(memory.Pods) != 1 {
		t.Errorf("got %v, and %d pods are left", err, len(memory.Pods))
	}
}

func TestLongAndOddNamesStillMakeValidPods(t *testing.T) {
	worker := raytags.Worker{Cluster: strings.Repeat("A_", 31) + "z", Type: "w", Launch: events.UUID(uuid.New())}
	for _, metadata := range []string{`null`, `{"name": "9.Lives"}`, `{"generateName": "---", "namespace": "elsewhere", "labels": {"team": "ml"}}`} {
		template, err := parseTemplate([]byte(`{"metadata": ` + metadata + `, "spec": {"containers": [{"name": "ray"}]}}`))
		if err != nil {
			t.Fatal(err)
		}
		pod := template.podFor(template.podName(worker, 120), worker)
		problems := validation.IsDNS1123Label(pod.GetName())
		for _, value := range pod.GetLabels() {
			problems = append(problems, validation.IsValidLabelValue(value)...)
		}
		if len(problems) > 0 || indexOf(pod.GetName()) != 120 || pod.GetNamespace() != "" || pod.GetLabels()[raytags.Cluster] != worker.Cluster {
			t.Errorf("%v: %v", pod.Object, problems)
		}
	}
}
