package kubetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Memory is an API server for the pods of one namespace. Its handlers hold the lock, and so must
// any other caller.
type Memory struct {
	sync.Mutex
	// Routes takes further handlers.
	Routes *http.ServeMux
	Pods   map[string]*corev1.Pod
	// Admit returns the reason to refuse a pod, or "".
	Admit func(pod *corev1.Pod) string

	// history has each event of a watch. Its length is the resource version.
	history []change
	changed chan struct{}
}

type change struct {
	Type   string      `json:"type"`
	Object *corev1.Pod `json:"object"`
}

// NewMemory returns a server without pods.
func NewMemory() *Memory {
	m := &Memory{Routes: http.NewServeMux(), Pods: map[string]*corev1.Pod{}, changed: make(chan struct{})}
	const pods = "/api/v1/namespaces/{namespace}/pods"
	m.Routes.HandleFunc("GET "+pods, m.list)
	m.Routes.HandleFunc("POST "+pods, m.create)
	m.Routes.HandleFunc(pods+"/{name}", m.one)
	return m
}

func (m *Memory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("watch") {
		m.watch(w, r)
		return
	}
	m.Lock()
	defer m.Unlock()
	m.Routes.ServeHTTP(w, r)
}

// Put stores a new or changed pod. A new one gets its identity and its time.
func (m *Memory) Put(pod *corev1.Pod) {
	if pod.UID == "" {
		pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint("uid-", len(m.history))), metav1.NewTime(time.Now())
	}
	m.Pods[pod.Name] = pod
	m.record("MODIFIED", pod)
}

// Remove deletes a pod at once, if it exists.
func (m *Memory) Remove(name string) {
	if pod := m.Pods[name]; pod != nil {
		delete(m.Pods, name)
		pod.DeletionTimestamp = new(metav1.Now())
		m.record("DELETED", pod)
	}
}

// Run puts a pod on a node, and starts its container.
func (m *Memory) Run(name string) {
	pod := m.Pods[name]
	pod.Spec.NodeName, pod.Spec.Containers = nodeName, []corev1.Container{{Name: "ray"}}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "10.0.0.9",
		ContainerStatuses: []corev1.ContainerStatus{{Name: "ray", State: running}},
	}
	m.Put(pod)
}

// Delete begins the grace period, of ten minutes, of a pod that is on a node. Only Remove ends such a pod.
func (m *Memory) Delete(name string) {
	switch pod := m.Pods[name]; {
	case pod == nil || pod.Spec.NodeName == "":
		m.Remove(name)
	case pod.DeletionTimestamp == nil:
		pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(10 * time.Minute).Truncate(time.Second)))
		m.Put(pod)
	}
}

// Evict is Delete with the condition that an eviction adds.
func (m *Memory) Evict(name string) {
	status := &m.Pods[name].Status
	status.Conditions = append(status.Conditions, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI",
	})
	m.Delete(name)
}

// Select returns the pods that match a label selector, by name.
func (m *Memory) Select(selector string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, name := range slices.Sorted(maps.Keys(m.Pods)) {
		if matches(selector, m.Pods[name]) {
			pods = append(pods, m.Pods[name])
		}
	}
	return pods
}

func matches(selector string, pod *corev1.Pod) bool {
	parsed, err := labels.Parse(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

func (m *Memory) record(kind string, pod *corev1.Pod) {
	pod.ResourceVersion = strconv.Itoa(len(m.history) + 1)
	m.history = append(m.history, change{kind, pod.DeepCopy()})
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Memory) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	pods := slices.DeleteFunc(m.Select(query.Get("labelSelector")), func(pod *corev1.Pod) bool {
		return pod.Name <= query.Get("continue")
	})
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(len(m.history))}
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && len(pods) > limit {
		pods, meta.Continue = pods[:limit], pods[limit-1].Name
	}
	reply(w, http.StatusOK, map[string]any{"kind": "PodList", "metadata": meta, "items": pods})
}

func (m *Memory) create(w http.ResponseWriter, r *http.Request) {
	pod, refusal := new(corev1.Pod), ""
	if err := json.NewDecoder(r.Body).Decode(pod); err != nil {
		Refuse(w, http.StatusBadRequest, "BadRequest", err.Error())
		return
	}
	if m.Admit != nil {
		refusal = m.Admit(pod)
	}
	switch {
	case refusal != "":
		Refuse(w, http.StatusForbidden, "Forbidden", fmt.Sprintf("pods %q is forbidden: %s", pod.Name, refusal))
	case m.Pods[pod.Name] != nil:
		Refuse(w, http.StatusConflict, "AlreadyExists", "it already exists")
	default:
		m.Put(pod)
		reply(w, http.StatusCreated, pod)
	}
}

func (m *Memory) one(w http.ResponseWriter, r *http.Request) {
	pod := m.Pods[r.PathValue("name")]
	switch {
	case pod == nil:
		Refuse(w, http.StatusNotFound, "NotFound", "no such pod")
		return
	case r.Method == http.MethodDelete:
		m.Delete(pod.Name)
	case r.Method == http.MethodPatch:
		// Decoding into a map lays the new labels over the old.
		_ = json.NewDecoder(r.Body).Decode(pod)
		m.Put(pod)
	}
	reply(w, http.StatusOK, pod)
}

func (m *Memory) watch(w http.ResponseWriter, r *http.Request) {
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		m.Lock()
		news, changed := m.history[next:], m.changed
		m.Unlock()
		next += len(news)
		for _, each := range news {
			if matches(r.URL.Query().Get("labelSelector"), each.Object) {
				_ = json.NewEncoder(w).Encode(each)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
