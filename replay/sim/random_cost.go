package sim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// addCostFeatures switches on, in most seeds, some of the features that cut the bill. It has its own random source, so
// that a change here leaves the rest of each story as it is.
func (g generator) addCostFeatures() {
	g.Rand = rand.New(rand.NewPCG(g.seed, 3))
	for _, feature := range []struct {
		oneIn int
		add   func()
	}{
		{3, g.addConsolidation}, {4, g.addNotices}, {5, g.addForeignDrains}, {4, g.addCloudPrices}, {5, g.addCaps},
		{6, g.addAges}, {5, g.addReturns}, {5, g.addExpiries}, {6, g.addHeadroom}, {6, g.addSchedules},
		{6, g.addRemovalsWithin},
	} {
		if g.oneIn(feature.oneIn) {
			feature.add()
		}
	}
}

// sometime adds an entry anywhere in the story.
func (g generator) sometime(c entry) {
	c.At = g.upTo(storyLength)
	g.story = append(g.story, c)
}

// addTrickle adds a burst, and then a few tasks at a time that Ray spreads over its nodes.
func (g generator) addTrickle() {
	at, need := g.upTo(storyLength/5), pick(g, amounts(1, 0), amounts(1, 0), pick(g, g.needs...))
	burst := &work{Name: "burst", Count: 6 + g.IntN(20), Runs: g.upTo(time.Minute), Resources: need}
	g.story = append(g.story, entry{At: at, Submit: burst})
	for ; at < span(storyLength); at += span(10*time.Second) + g.upTo(30*time.Second) {
		g.story = append(g.story, entry{At: at, Submit: &work{
			Name: "trickle", Count: 1 + g.IntN(3), Runs: g.upTo(90 * time.Second), Resources: need,
			Strategy: pick(g, "", events.Spread),
		}})
	}
}

func (g generator) addConsolidation() {
	g.policy.Consolidate = true
	g.addTrickle()
	if g.oneIn(4) {
		g.sometime(entry{Set: map[string]scalar{"consolidate": "false"}})
	}
	if g.oneIn(12) {
		g.story = append(g.story, entry{Fault: &fault{Kind: cannotResize, lasts: true}})
	}
	for range g.IntN(3) {
		kind := pick(g, resizeFails, daemonStops, daemonStops, daemonCrashes)
		g.sometime(entry{Fault: &fault{Kind: kind, For: g.upTo(time.Minute)}})
	}
}

func (g generator) someType() string { return pick(g, "", pick(g, g.policy.Types...).Name) }

func (g generator) addNotices() {
	for range 1 + g.IntN(3) {
		notice := pick(g, span(usualNotice), g.upTo(usualNotice))
		g.sometime(entry{Fault: &fault{Kind: spotNotice, Type: g.someType(), Times: 1 + g.IntN(3), By: notice}})
	}
}

func (g generator) addForeignDrains() {
	for range 1 + g.IntN(2) {
		f := &fault{Kind: drained, Type: g.someType(), Times: 1 + g.IntN(2), By: pick(g, 0, g.upTo(3*time.Minute))}
		f.Ends = f.By > 0 && g.oneIn(2)
		g.sometime(entry{Fault: f})
	}
}

func (g generator) addCloudPrices() {
	for _, t := range g.policy.Types {
		kind := g.kinds[t.Name]
		kind.price, kind.spot = new(pick(g, 0.1, 0.4, 1, 3)), g.oneIn(2)
		g.kinds[t.Name] = kind
	}
	if g.oneIn(3) {
		denial := &fault{Kind: pricesDenied, For: g.upTo(3 * time.Minute)}
		g.story = append(g.story, entry{At: pick(g, 0, g.upTo(storyLength)), Fault: denial})
	}
}

func (g generator) someCap() map[string]scalar {
	if g.oneIn(2) {
		return map[string]scalar{"max_cost_per_hour": pick[scalar](g, "0", "1", "2.5", "8", "40")}
	}
	limits := pick[scalar](g, `{"CPU":8}`, `{"CPU":20}`, `{"CPU":64,"GPU":2}`, `{"GPU":0}`, `{"GPU":5}`)
	return map[string]scalar{"max_resources": limits}
}

func (g generator) addCaps() {
	if !g.oneIn(4) {
		g.addCloudPrices()
	}
	g.story = append(g.story, entry{Set: g.someCap()})
	if g.oneIn(2) {
		g.sometime(entry{Set: g.someCap()})
	}
}

func (g generator) addAges() {
	g.policy.MaxNodeAge = new(time.Minute + time.Duration(g.upTo(3*time.Minute)))
}

// addReturns has a type sold out for a time, so that work falls back to another.
func (g generator) addReturns() {
	g.policy.ReturnToPreferred = new(20*time.Second + time.Duration(g.upTo(2*time.Minute)))
	preferred := &g.policy.Types[g.IntN(len(g.policy.Types))]
	preferred.Priority += g.IntN(4)
	soldOut := &fault{Kind: noCapacity, Type: preferred.Name, For: g.upTo(2 * time.Minute)}
	g.story = append(g.story, entry{Fault: soldOut})
	g.addTrickle()
}

func (g generator) addExpiries() {
	g.policy.LeakExpiry = pick(g, nil, new(20*time.Second), new(2*time.Minute))
	g.policy.RequestExpiry = pick(g, nil, new(20*time.Second), new(2*time.Minute))
	for range 1 + g.IntN(3) {
		g.sometime(entry{Submit: &work{
			Name: "leftover", Kind: pick(g, events.HolderActor, events.HolderPlacementGroup), Count: 1 + g.IntN(2),
			Resources: pick(g, amounts(1, 0), pick(g, g.needs...)), JobEnds: g.upTo(time.Minute),
			App: pick(g, "", "", "", "shop"), StillUsed: g.oneIn(5),
		}})
	}
	g.sometime(entry{Request: &[]work{{Resources: amounts(1, 0), Count: 1 + g.IntN(8)}}})
}

func (g generator) someHeadroom() scalar {
	return pick[scalar](g, `[{"resources":{"CPU":1},"count":6}]`, `[{"resources":{"GPU":1}}]`,
		`[{"resources":{"CPU":4},"count":2},{"resources":{"CPU":1,"GPU":1}}]`)
}

func (g generator) addHeadroom() {
	set := map[string]scalar{"headroom": g.someHeadroom()}
	g.story = append(g.story, entry{At: pick(g, 0, g.upTo(storyLength)), Set: set})
}

// addSchedules has one or two begin during the story, which starts at midnight. Some outlast the run.
func (g generator) addSchedules() {
	for range 1 + g.IntN(2) {
		from := g.IntN(4)
		schedule := events.Schedule{From: from, To: pick(g, from+1+g.IntN(3), 12*60), Zone: "UTC"}
		for day := range time.Weekday(7) {
			schedule.Days = append(schedule.Days, day)
		}
		set := pick(g, g.limits(pick(g, g.policy.Types...)), g.limits(pick(g, g.policy.Types...)), g.someCap(),
			map[string]scalar{"headroom": g.someHeadroom()}, map[string]scalar{"consolidate": "true"})
		for _, key := range slices.Sorted(maps.Keys(set)) {
			schedule.Set = append(schedule.Set, events.Setting{Key: key, Value: string(set[key])})
		}
		g.policy.Schedules = append(g.policy.Schedules, schedule)
	}
}

func (g generator) addRemovalsWithin() {
	for range 1 + g.IntN(2) {
		g.sometime(entry{Operator: &operation{Action: "remove", Skip: g.IntN(2), Within: g.upTo(2 * time.Minute)}})
	}
}
