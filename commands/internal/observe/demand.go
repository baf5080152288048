package observe

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// demand notes how the demand that Ray reports differs from the logged one.
func (o *Observer) demand(reported []events.Demand) {
	if len(reported) == 0 && len(o.state.Demands()) == 0 {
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
			o.note(change)
			change, size = &events.DemandChanged{}, 0
		}
	}
	for _, waiting := range slices.Clone(o.state.Demands()) {
		if _, still := merged[waiting.Key]; !still {
			change.Gone = append(change.Gone, waiting.Key)
			grow(len(waiting.Key))
		}
	}
	for _, key := range keys {
		demand := merged[key]
		if logged := o.state.Demand(key); logged == nil || logged.Demand.Count != demand.Count || len(logged.Demand.Bundles) != len(demand.Bundles) {
			change.Set = append(change.Set, demand)
			grow(sizeOfDemand(demand))
		}
	}
	if len(change.Set)+len(change.Gone) > 0 {
		o.note(change)
	}
}
