package packing

import (
	"math/rand/v2"
	"testing"

	"github.com/tidelog/tidelog/events"
)

// Each host takes one copy of {TPU: 4}, and each slice one of the head resource, so the fewest slices are known.
func TestNoMoreSlicesThanTheWorkNeeds(t *testing.T) {
	need := func(amounts map[string]float64) events.Need {
		return events.Demand{Shape: events.Shape{Resources: events.ResourcesOf(amounts)}}.Need(0)
	}
	const head = "TPU-v4-32-head"
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 1))
		hosts, least, slots := 2+dice.IntN(3), dice.IntN(2), 1+dice.IntN(6)
		chips, heads, both := dice.IntN(10), dice.IntN(3), dice.IntN(3)
		problem := Problem{
			Slots: slots, Types: []Type{{Hosts: hosts, Slice: true, Price: 1, Min: least * hosts, Room: 100 * hosts}},
			Offers: []Offer{{
				Resources: events.ResourcesOf(map[string]float64{"TPU": 4, head: 1}),
				Labels:    []events.Labels{nil}, Most: events.Unlimited,
			}},
		}
		for i, work := range []Work{
			{Need: need(map[string]float64{"TPU": 4}), Count: chips},
			{Need: need(map[string]float64{head: 1}), Count: heads},
			{Need: need(map[string]float64{"TPU": 4, head: 1}), Count: both},
		} {
			work.Kind, work.Group = Bundle+Kind(dice.IntN(2)), i
			problem.Works = append(problem.Works, work)
		}
		result, bought, leads := Solve(problem), 0, 0
		for _, cohort := range result.New {
			bought += cohort.Nodes
			for _, load := range cohort.Loads {
				if load.Work > 0 {
					leads += cohort.Nodes * load.Count
				}
			}
		}
		fewest := max(least, heads+both, (chips+both+hosts-1)/hosts)
		unserved := result.Unserved[0] + result.Unserved[1] + result.Unserved[2]
		switch {
		case bought%hosts != 0 || bought > slots*hosts || leads > bought/hosts:
			t.Errorf("seed %d: %d hosts with %d leads, in %d slices of %d", seed, bought, leads, slots, hosts)
		case fewest <= slots && (unserved > 0 || bought != fewest*hosts):
			t.Errorf("seed %d: %d slices leave %d unserved, where %d do: %+v", seed, bought/hosts, unserved, fewest, result.New)
		}
	}
}
