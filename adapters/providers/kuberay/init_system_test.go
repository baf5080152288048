//go:build system

package kuberay

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/switchover"
)

// switchedManifests has the API server take each rewritten manifest strictly, and the operator make a head from it.
func switchedManifests(t *testing.T, kube *kubetest.Cluster) {
	testbed.Need(t, "kubectl")
	const image = "example.com/tidelog:1"
	paths, _ := filepath.Glob(filepath.Join(testbed.Root(t), "adapters", "switchover", "testdata", "manifests", "*"))
	if len(paths) == 0 {
		t.Fatal("there is no manifest to switch")
	}
	containers := map[switchover.Mode]string{switchover.Scale: "autoscaler", switchover.Observe: "tidelog-observer"}
	for _, path := range paths {
		for mode, container := range containers {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			result, err := switchover.Rewrite(path, text, switchover.Options{Mode: mode, Image: image})
			if err != nil {
				t.Fatal(err)
			}
			namespace := kube.Namespace()
			kube.Apply(namespace, string(result.Text))
			for _, step := range result.Steps {
				if strings.HasPrefix(step.Text, "Make the claim") {
					create := exec.Command("sh", "-c", step.Commands[0]+" --namespace "+namespace)
					create.Env = append(os.Environ(), "KUBECONFIG="+kube.Admin)
					if output, err := create.CombinedOutput(); err != nil {
						t.Errorf("%s: %v: %s", step.Commands[0], err, output)
					}
				}
			}
			var heads corev1.PodList
			testbed.Wait(t, "a head from "+path, func() bool {
				kube.Do(t, "GET", "/api/v1/namespaces/"+namespace+"/pods?labelSelector=ray.io/node-type=head", nil, &heads)
				return len(heads.Items) > 0
			})
			isTidelog := func(c corev1.Container) bool { return c.Name == container && c.Image == image }
			if got := heads.Items[0].Spec.Containers; !slices.ContainsFunc(got, isTidelog) {
				t.Errorf("%s, to %s: the head has no container %s of tidelog: %v", path, mode, container, got)
			}
			// The operator would go on working at these beside the other tests.
			for _, kind := range []string{"rayjobs", "rayservices", "rayclusters"} {
				kube.Do(t, "DELETE", "/apis/ray.io/v1/namespaces/"+namespace+"/"+kind, nil, nil)
			}
		}
	}
}
