package kubetest

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// PretendToRun binds a pod to a node that no kubelet serves, and has its container "ray" read as running.
// Once deleted, it stays until [Cluster.Finish].
func (c *Cluster) PretendToRun(t testing.TB, namespace, pod, ip string) {
	t.Helper()
	binding := fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"kind": "Node", "name": "unserved"}}`, pod)
	c.Do(t, "POST", podPath(namespace, pod)+"/binding", binding, nil)
	c.Do(t, "PATCH", podPath(namespace, pod)+"/status", fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %q,
		"podIPs": [{"ip": %[1]q}], "containerStatuses": [{"name": "ray", "state": {"running": {}}}]}}`, ip), nil)
}

// Evict does what `kubectl drain` does to a pod, and returns the end of its grace period.
func (c *Cluster) Evict(t testing.TB, namespace, pod string, grace time.Duration) time.Time {
	t.Helper()
	c.Do(t, "POST", podPath(namespace, pod)+"/eviction", fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction",
		"metadata": {"name": %q}, "deleteOptions": {"gracePeriodSeconds": %d}}`, pod, grace/time.Second), nil)
	var evicted corev1.Pod
	c.Do(t, "GET", podPath(namespace, pod), nil, &evicted)
	return evicted.DeletionTimestamp.Time
}

// Finish removes a deleted pod, as its kubelet does once the containers have ended.
func (c *Cluster) Finish(t testing.TB, namespace, pod string) {
	t.Helper()
	c.Do(t, "DELETE", podPath(namespace, pod)+"?gracePeriodSeconds=0", nil, nil)
}

func podPath(namespace, pod string) string { return "/api/v1/namespaces/" + namespace + "/pods/" + pod }
