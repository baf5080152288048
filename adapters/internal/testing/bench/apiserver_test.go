//go:build bench

package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
)

const rayCluster = `{"apiVersion": "ray.io/v1", "kind": "RayCluster",
	"metadata": {"name": "demo", "namespace": "bench", "uid": "uid-demo", "resourceVersion": "%[1]d", "generation": %[1]d,
		"annotations": {"tidelog/launches": %[2]s}},
	"spec": {"enableInTreeAutoscaling": true, "autoscalerOptions": {"idleTimeoutSeconds": 5},
		"headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, "template": {"spec": {"containers": [{"resources": {"limits": {"cpu": 1}}}]}}},
		"workerGroupSpecs": [{"groupName": "worker", "replicas": %[3]d, "maxReplicas": 100000, "scaleStrategy": %[4]s,
			"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": 8, "memory": "32Gi"}}}]}}}]},
	"status": {"observedGeneration": %[1]d}}`

// An apiServer stands in for Kubernetes and KubeRay's operator at scale, with one RayCluster of one group. Its pods
// have all the fields of real ones. Each joins as soon as it is made, and goes as soon as it is named.
type apiServer struct {
	sync.Mutex
	gcs      *fakegcs.Server
	template string
	dice     *rand.Rand

	generation, replicas int
	journal, strategy    json.RawMessage
	// pods is sorted by name, and begins with the head.
	pods []*pod
	made int
	// history has the lines of a watch. Its length is the resource version.
	history []string
	changed chan struct{}
	// calls counts the requests by their kind, and sent the bytes of pods in listings.
	calls map[string]int
	sent  int
}

type pod struct {
	name, ip, rayID, json string
	created               time.Time
	labels                map[string]string
	evicted               bool
}

func startAPIServer(t *testing.T, gcs *fakegcs.Server) *apiServer {
	s := &apiServer{
		gcs: gcs, template: strings.ReplaceAll(string(must(os.ReadFile("testdata/pod.json"))), "\n", ""),
		dice: rand.New(rand.NewPCG(1, 1)), journal: []byte(`"{}"`), strategy: []byte("{}"),
		changed: make(chan struct{}), calls: map[string]int{},
	}
	s.add("head", "headgroup", "127.0.0.1")
	t.Setenv("KUBECONFIG", kubetest.NewFront(t, s, "token").Kubeconfig)
	return s
}

func (s *apiServer) add(kind, group, ip string) *pod {
	s.made++
	p := &pod{
		name: fmt.Sprintf("demo-%s-%06d", kind, s.made), ip: ip, created: time.Now(),
		labels: map[string]string{
			"ray.io/cluster": "demo", "ray.io/node-type": kind, "ray.io/group": group, "ray.io/is-ray-node": "yes",
			"app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": "kuberay-operator",
		},
	}
	s.pods = append(s.pods, p)
	s.record("ADDED", p)
	return p
}

func (s *apiServer) record(kind string, p *pod) {
	p.json = strings.NewReplacer("$name", p.name, "$ip", p.ip, "$created", p.created.UTC().Format(time.RFC3339),
		"$version", strconv.Itoa(len(s.history)+1), `"$labels"`, string(must(json.Marshal(p.labels)))).Replace(s.template)
	if p.evicted {
		p.json = strings.Replace(p.json, `"phase":"Running"`, `"phase":"Failed","reason":"Evicted"`, 1)
	}
	s.history = append(s.history, `{"type":"`+kind+`","object":`+p.json+"}\n")
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *apiServer) find(name string) (at int, found bool) {
	return slices.BinarySearchFunc(s.pods, name, func(p *pod, name string) int { return cmp.Compare(p.name, name) })
}

func (s *apiServer) remove(at int) {
	s.gcs.Kill(s.pods[at].rayID)
	s.record("DELETED", s.pods[at])
	s.pods = slices.Delete(s.pods, at, at+1)
}

func (s *apiServer) reconcile() {
	var strategy struct{ WorkersToDelete []string }
	must(0, json.Unmarshal(s.strategy, &strategy))
	for _, name := range strategy.WorkersToDelete {
		if at, found := s.find(name); found {
			s.remove(at)
		}
	}
	for len(s.pods)-1 < s.replicas {
		p := s.add("worker", "worker", fmt.Sprintf("127.1.%d.%d", s.made>>8, s.made&255))
		p.rayID = s.gcs.SetNode(fakegcs.Worker("worker", p.name, p.ip))
	}
}

// lose has the kubelet evict a worker, which the operator then deletes and replaces.
func (s *apiServer) lose() {
	s.Lock()
	defer s.Unlock()
	at := 1 + s.dice.IntN(len(s.pods)-1)
	s.pods[at].evicted = true
	s.record("MODIFIED", s.pods[at])
	s.remove(at)
	s.reconcile()
}

func (s *apiServer) workers() int {
	s.Lock()
	defer s.Unlock()
	return len(s.pods) - 1
}

// traffic describes the requests since it was last asked.
func (s *apiServer) traffic() string {
	s.Lock()
	defer s.Unlock()
	text := fmt.Sprintf("%s; %d MB listed", tally(s.calls), s.sent/1e6)
	s.calls, s.sent = map[string]int{}, 0
	return text
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, part := range s.answer(r) {
		_, _ = buffered.WriteString(part)
	}
	_ = buffered.Flush()
	if r.URL.Query().Has("watch") {
		s.watch(w, r)
	}
}

func (s *apiServer) answer(r *http.Request) []string {
	s.Lock()
	defer s.Unlock()
	ofCluster := strings.Contains(r.URL.Path, "/rayclusters/")
	switch {
	case ofCluster && r.Method == http.MethodPatch:
		s.calls["patches"]++
		s.patch(r)
	case ofCluster:
		s.calls["reads"]++
	case r.Method == http.MethodPatch:
		s.calls["labellings"]++
		return []string{s.label(r)}
	case r.URL.Query().Has("watch"):
		s.calls["watches"]++
		return nil
	default:
		s.calls["pages"]++
		return s.page(r)
	}
	return []string{fmt.Sprintf(rayCluster, s.generation, s.journal, s.replicas, s.strategy)}
}

// patch skips the tests, as nobody else writes.
func (s *apiServer) patch(r *http.Request) {
	var operations []struct {
		Op, Path string
		Value    json.RawMessage
	}
	must(0, json.NewDecoder(r.Body).Decode(&operations))
	for _, each := range operations {
		switch field := path.Base(each.Path); {
		case each.Op == "test":
		case field == "replicas":
			s.replicas = must(strconv.Atoi(string(each.Value)))
		case field == "scaleStrategy":
			s.strategy = each.Value
		default:
			s.journal = each.Value
		}
	}
	s.generation++
	s.reconcile()
}

func (s *apiServer) label(r *http.Request) string {
	at, found := s.find(path.Base(r.URL.Path))
	if !found {
		return "{}"
	}
	var patch struct {
		Metadata struct{ Labels map[string]string }
	}
	must(0, json.NewDecoder(r.Body).Decode(&patch))
	maps.Copy(s.pods[at].labels, patch.Metadata.Labels)
	s.record("MODIFIED", s.pods[at])
	return s.pods[at].json
}

// page tells two selectors apart: that of the cluster, and that of its group. All pages of a listing have the first's
// version, so that a watch from there misses nothing.
func (s *apiServer) page(r *http.Request) []string {
	query := r.URL.Query()
	version, name, _ := strings.Cut(query.Get("continue"), " ")
	version = cmp.Or(version, strconv.Itoa(len(s.history)))
	from, _ := s.find(name)
	if strings.Contains(query.Get("labelSelector"), "ray.io/group") {
		from = max(from, 1)
	}
	to, next := min(len(s.pods), from+must(strconv.Atoi(query.Get("limit")))), ""
	if to < len(s.pods) {
		next = version + " " + s.pods[to].name
	}
	parts := []string{fmt.Sprintf(`{"kind":"PodList","metadata":{"resourceVersion":%q,"continue":%q},"items":[`, version, next)}
	for i, p := range s.pods[from:to] {
		if i > 0 {
			parts = append(parts, ",")
		}
		parts, s.sent = append(parts, p.json), s.sent+len(p.json)
	}
	return append(parts, "]}")
}

func (s *apiServer) watch(w http.ResponseWriter, r *http.Request) {
	next := must(strconv.Atoi(r.URL.Query().Get("resourceVersion")))
	for r.Context().Err() == nil {
		s.Lock()
		news, changed := s.history[next:], s.changed
		s.Unlock()
		next += len(news)
		_, _ = w.Write([]byte(strings.Join(news, "")))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}
