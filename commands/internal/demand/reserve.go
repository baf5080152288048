package demand

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// Reserve reports whether it is headroom or displaced work, which runs on an interrupted node. Ray does not report
// either, and they get no verdict.
func (d *Demand) Reserve() bool {
	return d.Demand.Kind == events.DemandHeadroom || d.Demand.Kind == events.DemandDisplaced
}

// readDemands lists what waits, the headroom, and the work that is about to lose its node, sorted by key.
func (q *Queue) readDemands() {
	all := make([]Demand, len(q.f.State.Demands()))
	q.Demands = make([]*Demand, len(all))
	for i, waiting := range q.f.State.Demands() {
		all[i].Waiting, q.Demands[i] = waiting, &all[i]
	}
	byKey := map[events.DemandKey]*Demand{}
	reserve := func(kind events.DemandKind, shape events.Shape, count int) *Demand {
		demand := events.Demand{Kind: kind, Shape: shape}
		key := demand.Key()
		if byKey[key] == nil {
			byKey[key] = &Demand{Waiting: &aggregate.Waiting{Key: key, Demand: demand, Since: q.f.Now}, bought: true}
			q.Demands = append(q.Demands, byKey[key])
		}
		byKey[key].Demand.Count += count
		return byKey[key]
	}
	for _, each := range q.f.Policy.Headroom {
		if len(each.Resources) > 0 && each.Count > 0 {
			reserve(events.DemandHeadroom, events.Shape{Resources: each.Resources}, each.Count).bought = false
		}
	}
	taken := q.latestTakenReplacement()
	for _, unit := range q.f.Attention {
		if !unit.Doomed {
			continue
		}
		late := unit.Any(func(h fleet.Host) bool { return q.mayHaveMoved(h, taken) })
		for _, host := range unit.Hosts {
			for _, piece := range PiecesOf(host) {
				displaced := reserve(events.DemandDisplaced, piece.Shape, piece.Count)
				displaced.bought = displaced.bought && late
				displaced.groups = append(displaced.groups, piece.groups...)
			}
		}
	}
	if len(byKey) > 0 {
		slices.SortStableFunc(q.Demands, func(a, b *Demand) int { return cmp.Compare(a.Key, b.Key) })
	}
	for i, each := range q.Demands {
		each.Index = i
	}
}

// latestTakenReplacement returns when the latest node for displaced work that is now in use was asked for.
func (q *Queue) latestTakenReplacement() (latest events.Seq) {
	displaced := func(share events.Share) bool {
		return strings.HasPrefix(string(share.Demand), string(events.DemandDisplaced))
	}
	if !slices.ContainsFunc(q.f.Attention, func(unit *fleet.Unit) bool { return unit.Doomed }) {
		return 0
	}
	for _, node := range q.f.State.Nodes() {
		if len(node.InUse) > 0 && slices.ContainsFunc(node.Purpose, displaced) {
			latest = max(latest, node.Created.Seq)
		}
	}
	return latest
}

// mayHaveMoved reports whether an interrupted host's work may have started again elsewhere. Ray goes on showing it
// there until it has noticed the host's end, and it would be bought for twice.
func (q *Queue) mayHaveMoved(host fleet.Host, takenReplacement events.Seq) bool {
	notice := host.Interruption
	if notice == nil {
		return false
	}
	due := notice.Left > 0 && q.f.Reached(notice.At.Time+notice.Left)
	return due || takenReplacement >= notice.At.Seq || host.Standing >= fleet.Broken
}

// A Piece is some alike work that runs on a node.
type Piece struct {
	events.Shape
	Count int
	// groups has the placement group whose bundles it is, if any.
	groups []events.Holder
}

// PiecesOf cuts what is in use on a host into tasks and actors, as far as its holders tell. The rest is one piece.
// All are taken to have the selectors of the work that the host was launched for.
func PiecesOf(host fleet.Host) (pieces []Piece) {
	left := host.InUse.With(events.ObjectStoreMemory, 0)
	for _, holder := range host.Holders {
		if holder.Owned || len(holder.Resources) == 0 {
			continue
		}
		piece := Piece{Shape: events.Shape{Resources: holder.Resources, Selectors: host.Selectors}, Count: holder.Count}
		// The logged count of tasks may be down to half of the true one, and a group's resources are its bundles' sum.
		switch holder.Kind {
		case events.HolderTask:
			piece.Count *= 2
		case events.HolderPlacementGroup:
			piece.Count, piece.groups = 1, []events.Holder{holder}
		}
		for _, each := range holder.Resources {
			piece.Count = min(piece.Count, int(left.Get(each.Name)/max(1, each.Amount)))
		}
		if piece.Count > 0 {
			left, pieces = left.Minus(holder.Resources.Times(piece.Count)), append(pieces, piece)
		}
	}
	if len(left) > 0 {
		pieces = append(pieces, Piece{Shape: events.Shape{Resources: left, Selectors: host.Selectors}, Count: 1})
	}
	return pieces
}

// besideOwnGroup returns the displaced bundles whose group has others on a host. Ray does not report the strategy of
// a group that is placed, and it may be STRICT_SPREAD.
func (q *Queue) besideOwnGroup(host fleet.Host) (works []int) {
	for _, w := range q.Wishes {
		held := func(group events.Holder) bool {
			return slices.ContainsFunc(host.Holders, func(h events.Holder) bool {
				return h.Kind == group.Kind && h.ID == group.ID && h.Name == group.Name && h.Job == group.Job
			})
		}
		if slices.ContainsFunc(q.Works[w].Of.groups, held) {
			works = append(works, w)
		}
	}
	return works
}

// NotWorth reports whether a type must not be launched for a reserve. Headroom that a plain type could hold never gets
// an accelerator node.
func (q *Queue) NotWorth(each *Demand, t *health.Type) bool {
	return each.bought || (each.plainHeadroom && t.Spared(q.f))
}

// NotWorthKeeping returns the headroom for which a spare node of a type does not stay.
func (q *Queue) NotWorthKeeping(t *health.Type) (works []int) {
	for _, w := range q.Wishes {
		if q.Works[w].Of.plainHeadroom && t.Spared(q.f) {
			works = append(works, w)
		}
	}
	return works
}

func (q *Queue) isPlainHeadroom(each *Demand, types []health.Type) bool {
	holds := func(t health.Type) bool { return t.MaxWorkers > 0 && !t.Spared(q.f) && t.Fits(each.Demand.Need(0)) }
	return each.Demand.Kind == events.DemandHeadroom && slices.ContainsFunc(types, holds)
}

func (q *Queue) reserve() (works []int) {
	for w := range q.Works {
		if q.Works[w].Kind == packing.Reserve {
			works = append(works, w)
		}
	}
	return works
}

// settleHeadroom holds back launches for headroom that is free now, and would be taken only by work that has just been
// reported. That work may already be counted in what is in use.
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
