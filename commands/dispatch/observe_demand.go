package dispatch

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// largestRecord bounds the text of one node or demand from Ray. A larger one is passed over, because
// it could not be logged, and that must not stop the rest of the cluster.
const largestRecord = 256 << 10

// observeDemand notes how the demand that Ray reports differs from the logged one.
func (l *Loop) observeDemand(reported []events.Demand) {
	if len(reported) == 0 && len(l.state.Demands()) == 0 {
		return
	}
	var keys []events.DemandKey
	merged := make(map[events.DemandKey]events.Demand, len(reported))
	for _, demand := range reported {
		if demand.Count <= 0 || sizeOfDemand(demand) > largestRecord {
			continue
		}
		key := demand.Key()
		earlier, repeated := merged[key]
		if !repeated {
			keys = append(keys, key)
		}
		demand.Count = min(events.Unlimited, min(demand.Count, events.Unlimited)+earlier.Count)
		merged[key] = demand
	}
	change, size := &events.DemandChanged{}, 0
	grow := func(by int) {
		if size += by; size > largestRecord {
			l.journal.Note(change)
			change, size = &events.DemandChanged{}, 0
		}
	}
	for _, waiting := range slices.Clone(l.state.Demands()) {
		if _, still := merged[waiting.Key]; !still {
			change.Gone = append(change.Gone, waiting.Key)
			grow(len(waiting.Key))
		}
	}
	for _, key := range keys {
		demand := merged[key]
		if logged := l.state.Demand(key); logged == nil || logged.Demand.Count != demand.Count || len(logged.Demand.Bundles) != len(demand.Bundles) {
			change.Set = append(change.Set, demand)
			grow(sizeOfDemand(demand))
		}
	}
	if len(change.Set)+len(change.Gone) > 0 {
		l.journal.Note(change)
	}
}

// sizeOfDemand and sizeOfLife estimate the bytes that do not compress away.
func sizeOfDemand(demand events.Demand) int {
	size := 32 + len(demand.Group) + sizeOfShape(demand.Shape)
	for _, bundle := range demand.Bundles {
		size += 1 + sizeOfShape(bundle)/4
	}
	return size
}

func sizeOfShape(shape events.Shape) (size int) {
	for _, resource := range shape.Resources {
		size += 10 + len(resource.Name)
	}
	for _, selector := range shape.Selectors {
		for _, term := range selector {
			size += 8 + len(term.Key)
			for _, value := range term.Values {
				size += 2 + len(value)
			}
		}
	}
	return size
}

func sizeOfLife(life events.Life) int {
	size := len(life.RayID) + len(life.InstanceID) + len(life.Type) + len(life.IP) + sizeOfShape(events.Shape{Resources: life.Total})
	for key, value := range life.Labels {
		size += 4 + len(key) + len(value)
	}
	return size
}
