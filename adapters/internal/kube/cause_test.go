package kube

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func TestAPodGivesItsOwnCause(t *testing.T) {
	const (
		never    = `"restartPolicy": "Never",`
		deleting = `"deletionTimestamp": "2026-01-01T00:00:00Z"`
		oom      = `{"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": "SECRET"}}`
	)
	ray := func(state string) string {
		return `"containerStatuses": [{"name": "a-sidecar", "state": {"running": {}}}, {"name": "ray", "state": ` + state + `}]`
	}
	for _, c := range []struct{ metadata, spec, status, want string }{
		{status: `"phase": "Pending"`, want: "pending false "},
		{status: `"phase": "Pending",` + ray(`{"waiting": {"reason": "ContainerCreating"}}`), want: "pending false "},
		{status: `"phase": "Running", "podIP": "10.0.0.1",` + ray(`{"running": {}}`), want: "running false "},
		{
			status: `"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes are available"}]`,
			want:   "pending false Unschedulable: 0/3 nodes are available",
		},
		{spec: `"schedulerName": "default-scheduler",`, status: `"phase": "Pending"`, want: "pending false "},
		{spec: `"schedulerName": "volcano", "nodeName": "a",`, status: `"phase": "Pending"`, want: "pending false "},
		{
			spec: `"schedulerName": "volcano",`, status: `"phase": "Pending"`,
			want: `pending false NotScheduled: scheduler "volcano" has not placed the pod`,
		},
		{status: ray(`{"waiting": {"reason": "ErrImagePull", "message": "not found"}}`), want: "pending false ErrImagePull: not found"},
		{
			status: ray(`{"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image \"ray\": ErrImagePull: not found"}}`),
			want:   "pending false ErrImagePull: not found",
		},
		{
			status: `"initContainerStatuses": [{"name": "wait", "state": {"waiting": {"reason": "ErrImagePull", "message": "denied"}}}],` +
				ray(`{"waiting": {"reason": "PodInitializing"}}`),
			want: "pending false ErrImagePull: denied",
		},
		{
			status: ray(`{"waiting": {"reason": "RunContainerError", "message": "exec: SECRET: not found"}}`),
			want:   `pending false RunContainerError: container "ray" cannot start`,
		},
		{
			status: `"phase": "Running",` + ray(`{"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 20s"}}, "lastState": `+oom),
			want:   `pending false OOMKilled: container "ray" was killed for lack of memory`,
		},
		{spec: never, status: `"phase": "Running",` + ray(oom), want: `failed false OOMKilled: container "ray" was killed for lack of memory`},
		{status: `"phase": "Succeeded",` + ray(`{"terminated": {"reason": "Completed"}}`), want: `failed false Completed: container "ray" exited with status 0`},
		{status: `"phase": "Failed", "reason": "Evicted", "message": "low on memory",` + ray(oom), want: "failed true Evicted: low on memory"},
		{status: `"phase": "Failed", "reason": "OutOfcpu", "message": "no room"`, want: "failed false OutOfcpu: no room"},
		{
			metadata: deleting, status: `"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "for another"}]`,
			want: "gone true PreemptionByScheduler: for another",
		},
		{metadata: deleting, status: `"phase": "Failed",` + ray(`{"terminated": {"reason": "Error", "exitCode": 143}}`), want: "gone false "},
	} {
		pod, err := DecodePod(fmt.Appendf(nil, `{"metadata": {%s}, "spec": {%s "containers": [{"name": "ray"}, {"name": "a-sidecar"}]}, "status": {%s}}`,
			c.metadata, c.spec, c.status))
		if got := fmt.Sprintf("%s %t %s", pod.State, pod.Preempted, pod.Problem.Error()); err != nil || got != c.want {
			t.Errorf("%s:\n got %q, %v\nwant %q", c.status, got, err, c.want)
		}
	}
}

func TestAPodEndsWhenItsContainerDoes(t *testing.T) {
	ended := time.Date(2026, 3, 1, 14, 5, 9, 0, time.UTC).UnixMilli()
	exited := func(list, name string, code int, at string) string {
		return fmt.Sprintf(`"%s": [{"name": %q, "state": {"terminated": {"exitCode": %d, "finishedAt": %s}}}]`, list, name, code, at)
	}
	const at, failed, main, initial = `"2026-03-01T14:05:09Z"`, `"phase": "Failed",`, "containerStatuses", "initContainerStatuses"
	for status, want := range map[string]int64{
		failed + exited(main, "ray", 1, at):                       ended,
		failed + exited(initial, "wait", 1, at):                   ended,
		failed + exited(initial, "wait", 0, at):                   0,
		failed + exited(main, "sidecar", 1, at):                   0,
		failed + exited(main, "ray", 137, "null"):                 0,
		failed + exited(main, "ray", 1, `"1970-01-01T00:00:00Z"`): 0,
		`"phase": "Running",` + exited(main, "ray", 1, at):        0,
	} {
		pod, err := DecodePod(fmt.Appendf(nil, `{"spec": {"containers": [{"name": "ray"}]}, "status": {%s}}`, status))
		if got := pod.Describe(events.Instance{}).EndedMS; err != nil || got != want {
			t.Errorf("%s ended at %d (%v), want %d", status, got, err, want)
		}
	}
}

func TestOnlyALivingPodIsGated(t *testing.T) {
	const gates = `"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}`
	for text, want := range map[string]bool{
		gates: true, `"spec": {}`: false, gates + `, "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}`: false,
	} {
		if pod, err := DecodePod([]byte("{" + text + "}")); err != nil || pod.Describe(events.Instance{}).Gated != want {
			t.Errorf("%s gives %+v and %v", text, pod, err)
		}
	}
}

func TestRefusalsAreClassifiedAndQuoteNoTemplate(t *testing.T) {
	for message, want := range map[string]string{
		"FailedCreateWorkerPod\npods \"a-x7k2p\" is forbidden: exceeded quota: team, requested: cpu=4":                "quota ExceededQuota: exceeded quota: team, requested: cpu=4",
		`pods "a" is forbidden: failed quota: team: must specify limits.cpu`:                                          "config Refused: failed quota: team: must specify limits.cpu",
		`pods is forbidden: User "u" cannot create resource "pods"`:                                                   `denied Forbidden: User "u" cannot create resource "pods"`,
		`Pod "a" is invalid: [spec.containers[0].env[0].name: Invalid value: "SECRET=": no, spec.os: Required value]`: "config Invalid: spec.containers[0].env[0].name: Invalid value; spec.os: Required value",
		`admission webhook "policy.example.com" denied the request: env TOKEN=SECRET is not allowed`:                  `config AdmissionDenied: admission webhook "policy.example.com" denied the request`,
	} {
		problem := Refusal(message)
		if got := fmt.Sprint(problem.Class, " ", problem.Error()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
