//go:build system

package kuberay

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// fill has the group a's pods run, lowers its maxReplicas to their number, and returns their names.
func (l *live) fill(count int) (names []string) {
	l.expect("a", count, count)
	l.kube.Do(l.t, "PATCH", l.path(), fmt.Sprintf(`[{"op": "add", "path": "/spec/workerGroupSpecs/0/maxReplicas", "value": %d}]`, count), nil)
	for i, pod := range l.pods("a") {
		l.kube.PretendToRun(l.t, l.namespace, pod.Name, fmt.Sprint("127.1.0.", i+1))
		names = append(names, pod.Name)
	}
	return names
}

// letOperatorAct adds a last group and waits for its pod, as the operator takes the groups in order.
func (l *live) letOperatorAct() {
	l.kube.Do(l.t, "PATCH", l.path(), `[{"op": "add", "path": "/spec/workerGroupSpecs/-", "value": {"groupName": "last",
		"replicas": 1, "template": {"spec": {"containers": [{"name": "ray", "image": "ray", "resources": {"limits": {"cpu": 1}}}]}}}}]`, nil)
	l.expect("last", 1, 1)
}

// evictions replaces three pods of a full group, each while the earlier ones still run.
func evictions(t *testing.T, l *live) {
	pods, p := l.fill(3), l.provider()
	mustList(t, p)
	for i, group := range []string{"a", "a", "b"} {
		deadline := l.kube.Evict(t, l.namespace, pods[i], 10*time.Minute)
		if got := mustList(t, p)[pods[i]]; got.DeadlineMS != deadline.UnixMilli() || time.Until(deadline) < 5*time.Minute {
			t.Fatalf("a pod that ends at %s is listed as %+v", deadline, got)
		}
		mustLaunch(t, p, request(group, 1), 1)
	}
	for _, pod := range pods {
		expectNotice(t, l.provider(), pod, true)
	}
	mustTerminate(t, p, pods[0], pods[2])
	for _, pod := range pods {
		l.kube.Finish(t, l.namespace, pod)
		if got := mustList(t, p)[pod]; got.State != events.InstanceGone || !got.Preempted {
			t.Errorf("a pod ended as %+v", got)
		}
	}
	mustTerminate(t, p, pods...)
	l.letOperatorAct()
	l.expect("a", 2, 2)
	l.expect("b", 1, 1)
}

func scaleDownIsNoNotice(t *testing.T, l *live) {
	pod := l.fill(1)[0]
	mustTerminate(t, l.provider(), pod)
	testbed.Wait(t, "the deletion", func() bool { return l.pods("a")[0].DeletionTimestamp != nil })
	expectNotice(t, l.provider(), pod, false)
}

// evictionUnderTheDaemon has busy workers at maxReplicas. Ray is a stand-in.
func evictionUnderTheDaemon(t *testing.T, l *live) {
	pods, gcs := l.fill(2), fakegcs.Start(t)
	join := func(pod string) {
		cpu := map[string]float64{events.CPU: 1}
		gcs.SetNode(fakegcs.Node{InstanceID: pod, Type: "a", IP: "127.0.0.1", Total: cpu, InUse: cpu})
	}
	join(pods[0])
	join(pods[1])
	daemon := startDaemon(t, l.credentials, l.namespace, gcs)
	await := func(pod, state string) (node testbed.Node) {
		testbed.Wait(t, pod+" to be "+state, func() bool {
			output, _ := testbed.Try(t, "why", pod, "--json", "--from", daemon.Options.DataDir)
			return json.Unmarshal([]byte(output), &node) == nil && node.State == state
		})
		return node
	}
	await(pods[0], "running")

	deadline := l.kube.Evict(t, l.namespace, pods[0], 10*time.Minute)
	var replacement string
	testbed.Wait(t, "the drain and the replacement", func() bool {
		for _, pod := range l.pods("a") {
			if pod.Labels[raytags.LaunchID] != "" {
				replacement = pod.Name
			}
		}
		return replacement != "" && len(gcs.Drains()) > 0
	})
	if drain := gcs.Drains()[0]; drain.DeadlineMs != deadline.UnixMilli() {
		t.Errorf("for a pod that ends at %d Ray got the drain %v", deadline.UnixMilli(), drain)
	}
	l.kube.PretendToRun(t, l.namespace, replacement, "127.1.0.9")
	join(replacement)
	await(replacement, "running")
	l.kube.Finish(t, l.namespace, pods[0])
	if node := await(pods[0], "terminated"); node.Reason != "interrupted" {
		t.Errorf("the pod ended as %+v", node)
	}
	l.letOperatorAct()
	l.expect("a", 2, 2)
}
