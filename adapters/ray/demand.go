package ray

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// Each record of demand is decoded by itself, so that one which cannot be read hides no other.
var lenient = proto.UnmarshalOptions{DiscardUnknown: true}

func appendWaiting(demands []events.Demand, kind events.DemandKind, data []byte) []events.Demand {
	var waiting raypb.CountedShape
	if lenient.Unmarshal(data, &waiting) != nil || waiting.Count <= 0 {
		return demands
	}
	shape := shapeOf(waiting.Shape)
	if kind == events.DemandTasks && onlyAwaitsGroup(shape) {
		return demands
	}
	demand := events.Demand{Kind: kind, Shape: shape, Count: int(min(waiting.Count, events.Unlimited))}
	if kind == events.DemandRequest {
		demand.Form = events.FormOf(waiting.Shape.GetResources())
	}
	return append(demands, demand)
}

// onlyAwaitsGroup recognises the task behind pg.ready(). It needs nothing but that its group is placed, and a pending
// group is demand already. Ray goes on listing the task after the group's removal.
func onlyAwaitsGroup(shape events.Shape) bool {
	other := func(need events.Resource) bool {
		return !strings.HasPrefix(need.Name, "bundle_group_") || !setAside([]byte(need.Name))
	}
	return len(shape.Resources) > 0 && len(shape.Selectors) == 0 && !slices.ContainsFunc(shape.Resources, other)
}

// appendFloor never returns nil.
func appendFloor(demands []events.Demand, data []byte) []events.Demand {
	if demands == nil {
		demands = []events.Demand{}
	}
	for f := (fields{rest: data}); f.next(); {
		if f.tag == 1<<3|delimited {
			demands = appendWaiting(demands, events.DemandRequest, f.bytes)
		}
	}
	return demands
}

func (s *state) addGang(data []byte) {
	var gang raypb.Gang
	if lenient.Unmarshal(data, &gang) != nil {
		return
	}
	bundles := gang.Bundles
	if len(gang.Layouts) > 0 && len(gang.Layouts[0].Bundles) > 0 {
		// Later layouts are fallbacks.
		bundles = gang.Layouts[0].Bundles
	}
	// Ray leaves an empty entry for a group that is no longer pending.
	if len(bundles) == 0 {
		return
	}
	id, rest, _ := strings.Cut(gang.Details, ":")
	strategy, _, _ := strings.Cut(rest, "|")
	demand := events.Demand{
		Kind: events.DemandGroup, Count: 1, Group: id, Strategy: events.Pack,
		Bundles: make([]events.Shape, len(bundles)),
	}
	switch known := events.Strategy(strategy); known {
	case events.Spread, events.StrictPack, events.StrictSpread:
		demand.Strategy = known
	}
	for i, bundle := range bundles {
		demand.Bundles[i] = shapeOf(bundle)
	}
	if len(gang.Layouts) > 0 && gang.Layouts[0].Locality != nil {
		s.boundGroup = id
	}
	s.demands = append(s.demands, demand)
}

func shapeOf(wire *raypb.Shape) events.Shape {
	shape := events.Shape{Resources: events.ResourcesOf(wire.GetResources())}
	for _, each := range wire.GetSelectors() {
		// Ray writes the lack of a selector as an empty one.
		if len(each.Terms) == 0 {
			continue
		}
		selector := make(events.Selector, len(each.Terms))
		for i, term := range each.Terms {
			slices.Sort(term.Values)
			negated := term.Operator == raypb.Term_NOT_IN
			selector[i] = events.Term{Key: term.Key, Values: slices.Compact(term.Values), Negated: negated}
		}
		slices.SortFunc(selector, func(a, b events.Term) int {
			return cmp.Or(
				strings.Compare(a.Key, b.Key), slices.Compare(a.Values, b.Values), trueFirst(b.Negated, a.Negated),
			)
		})
		shape.Selectors = append(shape.Selectors, selector)
	}
	return shape
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
