package providertest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// cluster drives one fixture, and fails the test as soon as the provider breaks its contract.
type cluster struct {
	Fixture
	t        *testing.T
	provider dispatch.Provider
}

func newCluster(t *testing.T, fixture Fixture) *cluster {
	fixture.UnknownID = cmp.Or(fixture.UnknownID, "no-such-instance")
	fixture.Timeout = cmp.Or(fixture.Timeout, time.Minute)
	return &cluster{Fixture: fixture, t: t, provider: fixture.New()}
}

func (c *cluster) restart() { c.provider = c.New() }

func (c *cluster) context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), c.Timeout)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *cluster) request(count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: c.Type, Count: count, Subnet: c.Subnet}
}

func (c *cluster) launch(request dispatch.LaunchRequest) []events.Instance {
	c.t.Helper()
	granted, err := c.provider.Launch(c.context(), request)
	c.checkGrant(request, granted, err)
	return granted
}

// checkGrant asks for the full count, because the fixture has room for it.
func (c *cluster) checkGrant(request dispatch.LaunchRequest, granted []events.Instance, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("Launch(%+v): %v", request, err)
	}
	if len(granted) != request.Count || len(slices.Compact(ids(granted))) != request.Count {
		c.t.Fatalf("Launch of %d gave %v", request.Count, ids(granted))
	}
	for _, each := range granted {
		if each.ID == "" || each.Type != request.Type || each.Launch != request.ID || !liveWorker(each) {
			c.t.Fatalf("Launch gave %+v, want a pending or running worker of type %q and launch %s",
				each, request.Type, request.ID)
		}
	}
}

func (c *cluster) expectRepeat(request dispatch.LaunchRequest, first []events.Instance) {
	c.t.Helper()
	request.Repeat = true
	if again := c.launch(request); !slices.Equal(ids(again), ids(first)) {
		c.t.Fatalf("a repeat gave %v, and the first call %v", ids(again), ids(first))
	}
}

func (c *cluster) terminate(instanceIDs ...string) {
	c.t.Helper()
	if err := c.provider.Terminate(c.context(), instanceIDs); err != nil {
		c.t.Fatalf("Terminate(%v): %v", instanceIDs, err)
	}
}

func (c *cluster) list() []events.Instance {
	c.t.Helper()
	listed, err := c.provider.List(c.context())
	if err != nil {
		c.t.Fatalf("List: %v", err)
	}
	if len(slices.Compact(ids(listed))) != len(listed) {
		c.t.Fatalf("List names an instance twice: %v", ids(listed))
	}
	return listed
}

// expectWorkers waits until the live workers of a listing are exactly those granted.
func (c *cluster) expectWorkers(grants ...[]events.Instance) {
	c.t.Helper()
	want := describe(slices.Concat(grants...))
	for deadline := time.Now().Add(c.Timeout); ; time.Sleep(20 * time.Millisecond) {
		workers := slices.DeleteFunc(slices.Clone(c.list()), func(each events.Instance) bool {
			return !liveWorker(each)
		})
		got := describe(workers)
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("List has the live workers\n\t%q, want\n\t%q", got, want)
		}
	}
}

// expectNoOthers also launches a marker. A listing that shows the marker has caught up with every
// earlier call, so it cannot match merely because it lags behind a wrong launch or termination.
func (c *cluster) expectNoOthers(grants ...[]events.Instance) {
	c.t.Helper()
	c.expectWorkers(append(grants, c.launch(c.request(1)))...)
}

func liveWorker(instance events.Instance) bool {
	live := instance.State == events.InstancePending || instance.State == events.InstanceRunning
	return instance.Role == events.RoleWorker && live
}

func describe(instances []events.Instance) []string {
	return sorted(instances, func(each events.Instance) string {
		return fmt.Sprintf("%s of type %s and launch %s", each.ID, each.Type, each.Launch)
	})
}

func ids(instances []events.Instance) []string {
	return sorted(instances, func(each events.Instance) string { return each.ID })
}

func sorted(instances []events.Instance, text func(events.Instance) string) []string {
	result := make([]string, len(instances))
	for i, each := range instances {
		result[i] = text(each)
	}
	slices.Sort(result)
	return result
}
