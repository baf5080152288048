package kube

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// A crowd is a roster of many pods.
type crowd struct {
	*Roster
	t      *testing.T
	memory *kubetest.Memory
	pages  atomic.Int64
	// deaf makes the watches that begin from now on tell nothing.
	deaf atomic.Bool
}

func newCrowd(t *testing.T, pods int) *crowd {
	client, memory, front := connect(t)
	c := &crowd{Roster: NewRoster(client, ""), t: t, memory: memory}
	t.Cleanup(c.Close)
	for i := range pods {
		c.add(fmt.Sprint("pod-", i))
	}
	front.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case !r.URL.Query().Has("watch"):
			c.pages.Add(1)
		case c.deaf.Load():
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	return c
}

func (c *crowd) add(name string) {
	c.memory.Lock()
	defer c.memory.Unlock()
	c.memory.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (c *crowd) lists(name string) bool {
	pods, err := c.List(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	return slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Name == name })
}

func (c *crowd) awaitWatch() {
	c.lists("")
	testbed.Wait(c.t, "the watch", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.mirror != nil && c.mirror.open
	})
	c.pages.Store(0)
}

func TestManyPodsComeFromTheWatch(t *testing.T) {
	c := newCrowd(t, pageSize+2)
	c.awaitWatch()
	c.add("new")
	c.memory.Lock()
	c.memory.Remove("pod-7")
	c.memory.Run("pod-8")
	c.memory.Unlock()
	testbed.Wait(t, "the changes", func() bool {
		pods, _ := c.Mirrored()
		return slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Name == "pod-8" && pod.IP != "" })
	})
	if !c.lists("new") || c.lists("pod-7") || c.pages.Load() > 0 {
		t.Errorf("the new pod: %t; the removed one: %t; %d pages", c.lists("new"), c.lists("pod-7"), c.pages.Load())
	}
}

func TestASilentWatchIsNotReliedOn(t *testing.T) {
	for name, each := range map[string]struct {
		pods  int
		doubt func(*crowd)
	}{
		"of few pods":          {pageSize, func(*crowd) {}},
		"for long":             {pageSize + 1, func(c *crowd) { c.mirror.listed = c.mirror.listed.Add(-trustMirror) }},
		"behind a later read":  {pageSize + 1, func(c *crowd) { _, _ = c.Read(c.t.Context(), "") }},
		"once it has been cut": {pageSize + 1, func(c *crowd) { c.mirror.end(); c.watches.Wait() }},
	} {
		c := newCrowd(t, each.pods)
		c.deaf.Store(true)
		c.awaitWatch()
		c.add("new")
		each.doubt(c)
		if _, mirrored := c.Mirrored(); mirrored || !c.lists("new") {
			t.Errorf("%s: the mirror was used", name)
		}
	}
}
