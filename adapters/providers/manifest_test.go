package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestAPreviewTakesTheResourceThatMadeTheCluster(t *testing.T) {
	cluster := func(most int) string {
		const pod = "template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}"
		return fmt.Sprintf("{headGroupSpec: {%s}, workerGroupSpecs: [{groupName: a, maxReplicas: %d, %[1]s}]}", pod, most)
	}
	path := filepath.Join(t.TempDir(), "all.yaml")
	check(t, os.WriteFile(path, []byte(strings.Join([]string{
		"{kind: RayCluster, metadata: {name: train}, spec: " + cluster(1) + "}",
		"{kind: RayJob, metadata: {name: train}, spec: {rayClusterSpec: " + cluster(2) + "}}",
		"{kind: RayJob, metadata: {generateName: try-}, spec: {rayClusterSpec: " + cluster(3) + "}}",
		"{kind: RayCronJob, metadata: {name: train}, spec: {jobTemplate: {rayClusterSpec: " + cluster(4) + "}}}",
		"{kind: RayService, metadata: {name: chat, namespace: ml}, spec: {rayClusterConfig: " + cluster(5) + "}}",
		"{kind: RayService, metadata: {name: chat, namespace: test}, spec: {rayClusterConfig: " + cluster(6) + "}}",
	}, "\n---\n")), 0o600))
	configs, err := ReadOffline(path)
	check(t, err)
	for name, want := range map[string]int{
		"train": 1, "train-x7k2p": 2, "train-raycluster-x7k2p": 2, "try-b4q9z-x7k2p": 3, "train-29968860-x7k2p": 4,
		"chat-x7k2p": 5, "chat": 0, "chat-bot-x7k2p": 0,
	} {
		policy, notes, err := configs.PolicyAfter(events.Policy{Cluster: name, Provider: "kuberay", Scope: "ml"}, "")
		if policy.MaxWorkers != want || (err != nil) != (want == 0) || (err == nil && policy.Cluster != name) {
			t.Errorf("%s gets %d workers as %q (%v), want %d", name, policy.MaxWorkers, policy.Cluster, err, want)
		}
		if noted := strings.Contains(fmt.Sprint(notes), "the same edit to the RayCluster"); noted != (want > 1) {
			t.Errorf("%s has the notes %q", name, notes)
		}
	}
}

func TestTheKubeRayExamplesHaveNoWarnings(t *testing.T) {
	history, err := os.ReadFile("../../examples/kubernetes/history.yaml")
	check(t, err)
	examples, err := filepath.Glob("../../examples/kubernetes/ray*.yaml")
	check(t, err)
	for _, example := range examples {
		text, err := os.ReadFile(example)
		check(t, err)
		configs, err := readManifest(example, fmt.Appendf(text, "---\n%s", history))
		if err != nil || len(configs[0].Warnings) > 0 {
			t.Errorf("%s: %v %+v", example, err, configs)
		}
	}
}
