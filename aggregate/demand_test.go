package aggregate_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

func TestDemandsStaySortedThroughBatchesOfChanges(t *testing.T) {
	dice, state, counts := rand.New(rand.NewPCG(1, 1)), aggregate.New(), map[events.DemandKey]int{}
	some := func() events.Demand {
		needs := events.ResourcesOf(map[string]float64{"CPU": float64(1 + dice.IntN(80))})
		return events.Demand{Kind: events.DemandTasks, Count: 1 + dice.IntN(9), Shape: events.Shape{Resources: needs}}
	}
	for range 200 {
		change := &events.DemandChanged{}
		for range dice.IntN(40) {
			key := some().Key()
			change.Gone = append(change.Gone, key)
			delete(counts, key)
		}
		for range dice.IntN(30) {
			demand := some()
			change.Set, counts[demand.Key()] = append(change.Set, demand), demand.Count
		}
		state.Apply(change)
		same := func(w *aggregate.Waiting, key events.DemandKey) bool {
			return w.Key == key && w.Demand.Count == counts[key]
		}
		if !slices.EqualFunc(state.Demands(), slices.Sorted(maps.Keys(counts)), same) {
			t.Fatalf("after %+v the state does not have %v", change, counts)
		}
	}
}
