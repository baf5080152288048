package bynode_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/bynode"
)

func TestATableIsAMap(t *testing.T) {
	table, plain, dice := bynode.New[int](), map[events.NodeID]*int{}, rand.New(rand.NewPCG(1, 1))
	for i := range 20_000 {
		switch id := events.NodeID(dice.IntN(40) << dice.IntN(12)); dice.IntN(4) {
		case 0:
			plain[id] = table.Add(id)
			if *plain[id] != 0 {
				t.Fatalf("step %d gives node %d an old value", i, id)
			}
			*plain[id] = i
			if i%100 == 0 {
				clear(plain)
				table.Clear()
			}
		case 1:
			delete(plain, id)
			table.Delete(id)
		default:
			if table.Get(id) != plain[id] || (i%50 == 0 && len(slices.Collect(table.Values)) != len(plain)) {
				t.Fatalf("they differ at step %d, for node %d", i, id)
			}
		}
	}
}
