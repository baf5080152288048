package kuberay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidelog/tidelog/adapters/internal/testing/kubetest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func expectProblem(t testing.TB, err error, class events.ProblemClass, text string) {
	t.Helper()
	if problem, ok := errors.AsType[*events.Problem](err); !ok || problem.Class != class || !strings.Contains(problem.Error(), text) {
		t.Fatalf("got %#v (%v), want a problem of class %s with %q", problem, err, class, text)
	}
}

func forbid(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	kubetest.Refuse(w, http.StatusForbidden, "Forbidden", `pods is forbidden: User "demo" cannot patch`)
}

func TestContract(t *testing.T) {
	t.Parallel()
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		f := newFake(t, simpleGroup("a", ""))
		return providertest.Fixture{Type: "a", New: func() dispatch.Provider { return f.provider() }}
	})
}

// A launch of two patches the RayCluster, each pod, and the RayCluster again.
func TestALaunchCutOffAtAnyWriteIsRepeatedWithoutAddingTwice(t *testing.T) {
	t.Parallel()
	for write := 1; write <= 4; write++ {
		for name, fault := range map[string]kubetest.Fault{"lost reply": kubetest.LoseReply, "refusal": forbid} {
			t.Run(fmt.Sprint(name, " at ", write), func(t *testing.T) {
				t.Parallel()
				f := newFake(t, simpleGroup("a", `"replicas": 2,`))
				old, asked := f.pods("a"), request("a", 2)
				f.onPatch(write, fault)
				_, err := f.provider().Launch(t.Context(), asked)
				if write == 1 && name == "refusal" {
					expectProblem(t, err, events.ProblemDenied, "cannot patch")
					f.expect("a", 2, 2)
				} else {
					expectProblem(t, err, events.ProblemUnknown, "")
				}
				restarted := f.provider()
				listed := mustList(t, restarted)
				asked.Repeat = true
				for _, each := range mustLaunch(t, restarted, asked, 2) {
					if seen, was := listed[each.ID]; slices.Contains(old, each.ID) || was && seen.Launch != asked.ID {
						t.Errorf("the launch was given %+v", seen)
					}
				}
				f.expect("a", 4, 4)
			})
		}
	}
}

func TestARepeatAfterThePodsHaveGoneMakesNone(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""))
	p, asked := f.provider(), request("a", 1)
	mustTerminate(t, p, idsOf(mustLaunch(t, p, asked, 1))...)
	asked.Repeat = true
	_, err := f.provider().Launch(t.Context(), asked)
	expectProblem(t, err, events.ProblemCapacity, "already ended")
	f.expect("a", 0, 0)
}

func TestGroupsReorderedDuringAWriteAreNotConfused(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""), simpleGroup("b", `"replicas": 3,`))
	reorder := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		f.edit(func() { slices.Reverse(f.cluster.Spec.Workers) })
		server.ServeHTTP(w, r)
	}
	p := f.provider()
	f.onPatch(1, reorder)
	granted := mustLaunch(t, p, request("a", 2), 2)
	f.onPatch(1, reorder)
	mustTerminate(t, p, granted[0].ID)
	f.expect("a", 1, 1)
	f.expect("b", 3, 3)
}

func TestTerminateLowersOnceForEachPod(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"replicas": 3,`))
	doomed := f.pods("a")[0]
	// The operator owes a pod, so the pods alone would not keep replicas from going down again.
	f.edit(func() { f.asleep, f.cluster.group("a").Replicas = true, 4 })
	f.onPatch(1, kubetest.LoseReply)
	expectProblem(t, f.provider().Terminate(t.Context(), []string{doomed}), events.ProblemUnknown, "did not answer")
	p := f.provider()
	mustTerminate(t, p, doomed)
	f.expect("a", 3, 3)
	if state := mustList(t, p)[doomed].State; state != events.InstanceGone {
		t.Errorf("a pod in workersToDelete is %s", state)
	}
	f.edit(func() { f.asleep = false })
	mustTerminate(t, p, doomed)
	f.expect("a", 3, 3)
	mustLaunch(t, p, request("a", 2), 2)
	if names := f.cluster.group("a").ScaleStrategy.WorkersToDelete; len(names) > 0 {
		t.Errorf("workersToDelete still has %v", names)
	}
}

func TestReplicasResetByApplyAreMadeGood(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"replicas": 3,`))
	p := f.provider()
	mustList(t, p)
	f.edit(func() { f.cluster.group("a").Replicas = 0 })
	mustTerminate(t, p, f.pods("a")[0])
	f.expect("a", 0, 2)
	mustLaunch(t, p, request("a", 1), 1)
	f.expect("a", 3, 3)
}

func TestPodsMadeForARaisedMinimumServeTheLaunchForIt(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""))
	p := f.provider()
	mustList(t, p)
	f.edit(func() { f.cluster.group("a").MinReplicas = 2 })
	granted := mustLaunch(t, p, request("a", 2), 2)
	f.expect("a", 2, 2)
	mustTerminate(t, p, granted[0].ID)
	mustLaunch(t, p, request("a", 1), 1)
	f.expect("a", 2, 2)
}

func TestALaunchStopsAtTheMaximum(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"maxReplicas": 2,`))
	p := f.provider()
	mustLaunch(t, p, request("a", 5), 2)
	_, err := p.Launch(t.Context(), request("a", 1))
	expectProblem(t, err, events.ProblemQuota, "maxReplicas of 2")
	f.expect("a", 2, 2)
}

func TestPodsThatDoNotComeAreWithdrawn(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""))
	p := f.provider()
	f.edit(func() { f.quota["a"] = 2 })
	mustLaunch(t, p, request("a", 5), 2)
	_, err := p.Launch(t.Context(), request("a", 1))
	expectProblem(t, err, events.ProblemQuota, "exceeded quota: team")
	f.expect("a", 2, 2)

	f.edit(func() { f.asleep = true })
	p.wait = time.Millisecond
	_, err = p.Launch(t.Context(), request("a", 1))
	expectProblem(t, err, events.ProblemCapacity, "the operator made no pod")
	f.expect("a", 2, 2)
}

func TestReplicasLeftOverQuotaDoNotBlockLaterGroups(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""), simpleGroup("b", ""))
	p := f.provider()
	overQuota := func() { f.quota["a"], f.cluster.group("a").Replicas = 1, 9 }
	f.edit(overQuota)
	granted := mustLaunch(t, p, request("b", 1), 1)
	f.expect("a", 1, 1)
	f.edit(overQuota)
	mustTerminate(t, p, granted[0].ID)
	f.expect("b", 0, 0)
}

func TestALaunchThatNobodyRepeatsStillScalesToZero(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", ""))
	f.onPatch(1, kubetest.LoseReply)
	_, err := f.provider().Launch(t.Context(), request("a", 2))
	expectProblem(t, err, events.ProblemUnknown, "")
	for _, name := range f.pods("a") {
		mustTerminate(t, f.provider(), name)
	}
	f.expect("a", 0, 0)
	if open := f.cluster.journal().Open; len(open) > 0 {
		t.Errorf("the journal still has %v", open)
	}
}

func TestAFailedPodKeepsItsCauseAndIsNotReplacedForEver(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"replicas": 2,`))
	p := f.provider()
	mustList(t, p)
	failed := f.pods("a")[0]
	f.edit(func() {
		f.Pods[failed].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on resource: memory."}
		f.Put(f.Pods[failed])
	})
	testbed.Wait(t, "the watch to see the failure", func() bool {
		pods, err := p.roster.List(t.Context())
		return err == nil && len(pods) == 3
	})
	listed := mustList(t, p)
	if got := listed[failed]; len(listed) != 2 || got.State != events.InstanceFailed || !got.Preempted || got.Problem.Code != "Evicted" {
		t.Fatalf("%+v", listed)
	}
	mustTerminate(t, p, failed)
	mustTerminate(t, p, failed)
	f.expect("a", 1, 1)
	if state := mustList(t, p)[failed].State; state != events.InstanceGone {
		t.Errorf("once terminated, the pod is %s", state)
	}
}

func TestReplicasOfSeveralHostsComeAndGoWhole(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"numOfHosts": 2, "replicas": 1,`))
	p := f.provider()
	f.edit(func() { f.quota["a"] = 7 })
	granted := mustLaunch(t, p, request("a", 6), 4)
	f.expect("a", 3, 6)

	p = f.provider()
	hosts := map[string][]string{}
	for id, each := range mustList(t, p) {
		hosts[each.Replica] = append(hosts[each.Replica], id)
	}
	if len(hosts) != 3 || len(hosts[granted[0].Replica]) != 2 || !slices.Contains(hosts[granted[0].Replica], granted[0].ID) {
		t.Fatalf("the replicas are %v", hosts)
	}
	for _, id := range hosts[granted[0].Replica] {
		mustTerminate(t, p, id)
		f.expect("a", 2, 4)
	}
}

func TestAPodOfARemovedGroupCannotBeTerminated(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"replicas": 1,`))
	f.edit(func() { f.cluster.Spec.Workers = nil })
	expectProblem(t, f.provider().Terminate(t.Context(), f.pods("a")), events.ProblemConfig, `no worker group "a"`)
}

func TestWatchReportsEditsOnceAndIgnoresScaling(t *testing.T) {
	t.Parallel()
	f := newFake(t, simpleGroup("a", `"maxReplicas": 2,`))
	p := f.provider()
	current, err := p.Config(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reports := make(chan string, 1000)
	go p.Watch(ctx, WatchOptions{
		Current: current, Interval: 10 * time.Millisecond,
		Changed:  func(c Config) { reports <- fmt.Sprint(c.Policy.MaxWorkers, c.Policy.Suspended) },
		Rejected: func(err error) { reports <- err.Error() },
	})
	for _, step := range []struct {
		edit func()
		want string
	}{
		{func() { f.cluster.group("a").MaxReplicas = new(int32(9)) }, "9 false"},
		{func() { f.cluster.group("a").MinReplicas = 10 }, `RayCluster ml/demo: spec.workerGroupSpecs[0] ("a"): minReplicas 10 is above maxReplicas 9`},
		{func() { f.cluster.group("a").MinReplicas = 0 }, "9 false"},
		{func() { f.cluster.Spec.Suspend = true }, "9 true"},
	} {
		_, _ = p.Launch(ctx, request("a", 1))
		f.edit(step.edit)
		if got := <-reports; got != step.want {
			t.Fatalf("got %q, want %q", got, step.want)
		}
	}
	_, err = p.Launch(ctx, request("a", 1))
	expectProblem(t, err, events.ProblemCapacity, "suspended")
}
