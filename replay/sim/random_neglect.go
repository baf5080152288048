package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Neglected returns the scenario that a seed fixes in a second family: a random cluster in which people leave things
// behind, and faults stay until someone mends them. After its story an operator acts on the findings, and on nothing
// else. It needs [Options.Findings].
func Neglected(seed uint64) *Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), Scenario: &Scenario{
		name: fmt.Sprintf("neglected-%d", seed), seed: seed, start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		policy: events.DefaultPolicy(), kinds: map[string]machineKind{}, rayInterval: 5 * time.Second,
	}}
	g.ending = pick(g, whenCured, whenCured, whenCured, whenWithdrawn)
	g.with = g.features()
	g.with.tightLimits, g.with.lastingFaults, g.with.endlessHolds = g.oneIn(2), false, true
	g.cluster()
	g.policy.ListInterval = 10 * time.Second
	for range 2 {
		g.needs = append(g.needs, g.need())
	}
	add := func(next entry) {
		next.At = g.upTo(storyLength)
		g.story = append(g.story, next)
	}
	for range g.IntN(6) {
		add(g.entry())
	}
	for i := range 1 + g.IntN(6) {
		for _, next := range g.neglect(i) {
			add(next)
		}
	}
	slices.SortStableFunc(g.story, func(a, b entry) int { return cmp.Compare(a.At, b.At) })
	g.story = append(g.story, entry{At: span(storyLength)})
	return g.Scenario
}

// neglect returns one thing that lasts until a person ends it. Its number makes its names its own.
func (g generator) neglect(number int) []entry {
	t, name := pick(g, g.policy.Types...), fmt.Sprint("thing", number)
	// Most work is of a size that some type holds.
	whole := g.kinds[t.Name].resources
	lasting := &work{
		Name: name, Kind: events.HolderActor, Job: fmt.Sprint("job", number), Count: 1 + g.IntN(3),
		Resources: pick(g, amounts(1, 0), amounts(2, 0), whole, whole, pick(g, g.needs...)),
	}
	switch roll := g.IntN(16); {
	case roll < 4:
		return g.leftovers(lasting)
	case roll < 6:
		lasting.App, lasting.JobEnds = fmt.Sprint("app", number), g.upTo(time.Minute)
	case roll < 8:
		lasting.Runs = pick(g, 0, g.upTo(time.Minute))
	case roll < 10:
		lasting.Kind, lasting.Count = events.HolderPlacementGroup, pick(g, 2, 3, t.MaxWorkers+1, g.policy.MaxWorkers+1)
		lasting.Strategy = pick(g, events.Pack, events.Spread, events.StrictSpread)
	case roll == 10:
		return []entry{{Request: &[]work{{Resources: pick(g, amounts(1, 0), whole), Count: 1 + g.IntN(6)}}}}
	case roll == 11:
		return []entry{{Operator: &operation{Action: "pin", Skip: g.IntN(2)}}, {Operator: &operation{Action: "pin"}}}
	case roll == 12:
		return []entry{{Operator: &operation{Action: "pause", Only: pick(g, "", "launches", "removals")}}}
	default:
		return []entry{{Fault: g.lastingFault(t.Name)}, {Submit: lasting}}
	}
	return []entry{{Submit: lasting}}
}

// leftovers returns what one job leaves behind: named actors, unnamed ones and groups.
func (g generator) leftovers(model *work) (story []entry) {
	for i := range pick(g, 1, 1, 2) {
		left := *model
		left.Name, left.JobEnds = fmt.Sprint(model.Name, "-", i), g.upTo(3*time.Minute)
		switch g.IntN(4) {
		case 0:
			left.Namespace, left.Count = pick(g, "prod", "it's \"ours\""), 1
		case 1:
			left.Count = 1
		case 2:
			left.Kind, left.Strategy = events.HolderPlacementGroup, pick(g, events.Pack, events.StrictSpread)
		}
		story = append(story, entry{Submit: &left})
	}
	return story
}

func (g generator) lastingFault(nodeType string) *fault {
	if g.oneIn(5) {
		return &fault{Kind: pick(g, slices.Concat(blindingFaults, stickingFaults)...), lasts: true}
	}
	kinds := []string{noCapacity, unschedulable, slowBoot, slowBoot, diesAfterJoining, preemptedAfterJoining}
	if g.with.updaters {
		kinds = append(kinds, setupHangs, setupFails)
	}
	f := &fault{Kind: pick(g, kinds...), Type: nodeType, lasts: true}
	switch f.Kind {
	case slowBoot:
		f.By = g.upTo(3 * g.policy.StartTimeout)
	case diesAfterJoining, preemptedAfterJoining:
		f.By = g.upTo(3 * time.Minute)
	}
	return f
}
