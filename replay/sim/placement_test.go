package sim

import (
	"fmt"
	"slices"
	"testing"
)

func (w *world) tasksByNode() (counts []int) {
	for _, l := range w.ray.lives {
		counts = append(counts, len(l.tasks))
	}
	return counts
}

func TestRayHalfFillsNodesOrSpreads(t *testing.T) {
	for submit, want := range map[string][]int{
		`"count": 4`: {2, 2, 0, 0}, `"count": 8`: {2, 2, 2, 2}, `"count": 10`: {3, 3, 2, 2},
		`"count": 20`:                                       {4, 4, 4, 4},
		`"count": 5, "strategy": "SPREAD"`:                  {2, 1, 1, 1},
		`"count": 3, "strategy": "SPREAD", "kind": "actor"`: {1, 1, 1, 0},
	} {
		w := bare(t, `"resources": {"CPU": 4}, "running": 4`, `"submit": {"resources": {"CPU": 1}, `+submit+`}`)
		if got := w.tasksByNode(); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", submit, got, want)
		}
	}
}

func TestThePickIsAmongTheBestFifth(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 1000}, "running": 19`, `"submit": {"resources": {"CPU": 1}, "count": 100}`)
	if got := w.tasksByNode(); slices.Index(got, 0) != 4 || slices.Max(got[4:]) > 0 {
		t.Errorf("of twenty nodes with the head, the first four must get all the work, got %v", got)
	}
}

func TestWorkWithoutGPUsFillsOtherNodesFirst(t *testing.T) {
	for count, want := range map[int][]int{4: {0, 4}, 5: {1, 4}} {
		w := worldOf(t, fmt.Sprintf(`{"node_types": {"a": {"resources": {"CPU": 4, "GPU": 1}, "running": 1},
			"b": {"resources": {"CPU": 4}, "running": 1}},
			"story": [{"submit": {"resources": {"CPU": 1}, "count": %d}}]}`, count))
		if got := w.tasksByNode(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
