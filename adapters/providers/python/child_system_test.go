//go:build system

package python_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func isolatedWithRay(t *testing.T) bool {
	testbed.Need(t, "ray")
	return testbed.Isolate(t)
}

func TestContractThroughAnExternalProvider(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		s := newShed(t)
		restarting := func(cluster string) func() dispatch.Provider {
			end := func() {}
			return func() (provider dispatch.Provider) {
				end()
				provider, end = s.provider(s.parse(s.config(cluster, "Shed", "")), 0)
				return provider
			}
		}
		lag := func() func() {
			s.write("lag", "")
			return func() { check(t, os.Remove(s.path("lag"))) }
		}
		return providertest.Fixture{Type: "small", New: restarting("ours"), Other: restarting("theirs"), Lag: lag}
	})
}

func problemOf(t *testing.T, err error) events.Problem {
	t.Helper()
	problem, ok := errors.AsType[*events.Problem](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	return *problem
}

func TestAHungOrCrashedChildIsReplaced(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s := newShed(t)
	const patience = 4 * time.Second
	provider, end := s.provider(s.parse(s.config("c", "Shed", "")), patience)
	awaitNodes := func(want int) {
		t.Helper()
		testbed.Wait(t, "a listing", func() bool {
			listed, err := provider.List(t.Context())
			if err == nil && len(listed) != want {
				t.Fatalf("%d are listed, want %d", len(listed), want)
			}
			return err == nil
		})
	}
	failedListing := func(parts ...string) {
		t.Helper()
		_, err := provider.List(t.Context())
		mustHave(t, problemOf(t, err).Error(), parts...)
	}

	mend := s.fault("build", "the cloud is down")
	testbed.Wait(t, "the constructor", func() bool {
		_, err := provider.List(t.Context())
		return strings.Contains(fmt.Sprint(err), "building the provider: the cloud is down")
	})
	mend()
	awaitNodes(1)

	mend = s.fault("list", "hang")
	failedListing(`did not answer "nodes" within 4s, and was replaced`)
	mend()
	awaitNodes(1)

	first := s.child()
	mend = s.fault("list", "exit")
	failedListing("SystemExit: giving up")
	mend()

	// A creation that holds the provider's lock is not cut off for the listing that waits for it.
	mend = s.fault("created", "hang")
	request := launchOf("small", 2)
	launched := make(chan error)
	go func() { _, err := provider.Launch(t.Context(), request); launched <- err }()
	s.awaitCalls("fault created", 1)
	stalled, cancel := context.WithTimeout(t.Context(), patience*3/2)
	defer cancel()
	if _, err := provider.List(stalled); !errors.Is(err, context.DeadlineExceeded) || s.child() != first {
		t.Errorf("the listing gave %v", err)
	}

	// But a frozen child is, and what it had made is not made again.
	check(t, syscall.Kill(first, syscall.SIGSTOP))
	check(t, <-launched)
	mend()
	awaitNodes(3)
	request.Repeat = true
	granted, err := provider.Launch(t.Context(), request)
	if err != nil || len(granted) != 2 {
		t.Fatalf("the repeat gave %v, %v", granted, err)
	}
	s.expectCalls("create", 2)

	// One node's getters stop no listing.
	s.fault("tags-"+granted[0].ID, "404")
	s.fault("address-"+granted[1].ID, "hang")
	check(t, syscall.Kill(s.child(), syscall.SIGKILL))
	awaitNodes(3)
	check(t, provider.Terminate(t.Context(), []string{granted[0].ID, granted[1].ID}))
	awaitNodes(1)

	end()
	testbed.Wait(t, "the child's end", func() bool { return syscall.Kill(s.child(), 0) != nil })
	s.expectCalls("tear down", 0)
	s.expectCalls("build False", 0)
	mustHave(t, s.read("data-c/python/output.log"), "logging in with key-of-the-shed", "Traceback")
	if info, err := os.Stat(s.path("data-c/python/output.log")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the output is %v, %v", info, err)
	}
}

func TestABatchingProviderGetsRaysOrderOfCalls(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s := newShed(t)
	flags := "disable_node_updaters: true\n  disable_launch_config_check: true\n  foreground_node_launch: true"
	provider, _ := s.provider(s.parse(s.config("c", "Batch", flags)), 0)

	mend := s.fault("unsafe", "")
	_, err := provider.Launch(t.Context(), launchOf("small", 1))
	if problem := problemOf(t, err); problem.Class != events.ProblemThrottled {
		t.Errorf("a launch that is not safe gave %+v", problem)
	}
	mend()

	var launches sync.WaitGroup
	var small []events.Instance
	launches.Go(func() { small, _ = provider.Launch(t.Context(), launchOf("small", 7)) })
	launches.Go(func() { _, _ = provider.Launch(t.Context(), launchOf("large", 1)) })
	launches.Wait()
	if len(small) != 7 {
		t.Fatalf("the launch gave %v", small)
	}
	check(t, provider.Terminate(t.Context(), []string{small[0].ID, small[1].ID}))
	mustHave(t, s.read("calls"), "list\nsafe\nsubmit [('large', 1), ('small', 7)] 0\n", "list\nsafe\nsubmit [('large', 1), ('small', 5)] 2\n")
	s.expectCalls("submit", 3)
}

func TestEditsReachTheChildUnlessItsClassWouldNotLoad(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s := newShed(t)
	daemon := s.startDaemon(s.config("c", "Shed", "size: 1"))
	s.awaitCalls("build", 1)
	s.write("cluster.yaml", s.config("c", "Shed", "size: 2"))
	s.awaitCalls("build", 2)
	child := s.child()

	path := s.write("cluster.yaml", strings.Replace(s.read("cluster.yaml"), "tidelog: {", "tidelog: {python: /no/python, ", 1))
	testbed.Wait(t, "the refusal", func() bool {
		return strings.Contains(testbed.Tidelog(t, "status", "--from", daemon.Options.DataDir), "/no/python cannot be run")
	})
	_, err := testbed.Try(t, "run", path, "--detach", "--data-dir", daemon.Options.DataDir)
	mustHave(t, fmt.Sprint(err), "/no/python cannot be run")
	if daemon.Exited() || syscall.Kill(child, 0) != nil {
		t.Error("the daemon or its child has ended")
	}
}

func TestAClassThatCannotBeImportedIsExplained(t *testing.T) {
	if !isolatedWithRay(t) {
		return
	}
	s := newShed(t)
	withoutRay := s.write("bare", "#!/bin/sh\nexec "+testbed.Python(t)+" -S \"$@\"\n")
	check(t, os.Chmod(withoutRay, 0o700))
	good := s.config("c", "Shed", "")
	setting := func(python string) string {
		return strings.Replace(good, "tidelog: {", "tidelog: {python: "+python+", ", 1)
	}
	for text, parts := range map[string][]string{
		strings.Replace(good, "shed.Shed", "barn.Shed", 1): {"/python", "cannot import barn.Shed", "No module named 'barn'", "PYTHONPATH"},
		s.config("c", "Barn", ""):                          {"AttributeError", "correct provider.module"},
		strings.Replace(good, "external", "hetzner", 1):    {"Unsupported node provider", "correct provider.type"},
		setting(withoutRay):                                {withoutRay, "No module named 'ray'", "provider.tidelog.python"},
		setting("/bin/false"):                              {"/bin/false", "exit status 1", "Python 3.9"},
	} {
		config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{})
		check(t, err)
		mustHave(t, fmt.Sprint(python.Check(t.Context(), config, "cluster.yaml")), parts...)
	}
	check(t, python.Check(t.Context(), s.parse(good), "cluster.yaml"))
	s.expectCalls("build", 0)
}
