package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// entry returns a random entry that the seed's features allow.
func (g generator) entry() entry {
	for {
		t := pick(g, g.policy.Types...)
		switch roll := g.IntN(24); {
		case roll < 7:
			return entry{Submit: g.work()}
		case roll < 15 && g.with.passingFaults:
			return entry{Fault: g.fault(t.Name)}
		case roll == 15 && g.with.outsiders:
			return entry{Fault: &fault{Kind: pick(g, wrongRay, rival, strangerJoins), For: g.upTo(90 * time.Second)}}
		case roll == 16 && g.with.requests:
			request := work{Resources: amounts(pick(g, 1.0, 3), 0), Count: 1 + g.IntN(pick(g, 3, 12))}
			return entry{Request: &[]work{request}}
		case (roll == 17 || roll == 18) && g.with.operator:
			return entry{Operator: g.operation()}
		case (roll == 19 || roll == 20) && g.with.limitEdits:
			return entry{Set: g.limits(t)}
		case (roll == 21 || roll == 22) && g.with.recipeEdits:
			return pick(g, entry{EditNodeConfig: t.Name}, entry{EditNodeConfig: t.Name},
				entry{EditCommands: t.Name}, entry{EditCommands: t.Name}, entry{BreakConfig: "half written"})
		}
	}
}

// addHardCases adds, to some stories, sequences that chance alone would seldom give.
func (g generator) addHardCases() {
	at := g.upTo(storyLength / 3)
	if g.with.fractions && g.oneIn(2) {
		// The GPUs' free fractions add up to room for the later actor, but no single GPU has enough.
		first := &work{Name: "actors", Kind: events.HolderActor, Count: pick(g, 2, 4), Resources: amounts(0, 0.6)}
		later := &work{Name: "actors", Kind: events.HolderActor, Resources: amounts(0, pick(g, 0.5, 0.75))}
		g.story = append(g.story, entry{At: at, Submit: first}, entry{At: at + span(storyLength/2), Submit: later})
	}
	if g.with.keepsIdle && g.oneIn(2) {
		// Nodes of the other types take all places, and are idle when work comes that only one type can hold.
		only := pick(g, g.policy.Types...).Name
		burst := &work{
			Name: "tasks", Count: 2 * g.policy.MaxWorkers, Runs: span(20 * time.Second), Resources: amounts(4, 0),
		}
		later := &work{Name: "tasks", Runs: span(time.Second), Resources: amounts(1, 0)}
		burst.Selector, later.Selector = map[string]string{"kind": "!" + only}, map[string]string{"kind": only}
		limit := entry{At: at, Set: map[string]scalar{"max_workers": pick[scalar](g, "2", "4")}}
		g.story = append(g.story, limit,
			entry{At: at, Submit: burst}, entry{At: at + span(storyLength/2), Submit: later})
	}
	if g.with.groups && g.oneIn(4) {
		group := &work{
			Name: "group", Kind: events.HolderPlacementGroup, Strategy: events.StrictSpread,
			Count: 2 + g.IntN(2), Resources: amounts(1, 0),
		}
		loss := &fault{Kind: pick(g, preempted, rayletDies)}
		g.story = append(g.story, entry{At: at, Submit: group}, entry{At: at + span(storyLength/2), Fault: loss})
	}
}

// limits edits the cluster's limit, or a type's minimum and limit together, so that the two never cross.
func (g generator) limits(t events.NodeType) map[string]scalar {
	if g.oneIn(3) {
		return map[string]scalar{"max_workers": scalar(fmt.Sprint(1 + g.IntN(g.policy.MaxWorkers+2)))}
	}
	hosts := max(1, t.Hosts)
	least := pick(g, t.MinWorkers, g.IntN(4)*hosts)
	most := max(least, pick(g, t.MaxWorkers, g.IntN(5)*hosts))
	return map[string]scalar{
		"node_types." + t.Name + ".min_workers": scalar(fmt.Sprint(least)),
		"node_types." + t.Name + ".max_workers": scalar(fmt.Sprint(most)),
	}
}

func (g generator) operation() *operation {
	o := &operation{Action: pick(g, "pin", "pin", "remove", "remove", "pause", "pause", "unpin", "resume")}
	switch o.Action {
	case "pin":
		o.Skip = g.IntN(3)
	case "unpin":
		o.Kept = "pinned"
	case "remove":
		o.Skip, o.Force = g.IntN(3), g.oneIn(2)
	case "pause":
		o.Only = pick(g, "", "", "launches", "removals")
	}
	if (o.Action == "pin" || o.Action == "pause") && (!g.with.endlessHolds || g.oneIn(2)) {
		o.For = g.upTo(2 * time.Minute)
	}
	return o
}

// need is mostly what some type has, and now and then what none does.
func (g generator) need() events.Resources {
	switch {
	case g.with.fractions && !g.oneIn(3):
		return amounts(pick(g, 0, 0.5), pick(g, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75, 1))
	case g.with.accelerators && g.oneIn(3):
		return amounts(1, 0).With(pick(g, "TPU", "neuron_cores"), pick(g, events.One, 4*events.One))
	}
	return amounts(pick(g, 0.5, 1, 1, 2, 2, 4, 4, 12, 100), pick(g, 0, 0, 0, 0, 0, 0.5, 1))
}

func (g generator) work() *work {
	w := &work{Name: "tasks", Count: 1 + g.IntN(12), Runs: g.upTo(40 * time.Second), Resources: pick(g, g.needs...)}
	switch roll := g.IntN(12); {
	case roll < 2:
		w.Name, w.Kind, w.Runs, w.Count = "actors", events.HolderActor, 0, 1+g.IntN(3)
	case roll == 2:
		w.Name, w.Kind = "resident", pick(g, events.HolderObjects, events.HolderDriver)
		w.Runs, w.Count, w.Resources = 0, 1, nil
	case (roll == 3 || roll == 4) && g.with.groups:
		w.Name, w.Kind, w.Count = "group", events.HolderPlacementGroup, 1+g.IntN(4)
		w.Strategy = pick(g, events.Pack, events.Spread, events.StrictPack, events.StrictSpread)
		w.Resources, w.Runs = pick(g, amounts(1, 0), w.Resources), pick(g, 0, w.Runs)
	case roll == 5:
		w.Selector = pick(g, map[string]string{"zone": "a"}, map[string]string{"zone": "!a"})
	case roll == 6 && g.with.differing:
		w.Selector = map[string]string{"disk": pick(g, "ssd", "!ssd")}
	case (roll == 7 || roll == 8) && g.with.owners:
		w.Name, w.Count, w.Resources = "owners", 1+g.IntN(3), amounts(pick(g, 1.0, 4), 0)
		w.Owns = pick(g, &work{Kind: events.HolderActor, Resources: amounts(1, 0)}, &work{Kind: events.HolderObjects})
		w.Owns.Runs = pick(g, 0, g.upTo(3*time.Minute))
	case roll >= 9 && g.with.oddDemand:
		g.makeOdd(w)
	}
	return w
}

// inGroup is a resource of a placement group that does not exist.
var inGroup = "CPU_group_" + strings.Repeat("ab", 18)

// makeOdd turns work into some that Ray shows wrongly, or that no launch can help.
func (g generator) makeOdd(w *work) {
	switch g.IntN(3) {
	case 0:
		w.Name, w.Selector, w.HideSelector = "hidden", map[string]string{"zone": pick(g, "a", "b")}, true
	case 1:
		address := fmt.Sprintf("node:10.0.0.%d", 3+g.IntN(3))
		w.Name, w.Resources = "pinned", amounts(2, 0).With(address, events.One/1000)
	default:
		w.Name, w.Resources = "inside", events.Resources{}.With(inGroup, events.One)
	}
}

func (g generator) fault(nodeType string) *fault {
	kinds := slices.Concat(armedFaults, suddenFaults, []string{daemonCrashes, crashesOnAppend, lostReply, diskFull})
	kinds = slices.DeleteFunc(kinds, func(kind string) bool {
		return kind == wrongRay || kind == rival || kind == strangerJoins || kind == gated
	})
	f := &fault{Kind: pick(g, kinds...)}
	switch f.Kind {
	case listingFails, throttled, terminateFails, rayDown, diskFull, daemonCrashes, ownersUnknown:
		f.For = g.upTo(90 * time.Second)
	case listingLags:
		f.For, f.By = g.upTo(90*time.Second), g.upTo(20*time.Second)
	case staleDemand:
		f.For, f.By = g.upTo(3*time.Minute), g.upTo(time.Second)
	case clockJumps:
		f.By = g.upTo(48*time.Hour) - span(24*time.Hour)
	case crashesOnAppend:
		f.Times, f.By = 1+g.IntN(6), g.upTo(20*time.Second)
	case headRestarts:
	default:
		f.Times, f.Type = 1+g.IntN(4), pick(g, "", nodeType)
	}
	switch f.Kind {
	case shortGrant:
		f.Grant = 1
	case slowBoot:
		// Some join just as their start deadline comes.
		f.By = g.upTo(pick(g, 20*time.Second, 4*time.Minute))
	case diesAfterJoining, preemptedAfterJoining:
		f.By = g.upTo(time.Minute)
	}
	return f
}
