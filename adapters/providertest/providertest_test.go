package providertest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// flawVariable names the flaw that the reference provider is given in a child process.
const flawVariable = "PROVIDERTEST_FLAW"

type machine struct {
	events.Instance
	cluster string
}

type cloud struct {
	sync.Mutex
	machines []machine
	// shown is how many of the machines a lagging listing has; negative means all.
	shown int
}

type provider struct {
	*cloud
	cluster, flaw string
	made          map[events.UUID]bool
}

func (p *provider) visible() []machine {
	if p.shown < 0 {
		return p.machines
	}
	return p.machines[:p.shown]
}

func (p *provider) List(context.Context) (listed []events.Instance, _ error) {
	p.Lock()
	defer p.Unlock()
	for _, each := range p.visible() {
		if each.cluster == p.cluster || p.flaw == "lists every cluster" {
			listed = append(listed, each.Instance)
		}
	}
	return listed, nil
}

func (p *provider) Launch(_ context.Context, request dispatch.LaunchRequest) (granted []events.Instance, _ error) {
	p.Lock()
	defer p.Unlock()
	if request.Type != "worker" {
		return nil, errors.New("unknown type")
	}
	known := p.machines
	if p.flaw == "trusts the listing" {
		known = p.visible()
	}
	for _, each := range known {
		if each.Launch == request.ID && (p.made[request.ID] || p.flaw != "remembers only in memory") {
			granted = append(granted, each.Instance)
		}
	}
	p.made[request.ID] = true
	for len(granted) < request.Count {
		made := events.Instance{ID: fmt.Sprint("m", len(p.machines)), Type: request.Type, Role: events.RoleWorker, State: events.InstanceRunning, Launch: request.ID}
		p.machines, granted = append(p.machines, machine{made, p.cluster}), append(granted, made)
	}
	return granted, nil
}

func (p *provider) Terminate(_ context.Context, ids []string) error {
	p.Lock()
	defer p.Unlock()
	if p.flaw == "gives up at an unknown id" && slices.Contains(ids, "no-such-instance") {
		return nil
	}
	for i, each := range p.machines {
		if slices.Contains(ids, each.ID) && (each.cluster == p.cluster || p.flaw == "ends any cluster's") {
			p.machines[i].State = events.InstanceGone
		}
	}
	return nil
}

func TestReferenceProvider(t *testing.T) {
	providertest.Run(t, func(*testing.T) providertest.Fixture {
		shared := &cloud{shown: -1}
		of := func(cluster string) func() dispatch.Provider {
			return func() dispatch.Provider {
				return &provider{shared, cluster, os.Getenv(flawVariable), map[events.UUID]bool{}}
			}
		}
		return providertest.Fixture{New: of("ours"), Other: of("theirs"), Type: "worker", Timeout: 50 * time.Millisecond, Lag: func() func() {
			shared.shown = len(shared.machines)
			return func() { shared.shown = -1 }
		}}
	})
}

func TestEachFlawFailsItsCase(t *testing.T) {
	for flaw, failing := range map[string]string{
		"lists every cluster":       "another_cluster",
		"ends any cluster's":        "another_cluster",
		"trusts the listing":        "a_lagging_listing",
		"remembers only in memory":  "a_repeat_by_a_later_process",
		"gives up at an unknown id": "an_unknown_id",
	} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestReferenceProvider$")
		child.Env = append(os.Environ(), flawVariable+"="+flaw)
		if output, _ := child.CombinedOutput(); !strings.Contains(string(output), "FAIL: TestReferenceProvider/"+failing) {
			t.Errorf("a provider that %s passed %s:\n%s", flaw, failing, output)
		}
	}
}
