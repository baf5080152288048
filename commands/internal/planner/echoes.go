package planner

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// solve plans with as much of Ray Data's echo as takes no place under a limit from work that really waits. As part of
// request_resources it would come first, and a pipeline could keep its own GPU stage from getting a node.
func solve(in Input) *planner {
	whole := pack(in, nil)
	if len(in.Queue.Echoes) == 0 || whole.unservedBesidesEchoes() == 0 {
		return whole
	}
	least := pack(in, whole.cutEchoes(events.Unlimited)).unservedBesidesEchoes()
	best := whole
	for cut := 1; best.unservedBesidesEchoes() > least; cut = min(2*cut, events.Unlimited) {
		best = pack(in, whole.cutEchoes(cut))
	}
	return best
}

// cutEchoes counts, by work, the copies to leave out: the echoes that are unserved, and up to so many more of each.
func (p *planner) cutEchoes(more int) []int {
	leftOut := make([]int, len(p.Unserved))
	for _, w := range p.Queue.Echoes {
		leftOut[w] = min(p.Queue.Works[w].Count, p.Unserved[w]+more)
	}
	return leftOut
}

func (p *planner) unservedBesidesEchoes() (copies int) {
	for _, left := range p.withoutEchoes(p.Unserved) {
		copies += left
	}
	return copies
}

// withoutEchoes returns some counts by work, with those of echoes at zero.
func (p *planner) withoutEchoes(counts []int) []int {
	counts = slices.Clone(counts)
	for _, w := range p.Queue.Echoes {
		counts[w] = 0
	}
	return counts
}
