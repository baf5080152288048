//go:build system

package kuberay

import (
	"fmt"
	"testing"
	"time"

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
