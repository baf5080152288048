//go:build system

package kuberay

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func startDaemon(t testing.TB, kubeconfig, namespace string, gcs *fakegcs.Server) *testbed.Daemon {
	gcs.SetNode(fakegcs.Node{Head: true})
	return testbed.StartDaemon(t, testbed.DaemonOptions{
		Args: []string{"--kuberay", namespace + "/demo", "--ray-address", gcs.Address, "--metrics-listen", "127.0.0.1:0"},
		Env:  []string{"KUBECONFIG=" + kubeconfig},
	})
}

func tasks(count int) events.Demand {
	return events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{events.CPU: 1})}, Count: count}
}

func TestTheDaemonOutlastsThrottlingFromItsStart(t *testing.T) {
	binary := testbed.Binary(t)
	f, gcs := newFake(t, simpleGroup("a", "")), fakegcs.Start(t)
	gcs.SetNode(fakegcs.Node{Head: true})
	f.Inject(kubetest.Throttle)
	dataDir := filepath.Join(t.TempDir(), "data")
	command := exec.Command(binary, "run", "--kuberay", "ml/demo", "--ray-address", gcs.Address, "--metrics-listen", "off", "--data-dir", dataDir)
	command.Env = append(os.Environ(), "KUBECONFIG="+f.Kubeconfig, "AUTOSCALER_UPDATE_INTERVAL_S=0.2")
	daemon := testbed.Start(t, command)
	daemon.WaitFor(t, "waiting for the API server")
	await := func(text string, args ...string) {
		t.Helper()
		testbed.Wait(t, fmt.Sprint(args, " to say ", text), func() bool {
			output, _ := testbed.Try(t, append(args, "--from", dataDir)...)
			return strings.Contains(output, text)
		})
	}

	f.Inject(nil)
	gcs.SetDemands(tasks(1))
	await("demo-a-", "status")
	f.Inject(kubetest.Throttle)
	await("TooManyRequests", "status")
	gcs.SetDemands(tasks(3))
	await("stale_view", "why", "--pending", "--json")
	f.expect("a", 1, 1)

	f.Inject(nil)
	await("nodes_on_the_way", "why", "--pending", "--json")
	testbed.Wait(t, "the pods", func() bool { return len(f.pods("a")) >= 3 })
	f.edit(func() { f.cluster.group("a").MinReplicas = -1 })
	await("cannot be negative", "status")
	f.expect("a", 3, 3)
}

// BenchmarkDaemonMemory has the daemon launch 1,000 pods through the real operator and API server,
// follow them for a minute while Ray's stand-in reports them busy in turns, and remove them.
func BenchmarkDaemonMemory(b *testing.B) {
	const workers = 1000
	testbed.NeedLinux(b)
	kubetest.NeedPrograms(b, "ray-operator")
	kube := kubetest.Start(b, "")
	kube.StartOperator()
	for b.Loop() {
		l := newLive(b, kube, kube.Namespace(), "demo", "groupName: a, idleTimeoutSeconds: 3600")
		gcs := fakegcs.Start(b)
		daemon := startDaemon(b, l.credentials, l.namespace, gcs)
		gcs.SetDemands(tasks(workers))
		testbed.Wait(b, "the launches", func() bool {
			time.Sleep(3 * time.Second)
			var cluster rayCluster
			kube.Do(b, "GET", l.path(), nil, &cluster)
			return cluster.group("a").Replicas >= workers && len(cluster.journal().Open) == 0
		})
		gcs.SetDemands()
		pods := l.pods("a")
		nodes := make([]fakegcs.Node, len(pods))
		for i, pod := range pods {
			ip := fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250)
			kube.Do(b, "PATCH", l.podPath(pod.Name)+"/status", fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %q, "podIPs": [{"ip": %[1]q}],
				"containerStatuses": [{"name": "ray", "state": {"running": {}}}]}}`, ip), nil)
			nodes[i] = fakegcs.Node{InstanceID: pod.Name, Type: "a", IP: "127.0.0.1", Total: map[string]float64{events.CPU: 1}}
			nodes[i].ID = gcs.SetNode(nodes[i])
		}
		before := cpuSeconds(b, daemon.PID())
		for range 60 {
			gcs.Churn(workers / 50)
			time.Sleep(time.Second)
		}
		b.ReportMetric((cpuSeconds(b, daemon.PID())-before)/60*1000, "millicores")
		running := 0
		for _, node := range daemon.Status(b).Nodes {
			if node.Type == "a" && node.State == "running" {
				running++
			}
		}
		if running != workers || len(pods) != workers {
			b.Fatalf("the daemon has %d running workers of %d pods", running, len(pods))
		}
		b.ReportMetric(residentMiB(b, daemon.PID(), "VmRSS"), "MiB")
		kube.Do(b, "PATCH", l.path(), `[{"op": "add", "path": "/spec/workerGroupSpecs/0/idleTimeoutSeconds", "value": 0}]`, nil)
		for _, node := range nodes {
			gcs.SetNode(node)
		}
		began := time.Now()
		l.expect("a", 0, 0)
		b.ReportMetric(time.Since(began).Seconds(), "s-to-zero")
		b.ReportMetric(residentMiB(b, daemon.PID(), "VmHWM"), "peak-MiB")
		daemon.Stop(b)
	}
}

func procFile(b *testing.B, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

func residentMiB(b *testing.B, pid int, field string) float64 {
	kib, _ := strconv.ParseFloat(regexp.MustCompile(field + `:\s+(\d+)`).FindStringSubmatch(procFile(b, pid, "status"))[1], 64)
	return kib / 1024
}

// cpuSeconds adds user and system time, which the kernel gives in hundredths.
func cpuSeconds(b *testing.B, pid int) float64 {
	fields := strings.Fields(procFile(b, pid, "stat"))
	user, _ := strconv.ParseFloat(fields[13], 64)
	system, _ := strconv.ParseFloat(fields[14], 64)
	return (user + system) / 100
}
