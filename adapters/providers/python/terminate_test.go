package python

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

var (
	stopping = quirks{traits: traits{Stops: true, Caches: true, KeepsTags: true}, returnsIDs: true}
	setUp    = map[string]string{raytags.Status: raytags.StatusUpToDate}
)

func (s *standIn) setTags(id string, tags map[string]string) {
	s.Helper()
	if err := s.SetTags(s.Context(), id, tags); err != nil {
		s.Fatal(err)
	}
}

func TestOnlyWorkersAreTerminated(t *testing.T) {
	in(t, quirks{}, func(_ *testing.T, s *standIn) {
		s.add("database", map[string]string{raytags.Kind: "unmanaged"})
		s.add("untagged", map[string]string{})
		s.mustLaunch("cpu", 1)
		s.terminate("head", "database", "untagged", "unknown", "n1", "n1")
		s.expectCalls("create 1", "terminate [n1]")
	})
}

func TestAFailedTerminationIsAnErrorOnlyWhileTheNodeIsListed(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		works := false
		s.intercept = func(op string) error {
			if op == "terminate" && works {
				s.remove("n1")
			}
			if op == "terminate" {
				return &failure{Code: "Forbidden"}
			}
			return nil
		}
		expect(t, "the class", classify(s.Terminate(t.Context(), []string{"n1"})).Class, events.ProblemDenied)
		works = true
		s.terminate("n1")
	})
}

func TestANodeThatTheProviderHasForgottenIsStillTerminated(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 2)
		s.killChild()
		s.machine("n1").shown = time.Now().Add(time.Hour)
		s.remove("n2")
		s.terminate("n1", "n2")
		s.expectCalls("create 2", "terminate_unlisted n1", "terminate_unlisted n2")
		if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "n2") {
			t.Errorf("the warnings are %q", s.warnings)
		}
	})
}

func TestANodeThatIsNotListedYetIsNotTakenForEnded(t *testing.T) {
	in(t, quirks{returnsIDs: true, lag: 90 * time.Second}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		s.intercept = func(op string) error {
			if op == "terminate_unlisted" {
				return &failure{Code: "KeyError"}
			}
			return nil
		}
		if s.Terminate(t.Context(), []string{"n1"}) == nil {
			t.Error("the termination passed")
		}
		time.Sleep(s.lag)
		s.terminate("n1")
		expect(t, "the number of workers", len(s.workers()), 0)
	})
}

func TestWorkersAreStoppedOnlyIfTheyCanBeReused(t *testing.T) {
	in(t, stopping, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 4)
		for _, id := range []string{"n1", "n2", "n3"} {
			s.setTags(id, setUp)
		}
		s.machine("n2").Spot, s.machine("n3").Tags[raytags.LaunchHash], s.calls = true, "other", nil
		s.terminate("n1", "n2", "n3", "n4")
		s.expectCalls("terminate [n2 n3 n4]", "stop n1")
		expect(t, "the prospect", s.workers()[0].Stopped, events.ProspectReusable)

		s.mustLaunch("gpu", 1)
		granted := s.mustLaunch("cpu", 2)
		s.expectCalls("create 1", "restart n1", "create 1")
		expect(t, "the reused node's launch", s.workers()[0].Launch, granted[0].Launch)
	})
}

func TestWorkersAreNotStoppedIfTheProviderCachesNone(t *testing.T) {
	in(t, quirks{traits: traits{Stops: true}}, func(_ *testing.T, s *standIn) {
		s.config.Policy.CacheStopped = nil
		s.mustLaunch("cpu", 1)
		s.setTags("n1", setUp)
		s.terminate("n1")
		s.expectCalls("create 1", "set_tags n1", "terminate [n1]")
	})
}

func TestAStoppedWorkerThatDoesNotStartIsPassedOver(t *testing.T) {
	for code, want := range map[string]events.Prospect{
		"AllocationFailed": events.ProspectReusable, "InvalidParameter": events.ProspectBroken,
	} {
		in(t, stopping, func(t *testing.T, s *standIn) {
			s.mustLaunch("cpu", 1)
			s.setTags("n1", setUp)
			s.terminate("n1")
			s.intercept = func(op string) error {
				if op == "restart" {
					s.machine("n1").Tags[raytags.Status] = raytags.StatusUninitialized
					return &failure{Code: code}
				}
				return nil
			}
			expect(t, "the node", s.mustLaunch("cpu", 1)[0].ID, "n2")
			expect(t, "the prospect", s.workers()[0].Stopped, want)
			swept, _ := s.Sweep(t.Context(), []string{"n1", "n2", "head"})
			expect(t, "whether it alone was swept", slices.Equal(swept, []string{"n1"}), want.Useless())
		})
	}
}

func (s *standIn) describeWorkers() string {
	var hosts []string
	for _, each := range s.workers() {
		hosts = append(hosts, fmt.Sprint(each.ID, " ", each.Replica, " ", each.State, " ", each.IP))
	}
	return strings.Join(hosts, ", ")
}

func TestASliceIsOneNodeWithSeveralHosts(t *testing.T) {
	in(t, stopping, func(t *testing.T, s *standIn) {
		s.mustLaunch("tpu", 8)
		s.terminate("n2/host-3")
		s.expectCalls("create 2", "terminate [n2]")

		// The config's guess of four hosts turns out wrong.
		s.machine("n1").State, s.machine("n1").Addresses = events.InstanceRunning, []string{"a", "b"}
		expect(t, "the hosts", s.describeWorkers(), "n1 n1 running a, n1/host-1 n1 running b, n1/host-2 n1 gone , n1/host-3 n1 gone ")
		expect(t, "the revisions", s.revised, 1)
		s.restartDaemon()
		policy, _ := s.Complete(t.Context(), s.config)
		expect(t, "the hosts in the policy", policy.Type("tpu").Hosts, 2)
		s.mustLaunch("tpu", 2)
		s.expectCalls("create 1")
	})
}

func TestHostsThatNobodyExpectedTakeNoOtherSlicesPlace(t *testing.T) {
	in(t, stopping, func(t *testing.T, s *standIn) {
		s.takes = time.Minute
		go func() {
			synctest.Wait()
			s.change(func() {
				s.machine("n1").State, s.machine("n1").Addresses = events.InstanceRunning, strings.Fields("a b c d e f")
			})
		}()
		expect(t, "the last host granted", s.mustLaunch("tpu", 8)[7].ID, "n2/host-3")
		expect(t, "the fifth host's launch", s.workers()[4].Launch, events.UUID{})
		expect(t, "the revisions before the loop has had that listing", s.revised, 0)
		s.workers()
		expect(t, "the revisions", s.revised, 1)
	})
}

func TestANodeIsNotGoneUntilItsDeletionHasSucceeded(t *testing.T) {
	in(t, stopping, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		through, _ := s.openSession()
		plain := through.do
		through.do = func(ctx context.Context, c call) error {
			if c.op != "terminate" {
				return plain(ctx, c)
			}
			s.machine("n1").State = events.InstanceGone
			expect(t, "the listing meanwhile", s.describeWorkers(), "")
			s.machine("n1").State = events.InstanceRunning
			return &failure{Code: "INTERNAL_ERROR"}
		}
		expect(t, "whether it failed", s.Terminate(t.Context(), []string{"n1"}) != nil, true)
	})
}

func TestASliceThatGoesUnmadeAcrossARestartCountsAsRefused(t *testing.T) {
	in(t, quirks{traits: traits{KeepsTags: true, ListingLag: new(5.0)}, takes: time.Hour}, func(t *testing.T, s *standIn) {
		go func() { _, _ = s.Launch(t.Context(), requestFor("tpu", 4)) }()
		synctest.Wait()
		s.workers()
		s.restartDaemon()
		s.remove("n1")
		expect(t, "the class", s.workers()[0].Problem.Class, events.ProblemCapacity)
	})
}

func TestASliceIsTaggedAsSetUpWhenItsLastHostIs(t *testing.T) {
	in(t, stopping, func(t *testing.T, s *standIn) {
		for i, host := range s.mustLaunch("tpu", 4) {
			expect(t, "the status", s.machine("n1").Tags[raytags.Status], raytags.StatusUninitialized)
			if i == 2 {
				s.restartDaemon()
				s.workers()
			}
			s.setTags(host.ID, setUp)
		}
		expect(t, "the last status", s.machine("n1").Tags[raytags.Status], raytags.StatusUpToDate)
	})
}

func TestANodeWhoseTagsCannotBeReadStopsNoOther(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 2)
		s.machine("n1").Tags = nil
		s.add("stranger", nil)
		s.workers()
		expect(t, "the workers", s.describeWorkers(), "n1  running 10.0.0.1, n2  running 10.0.0.1")
		expect(t, "the role", s.workers()[0].Role, events.RoleWorker)
		expect(t, "the number of warnings", len(s.warnings), 1)
	})
}
