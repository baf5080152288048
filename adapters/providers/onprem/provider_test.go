package onprem

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		ours, theirs := newRack(t, "a", "b", "c", "d"), newRack(t, "z")
		theirs.rayDir = ours.rayDir
		theirs.configure("other", "z")
		return providertest.Fixture{
			New:   func() dispatch.Provider { return ours.provider() },
			Other: func() dispatch.Provider { return theirs.provider() },
			Type:  table.LocalType,
		}
	})
}

func TestADeadHostBacksOffWhileOthersAreUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a", "b", "c")
		r.set("a", down)
		p := r.provider()
		expectLaunch(t, p, 1, "b")
		r.expectCalls("probe a", "probe b")
		r.expectWarning("host a is passed over for now: no route")
		expectLaunch(t, p, 2, "c")
		expectNoCapacity(t, p, "a: no route to the host")
		r.expectCalls("probe c")

		time.Sleep(10 * time.Second)
		expectNoCapacity(t, p, "a: no route to the host")
		r.expectCalls("probe a")
		r.set("a", healthy)
		time.Sleep(19 * time.Second)
		expectNoCapacity(t, p, "a: no route to the host")
		time.Sleep(time.Second)
		expectLaunch(t, p, 1, "a")
		expectNoCapacity(t, p, "all hosts are in use")
	})
}

func TestSilentHostsDoNotHoldALaunchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a", "b", "c")
		r.set("a", silent)
		r.set("b", silent)
		p, began := r.provider(), time.Now()
		expectLaunch(t, p, 1, "c")
		if waited := time.Since(began); waited >= probeLimit {
			t.Errorf("the launch waited %s", waited)
		}
		r.expectWarning("host a is passed over for now: no answer in time")
	})
}

func TestHostsThatFailedOrWereJustUsedGoLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a", "b", "c")
		p := r.provider()
		for _, tenure := range [][2]string{{"a", raytags.StatusUpdateFailed}, {"b", raytags.StatusUpToDate}, {"c", raytags.StatusUpToDate}, {"b", raytags.StatusUpToDate}} {
			expectLaunch(t, p, 1, tenure[0])
			must(t, p.SetTags(t.Context(), tenure[0], map[string]string{raytags.Status: tenure[1], raytags.RuntimeHash: "old"}))
			must(t, p.Terminate(t.Context(), tenure[:1]))
			time.Sleep(time.Second)
			p = r.provider()
		}
		expectLaunch(t, p, 2, "b", "c")
		expectLaunch(t, p, 1, "a")
		if tags, err := p.Tags(t.Context(), "a"); err != nil || tags[raytags.RuntimeHash] != "" {
			t.Errorf("a reused host has the tags %v, %v", tags, err)
		}
	})
}

func TestOneMachineIsNeverTwoNodes(t *testing.T) {
	r := newRack(t, "head-again", "a", "a-again")
	p := r.provider()
	expectLaunch(t, p, 3, "a")
	expectNoCapacity(t, p, "a-again: it is the same machine as a; head-again: it is the same machine as head")
}

func TestTheHeadIsNeverStopped(t *testing.T) {
	r := newRack(t, "head-again")
	must(t, os.WriteFile(r.rayFile(), []byte(`{"head-again": {"tags": {"ray-node-type": "worker"}, "state": "running"}}`), 0o644))
	p := r.provider()
	if err := p.Terminate(t.Context(), []string{"head"}); err == nil {
		t.Error("terminating the head is no error")
	}
	must(t, p.Terminate(t.Context(), []string{"head-again"}))
	r.expectCalls()
	expectListing(t, p, "head:running")
}

func TestAHostWhoseRayDoesNotStopStaysListed(t *testing.T) {
	r := newRack(t, "a", "b")
	p := r.provider()
	expectLaunch(t, p, 2, "a", "b")
	r.set("a", stubborn)
	if err := p.Terminate(t.Context(), []string{"a", "b"}); err == nil || !strings.Contains(err.Error(), "RayStillRuns: a: exit status 1") {
		t.Errorf("got %v", err)
	}
	expectNoCapacity(t, p, "all hosts are in use")
	must(t, p.Terminate(t.Context(), []string{"b"}))
	expectListing(t, p, "a:running b:gone head:running")
}

func TestAnUnreachableHostIsStoppedWhenItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a")
		p := r.provider()
		expectLaunch(t, p, 1, "a")
		r.set("a", silent)
		must(t, p.Terminate(t.Context(), []string{"a"}))
		r.expectCalls("probe a", "stop a")
		r.expectWarning("host a may still run Ray")
		expectListing(t, p, "a:gone head:running")

		// The head reboots, and `ray up` writes a blank file.
		must(t, os.WriteFile(r.rayFile(), []byte(`{"a": {"tags": {"ray-node-type": "worker"}, "state": "terminated"}}`), 0o644))
		r.set("a", down)
		p = r.provider()
		go p.Run(t.Context())
		time.Sleep(15 * time.Second)
		r.expectCalls("stop a", "stop a")
		r.set("a", healthy)
		expectNoCapacity(t, p, "a: Ray is yet to be stopped there")
		time.Sleep(5 * time.Minute)
		r.expectCalls("stop a")
		r.expectWarning("host a is back")
		expectLaunch(t, p, 1, "a")
	})
}

func TestAHostTakenOutOfTheConfigIsStoppedAndForgotten(t *testing.T) {
	r := newRack(t, "a", "b")
	p := r.provider()
	expectLaunch(t, p, 1, "a")
	r.configure("c", "b")
	if listed := expectListing(t, p, "a:running head:running"); !listed[0].Delisted || listed[1].Delisted {
		t.Errorf("listed %+v", listed)
	}
	must(t, p.Terminate(t.Context(), []string{"a"}))
	r.expectCalls("probe a", "stop a 192.0.2.104")
	if _, kept := r.rayState()["a"]; kept {
		t.Error("the host is still in Ray's file")
	}
}

func TestWithoutUpdatersNoHostIsContacted(t *testing.T) {
	r := newRack(t, "a")
	r.config.Load().Policy.Updaters = false
	p := r.provider()
	expectLaunch(t, p, 1, "a")
	must(t, p.Terminate(t.Context(), []string{"a"}))
	r.expectCalls()
}

func TestTakesOverRaysFileWithoutWritingIt(t *testing.T) {
	r := newRack(t, "a", "b")
	const rays = `{"a": {"tags": {"ray-node-type": "worker"}, "state": "terminated"}, "b": {"tags": {"ray-node-type": "worker",
		"ray-user-node-type": "local.cluster.node", "ray-node-status": "up-to-date"}, "state": "running"}}`
	must(t, os.WriteFile(r.rayFile(), []byte(rays), 0o644))
	listed := expectListing(t, r.provider(), "b:running head:running")
	want := events.Instance{ID: "b", Type: table.LocalType, Role: events.RoleWorker, State: events.InstanceRunning, IP: "192.0.2.98", SetUp: true}
	if listed[0] != want || listed[1].Role != events.RoleHead {
		t.Errorf("listed %+v", listed)
	}
	if now, _ := os.ReadFile(r.rayFile()); string(now) != rays {
		t.Errorf("a listing rewrote the file: %s", now)
	}
	r.expectCalls()
}

func TestSurvivesTheLossOfEitherFile(t *testing.T) {
	for name, damage := range map[string]func(r *rack) error{
		"/tmp wiped":       func(r *rack) error { return os.RemoveAll(r.rayDir) },
		"Ray's file empty": func(r *rack) error { return os.Truncate(r.rayFile(), 0) },
		"Ray's file torn":  func(r *rack) error { return os.Truncate(r.rayFile(), 40) },
		"Ray's file null":  func(r *rack) error { return os.WriteFile(r.rayFile(), []byte("null"), 0o644) },
		"copy lost":        func(r *rack) error { return os.RemoveAll(r.dataDir) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRack(t, "a", "b")
				expectLaunch(t, r.provider(), 1, "a")
				must(t, damage(r))
				p := r.provider()
				expectListing(t, p, "a:running head:running")
				go p.Run(t.Context())
				synctest.Wait()
				if got := r.rayState(); got["a"].State != running || got["b"].State != terminated {
					t.Errorf("Ray's file holds %v", got)
				}
			})
		})
	}
}

func TestADamagedFileWithNoCopyIsNotAnEmptyCluster(t *testing.T) {
	r := newRack(t, "a")
	must(t, os.WriteFile(r.rayFile(), []byte(`{"a": {"state": "running"}}`), 0o644))
	if _, err := r.provider().List(t.Context()); err == nil || !strings.Contains(err.Error(), r.rayFile()+" is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestWaitsForRaysLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a")
		lock := flock.New(filepath.Join(r.rayDir, "cluster-c.lock"))
		must(t, lock.Lock())
		defer lock.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.provider().List(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestANameKeepsItsAddressWhileTheResolverFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRack(t, "a")
		p := r.provider()
		expectLaunch(t, p, 1, "a")
		r.noResolver = true
		time.Sleep(2 * addressLife)
		if ip := expectListing(t, p, "a:running head:running")[0].IP; ip != "192.0.2.97" {
			t.Errorf("address = %q", ip)
		}
	})
}

func TestALaunchKeepsToTheHostsThatItNames(t *testing.T) {
	r := newRack(t, "a", "b", "c")
	p, picky := r.provider(), request(2)
	picky.Hosts = []string{"c", "unlisted"}
	_, err := p.Launch(t.Context(), picky)
	must(t, err)
	picky.ID = request(1).ID
	if _, err := p.Launch(t.Context(), picky); err == nil || !strings.Contains(err.Error(), "could serve the work") {
		t.Errorf("got %v", err)
	}
	r.expectCalls("probe c")
	expectListing(t, p, "c:running head:running")
}

func TestAWholeLaunchClaimsAllOrNone(t *testing.T) {
	r := newRack(t, "a", "b", "c")
	r.set("b", down)
	p, whole := r.provider(), request(3)
	whole.Whole = true
	_, err := p.Launch(t.Context(), whole)
	want := "3 hosts are needed together and only 2 can be had; otherwise b: no route to the host"
	problem, ok := errors.AsType[*events.Problem](err)
	if !ok || problem.Class != events.ProblemCapacity || problem.Message != want {
		t.Errorf("got %v", err)
	}
	expectListing(t, p, "head:running")
	whole.Count = 2
	_, err = p.Launch(t.Context(), whole)
	must(t, err)
	expectListing(t, p, "a:running c:running head:running")
}
