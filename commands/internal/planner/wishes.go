package planner

import (
	"slices"

	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// solve plans with as much of the wishes (Ray Data's echo and the reserve) as takes no place under a limit from waiting
// work. The echo would otherwise come first, as part of request_resources, and a pipeline could keep its own GPU stage
// from getting a node.
func solve(in Input) *planner {
	whole := pack(in, nil)
	if len(in.Queue.Wishes) == 0 || whole.crowdedOut() == 0 {
		return whole
	}
	least := pack(in, whole.cutWishes(events.Unlimited)).crowdedOut()
	best := whole
	for cut := 1; best.crowdedOut() > least; cut = min(2*cut, events.Unlimited) {
		best = pack(in, whole.cutWishes(cut))
	}
	return best
}

// cutWishes counts, by work, the copies to leave out: the wishes that are unserved, and up to so many more of each.
func (p *planner) cutWishes(more int) []int {
	leftOut := make([]int, len(p.Unserved))
	for _, w := range p.Queue.Wishes {
		leftOut[w] = min(p.Queue.Works[w].Count, p.Unserved[w]+more)
	}
	return leftOut
}

// crowdedOut counts the copies of waiting work whose place a wish may have taken: those that are unserved and, if there
// is a reserve, those on a new accelerator node that no accelerator work needs.
func (p *planner) crowdedOut() (copies int) {
	for _, left := range p.withoutWishes(p.Unserved) {
		copies += left
	}
	accelerated := func(load packing.Load) bool { return p.Queue.Works[load.Work].Resources.Accelerators() > 0 }
	for i := 0; len(p.Queue.Wishes) > len(p.Queue.Echoes) && i < len(p.New); i++ {
		cohort := p.New[i]
		if !p.Types[cohort.Type].Spared(p.Fleet) || slices.ContainsFunc(cohort.Loads, accelerated) {
			continue
		}
		for _, load := range cohort.Loads {
			if !slices.Contains(p.Queue.Wishes, load.Work) {
				copies += load.Count * cohort.Nodes
			}
		}
	}
	return copies
}

// withoutWishes returns some counts by work, with those of wishes at zero.
func (p *planner) withoutWishes(counts []int) []int {
	counts = slices.Clone(counts)
	for _, w := range p.Queue.Wishes {
		counts[w] = 0
	}
	return counts
}
