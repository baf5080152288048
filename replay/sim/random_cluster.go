package sim

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/events"
)

func (g generator) cluster() {
	policy := &g.policy
	policy.Cluster, policy.Provider, policy.MaxWorkers = g.name, Provider, 10+g.IntN(10)
	policy.IdleTimeout = pick(g, 0, 10*time.Second, time.Minute)
	policy.UpscalingSpeed, policy.MaxLaunchBatch = pick(g, events.One, 100*events.One), pick(g, 2, 100)
	policy.CheckLiveness, policy.ListInterval = !g.oneIn(20), pick(g, 5*time.Second, 10*time.Second)
	if g.with.tightLimits {
		policy.MaxWorkers = 2 + g.IntN(5)
	}
	if !g.with.longWaits {
		policy.StartTimeout, policy.BackoffMax = 3*time.Minute, time.Minute
	} else if g.oneIn(3) {
		policy.IdleTimeout = events.DefaultPolicy().IdleTimeout
	}
	if g.with.keepsIdle {
		policy.IdleTimeout = 24 * time.Hour
	}
	if g.with.updaters {
		policy.Updaters, policy.NoRestart, policy.MaxConcurrentUpdates = true, g.oneIn(5), pick(g, 1, 3, 100, 100)
	}
	if g.with.graces {
		policy.OutdatedGrace = pick(g, nil, new(time.Duration(0)), new(time.Minute))
		policy.OverLimitGrace = pick(g, nil, new(time.Duration(0)), new(time.Minute))
	}
	unreserved := policy.MaxWorkers
	for i := range 1 + g.IntN(4) {
		t := g.nodeType(fmt.Sprintf("type%d", i))
		if t.MinWorkers > unreserved {
			t.MinWorkers = 0
		}
		unreserved -= t.MinWorkers
		g.kinds[t.Name] = g.kind(&t)
		policy.Types = append(policy.Types, t)
	}
}

func (g generator) nodeType(name string) events.NodeType {
	t := events.NodeType{
		Name: name, Resources: pick(g, amounts(4, 0), amounts(4, 0), amounts(16, 0), amounts(8, 2)),
		Labels: events.Labels{"zone": pick(g, "a", "b"), "kind": name}, Subnets: pick(g, nil, []string{"a", "b"}),
	}
	switch {
	case g.with.accelerators && g.oneIn(2):
		t.Resources = amounts(8, 0).With(pick(g, "TPU", "neuron_cores"), 4*events.One)
	case g.with.fractions && g.oneIn(2):
		t.Resources = amounts(8, pick(g, 1.0, 2, 4))
	}
	if g.with.replicas && !g.oneIn(3) {
		t.Hosts = pick(g, 2, 2, 4)
	}
	hosts := max(1, t.Hosts)
	t.MinWorkers, t.MaxWorkers = pick(g, 0, 0, 0, 1, 2)*hosts, roundUp(4+g.IntN(10), hosts)
	if g.with.tightLimits {
		t.MaxWorkers = max(t.MinWorkers, (1+g.IntN(3))*hosts)
	}
	if g.with.priorities {
		t.Priority = g.IntN(3)
	}
	if g.with.prices && !g.oneIn(8) {
		t.PricePerHour = events.AmountOf(pick(g, 0, 0.1, 0.4, 1, 3, 32))
		t.Free = t.PricePerHour == 0
	}
	return t
}

// kind makes the machines of a type. It may take the type's resources away, for the daemon to learn.
func (g generator) kind(t *events.NodeType) machineKind {
	hosts := max(1, t.Hosts)
	kind := machineKind{
		running: roundUp(pick(g, 0, 0, 2), hosts),
		boot:    time.Duration(g.upTo(40 * time.Second)), setup: time.Duration(g.upTo(20 * time.Second)),
	}
	var shows difference
	if g.with.differing {
		cpus := t.Resources.Get(events.CPU).Float()
		shows = pick(g, difference{}, difference{},
			difference{Resources: map[string]float64{events.CPU: pick(g, cpus/2, cpus-1, 2*cpus)}},
			difference{Resources: map[string]float64{events.GPU: pick(g, 0.0, 0, 1)}},
			difference{Labels: events.Labels{"zone": pick(g, "", "a", "b")}},
			difference{Labels: events.Labels{"disk": "ssd"}})
	}
	kind.resources, kind.labels = shows.from(t)
	if g.with.differing && g.oneIn(5) {
		t.Resources = nil
	}
	if g.with.stock && !g.oneIn(3) {
		kind.stock, kind.ignoresWhole = new(kind.running+g.IntN(3*hosts+1)), g.oneIn(2)
	}
	return kind
}

// addLastingFaults breaks some types for good, from the start or from some time on.
func (g generator) addLastingFaults() {
	if !g.with.lastingFaults {
		return
	}
	kinds := []string{noCapacity, unschedulable, slowBoot, diesAfterJoining, preemptedAfterJoining}
	if g.with.updaters {
		kinds = append(kinds, setupHangs, setupFails)
	}
	certain := g.IntN(len(g.policy.Types))
	for i, t := range g.policy.Types {
		if i != certain && !g.oneIn(3) {
			continue
		}
		f := &fault{Kind: pick(g, kinds...), Type: t.Name, lasts: true}
		switch f.Kind {
		case slowBoot:
			f.By = span(100 * time.Hour)
		case diesAfterJoining, preemptedAfterJoining:
			f.By = g.upTo(3 * time.Minute)
		}
		g.story = append(g.story, entry{At: pick(g, 0, g.upTo(storyLength)), Fault: f})
	}
}

// addCloudQuirks adds what must stop no type: one bad subnet, calls that are refused for their size, and
// stopped workers.
func (g generator) addCloudQuirks() {
	for _, t := range g.policy.Types {
		kind := g.kinds[t.Name]
		kind.isQuota = kind.stock != nil && g.oneIn(2)
		if g.oneIn(6) {
			kind.largestCall = pick(g, 1, 3) * max(1, t.Hosts)
		}
		kind.stopped = pick(g, 0, 0, 3)
		g.kinds[t.Name] = kind
		if len(t.Subnets) > 1 && g.oneIn(3) {
			f := &fault{Kind: pick(g, refused, takenBack, noCapacity), Type: t.Name, Subnet: pick(g, t.Subnets...)}
			f.lasts = true
			g.story = append(g.story, entry{At: pick(g, 0, g.upTo(storyLength)), Fault: f})
		}
	}
}
