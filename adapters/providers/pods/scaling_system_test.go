//go:build system

package pods

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// TestTheExampleScalesRealTasks runs the shipped manifest, whose cluster file is in the old style:
// no node types, CPUs only as a request, and no GPU anywhere. Its log is put on a scratch volume.
func TestTheExampleScalesRealTasks(t *testing.T) {
	kubetest.NeedKubelet(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	image := kubetest.Image(t)
	kubetest.StartNetwork(t)
	kube := kubetest.Start(t, kubetest.NodeIP)
	kubelet := kube.StartKubelet(16, image)
	kube.Apply("default", strings.NewReplacer(
		"idle_timeout_minutes: 1", "idle_timeout_minutes: 0.05",
		"--block]", "--block, --include-dashboard=false]",
		"persistentVolumeClaim: {claimName: plain-tidelog}", "emptyDir: {}",
	).Replace(kubetest.Example(t, "pods.yaml")))
	head := kubelet.Head(t, raytags.Kind, raytags.KindHead)
	testbed.Wait(t, "the warning", func() bool {
		return strings.Contains(head.Autoscaler.Output(), "the history will die with pod plain-head")
	})
	testbed.Wait(t, "`ray status` to show it", func() bool {
		output, _ := head.Ray.Try("ray", "status")
		return strings.Contains(output, "the history will die")
	})
	if output, err := head.Autoscaler.Try("tidelog", "status", "--check"); err == nil {
		t.Errorf("status --check passes:\n%s", output)
	}

	driver := head.StartTasks(2, 1)
	workers := kube.AwaitPods(raytags.Status+"="+raytags.StatusUpToDate, 2)
	for _, pod := range workers {
		head.Await(`"busy"`, "why", "--json", pod)
	}
	head.Release()
	driver.WaitFor(t, "ran in "+strings.Join(workers, " "))
	kube.AwaitPods(raytags.Kind+"="+raytags.KindWorker, 0)
	for _, pod := range workers {
		if why := head.Why(pod); why.Reason != "idle" {
			t.Errorf("a worker ended as %+v", why)
		}
	}

	t.Log("With no quota left, the demand waits and says why.")
	kube.Quota(t, "default", "pods", 0)
	head.StartTasks(1, 1)
	head.Await("exceeded quota: team", "why", "--pending")
	head.Autoscaler.Run("tidelog", "replay", "--verify")
}
