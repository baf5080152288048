package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Random returns the scenario that a seed fixes: a random cluster, workload, config edits and faults.
// After the last of them, all feasible work must run and the cluster must come to min_workers.
func Random(seed uint64) *Scenario {
	const chaos = 8 * time.Minute
	g := generator{rand.New(rand.NewPCG(seed, 0)), &Scenario{
		name: fmt.Sprintf("seed-%d", seed), seed: seed, start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		policy: events.DefaultPolicy(), kinds: map[string]machineKind{}, rayInterval: time.Second, settle: 2 * time.Hour,
	}}
	restore := g.cluster()
	for range 10 + g.IntN(30) {
		next := g.chapter()
		next.At = g.upTo(chaos)
		g.story = append(g.story, next)
	}
	slices.SortStableFunc(g.story, func(a, b chapter) int { return cmp.Compare(a.At, b.At) })
	g.story = append(g.story, chapter{At: span(chaos), Set: restore, Finish: lasting, Request: &[]work{}})
	return g.Scenario
}

// lasting names the work that runs until the story ends.
const lasting = "lasting"

type generator struct {
	*rand.Rand
	*Scenario
}

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) upTo(longest time.Duration) span {
	return span(time.Duration(1+g.Int64N(longest.Milliseconds())) * time.Millisecond)
}

func amounts(cpus, gpus float64) events.Resources {
	return events.ResourcesOf(map[string]float64{events.CPU: cpus, events.GPU: gpus})
}

// cluster makes the policy, and returns the settings that undo every later edit of its limits.
func (g generator) cluster() map[string]scalar {
	policy := &g.policy
	policy.Cluster, policy.Provider, policy.Updaters, policy.MaxWorkers = g.name, Provider, g.IntN(2) == 0, 10+g.IntN(10)
	policy.IdleTimeout, policy.StartTimeout, policy.BackoffMax = pick(g, 0, 10*time.Second, time.Minute), 3*time.Minute, time.Minute
	policy.UpscalingSpeed, policy.MaxLaunchBatch = pick(g, events.One, 100*events.One), pick(g, 2, 100)
	if g.IntN(3) == 0 {
		policy.OutdatedGrace = new(time.Minute)
	}
	restore := map[string]scalar{"max_workers": scalar(fmt.Sprint(policy.MaxWorkers))}
	for i, resources := range []events.Resources{amounts(4, 0), amounts(16, 0), amounts(8, 2)}[:1+g.IntN(3)] {
		t := events.NodeType{
			Name: fmt.Sprintf("type%d", i), Resources: resources, Labels: events.Labels{"zone": pick(g, "a", "b")},
			MinWorkers: pick(g, 0, 0, 1, 2), MaxWorkers: 4 + g.IntN(10), Priority: g.IntN(2), Subnets: pick(g, nil, []string{"a", "b"}),
		}
		policy.Types = append(policy.Types, t)
		g.kinds[t.Name] = machineKind{
			resources: resources, labels: t.Labels, running: pick(g, 0, 0, 2),
			boot: time.Duration(g.upTo(40 * time.Second)), setup: time.Duration(g.upTo(20 * time.Second)),
		}
		restore["node_types."+t.Name+".max_workers"] = scalar(fmt.Sprint(t.MaxWorkers))
	}
	return restore
}

func (g generator) chapter() chapter {
	nodeType := pick(g, g.policy.Types...).Name
	switch roll := g.IntN(20); {
	case roll < 6:
		return chapter{Submit: g.work()}
	case roll < 15:
		return chapter{Fault: g.fault(nodeType)}
	case roll < 16:
		return chapter{Request: &[]work{{Resources: amounts(pick(g, 1.0, 3), 0), Count: 1 + g.IntN(12)}}}
	case roll < 17:
		return chapter{Operator: &operation{Action: pick(g, "pin", "remove", "pause"), Force: g.IntN(2) == 0, For: g.upTo(2 * time.Minute)}}
	}
	return pick(g,
		chapter{Set: map[string]scalar{"max_workers": scalar(fmt.Sprint(6 + g.IntN(4)))}},
		chapter{Set: map[string]scalar{"node_types." + nodeType + ".max_workers": scalar(fmt.Sprint(2 + g.IntN(3)))}},
		chapter{EditNodeConfig: nodeType}, chapter{EditCommands: nodeType}, chapter{BreakConfig: "half written"})
}

func (g generator) work() *work {
	w := &work{Name: "tasks", Count: 1 + g.IntN(20), Runs: g.upTo(40 * time.Second), Resources: amounts(pick(g, 0.5, 1, 2, 4, 12, 100), pick(g, 0, 0, 0, 0.5, 1))}
	switch g.IntN(8) {
	case 0:
		w.Name, w.Kind, w.Runs, w.Count = lasting, events.HolderActor, 0, 1+g.IntN(3)
	case 1:
		w.Name, w.Kind, w.Runs, w.Count, w.Resources = lasting, pick(g, events.HolderObjects, events.HolderDriver), 0, 1, nil
	case 2, 3:
		w.Name, w.Kind, w.Count, w.Resources = "group", events.HolderPlacementGroup, 1+g.IntN(4), amounts(1, 0)
		w.Strategy = pick(g, events.Pack, events.Spread, events.StrictPack, events.StrictSpread)
	case 4:
		w.Selector = map[string]string{"zone": pick(g, "a", "!a")}
	}
	return w
}

func (g generator) fault(nodeType string) *fault {
	f := &fault{Kind: pick(g, slices.Concat(waitingFaults, suddenFaults, []string{daemonCrashes, crashesOnAppend, lostReply})...), By: g.upTo(20 * time.Second), Grant: 1}
	switch f.Kind {
	case listingFails, listingLags, throttled, terminateFails, rayDown, diskFull, daemonCrashes:
		f.For = g.upTo(90 * time.Second)
	case staleDemand:
		f.For, f.By = g.upTo(3*time.Minute), g.upTo(time.Second)
	case clockJumps:
		f.By = g.upTo(48*time.Hour) - span(24*time.Hour)
	case crashesOnAppend:
		f.Times = 1 + g.IntN(6)
	default:
		f.Times, f.Type = 1+g.IntN(4), pick(g, "", nodeType)
	}
	return f
}
