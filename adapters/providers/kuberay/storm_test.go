package kuberay

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// TestAStormLeavesExactlyTheGrantedPods runs launches, terminations and listings at once, against a
// server that loses replies while someone reorders the groups and resets their replicas. What fails
// is repeated by a new process, as after a crash.
func TestAStormLeavesExactlyTheGrantedPods(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f := newFake(t, simpleGroup("a", ""), simpleGroup("b", ""))
			f.Inject(storm(f, rand.New(rand.NewPCG(seed, 1))))
			random, granted := rand.New(rand.NewPCG(seed, 2)), map[string][]string{}
			for range 5 {
				var doomed []string
				var asked []dispatch.LaunchRequest
				for _, group := range []string{"a", "b"} {
					cut := random.IntN(len(granted[group]) + 1)
					doomed, granted[group] = append(doomed, granted[group][:cut]...), granted[group][cut:]
					asked = append(asked, request(group, 1+random.IntN(3)), request(group, 1))
				}
				for _, each := range weather(t, f, asked, doomed) {
					granted[each.Type] = append(granted[each.Type], each.ID)
				}
				for group, want := range granted {
					if got := f.pods(group); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
						t.Fatalf("group %s has %v, and was granted %v", group, got, want)
					}
				}
			}
		})
	}
}

func storm(f *fake, random *rand.Rand) kubetest.Fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		f.Lock()
		roll := random.IntN(10)
		f.Unlock()
		switch {
		case r.Method != http.MethodPatch:
		case roll == 0:
			kubetest.LoseReply(w, r, server)
		case roll == 1:
			f.edit(func() { slices.Reverse(f.cluster.Spec.Workers) })
		case roll == 2:
			f.edit(func() { f.cluster.Spec.Workers[0].Replicas = 0 })
		}
		server.ServeHTTP(w, r)
	}
}

// weather repeats the calls until each has succeeded once, and returns what the launches were granted.
func weather(t *testing.T, f *fake, asked []dispatch.LaunchRequest, doomed []string) []events.Instance {
	grants := make([][]events.Instance, len(asked))
	unsettled := func(grant []events.Instance) bool { return grant == nil }
	for attempt := 0; doomed != nil || slices.ContainsFunc(grants, unsettled); attempt++ {
		if attempt == 30 {
			t.Fatalf("the calls do not settle: %v", grants)
		}
		p := f.provider()
		var calls sync.WaitGroup
		calls.Go(func() { _, _ = p.List(t.Context()) })
		calls.Go(func() {
			if p.Terminate(t.Context(), doomed) == nil {
				doomed = nil
			}
		})
		for i, request := range asked {
			if request.Repeat = attempt > 0; unsettled(grants[i]) {
				calls.Go(func() { grants[i], _ = p.Launch(t.Context(), request) })
			}
		}
		calls.Wait()
		p.Close()
	}
	for i, request := range asked {
		if len(grants[i]) != request.Count {
			t.Fatalf("a launch of %d was granted %v", request.Count, grants[i])
		}
	}
	return slices.Concat(grants...)
}
