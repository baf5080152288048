package demand

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// Reserve reports whether it is room that tidelog plans for by itself. Ray does not report it, and it gets no verdict.
func (d *Demand) Reserve() bool {
	return d.Demand.Kind == events.DemandHeadroom || d.Demand.Kind == events.DemandDisplaced
}

// withReserve returns what waits, the headroom, and the work that is about to lose its node, sorted by key.
func withReserve(f *fleet.Fleet) []*aggregate.Waiting {
	var reserve []*aggregate.Waiting
	byKey := map[events.DemandKey]*aggregate.Waiting{}
	add := func(kind events.DemandKind, resources events.Resources, count int) {
		demand := events.Demand{Kind: kind, Shape: events.Shape{Resources: resources}}
		if len(resources) == 0 || count <= 0 {
			return
		}
		key := demand.Key()
		if byKey[key] == nil {
			byKey[key] = &aggregate.Waiting{Key: key, Demand: demand, Since: f.Now}
			reserve = append(reserve, byKey[key])
		}
		byKey[key].Demand.Count += count
	}
	for _, each := range f.Policy.Headroom {
		add(events.DemandHeadroom, each.Resources, each.Count)
	}
	for _, unit := range f.Attention {
		for i := 0; unit.Doomed && i < len(unit.Hosts); i++ {
			for _, piece := range PiecesOf(unit.Hosts[i]) {
				add(events.DemandDisplaced, piece.Resources, piece.Count)
			}
		}
	}
	if len(reserve) == 0 {
		return f.State.Demands()
	}
	all := slices.Concat(f.State.Demands(), reserve)
	slices.SortStableFunc(all, func(a, b *aggregate.Waiting) int { return cmp.Compare(a.Key, b.Key) })
	return all
}

// PiecesOf cuts what is in use on a host into tasks and actors, as far as its holders tell. The rest is one piece.
func PiecesOf(host fleet.Host) (pieces []packing.Work) {
	left := host.InUse.With(events.ObjectStoreMemory, 0)
	for _, holder := range host.Holders {
		if holder.Owned || len(holder.Resources) == 0 {
			continue
		}
		// The logged count of tasks may be up to half of the true one, and a group's resources are its bundles' sum.
		copies := events.Amount(holder.Count)
		switch holder.Kind {
		case events.HolderTask:
			copies *= 2
		case events.HolderPlacementGroup:
			copies = 1
		}
		for _, each := range holder.Resources {
			copies = min(copies, left.Get(each.Name)/max(1, each.Amount))
		}
		if copies > 0 {
			left = left.Minus(holder.Resources.Times(int(copies)))
			pieces = append(pieces, packing.Work{Need: events.Need{Resources: holder.Resources}, Count: int(copies)})
		}
	}
	if len(left) > 0 {
		pieces = append(pieces, packing.Work{Need: events.Need{Resources: left}, Count: 1})
	}
	return pieces
}

func (q *Queue) reserve() (works []int) {
	for w := range q.Works {
		if q.Works[w].Kind == packing.Reserve {
			works = append(works, w)
		}
	}
	return works
}

// settleHeadroom holds back launches for headroom that is there, and would be taken only by work that has just been
// reported. That work may already be among what is in use.
func (q *Queue) settleHeadroom() {
	fresh := func(each *Demand) bool {
		return !each.Reserve() && q.seenAt()-each.Since.Time < q.f.Policy.SettleWindow
	}
	if len(q.f.Policy.Headroom) == 0 || !slices.ContainsFunc(q.Demands, fresh) {
		return
	}
	problem, _ := q.onRunningNodes(packing.Reserve)
	for w, unplaced := range packing.Unplaced(problem) {
		if of := q.Works[w].Of; of.Demand.Kind == events.DemandHeadroom && unplaced == 0 {
			of.Settling = true
		}
	}
}
