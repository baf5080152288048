package kuberay

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// fail ends the group's first pod, and returns its name and those of the pods that come in its stead.
// An operator that indexes hosts replaces the whole replica.
func (f *fake) fail(p *Provider, indexing bool) (failed string, replacements []string) {
	old := mustList(f.t, p)
	hosts := f.pods("a")
	f.edit(func() {
		f.Pods[hosts[0]].Status = corev1.PodStatus{Phase: corev1.PodFailed}
		f.Put(f.Pods[hosts[0]])
		for i := 1; indexing && i < len(hosts); i++ {
			f.Remove(hosts[i])
		}
	})
	testbed.Wait(f.t, "the watch to see the failure", func() bool {
		pods, _ := p.roster.List(f.t.Context())
		return slices.ContainsFunc(pods, func(pod kube.Pod) bool { return pod.Name == hosts[0] })
	})
	for _, name := range f.pods("a") {
		if _, known := old[name]; !known {
			replacements = append(replacements, name)
		}
	}
	for i := 0; indexing && i < len(replacements); i++ {
		f.edit(func() { f.Pods[replacements[i]].Labels["ray.io/worker-group-replica-name"] = "second" })
	}
	return hosts[0], replacements
}

func start(pod *corev1.Pod) {
	pod.Spec.Containers = []corev1.Container{{Name: "ray"}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "10.0.0.9", ContainerStatuses: []corev1.ContainerStatus{
		{Name: "ray", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}}
}

// Ray takes half a minute to give a failed node up, and by then the replacement can have work.
func TestAFailedPodTakesOnlyAReplacementThatHasNotStarted(t *testing.T) {
	for name, c := range map[string]struct {
		hosts             string
		indexing, started bool
		replicas, pods    int
	}{
		"one host that has started":       {hosts: "1", started: true, replicas: 1, pods: 1},
		"a replica that has not":          {hosts: "2", indexing: true},
		"a replica of which one host has": {hosts: "2", indexing: true, started: true, replicas: 1, pods: 2},
		"a host beside one that runs on":  {hosts: "2", replicas: 1, pods: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, simpleGroup("a", `"replicas": 1, "numOfHosts": `+c.hosts+`,`))
			p := f.provider()
			failed, replacements := f.fail(p, c.indexing)
			if c.started {
				f.edit(func() { start(f.Pods[replacements[len(replacements)-1]]) })
			}
			listed := mustList(t, p)
			for _, pod := range replacements {
				if _, shown := listed[pod]; shown != (c.pods > 0) || listed[failed].State != events.InstanceFailed {
					t.Errorf("with %s in place of %s, the listing is %+v", pod, failed, listed)
				}
			}
			mustTerminate(t, p, failed)
			f.expect("a", c.replicas, c.pods)
		})
	}
}
