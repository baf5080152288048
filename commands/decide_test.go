package commands_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/events/eventstest"
)

type amounts = map[string]float64

func policyOf(types ...events.NodeType) events.Policy {
	policy := events.DefaultPolicy()
	policy.UpscalingSpeed, policy.IdleTimeout, policy.Types = 1000*events.One, time.Minute, types
	return policy
}

func limited(most int, policy events.Policy) events.Policy {
	policy.MaxWorkers = most
	return policy
}

func nodeType(name string, resources amounts) events.NodeType {
	return events.NodeType{Name: name, Resources: events.ResourcesOf(resources), MaxWorkers: 100}
}

func with(t events.NodeType, change func(*events.NodeType)) events.NodeType {
	change(&t)
	return t
}

func TestPlans(t *testing.T) {
	small, large, gpu := nodeType("small", amounts{"CPU": 4}), nodeType("large", amounts{"CPU": 64}), nodeType("gpu", amounts{"CPU": 8, "GPU": 2})
	idle := func(id string, seconds int) string {
		return fmt.Sprintf(`{"id": %q, "type": "small", "state": "running", "total": {"CPU": 4}, "available": {"CPU": 4}, "idle_seconds": %d}`, id, seconds)
	}
	for _, test := range []struct {
		name      string
		policy    events.Policy
		snapshot  string
		launch    map[string]int
		terminate string
	}{
		{"small nodes where they cost less", policyOf(large, small), `"demands": [{"resources": {"CPU": 1}, "count": 28}]`, map[string]int{"small": 7}, ""},
		{"tenths add up exactly", policyOf(small), `"demands": [{"resources": {"CPU": 0.1}, "count": 40}]`, map[string]int{"small": 1}, ""},
		{"zero GPUs is no GPU work", policyOf(gpu, large), `"demands": [{"resources": {"CPU": 1, "GPU": 0}, "count": 8}]`, map[string]int{"large": 1}, ""},
		{"no task spans two GPUs", policyOf(gpu), `"demands": [{"resources": {"GPU": 0.6}, "count": 3}]`, map[string]int{"gpu": 2}, ""},
		{"nor the remainders of two", policyOf(gpu), `"demands": [{"resources": {"GPU": 0.6}, "count": 1}],
			"nodes": [{"id": "g", "type": "gpu", "state": "running", "total": {"GPU": 2}, "available": {"GPU": 0.8}}]`, map[string]int{"gpu": 1}, ""},
		{"fractions of different sizes are packed to single GPUs", policyOf(gpu),
			`"demands": [{"resources": {"GPU": 0.6}, "count": 2}, {"resources": {"GPU": 0.5}, "count": 1}]`, map[string]int{"gpu": 2}, ""},
		{"a replica is launched whole", policyOf(with(small, func(t *events.NodeType) { t.Hosts = 4 })),
			`"demands": [{"resources": {"CPU": 1}, "count": 1}]`, map[string]int{"small": 4}, ""},
		{"and removed whole or not at all", policyOf(with(small, func(t *events.NodeType) { t.Hosts = 2 })),
			`"nodes": [` + idle("a", 99) + "," + idle("b", 1) + "," + idle("c", 99) + "," + idle("d", 99) + `]`, map[string]int{}, "c:idle d:idle"},
		{"a host that has never joined is tried", policyOf(with(nodeType("small", nil), func(t *events.NodeType) { t.Pool = []string{"x", "y"} })),
			`"nodes": [` + idle("a", 1) + `], "demands": [{"resources": {"GPU": 1}, "count": 1}]`, map[string]int{"small": 1}, ""},
		{"plain work buys no larger GPU node at the limit", limited(2, policyOf(nodeType("big", amounts{"CPU": 96, "GPU": 8}), gpu, small)),
			`"demands": [{"resources": {"GPU": 1}, "count": 1}, {"resources": {"CPU": 1}, "count": 500}]`, map[string]int{"gpu": 1, "small": 1}, ""},
		{"an idle node makes room at the limit", limited(1, policyOf(gpu, small)),
			`"nodes": [` + idle("a", 1) + `], "demands": [{"resources": {"GPU": 1}, "count": 1}]`, map[string]int{"gpu": 1}, "a:replaced"},
		{"a GPU node once nothing else is left", policyOf(gpu, with(small, func(t *events.NodeType) { t.MaxWorkers = 1 })),
			`"demands": [{"resources": {"CPU": 4}, "count": 3}]`, map[string]int{"small": 1, "gpu": 1}, ""},
		{"priority beats price", policyOf(with(large, func(t *events.NodeType) { t.Priority = 1 }), small), `"demands": [{"resources": {"CPU": 1}, "count": 1}]`, map[string]int{"large": 1}, ""},
		{"prices beat weights", policyOf(with(large, func(t *events.NodeType) { t.PricePerHour = 1 }), with(small, func(t *events.NodeType) { t.PricePerHour = 2 })),
			`"demands": [{"resources": {"CPU": 1}, "count": 1}]`, map[string]int{"large": 1}, ""},
		{"a selector picks the labelled type", policyOf(with(large, func(t *events.NodeType) { t.Labels = events.Labels{"market": "spot"} }), small),
			`"demands": [{"resources": {"CPU": 1}, "count": 1, "label_selector": {"market": "spot"}}]`, map[string]int{"large": 1}, ""},
		{"a group is all or nothing", policyOf(small), `"placement_groups": [{"strategy": "PACK", "bundles": [{"CPU": 4}, {"TPU": 1}]}]`, map[string]int{}, ""},
		{"STRICT_PACK needs one node for the sum", policyOf(large, small), `"placement_groups": [{"strategy": "STRICT_PACK", "bundles": [{"CPU": 4}, {"CPU": 1}]}]`, map[string]int{"large": 1}, ""},
		{"STRICT_SPREAD needs a node for each", policyOf(small), `"placement_groups": [{"strategy": "STRICT_SPREAD", "bundles": [{"CPU": 1}, {"CPU": 1}, {"CPU": 2}]}]`, map[string]int{"small": 3}, ""},
		{"as much of a request as is possible", policyOf(small), `"requested": [{"resources": {"CPU": 1}, "count": 401}]`, map[string]int{"small": 100}, ""},
		{"Ray Serve's limit of replicas to a node", policyOf(small), `"demands": [{"resources": {"CPU": 1, "node:__internal_implicit_resource_app": 0.5}, "count": 4}]`, map[string]int{"small": 2}, ""},
		{"an expired node takes waiting work", policyOf(small), `"nodes": [` + idle("a", 99) + `], "demands": [{"resources": {"CPU": 1}, "count": 4}]`, map[string]int{}, ""},
		{"the most recently used stays for min_workers", policyOf(with(small, func(t *events.NodeType) { t.MinWorkers = 1 })),
			`"nodes": [` + idle("a", 300) + "," + idle("b", 100) + "," + idle("c", 200) + `]`, map[string]int{}, "a:idle c:idle"},
		{"a type's own idle timeout", policyOf(with(small, func(t *events.NodeType) { t.IdleTimeout = new(10 * time.Second) })),
			`"nodes": [` + idle("a", 10) + "," + idle("b", 11) + `]`, map[string]int{}, "b:idle"},
	} {
		t.Run(test.name, func(t *testing.T) {
			snapshot, err := commands.ReadSnapshot(test.policy, "snapshot", strings.NewReader("{"+test.snapshot+"}"))
			if err != nil {
				t.Fatal(err)
			}
			plan := snapshot.Plan()
			var terminated []string
			for _, each := range plan.Terminate {
				terminated = append(terminated, each.Node+":"+string(each.Reason))
			}
			if !maps.Equal(plan.Launch, test.launch) || strings.Join(terminated, " ") != test.terminate {
				t.Errorf("launches %v and terminates %v", plan.Launch, terminated)
			}
		})
	}
}

func startJournal(policy events.Policy) *commands.Journal {
	journal := commands.NewJournal(commands.JournalOptions{})
	journal.Begin(time.Time{}, 0)
	journal.Note(&events.ConfigChanged{Policy: policy})
	journal.Note(&events.ViewSeen{View: events.ViewRay})
	journal.Note(&events.ViewSeen{View: events.ViewProvider})
	return journal
}

func TestOnlyWhatNoTypeCanEverHoldIsReportedInfeasible(t *testing.T) {
	journal := startJournal(policyOf(with(nodeType("capped", amounts{"CPU": 4}), func(t *events.NodeType) { t.MaxWorkers = 0 })))
	for _, need := range []amounts{{"CPU": 4}, {"CPU": 5}, {"CPU": 1, "memory": 1 << 30}, {"CPU_group_" + strings.Repeat("a", 36): 1}, {"node:10.0.0.9": 1}} {
		journal.Note(&events.DemandChanged{Set: []events.Demand{{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: events.ResourcesOf(need)}}}})
	}
	journal.Decide()
	if got := fmt.Sprint(journal.State().Cluster().Infeasible); got != "[{CPU: 5}]" {
		t.Errorf("got %s", got)
	}
}

func TestAnObserverWithNoConfigCallsNothingImpossible(t *testing.T) {
	policy := policyOf()
	policy.ReadOnly = true
	journal := startJournal(policy)
	journal.Note(&events.DemandChanged{Set: []events.Demand{{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: events.ResourcesOf(amounts{"CPU": 1})}}}})
	journal.Decide()
	if got := journal.State().Demands()[0].Verdict.Reason; got != events.WaitReadOnly {
		t.Errorf("got %s", got)
	}
}

// The nodes of a tight plan must be seen to suffice while they start, or the next step would add more.
func TestAPlanIsNotAddedToWhileItsNodesStart(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		journal := startJournal(policyOf(nodeType("a", amounts{"CPU": 8, "memory": 64}), nodeType("b", amounts{"CPU": 36, "memory": 72}), nodeType("c", amounts{"CPU": 16, "memory": 64, "GPU": 2})))
		journal.State().Policy().UpscalingSpeed = 1e6 * events.One
		for range 2 + dice.IntN(5) {
			need := events.ResourcesOf(amounts{"CPU": float64(1 + dice.IntN(7)), "memory": float64(dice.IntN(30)), "GPU": float64(dice.IntN(5) / 4)})
			kind := []events.DemandKind{events.DemandTasks, events.DemandRequest}[dice.IntN(4)/3]
			journal.Note(&events.DemandChanged{Set: []events.Demand{{Kind: kind, Count: 1 + dice.IntN(30), Shape: events.Shape{Resources: need}}}})
		}
		journal.Decide()
		planned := len(journal.State().Nodes())
		journal.Decide()
		journal.Decide()
		if now := len(journal.State().Nodes()); planned == 0 || now != planned {
			t.Errorf("seed %d: %d nodes became %d", seed, planned, now)
		}
	}
}

func TestAnyFactsGiveEveryNodeAndDemandAVerdict(t *testing.T) {
	for seed := range uint64(100) {
		dice := rand.New(rand.NewPCG(seed, 0))
		policy := policyOf(nodeType("a", amounts{"CPU": 2}), with(nodeType("b", amounts{"CPU": 4, "GPU": 2}), func(t *events.NodeType) { t.Hosts = 2 }), nodeType("c", nil))
		policy.Updaters, policy.MaxWorkers = seed%2 == 0, 8
		journal := startJournal(policy)
		for step := range 60 {
			journal.Begin(time.Time{}, time.Duration(step)*20*time.Second)
			for range 5 {
				event := eventstest.Any(dice)
				if _, isConfig := event.(*events.ConfigChanged); !isConfig && events.KindOf(event).Class == events.ClassFact {
					journal.Note(event)
				}
			}
			journal.Note(&events.ViewSeen{View: events.ViewRay})
			journal.Note(&events.ViewSeen{View: events.ViewProvider})
			journal.Decide()
			if _, err := journal.Seal(); err != nil {
				t.Fatal(err)
			}
			for _, node := range journal.State().Nodes() {
				if node.Verdict.Reasons == 0 && !node.Phase.Leaving() {
					t.Fatalf("seed %d, step %d: %s is %s with no reason", seed, step, node.Name(), node.Phase)
				}
			}
			for _, waiting := range journal.State().Demands() {
				if waiting.Verdict.Reason == "" {
					t.Fatalf("seed %d, step %d: %s has no reason", seed, step, waiting.Key)
				}
			}
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(`{"nodes": [{"id": "n", "type": "a", "state": "running", "total": {"CPU": 2}, "idle_seconds": 99}], "requested": [{"resources": {"GPU": 0.6}, "count": 3}],
		"demands": [{"resources": {"CPU": 1e30}, "count": 2000000000, "label_selector": {"a": "!in(b)"}}], "placement_groups": [{"strategy": "STRICT_PACK", "bundles": [{}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		snapshot, err := commands.ReadSnapshot(policyOf(nodeType("a", amounts{"CPU": 2, "GPU": 2})), "snapshot", strings.NewReader(text))
		if err != nil && !strings.HasPrefix(err.Error(), "snapshot") {
			t.Errorf("the error does not name the file: %v", err)
		}
		if err == nil && snapshot.Plan().Launch["a"] > 100 {
			t.Error("the plan is above max_workers")
		}
	})
}
