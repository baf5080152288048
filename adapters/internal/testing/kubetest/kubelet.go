package kubetest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	// NodeIP is the address of the bridge that the pods hang on. Their API server must listen there.
	NodeIP   = "10.244.0.1"
	nodeName = "node"
)

// NeedKubelet ends the test unless it can run pods.
func NeedKubelet(t testing.TB, further ...string) {
	t.Helper()
	NeedPrograms(t, append(further, "kube-scheduler", "nsenter", "script")...)
}

// StartNetwork makes the pods' bridge. The test must be isolated. Nothing has a route beyond the bridge.
func StartNetwork(t testing.TB) {
	t.Helper()
	must(t, shell("ip link add pods type bridge && ip address add "+NodeIP+"/24 dev pods && ip link set pods up"))
}

// Kubelet stands in for a node's kubelet. It runs each container's command as a local process, in
// network, PID and mount namespaces of the pod's own, reports status, serves exec, and gives a deleted pod
// its grace period.
//
// It has no images, cgroups, probes, init containers or restarts.
type Kubelet struct {
	cluster *Cluster
	dir     string
	// images gives the environment that an image adds.
	images map[string][]string

	mu   sync.Mutex
	pods map[string]*sandbox
	made int
}

// StartKubelet registers a node with that many CPUs, and starts the scheduler.
func (c *Cluster) StartKubelet(cpus int, images map[string][]string) *Kubelet {
	c.t.Helper()
	// Ray's socket paths must stay under 108 bytes.
	dir, err := os.MkdirTemp("", "k")
	must(c.t, err)
	k := &Kubelet{cluster: c, dir: dir, images: images, pods: map[string]*sandbox{}}
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", k.serveExec)
	server := httptest.NewTLSServer(routes)
	room := fmt.Sprintf(`{"cpu": "%d", "memory": "1Ti", "pods": "100"}`, cpus)
	node := fmt.Sprintf(`{"metadata": {"name": %q}, "status": {"capacity": %s, "allocatable": %[2]s,
		"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
		"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, nodeName, room, portOf(server))
	c.Do(c.t, "POST", "/api/v1/nodes", node, nil)
	c.startScheduler()

	c.t.Cleanup(func() {
		for _, pod := range k.pods {
			pod.kill()
		}
		server.Close()
		k.logOutputs()
	})
	c.repeat(200*time.Millisecond, k.sync)
	return k
}

func (k *Kubelet) logOutputs() {
	outputs, _ := filepath.Glob(filepath.Join(k.dir, "*", "*.log"))
	for _, path := range outputs {
		if text, _ := os.ReadFile(path); k.cluster.t.Failed() && len(text) > 0 {
			k.cluster.t.Logf("%s:\n%s", filepath.Base(path), text[max(0, len(text)-5000):])
		}
	}
}

// sync brings the node in line with its pods. What fails, as in an outage, is tried again by the next call.
func (k *Kubelet) sync() {
	var list corev1.PodList
	if k.cluster.Try("GET", "/api/v1/pods?fieldSelector=spec.nodeName="+nodeName, nil, &list) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	listed := map[string]bool{}
	for _, pod := range list.Items {
		key, path := pod.Namespace+"/"+pod.Name, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name
		listed[key] = true
		running := k.pods[key]
		if pod.DeletionTimestamp != nil {
			if running == nil || running.stop(pod.DeletionTimestamp.Time) {
				_ = k.cluster.Try("DELETE", path+"?gracePeriodSeconds=0", nil, nil)
			}
			continue
		}
		if running == nil {
			k.made++
			var err error
			if running, err = k.start(&pod, k.made); err != nil {
				k.cluster.t.Logf("starting pod %s: %v", key, err)
				continue
			}
			k.pods[key] = running
		}
		k.startEphemeral(running, pod.Spec.EphemeralContainers)
		status := running.status()
		if status != running.reported && k.cluster.Try("PATCH", path+"/status", status, nil) == nil {
			running.reported = status
		}
	}
	for key, pod := range k.pods {
		if !listed[key] {
			pod.kill()
			delete(k.pods, key)
		}
	}
}

// ClaimDir returns the directory that holds a PersistentVolumeClaim's files.
func (k *Kubelet) ClaimDir(name string) string { return filepath.Join(k.dir, "claims", name) }

// Container is a container that the kubelet runs.
type Container struct {
	t       testing.TB
	sandbox *sandbox
	name    string
}

// Container waits until a pod that has the label runs, and returns one of its containers.
// With no label, the value is the pod's name.
func (k *Kubelet) Container(t testing.TB, label, value, name string) Container {
	t.Helper()
	container := Container{t: t, name: name}
	testbed.Wait(t, "a pod with "+label+"="+value, func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, pod := range k.pods {
			if (pod.pod.Labels[label] == value || label == "" && pod.pod.Name == value) && pod.reported != "" {
				container.sandbox = pod
			}
		}
		return container.sandbox != nil
	})
	return container
}

// Pod is the name of the container's pod.
func (c Container) Pod() string { return c.sandbox.pod.Name }

// Command prepares a program to run in the container.
func (c Container) Command(args ...string) *exec.Cmd { return c.sandbox.command(c.name, args) }

// Try runs a program in the container and returns its standard output.
func (c Container) Try(args ...string) (string, error) {
	output, err := c.Command(args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%q: %w: %s", args, err, exit.Stderr)
	}
	return string(output), err
}

// Run is Try for a program that must succeed.
func (c Container) Run(args ...string) string {
	c.t.Helper()
	output, err := c.Try(args...)
	must(c.t, err)
	return output
}

// Output is what the container's own command has printed.
func (c Container) Output() string {
	text, _ := os.ReadFile(c.sandbox.logFile(c.name))
	return string(text)
}

// Kill ends the container's pod, and gives the reason that the runtime would, such as OOMKilled.
func (c Container) Kill(reason string) {
	c.sandbox.reason.Store(&reason)
	c.sandbox.kill()
}

func shell(script string) error {
	if output, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return nil
}
