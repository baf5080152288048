package python

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var seeds = flag.Uint64("seeds", 40, "how many random stories to run")

// in runs a story on synctest's clock.
func in(t *testing.T, q quirks, story func(t *testing.T, s *standIn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { story(t, newStandIn(t, q)) })
}

func TestContractHoldsForEveryQuirk(t *testing.T) {
	for name, q := range map[string]quirks{
		"plain":             {returnsIDs: true},
		"no tag and no ids": {dropsLaunchTag: true},
		"no tags at all":    {dropsAllTags: true},
		"batching":          {traits: traits{Batching: true}, dropsLaunchTag: true},
		"stopping":          {traits: traits{Stops: true, KeepsTags: true}, returnsIDs: true},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Fixture {
				s := newStandIn(t, q)
				s.config.Policy.VanishTimeout = 100 * time.Millisecond
				other := newStandIn(t, q)
				other.made = 100
				lag := func() func() {
					s.lag, s.returnsIDs = time.Hour, true
					return func() {
						s.change(func() {
							s.lag = 0
							for _, each := range s.machines {
								each.shown = time.Time{}
							}
						})
					}
				}
				return providertest.Fixture{
					Type: "cpu", New: func() dispatch.Provider { return s.restartDaemon() },
					Other: func() dispatch.Provider { return other.Provider }, Lag: lag,
				}
			})
		})
	}
}

func TestCrashesNeitherDoubleNorLeak(t *testing.T) {
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		flip := func() bool { return random.IntN(2) == 0 }
		seconds := func(most int) time.Duration { return time.Duration(random.IntN(2)*random.IntN(most)) * time.Second }
		q := quirks{
			traits:         traits{Batch: random.IntN(2) * 5},
			dropsLaunchTag: flip(), returnsIDs: flip(), makesOne: random.IntN(4) == 0, lag: seconds(110), takes: seconds(200),
		}
		t.Run(fmt.Sprintf("%d %+v", seed, q), func(t *testing.T) {
			in(t, q, func(t *testing.T, s *standIn) {
				given := 0
				for range 3 {
					requests := []dispatch.LaunchRequest{requestFor("cpu", 1+random.IntN(7)), requestFor("gpu", 2), requestFor("cpu", 1)}
					requests = requests[:1+random.IntN(3)]
					s.interrupt(requests, time.Duration(random.IntN(240_000))*time.Millisecond, flip())
					for _, request := range requests {
						request.Repeat = true
						granted, problem := s.launch(request)
						given += len(granted)
						if len(granted) != request.Count && !q.makesOne {
							t.Fatalf("%d of %d were granted: %v", len(granted), request.Count, problem)
						}
					}
				}
				time.Sleep(q.lag)
				expect(t, "the number of nodes made", s.made, given)
				for _, each := range s.workers() {
					if each.Role != events.RoleWorker || each.Launch.IsZero() {
						t.Errorf("%+v belongs to no launch", each)
					}
				}
			})
		})
	}
}

// interrupt begins launches, and after a while kills the child, or the daemon too.
func (s *standIn) interrupt(requests []dispatch.LaunchRequest, after time.Duration, daemon bool) {
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	for _, request := range requests {
		calls.Go(func() { _, _ = s.Launch(ctx, request) })
	}
	time.Sleep(after)
	synctest.Wait()
	cancel()
	calls.Wait()
	if daemon {
		s.restartDaemon()
	} else {
		s.killChild()
	}
	synctest.Wait()
}

func TestACallThatWasLostBeforeItTookEffectIsRepeatedOnceListingsHaveSettled(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		began := time.Now()
		s.intercept = func(op string) error {
			if op == "create" && time.Since(began) < time.Second {
				return &lostError{"ended"}
			}
			return nil
		}
		s.mustLaunch("cpu", 2)
		expect(t, "whether it waited", time.Since(began) > 30*time.Second && time.Since(began) < 40*time.Second, true)
		s.expectCalls("create 1", "create 2")
	})
}

func TestLargeLaunchesAreSplitAsRayDoes(t *testing.T) {
	in(t, quirks{traits: traits{Batch: 5}, lag: time.Minute}, func(_ *testing.T, s *standIn) {
		s.mustLaunch("cpu", 12)
		s.expectCalls("create 5", "create 5", "create 2")
	})
}

func TestAProviderThatMakesOneNodeACallCostsOneWait(t *testing.T) {
	in(t, quirks{makesOne: true}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 3)
		s.restartDaemon()
		began := time.Now()
		s.mustLaunch("cpu", 2)
		s.expectCalls("create 3", "create 1", "create 1", "create 1", "create 1")
		expect(t, "the second launch's wait", time.Since(began) < time.Second, true)
	})
}

func TestAReplyThatIsNoListOfNodesMakesNoMore(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.lag = 20 * time.Second
		through, _ := s.openSession()
		plain := through.do
		through.do = func(ctx context.Context, c call) error {
			err := plain(ctx, c)
			if made, ok := c.result.(*[]string); ok {
				*made = []string{"RequestId"}
			}
			return err
		}
		for _, each := range s.mustLaunch("cpu", 3) {
			expect(t, "the first letter of a node", each.ID[:1], "n")
		}
		expect(t, "the number of nodes made", s.made, 3)
	})
}

func TestOutcomesOfALaunchThatFallsShort(t *testing.T) {
	soldOut := &failure{Code: "ZONE_RESOURCE_POOL_EXHAUSTED"}
	for name, c := range map[string]struct {
		room    int
		refusal *failure
		class   events.ProblemClass
		within  time.Duration
	}{
		"sold out":                {0, soldOut, events.ProblemCapacity, time.Second},
		"sold out after a part":   {2, soldOut, "", time.Second},
		"nothing, in silence":     {0, nil, events.ProblemCapacity, 130 * time.Second},
		"a part, in silence":      {2, nil, "", 40 * time.Second},
		"an error of no class":    {0, &failure{Code: "KeyError", Message: "'size'"}, events.ProblemConfig, 40 * time.Second},
		"that error after a part": {2, &failure{Code: "KeyError"}, "", 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			in(t, quirks{dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
				s.room, s.refusal = c.room, c.refusal
				began := time.Now()
				granted, problem := s.launch(requestFor("cpu", 4))
				expect(t, "the number granted", len(granted), c.room)
				if c.class != "" {
					expect(t, "the class", problem.Class, c.class)
				}
				expect(t, "whether it was settled in time", time.Since(began) < c.within, true)
				s.expectCalls("create 4")
			})
		})
	}
}

func TestAThrottledLaunchGoesOnWhereItStopped(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.room, s.refusal = 2, &failure{Status: 429}
		request := requestFor("cpu", 5)
		_, err := s.Launch(t.Context(), request)
		expect(t, "the class", classify(err).Class, events.ProblemThrottled)
		s.room = 100
		granted, _ := s.launch(request)
		expect(t, "the number granted", len(granted), 5)
		s.expectCalls("create 5", "create 3")
	})
}

func TestNodesThatComeLaterThanAnyoneWaitedAreAdoptedAndTeachPatience(t *testing.T) {
	in(t, quirks{lag: 5 * time.Minute, dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
		_, problem := s.launch(requestFor("cpu", 1))
		expect(t, "the class", problem.Class, events.ProblemCapacity)
		time.Sleep(3 * time.Minute)
		expect(t, "the late node's role", s.workers()[0].Role, events.RoleWorker)
		s.mustLaunch("cpu", 1)
		expect(t, "the number of nodes made", s.made, 2)
	})
}

func TestANodeThatOneListingMissedIsNotGivenToALaunch(t *testing.T) {
	in(t, quirks{dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
		busy := s.mustLaunch("cpu", 1)[0]
		s.machine(busy.ID).shown, s.lag = time.Now().Add(5*time.Second), 20*time.Second
		expect(t, "the new node", s.mustLaunch("cpu", 1)[0].ID, "n2")
		expect(t, "the busy node's launch", s.workers()[0].Launch, busy.Launch)
	})
}

func TestALaunchWhoseNodeWentToASlowerOneGetsThatOnes(t *testing.T) {
	in(t, quirks{dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		through, _ := s.openSession()
		plain, slowness := through.do, make(chan time.Duration, 2)
		slowness <- 100 * time.Second
		slowness <- 0
		through.do = func(ctx context.Context, c call) error {
			if c.op == "create" {
				time.Sleep(<-slowness)
			}
			return plain(ctx, c)
		}
		var slow sync.WaitGroup
		slow.Go(func() { s.mustLaunch("cpu", 1) })
		synctest.Wait()
		s.mustLaunch("cpu", 1)
		slow.Wait()
		expect(t, "the number of nodes made", s.made, 3)
	})
}

func TestAnIdThatAForgetfulProviderGivesOutAgainIsANewNode(t *testing.T) {
	in(t, quirks{dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		s.killChild()
		s.remove("n1")
		s.made, s.lag = 0, time.Second
		go func() {
			synctest.Wait()
			s.change(func() { s.machine("n1").Addresses = []string{"10.0.0.2"} })
		}()
		expect(t, "the new node's address", s.mustLaunch("cpu", 1)[0].IP, "10.0.0.2")
		expect(t, "whether the old one is named", strings.Contains(fmt.Sprint(s.warnings), "n1 at 10.0.0.1"), true)
	})
}

func TestANodeWhoseCreationFailsAfterItWasListedIsGoneWithTheCause(t *testing.T) {
	in(t, quirks{takes: 10 * time.Minute}, func(t *testing.T, s *standIn) {
		s.room, s.refusal = 1, &failure{Code: "RESOURCE_EXHAUSTED"}
		go func() {
			time.Sleep(10 * time.Second)
			expect(t, "the hosts listed meanwhile", len(s.workers()), 4)
			s.change(func() { s.remove("n1") })
		}()
		_, problem := s.launch(requestFor("tpu", 8))
		expect(t, "the class", problem.Class, events.ProblemCapacity)
		gone := s.workers()
		expect(t, "the hosts", len(gone), 4)
		for _, each := range gone {
			expect(t, "a host", fmt.Sprint(each.State, " ", each.Problem.Code), "gone RESOURCE_EXHAUSTED")
		}
	})
}

func TestAFailedListingIsNeverEmptyAndLaunchesNothing(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.mustLaunch("cpu", 1)
		s.intercept = func(string) error { return &failure{Code: "ConnectionError", Unanswered: true} }
		if listed, err := s.List(t.Context()); err == nil {
			t.Errorf("List gave %v", listed)
		}
		_, err := s.Launch(t.Context(), requestFor("cpu", 1))
		expect(t, "the class", classify(err).Class, events.ProblemThrottled)
		expect(t, "the number of nodes made", s.made, 1)
	})
}

func TestABatchingProviderGetsNoChangeUntilItsListingShowsTheLast(t *testing.T) {
	in(t, quirks{traits: traits{Batching: true}, dropsLaunchTag: true}, func(t *testing.T, s *standIn) {
		first := s.mustLaunch("cpu", 1)[0]
		s.lag = 20 * time.Second
		s.intercept = func(op string) error {
			for _, each := range s.machines {
				if op != "nodes" && time.Now().Before(each.shown) {
					t.Errorf("%s would have undone the launch of %s", op, each.ID)
				}
			}
			return nil
		}
		var calls sync.WaitGroup
		calls.Go(func() { s.mustLaunch("cpu", 2) })
		calls.Go(func() { s.mustLaunch("gpu", 2) })
		synctest.Wait()
		s.terminate(first.ID)
		calls.Wait()
		expect(t, "the number of workers", len(s.workers()), 4)
	})
}

func TestNothingIsOrderedThatTheLedgerLacks(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.ledger.path = filepath.Join(s.dir, "missing", "ledger.json")
		_, err := s.Launch(t.Context(), requestFor("cpu", 1))
		expect(t, "the class", classify(err).Class, events.ProblemThrottled)
		s.expectCalls()
	})
}

func TestADamagedLedgerLeavesTheTags(t *testing.T) {
	for _, damage := range []string{"", "{", "null", `{"launches": [null], "nodes": {"n1": null}}`, "\x00\x00"} {
		in(t, quirks{}, func(t *testing.T, s *standIn) {
			request := requestFor("cpu", 2)
			_, _ = s.launch(request)
			if err := os.WriteFile(s.ledger.path, []byte(damage), 0o600); err != nil {
				t.Fatal(err)
			}
			s.restartDaemon()
			request.Repeat = true
			granted, _ := s.launch(request)
			expect(t, "the number granted", len(granted), 2)
			expect(t, "the number of nodes made", s.made, 2)
		})
	}
}

func TestAStoredLedgerOpens(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		stored, err := os.ReadFile("testdata/ledger.json")
		if err == nil {
			err = os.WriteFile(s.ledger.path, stored, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		worker := map[string]string{raytags.Kind: "worker", raytags.Type: "cpu"}
		s.add("old", worker)
		s.add("new", worker)
		s.restartDaemon()
		cutOff := dispatch.LaunchRequest{ID: events.ParseUUID("22222222-2222-4222-8222-222222222222"), Type: "cpu", Count: 1}
		granted, _ := s.launch(cutOff)
		expect(t, "the node of the launch that was cut off", granted[0].ID, "new")
		expect(t, "the older node's launch", s.workers()[0].Launch.String(), "11111111-1111-4111-8111-111111111111")
		s.expectCalls()
	})
}

func TestTheLedgerHoldsNoSecret(t *testing.T) {
	in(t, quirks{}, func(t *testing.T, s *standIn) {
		s.room, s.refusal = 0, &failure{Code: "Unauthorized", Message: "bad key hunter2-hunter2"}
		_, _ = s.launch(requestFor("cpu", 1))
		stored, _ := os.ReadFile(s.ledger.path)
		if text := string(stored); !strings.Contains(text, "bad key") || strings.Contains(text, "hunter2") {
			t.Errorf("the ledger is %s", text)
		}
	})
}
