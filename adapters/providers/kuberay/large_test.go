package kuberay

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// largeCluster has more pods than one page, and a provider that follows them.
func largeCluster(t *testing.T, fault func(w http.ResponseWriter, r *http.Request) (answered bool)) (*fake, *Provider) {
	f := newFake(t, simpleGroup("a", `"replicas": 300,`))
	f.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !fault(w, r) {
			server.ServeHTTP(w, r)
		}
	})
	p := f.provider()
	mustList(t, p)
	testbed.Wait(t, "the watch", func() bool {
		_, mirrored := p.roster.Mirrored()
		return mirrored
	})
	return f, p
}

func TestALargeClusterScalesWithoutListings(t *testing.T) {
	var pages atomic.Int64
	f, p := largeCluster(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("limit") {
			pages.Add(1)
		}
		return false
	})
	pages.Store(0)
	granted := mustLaunch(t, p, request("a", 3), 3)
	mustTerminate(t, p, idsOf(granted)[:2]...)
	f.expect("a", 301, 301)
	if pages.Load() > 0 {
		t.Errorf("%d pages were read", pages.Load())
	}
}

func TestASilentWatchLosesNoPodOfALaunch(t *testing.T) {
	f, p := largeCluster(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
		return r.URL.Query().Has("watch")
	})
	p.wait = time.Millisecond
	granted := mustLaunch(t, p, request("a", 3), 3)
	f.expect("a", 303, 303)
	mustTerminate(t, p, idsOf(granted)...)
	f.expect("a", 300, 300)
}
