package commands

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

const headResource = "node:__internal_head__"

// groupResource matches the resources that exist only inside a placement group.
var groupResource = regexp.MustCompile(`_group_([0-9]+_)?[0-9a-f]{36}$`)

// demand is a waiting demand and what this decision has concluded about it.
type demand struct {
	*aggregate.Waiting
	// reason is set at once for demand that no launch could help.
	reason events.WaitReason
	// works are its entries in the decision's list.
	first, works int
	// settling says that some of it finds no room, but has not done so for long enough to launch.
	settling bool
	// unserved says that the plan leaves some of it without a node, and awaited that some is planned for a starting one.
	unserved, awaited bool
	// chosen says, by type, whether the plan has a new or starting node of it for this demand.
	chosen []bool
	// delay is what holds back a new node that is planned for it.
	delay events.WaitReason
}

// work is a packing.Work and where it comes from.
type work struct {
	packing.Work
	of *demand
	// bundles are the positions in a placement group that it stands for.
	bundles []int
}

// readDemand turns what waits into work to pack, leaving out what no new node could serve.
func (d *decision) readDemand() {
	for i, waiting := range d.state.Demands() {
		each := &demand{Waiting: waiting, first: len(d.works), chosen: make([]bool, len(d.types))}
		d.demands = append(d.demands, each)
		for _, shape := range each.shapes() {
			if each.reason == "" {
				each.reason = d.beyondLaunching(shape)
			}
		}
		if each.reason == "" && waiting.Demand.Count > 0 {
			d.addWorks(each, i)
		}
		each.works = len(d.works) - each.first
	}
}

func (each *demand) shapes() []events.Shape {
	if each.Demand.Kind == events.DemandGroup {
		return each.Demand.Bundles
	}
	return []events.Shape{each.Demand.Shape}
}

func (d *decision) demandNamed(key events.DemandKey) *demand {
	if at, found := slices.BinarySearchFunc(d.demands, key, func(each *demand, key events.DemandKey) int { return cmp.Compare(each.Key, key) }); found {
		return d.demands[at]
	}
	return nil
}

func (d *decision) worksOf(each *demand) []work { return d.works[each.first : each.first+each.works] }

func (d *decision) addWorks(each *demand, group int) {
	source := each.Demand
	if source.Kind != events.DemandGroup {
		kind := packing.Task
		if source.Kind == events.DemandRequest {
			kind = packing.Requested
		}
		d.works = append(d.works, work{of: each, Work: packing.Work{Kind: kind, Need: source.Shape.Resources, Where: each.shapes(), Count: source.Count}})
		return
	}
	// Alike bundles are one work. Those of a STRICT_PACK group are one copy of their sum.
	byShape := map[string]int{}
	for position, bundle := range source.Bundles {
		name := ""
		if source.Strategy != events.StrictPack {
			name = bundle.String()
		}
		at, known := byShape[name]
		if !known {
			at, byShape[name] = len(d.works), len(d.works)
			d.works = append(d.works, work{of: each, Work: packing.Work{Kind: packing.Bundle, Group: group, Spread: source.Strategy == events.StrictSpread}})
		}
		w := &d.works[at]
		w.bundles = append(w.bundles, position)
		if source.Strategy == events.StrictPack {
			w.Need, w.Where, w.Count = w.Need.Plus(bundle.Resources), source.Bundles, 1
		} else {
			w.Need, w.Where, w.Count = bundle.Resources, source.Bundles[position:position+1], w.Count+1
		}
	}
}

// share names copies of a work in the log.
func (w *work) share(count int) events.Share {
	share := events.Share{Demand: w.of.Key, Count: count}
	if len(w.bundles) > 0 {
		share.Bundle = w.bundles[0]
	}
	return share
}

// beyondLaunching gives the reason for a shape that waits inside a placement group or for one particular node.
func (d *decision) beyondLaunching(shape events.Shape) events.WaitReason {
	for _, need := range shape.Resources {
		if strings.Contains(need.Name, "_group_") && groupResource.MatchString(need.Name) {
			return events.WaitInsidePlacementGroup
		}
	}
	for _, need := range shape.Resources {
		if address, found := strings.CutPrefix(need.Name, "node:"); found && !strings.HasPrefix(need.Name, packing.ImplicitPrefix) {
			return d.pinnedTo(shape.Resources.With(need.Name, 0), func(n *node) bool {
				return n.Life.IP == address || (need.Name == headResource && n.Life.Head)
			})
		}
	}
	if len(shape.Selectors) == 1 {
		for _, term := range shape.Selectors[0] {
			if term.Key == labelNodeID && !term.Negated {
				return d.pinnedTo(shape.Resources, func(n *node) bool { return slices.Contains(term.Values, n.Life.RayID) })
			}
		}
	}
	return ""
}

// pinnedTo gives the reason for a need that only the named nodes may serve, and keeps one that can.
func (d *decision) pinnedTo(need events.Resources, named func(*node) bool) events.WaitReason {
	reason := events.WaitPinnedToDeadNode
	for i := range d.nodes {
		n := &d.nodes[i]
		if !n.Alive || n.leaving || !named(n) {
			continue
		}
		if reason = events.WaitPinnedToBusyNode; n.Life.Total.Minus(n.InUse).Covers(need) {
			n.reasons |= events.KeepPendingDemand
			n.expired = false
			return events.WaitFitsExisting
		}
	}
	return reason
}

// holdable reports whether a node with these totals and labels could take one copy of the work when empty.
func (w *work) holdable(total events.Resources, labels events.Labels) bool {
	_, lacksResource := w.lacking(total)
	return !lacksResource && w.accepts(labels)
}

// lacking returns the first resource of which there is too little.
func (w *work) lacking(total events.Resources) (events.Resource, bool) {
	for _, need := range w.Need {
		if total.Get(need.Name) < need.Amount && (need.Amount > events.One || !strings.HasPrefix(need.Name, packing.ImplicitPrefix)) {
			return need, true
		}
	}
	return events.Resource{}, false
}

func (w *work) accepts(labels events.Labels) bool {
	return !slices.ContainsFunc(w.Where, func(shape events.Shape) bool { return !shape.Accepts(labels) })
}

// onLivingNode reports whether some living node could take a copy of the work when empty.
func (d *decision) onLivingNode(w *work) bool {
	for i := range d.nodes {
		if n := &d.nodes[i]; n.Alive && w.holdable(n.Life.Total, n.Life.Labels) {
			return true
		}
	}
	return false
}
