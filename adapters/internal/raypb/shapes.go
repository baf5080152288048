package raypb

import "github.com/tidelog/tidelog/events"

// ShapeOf gives a shape's wire form.
func ShapeOf(shape events.Shape) *Shape {
	result := &Shape{Resources: shape.Resources.Floats()}
	for _, selector := range shape.Selectors {
		terms := make([]*Term, len(selector))
		for i, term := range selector {
			terms[i] = &Term{Key: term.Key, Operator: Term_IN, Values: term.Values}
			if term.Negated {
				terms[i].Operator = Term_NOT_IN
			}
		}
		result.Selectors = append(result.Selectors, &Selector{Terms: terms})
	}
	return result
}

// CountedShapeOf gives the wire form of any demand but a placement group.
func CountedShapeOf(demand events.Demand) *CountedShape {
	return &CountedShape{Shape: ShapeOf(demand.Shape), Count: int64(demand.Count)}
}

// GangOf gives a pending placement group's wire form.
func GangOf(demand events.Demand) *Gang {
	layout := &Gang_Layout{}
	gang := &Gang{Details: demand.Group + ":" + string(demand.Strategy) + "|PENDING", Layouts: []*Gang_Layout{layout}}
	for _, bundle := range demand.Bundles {
		gang.Bundles = append(gang.Bundles, &Shape{Resources: bundle.Resources.Floats()})
		layout.Bundles = append(layout.Bundles, ShapeOf(bundle))
	}
	return gang
}
