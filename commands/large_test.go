package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

func TestAVerdictDoesNotRepeatALongSelector(t *testing.T) {
	cpu := events.ResourcesOf(amounts{"CPU": 1})
	journal := startJournal(policyOf(events.NodeType{Name: "worker", MaxWorkers: 1, Resources: cpu}))
	shape := events.Shape{Resources: cpu, Selectors: []events.Selector{{events.ParseTerm("zone", strings.Repeat("x", 200<<10))}}}
	demand := events.Demand{Kind: events.DemandTasks, Count: 1, Shape: shape}
	journal.Note(&events.DemandChanged{Set: []events.Demand{demand}})
	journal.Decide()
	if detail := journal.State().Demand(demand.Key()).Verdict.Types[0].Detail; detail == "" || len(detail) > 1100 {
		t.Errorf("the detail has %d bytes", len(detail))
	}
}

func countOf[T events.Event](decision commands.Decision) (count int) {
	for _, event := range decision.Events {
		if _, ok := event.(T); ok {
			count++
		}
	}
	return count
}

func unlimited(t *events.NodeType) { t.MaxWorkers = events.Unlimited }

func TestNodesBoughtForManyShapesAreNotBoughtAgain(t *testing.T) {
	const gib = 1 << 30
	policy := policyOf(with(nodeType("small", amounts{"CPU": 8, "memory": 32 * gib}), unlimited),
		with(nodeType("roomy", amounts{"CPU": 16, "memory": 128 * gib}), unlimited))
	policy.SettleWindow, policy.MaxConcurrentLaunches, policy.UpscalingSpeed = 0, events.Unlimited, 9000*events.One
	journal, dice := startJournal(policy), rand.New(rand.NewPCG(1, 1))
	var demands []events.Demand
	for i := range 1600 {
		shape := events.Shape{Resources: events.ResourcesOf(amounts{"CPU": float64(1 + dice.IntN(6)), "memory": float64(dice.IntN(24 * gib))})}
		demands = append(demands, events.Demand{Kind: events.DemandTasks, Count: 1 + dice.IntN(2), Shape: shape})
		if i%3 == 0 {
			demands[i] = events.Demand{Kind: events.DemandGroup, Count: 1, Group: fmt.Sprint(i), Strategy: events.StrictSpread, Bundles: []events.Shape{shape, shape}}
		}
	}
	journal.Note(&events.DemandChanged{Set: demands})
	if countOf[*events.Launch](journal.Decide()) == 0 {
		t.Fatal("nothing is launched")
	}
	for _, gone := range demands[:6] {
		if launches := countOf[*events.Launch](journal.Decide()); launches > 0 {
			t.Fatalf("%d more launches follow", launches)
		}
		journal.Note(&events.DemandChanged{Gone: []events.DemandKey{gone.Key()}})
	}
	for _, waiting := range journal.State().Demands() {
		if waiting.Verdict.Reason != events.WaitNodesOnTheWay {
			t.Errorf("%s waits as %s", waiting.Key, waiting.Verdict.Reason)
		}
	}
}

func idleCluster(nodes int) *commands.Journal {
	journal := startJournal(policyOf(with(nodeType("small", amounts{"CPU": 4}), unlimited)))
	for i := range nodes {
		id, name := events.NodeID(i+1), fmt.Sprint("n", i)
		journal.Note(&events.InstanceSeen{Node: id, Instance: events.Instance{ID: name, Type: "small", State: events.InstanceRunning}})
		journal.Note(&events.RayJoined{Node: id, Life: events.Life{RayID: name, Total: events.ResourcesOf(amounts{"CPU": 4, name: 1})}})
		journal.Note(&events.Heartbeat{Node: id, Activity: events.Idle, IdleFor: time.Hour})
	}
	return journal
}

func TestTheDrainsUnderWayAreAShareOfALargeCluster(t *testing.T) {
	for nodes, want := range map[int]int{1000: 64, 3000: 120} {
		journal := idleCluster(nodes)
		if first, second := countOf[*events.Drain](journal.Decide()), countOf[*events.Drain](journal.Decide()); first != want || second != 0 {
			t.Errorf("of %d nodes, %d are drained and then %d more, want %d in all", nodes, first, second, want)
		}
	}
}

func TestAmongManyOnlyWhatNoNodeCouldHoldIsInfeasible(t *testing.T) {
	journal := idleCluster(300)
	var demands []events.Demand
	for i := range 400 {
		own := events.ResourcesOf(amounts{fmt.Sprint("n", i): 1})
		demands = append(demands, events.Demand{Kind: events.DemandTasks, Count: 2, Shape: events.Shape{Resources: own}})
	}
	journal.Note(&events.DemandChanged{Set: demands})
	journal.Decide()
	infeasible := map[events.DemandKey]bool{}
	for _, key := range journal.State().Cluster().Infeasible {
		infeasible[key] = true
	}
	for i, demand := range demands {
		if infeasible[demand.Key()] != (i >= 300) {
			t.Errorf("%s: infeasible is %t", demand.Key(), infeasible[demand.Key()])
		}
	}
}

func TestARayletThatJoinsBeforeItsGrantIsNotCountedTwice(t *testing.T) {
	four := events.ResourcesOf(amounts{"CPU": 4})
	// One that names no type has been started by hand, and does make a worker spare.
	for nodeType, want := range map[string]int{"small": 0, "": 1} {
		journal := idleCluster(2)
		journal.Note(&events.DemandChanged{Set: []events.Demand{{Kind: events.DemandRequest, Count: 3, Shape: events.Shape{Resources: four}}}})
		if launches := countOf[*events.Launch](journal.Decide()); launches != 1 {
			t.Fatalf("%d launches", launches)
		}
		if _, err := journal.Seal(); err != nil {
			t.Fatal(err)
		}
		journal.Begin(time.Time{}, time.Second)
		journal.Note(&events.RayJoined{Node: 4, Life: events.Life{RayID: "early", InstanceID: "pod", Type: nodeType, Total: four}})
		journal.Decide()
		unused := 0
		for _, node := range journal.State().Nodes()[:3] {
			if !node.Verdict.Reasons.Has(events.KeepRequestedResources) {
				unused++
			}
		}
		if unused != want {
			t.Errorf("beside a raylet of type %q, %d workers are not kept for the request", nodeType, unused)
		}
	}
}
