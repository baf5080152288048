package kuberay

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/events"
)

// fullGroup has the group a with three running pods and no room for more, and the empty group b.
func fullGroup(t *testing.T) (*fake, *Provider, []string) {
	f := newFake(t, simpleGroup("a", `"replicas": 3,`), simpleGroup("b", ""))
	pods := f.pods("a")
	f.edit(func() {
		f.cluster.group("a").MaxReplicas = new(int32(3))
		for _, pod := range pods {
			f.Run(pod)
		}
	})
	p := f.provider()
	mustList(t, p)
	return f, p, pods
}

func expectNotice(t *testing.T, p *Provider, pod string, want bool) {
	t.Helper()
	got := mustList(t, p)[pod]
	noticed := got.State == events.InstanceRunning && got.Notice == events.NoticeDisruption && got.DeadlineMS > 0
	if got.Type != "a" || noticed != want || !want && (got.State != events.InstanceGone || got.Notice != "") {
		t.Fatalf("the pod is listed as %+v, want a notice: %t", got, want)
	}
}

func TestWhoseDeletionIsANotice(t *testing.T) {
	for name, c := range map[string]struct {
		change func(f *fake, pod string)
		notice bool
	}{
		"an eviction": {func(f *fake, pod string) { f.Evict(pod) }, true},
		"a deletion":  {func(f *fake, pod string) { f.Delete(pod) }, true},
		"an eviction above replicas": {func(f *fake, pod string) {
			f.cluster.group("a").Replicas = 1
			f.Evict(pod)
		}, true},
		"a pod above replicas": {func(f *fake, pod string) {
			f.cluster.group("a").Replicas = 2
			f.Delete(pod)
		}, false},
		"a named pod": {func(f *fake, pod string) {
			f.cluster.group("a").ScaleStrategy.WorkersToDelete = []string{pod}
		}, false},
		"a suspension": {func(f *fake, pod string) {
			f.cluster.Spec.Suspend = true
			f.Delete(pod)
		}, false},
		"one of several hosts": {func(f *fake, pod string) {
			f.cluster.group("a").NumOfHosts, f.cluster.group("a").Replicas = new(int32(3)), 1
			f.Evict(pod)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f, p, pods := fullGroup(t)
			f.edit(func() { c.change(f, pods[0]) })
			expectNotice(t, p, pods[0], c.notice)
		})
	}
}

func TestADisruptedPodIsReplacedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		evicted, launched int
		in                string
		terminated        bool
		// These are the replicas and pods of each group in the end.
		a, b int
	}{
		"at maxReplicas":            {evicted: 1, launched: 1, in: "a", a: 3},
		"and then terminated":       {evicted: 1, launched: 1, in: "a", terminated: true, a: 3},
		"two by one":                {evicted: 2, launched: 1, in: "a", terminated: true, a: 2},
		"in another group":          {evicted: 1, launched: 1, in: "b", a: 2, b: 1},
		"elsewhere, and terminated": {evicted: 1, launched: 1, in: "b", terminated: true, a: 2, b: 1},
		"by the operator alone":     {evicted: 1, a: 3},
		"not at all, if terminated": {evicted: 1, terminated: true, a: 2},
	} {
		t.Run(name, func(t *testing.T) {
			f, p, pods := fullGroup(t)
			evicted := pods[:c.evicted]
			for _, pod := range evicted {
				f.edit(func() { f.Delete(pod) })
				expectNotice(t, p, pod, true)
			}
			if c.launched > 0 {
				mustLaunch(t, p, request(c.in, c.launched), c.launched)
			}
			expectNotice(t, p, evicted[0], true)
			if c.terminated {
				mustTerminate(t, p, evicted...)
				mustTerminate(t, p, evicted...)
				expectNotice(t, p, evicted[0], false)
			}
			if c.in != "b" {
				expectNotice(t, f.provider(), evicted[0], !c.terminated)
			}
			for _, pod := range evicted {
				f.edit(func() {
					if slices.Contains(f.cluster.group("a").ScaleStrategy.WorkersToDelete, pod) {
						t.Error("the pod was named, which holds the operator up")
					}
					f.Remove(pod)
				})
			}
			if got := mustList(t, p)[evicted[0]]; got.State != events.InstanceGone || !got.Preempted || got.Notice != "" {
				t.Errorf("it ended as %+v", got)
			}
			mustTerminate(t, p, evicted...)
			f.expect("a", c.a, c.a)
			f.expect("b", c.b, c.b)
		})
	}
}

func TestARepeatTakesTheDisruptedPodOutOfTheOperatorsSight(t *testing.T) {
	f, p, pods := fullGroup(t)
	f.edit(func() { f.Evict(pods[0]) })
	asked := request("a", 1)
	f.onPatch(1, kubetest.LoseReply)
	_, err := p.Launch(t.Context(), asked)
	expectProblem(t, err, events.ProblemUnknown, "did not answer")
	asked.Repeat = true
	mustLaunch(t, f.provider(), asked, 1)
	f.expect("a", 3, 3)
}

func TestALaunchListsNoOtherGroupOnceTheDisruptionIsOver(t *testing.T) {
	f, p, pods := fullGroup(t)
	f.edit(func() { f.Evict(pods[0]) })
	mustList(t, p)
	f.edit(func() { f.Remove(pods[0]) })
	mustList(t, p)
	f.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Query().Get("labelSelector"), groupLabel+"=a") {
			t.Error("the other group was listed")
		}
		server.ServeHTTP(w, r)
	})
	mustLaunch(t, p, request("b", 1), 1)
}
