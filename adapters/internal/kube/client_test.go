package kube

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/events"
)

func connect(t *testing.T) (*Client, *kubetest.Memory, *kubetest.Front) {
	memory := kubetest.NewMemory()
	front := kubetest.NewFront(t, memory, "first")
	client, err := Connect(front.Kubeconfig, "ml")
	if err != nil {
		t.Fatal(err)
	}
	return client, memory, front
}

func classOf(err error) events.ProblemClass {
	if problem, ok := errors.AsType[*events.Problem](err); ok {
		return problem.Class
	}
	return ""
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	client, memory, front := connect(t)
	for i := range 600 {
		memory.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i)}})
	}
	if pods, err := client.ListPods(t.Context(), ""); err != nil || len(pods) != 600 {
		t.Fatal(len(pods), err)
	}
	for name, secondPage := range map[string]http.HandlerFunc{
		"expired": func(w http.ResponseWriter, _ *http.Request) {
			kubetest.Refuse(w, http.StatusGone, "Expired", "too old")
		},
		"stray": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
	} {
		front.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.URL.Query().Has("continue") {
				server = secondPage
			}
			server.ServeHTTP(w, r)
		})
		if pods, err := client.ListPods(t.Context(), ""); pods != nil || classOf(err) != events.ProblemUnknown {
			t.Errorf("%s: got %d pods and %v", name, len(pods), err)
		}
	}
}

func TestARotatedTokenIsUsedAtOnce(t *testing.T) {
	client, _, front := connect(t)
	accept := func(token string) {
		front.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				kubetest.Refuse(w, http.StatusUnauthorized, "Unauthorized", "Unauthorized")
				return
			}
			server.ServeHTTP(w, r)
		})
	}
	for _, token := range []string{"first", "second"} {
		accept(token)
		front.Rotate(t, token)
		if _, err := client.ListPods(t.Context(), ""); err != nil {
			t.Fatalf("with the %s token: %v", token, err)
		}
	}
	accept("third")
	if _, err := client.ListPods(t.Context(), ""); classOf(err) != events.ProblemDenied {
		t.Errorf("with a revoked token: %v", err)
	}
}

func TestAnImagePullKeepsItsCauseWhileTheKubeletBacksOff(t *testing.T) {
	client, memory, _ := connect(t)
	roster := NewRoster(client, "")
	defer roster.Close()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	for _, waiting := range []corev1.ContainerStateWaiting{
		{Reason: "ErrImagePull", Message: "manifest unknown"}, {Reason: "ImagePullBackOff", Message: `Back-off pulling image "ray"`},
	} {
		memory.Lock()
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &waiting}}}
		memory.Put(pod)
		memory.Unlock()
		if pods, err := roster.List(t.Context()); err != nil || pods[0].Problem.Error() != "ErrImagePull: manifest unknown" {
			t.Errorf("in %s: %+v, %v", waiting.Reason, pods, err)
		}
	}
}

func TestHistoryWarning(t *testing.T) {
	client, memory, _ := connect(t)
	memory.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "head"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{
			{Name: "ray", VolumeMounts: []corev1.VolumeMount{{Name: "claim", MountPath: "/ray-only"}}},
			{Name: "autoscaler", VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: "/data/tmp"}, {Name: "claim", MountPath: "/data/"}}},
		},
		Volumes: []corev1.Volume{
			{Name: "claim", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}},
			{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
	}})
	for dir, want := range map[string]string{
		"/data": "", "/data/log": "", "/data/tmp/log": "deleted with the pod", "/database": "on no volume", "/ray-only": "on no volume",
	} {
		got, err := client.HistoryWarning(t.Context(), "head", dir)
		if err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", dir, got, err, want)
		}
	}
}

func TestExecErrorsHoldNoCommand(t *testing.T) {
	client, _, front := connect(t)
	front.Inject(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	_, err := client.Exec(t.Context(), Exec{Pod: "a", Command: []string{"echo", "SECRET"}, Stdout: io.Discard, Stderr: io.Discard})
	if err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
