package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// addNodes gives the packer the units at hand, in the order in which they should take work: those that run and
// stay, those that yield, the spare ones (cheapest and most recently used first), those that are to be closed, and
// those that have yet to join. With no work, only those that could go are of interest.
func (p *planner) addNodes() {
	retentions, anyWork := p.retentions(), len(p.Queue.Works) > 0
	short := false
	for i := range p.Types {
		short = short || p.Room.Short(i) > 0
	}
	var fixed, yielding, spare, closed, coming []*fleet.Unit
	closings := p.closings()
	for i := range p.Fleet.Units {
		switch unit := &p.Fleet.Units[i]; {
		case p.Going[i]:
		case unit.Standing == fleet.Coming && p.succeeds(unit):
			p.Successors = append(p.Successors, unit)
		case !anyWork && retentions[i] != packing.Spare && (!short || retentions[i] == packing.Fixed):
		case unit.Standing >= fleet.Coming:
			coming = append(coming, unit)
		case closings[unit] > 0:
			closed = append(closed, unit)
		case retentions[i] == packing.Spare:
			spare = append(spare, unit)
		case retentions[i] == packing.Yields:
			yielding = append(yielding, unit)
		default:
			fixed = append(fixed, unit)
		}
	}
	slices.SortStableFunc(spare, func(a, b *fleet.Unit) int {
		return cmp.Or(cmp.Compare(p.price(a), p.price(b)), cmp.Compare(lastUsed(b), lastUsed(a)))
	})
	slices.SortFunc(closed, func(a, b *fleet.Unit) int { return cmp.Compare(closings[b], closings[a]) })
	units := slices.Concat(fixed, yielding, spare, closed, coming)
	size := len(units) + len(p.Fleet.Others)
	p.problem.Nodes = make([]packing.Node, 0, size)
	p.Hosts, p.Units = make([]*fleet.Host, 0, size), make([]*fleet.Unit, 0, size)
	for i := range p.Fleet.Others {
		if host := &p.Fleet.Others[i]; anyWork && host.Runs() && !host.Early {
			p.addNode(p.Queue.Bin(*host), host, nil)
		}
	}
	for _, unit := range units {
		for i := range unit.Hosts {
			bin := p.bin(unit, unit.Hosts[i])
			bin.Type, bin.Follows, bin.Retention = unit.TypeIndex, i > 0, retentions[unit.Index]
			bin.Slice, bin.Stalled = unit.Slice, !unit.Counts()
			p.addNode(bin, &unit.Hosts[i], unit)
		}
	}
}

// lastUsed makes an aged unit the least recently used, so that it is released first.
func lastUsed(unit *fleet.Unit) time.Duration {
	if unit.Aged {
		return math.MinInt64
	}
	return unit.Hosts[0].LastUsed()
}

func (p *planner) retentions() []packing.Retention {
	retentions := make([]packing.Retention, len(p.Fleet.Units))
	for _, proposal := range p.Input.Proposals {
		switch retention := &retentions[proposal.Unit.Index]; proposal.Need {
		case rules.IfSpare:
			*retention = packing.Spare
		case rules.IfInTheWay:
			*retention = max(*retention, packing.Yields)
		}
	}
	for i := 0; len(p.Queue.Named) > 0 && i < len(p.Fleet.Units); i++ {
		if p.Fleet.Units[i].Any(p.isNamed) {
			retentions[i] = packing.Fixed
		}
	}
	return retentions
}

func (p *planner) isNamed(host fleet.Host) bool {
	_, found := slices.BinarySearch(p.Queue.Named, host.ID)
	return found
}

func (p *planner) price(unit *fleet.Unit) float64 {
	if unit.Type == nil {
		return 0
	}
	return p.problem.Types[unit.TypeIndex].Price * float64(len(unit.Hosts))
}

// succeeds reports whether a unit is starting in order to replace one that a request or headroom still keeps.
func (p *planner) succeeds(unit *fleet.Unit) bool {
	old := p.Fleet.State.Node(unit.Hosts[0].Replaces)
	requested := old != nil && old.Alive && old.Verdict.Reasons.Has(events.KeepRequestedResources|events.KeepHeadroom)
	return requested && unit.Reasons.Has(events.KeepStarting) && !unit.Reasons.Has(events.KeepReplacement)
}

func (p *planner) addNode(bin packing.Node, host *fleet.Host, unit *fleet.Unit) {
	if !bin.Unusable {
		bin.Earlier = p.earlierLoads(host)
		bin.Refuses = append(bin.Refuses, p.Queue.EchoesRefusedBy(host, unit)...)
	}
	if bin.Retention == packing.Spare && unit.Type != nil && p.Room.Have[unit.TypeIndex] > p.Room.Min[unit.TypeIndex] {
		bin.Refuses = append(bin.Refuses, p.Queue.NotWorthKeeping(&p.Types[unit.TypeIndex])...)
	}
	p.problem.Nodes, p.Hosts, p.Units = append(p.problem.Nodes, bin), append(p.Hosts, host), append(p.Units, unit)
}

func (p *planner) bin(unit *fleet.Unit, host fleet.Host) packing.Node {
	if host.Runs() {
		return p.Queue.Bin(host)
	}
	if unit.Standing != fleet.Coming || host.Standing != fleet.Coming || unit.Type == nil {
		return packing.Node{Unusable: true}
	}
	if !host.Joined.IsZero() {
		// It comes back as it was.
		return packing.Node{Total: host.Life.Total, Shows: host.Life.Labels}
	}
	t := &p.Types[unit.TypeIndex]
	bin := packing.Node{Total: t.Resources, Labels: t.Labels}
	if unit.Slice {
		bin = inSlice(bin, unit, host)
	}
	if len(t.Resources) > 0 && len(t.Pool) == 0 {
		bin.Refuses = p.barredFromStarting(t, host)
		return bin
	}
	// The node is a probe, whose resources are not known. It is taken to hold the work that it was launched for, and no
	// other.
	var hoped events.Resources
	hopedFor := map[int]bool{}
	for _, share := range host.Purpose {
		if w := p.Queue.Find(share); w >= 0 && !t.Fits(p.Queue.Works[w].Need) {
			hoped, hopedFor[w] = hoped.Plus(p.Queue.Works[w].Resources.Times(p.Queue.Works[w].Count)), true
		}
	}
	for w := range p.Queue.Works {
		if len(hoped) > 0 && !hopedFor[w] {
			bin.Refuses = append(bin.Refuses, w)
		}
	}
	bin.Total = bin.Total.Max(hoped)
	return bin
}

// inSlice fits what is expected of a type to one host of a slice. Only the first has the head resource, and the
// others will share the name of one that has joined.
func inSlice(bin packing.Node, unit *fleet.Unit, host fleet.Host) packing.Node {
	if !unit.Leads(host) {
		bin.Total = bin.Total.WithoutSliceHead()
	}
	if at := slices.IndexFunc(unit.Hosts, func(h fleet.Host) bool { return h.Alive }); at >= 0 {
		joined := unit.Hosts[at]
		bin.Total = bin.Total.With(joined.SliceName(), joined.Life.Total.Get(joined.SliceName()))
		bin.Labels = append(slices.Clip(bin.Labels), joined.Life.Labels)
	}
	return bin
}

// barredFromStarting returns the works that may not be planned on a starting node that was launched for other work. If
// its type is failing, the node will probably not join, so that is all other work. If a group's launch was refused, it
// is the groups: one would otherwise take other work's nodes at each try, and more would be launched for that work each
// time.
func (p *planner) barredFromStarting(t *health.Type, host fleet.Host) (works []int) {
	ofWaitingGroup := func(share events.Share) bool {
		w := p.Queue.Find(share)
		return w >= 0 && p.Queue.Works[w].Kind == packing.Bundle
	}
	guarded := t.Known.Setback.OnlyWhole &&
		(host.Verdict.Reasons.Has(events.KeepPendingDemand) || slices.ContainsFunc(host.Purpose, ofWaitingGroup))
	failing := t.Failing() && host.Created.Seq > t.Known.Setback.WastedAt.Seq
	for w := 0; (guarded || failing) && w < len(p.Queue.Works); w++ {
		work := &p.Queue.Works[w]
		own := func(share events.Share) bool { return share.Demand == work.Of.Key }
		if (failing || work.Kind == packing.Bundle) && !slices.ContainsFunc(host.Purpose, own) {
			works = append(works, w)
		}
	}
	return works
}

// earlierLoads returns what a node's latest verdict has it hold, and the work that it was launched for.
func (p *planner) earlierLoads(host *fleet.Host) (loads []packing.Load) {
	shares := host.Verdict.Shares
	if len(host.Purpose) > 0 && (host.Phase.Starting() || (host.Alive && p.Queue.JustJoined(*host))) {
		shares = slices.Concat(shares, host.Purpose)
	}
	for _, share := range shares {
		w := p.Queue.Find(share)
		if w >= 0 && !slices.ContainsFunc(loads, func(l packing.Load) bool { return l.Work == w }) {
			loads = append(loads, packing.Load{Work: w, Count: share.Count})
		}
	}
	return loads
}
