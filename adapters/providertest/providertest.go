// Package providertest is the contract test of [dispatch.Provider]. Every provider, in this module
// or outside it, passes it with one call:
//
//	func TestContract(t *testing.T) {
//		providertest.Run(t, func(t *testing.T) providertest.Fixture { ... })
//	}
package providertest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Fixture is a cluster with no workers yet and room for four. It may have a head.
type Fixture struct {
	// New builds a provider for the cluster, as a restarted daemon would. It is called several times,
	// and an earlier provider is not used again once a later one exists.
	New func() dispatch.Provider
	// Other builds a provider for another cluster, with room for one worker of Type, in the same
	// account, namespace or machine. Nil skips the case that needs it.
	Other func() dispatch.Provider
	// Type and Subnet go into every request.
	Type, Subnet string
	// UnknownID is a well-formed id that no instance has. It defaults to "no-such-instance".
	UnknownID string
	// Lag freezes the backend's listings until catchUp is called. List may fail meanwhile. Nil skips the case that
	// needs it.
	Lag func() (catchUp func())
	// Timeout bounds each call and each wait for a listing. It defaults to a minute.
	Timeout time.Duration
}

// Run checks the contract, one case after another. Each case gets a fixture of its own from setUp,
// whose cleanups must end whatever the case leaves running.
func Run(t *testing.T, setUp func(t *testing.T) Fixture) {
	t.Helper()
	for _, each := range cases {
		t.Run(each.name, func(t *testing.T) { each.check(newCluster(t, setUp(t))) })
	}
}

var cases = []struct {
	name  string
	check func(*cluster)
}{
	{"launched instances are listed with their launch", launchAndList},
	{"a repeat returns the first call's instances", repeat},
	{"a repeat by a later process does too", repeatAfterRestart},
	{"a repeat of a call that never arrived launches", repeatOfNothing},
	{"concurrent launches share no instance", concurrentLaunches},
	{"terminate ends only what it names, and can be repeated", terminate},
	{"an unknown id is a success and shields no other", terminateUnknown},
	{"a launch after a termination is a new tenure", relaunch},
	{"another cluster is neither listed nor touched", otherCluster},
	{"a lagging listing doubles and leaks nothing", laggingListing},
	{"an unknown type is an error", unknownType},
	{"an ended context never gives a partial listing", endedContext},
}

func launchAndList(c *cluster) {
	c.expectWorkers()
	first := c.launch(c.request(2))
	second := c.launch(c.request(1))
	c.expectWorkers(first, second)
	c.restart()
	c.expectWorkers(first, second)
}

func repeat(c *cluster) {
	request := c.request(2)
	first := c.launch(request)
	c.expectRepeat(request, first)
	c.expectWorkers(first)
	c.expectRepeat(request, first)
	c.expectNoOthers(first)
}

func repeatAfterRestart(c *cluster) {
	request := c.request(2)
	first := c.launch(request)
	c.restart()
	c.expectRepeat(request, first)
	c.expectNoOthers(first)
}

func repeatOfNothing(c *cluster) {
	earlier := c.launch(c.request(1))
	request := c.request(2)
	request.Repeat = true
	c.expectNoOthers(earlier, c.launch(request))
}

func concurrentLaunches(c *cluster) {
	requests := []dispatch.LaunchRequest{c.request(1), c.request(2), c.request(1)}
	grants, errs := make([][]events.Instance, len(requests)), make([]error, len(requests))
	var calls sync.WaitGroup
	for i, request := range requests {
		calls.Go(func() { grants[i], errs[i] = c.provider.Launch(c.context(), request) })
	}
	calls.Wait()
	for i, request := range requests {
		c.checkGrant(request, grants[i], errs[i])
	}
	c.expectWorkers(grants...)
}

func terminate(c *cluster) {
	granted := c.launch(c.request(3))
	c.expectWorkers(granted)
	doomed, kept := granted[:2], granted[2:]
	c.terminate(ids(doomed)...)
	c.terminate(doomed[0].ID)
	c.expectWorkers(kept)
	c.restart()
	c.terminate(ids(doomed)...)
	c.expectNoOthers(kept)
}

func terminateUnknown(c *cluster) {
	granted := c.launch(c.request(2))
	c.expectWorkers(granted)
	c.terminate()
	c.terminate(c.UnknownID)
	c.expectWorkers(granted)
	c.terminate(c.UnknownID, granted[0].ID)
	c.expectWorkers(granted[1:])
}

func relaunch(c *cluster) {
	first := c.launch(c.request(1))
	c.expectWorkers(first)
	c.terminate(first[0].ID)
	c.expectWorkers()
	c.expectWorkers(c.launch(c.request(1)))
}

func otherCluster(c *cluster) {
	if c.Other == nil {
		c.t.Skip("the fixture has no other cluster")
	}
	other := &cluster{Fixture: c.Fixture, t: c.t, provider: c.Other()}
	theirs := other.launch(other.request(1))
	ours := c.launch(c.request(1))
	other.expectWorkers(theirs)
	c.expectWorkers(ours)
	if slices.Contains(ids(c.list()), theirs[0].ID) {
		c.t.Errorf("List shows %s, which is another cluster's", theirs[0].ID)
	}
	c.terminate(theirs[0].ID, ours[0].ID)
	c.expectWorkers()
	other.expectWorkers(theirs)
}

func laggingListing(c *cluster) {
	if c.Lag == nil {
		c.t.Skip("the fixture's listings cannot lag")
	}
	catchUp := sync.OnceFunc(c.Lag())
	defer catchUp()
	request := c.request(2)
	granted := c.launch(request)
	c.restart()
	// A provider that cannot tell yet may fail here, since the loop calls again. It may not guess.
	request.Repeat = true
	again, err := c.provider.Launch(c.context(), request)
	if err == nil && !slices.Equal(ids(again), ids(granted)) {
		c.t.Fatalf("a repeat during the lag gave %v, and the first call %v", ids(again), ids(granted))
	}
	err = c.provider.Terminate(c.context(), []string{granted[0].ID})
	catchUp()
	if err != nil {
		c.terminate(granted[0].ID)
	}
	c.expectNoOthers(granted[1:])
}

func unknownType(c *cluster) {
	request := c.request(1)
	request.Type = "no-such-type"
	if granted, err := c.provider.Launch(c.context(), request); err == nil {
		c.t.Fatalf("Launch of an unknown type gave %v and no error", ids(granted))
	}
	c.expectNoOthers()
}

func endedContext(c *cluster) {
	granted := c.launch(c.request(1))
	c.expectWorkers(granted)
	ctx, cancel := context.WithCancel(c.t.Context())
	cancel()
	if listed, err := c.provider.List(ctx); err == nil && !slices.Contains(ids(listed), granted[0].ID) {
		c.t.Errorf("List gave no error and left out %s", granted[0].ID)
	}
}
