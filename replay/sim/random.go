package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// storyLength is how long work, edits and passing faults keep coming in a random run.
const storyLength = 5 * time.Minute

// Random returns the scenario that a seed fixes: a random cluster, workload, config edits and faults.
// After its story only the lasting faults stay, and the run goes on until every promise is judged.
func Random(seed uint64) *Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), Scenario: &Scenario{
		name: fmt.Sprintf("seed-%d", seed), seed: seed, start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		policy: events.DefaultPolicy(), kinds: map[string]machineKind{}, ending: whenJudged,
	}}
	g.rayInterval = pick(g, time.Second, 2*time.Second, 2*time.Second, 3*time.Second)
	g.with = g.features()
	g.cluster()
	g.addLastingFaults()
	for range 2 + g.IntN(3) {
		g.needs = append(g.needs, g.need())
	}
	entries := 6 + g.IntN(20)
	if g.with.hours {
		// Whatever still waits is planned anew at each step, for hours.
		entries /= 3
	}
	for range entries {
		next := g.entry()
		next.At = g.upTo(storyLength)
		g.story = append(g.story, next)
	}
	g.addHardCases()
	g.addCloudQuirks()
	if g.with.hours {
		// An actor that never ends keeps the daemon launching during the hours that are watched.
		g.ending = afterHours
		g.story = append(g.story, entry{At: g.upTo(storyLength), Submit: &work{
			Name: "service", Kind: events.HolderActor, Count: 1 + g.IntN(6), Resources: pick(g, g.needs...),
		}})
	}
	g.addEcho()
	g.addCostFeatures()
	slices.SortStableFunc(g.story, func(a, b entry) int { return cmp.Compare(a.At, b.At) })
	g.story = append(g.story, entry{At: span(storyLength)})
	return g.Scenario
}

type generator struct {
	*rand.Rand
	*Scenario
	with features
	// needs are the few shapes that most work has. Each further one makes every decision dearer.
	needs []events.Resources
}

// features are switched on per seed. With all of them in every run, each would mostly hide the others.
type features struct {
	// Of the cluster.
	replicas, prices, priorities, accelerators, tightLimits, longWaits, graces, differing, stock, updaters bool
	// keepsIdle is an idle timeout that outlasts the run, so that idle nodes never make room by themselves.
	keepsIdle bool
	// Of the work.
	fractions, owners, groups, requests, oddDemand bool
	// Of the story.
	limitEdits, recipeEdits, operator, endlessHolds, passingFaults, outsiders, lastingFaults, hours bool
}

func (g generator) features() features {
	with := features{
		replicas: g.oneIn(4), prices: g.oneIn(2), priorities: g.oneIn(3), accelerators: g.oneIn(4),
		tightLimits: g.oneIn(3), longWaits: g.oneIn(5), graces: g.oneIn(3), differing: g.oneIn(5), stock: g.oneIn(5),
		updaters: g.oneIn(2), keepsIdle: g.oneIn(6),
		fractions: g.oneIn(4), owners: g.oneIn(4), groups: g.oneIn(2), requests: g.oneIn(3), oddDemand: g.oneIn(6),
		limitEdits: g.oneIn(2), recipeEdits: g.oneIn(2), operator: g.oneIn(2), endlessHolds: g.oneIn(3),
		passingFaults: !g.oneIn(4), outsiders: g.oneIn(6), lastingFaults: g.oneIn(3), hours: g.oneIn(50),
	}
	if with.hours {
		with.longWaits, with.lastingFaults, with.endlessHolds = true, !g.oneIn(4), false
	}
	return with
}

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) upTo(longest time.Duration) span {
	return span(time.Duration(1+g.Int64N(longest.Milliseconds())) * time.Millisecond)
}

func amounts(cpus, gpus float64) events.Resources {
	return events.ResourcesOf(map[string]float64{events.CPU: cpus, events.GPU: gpus})
}
