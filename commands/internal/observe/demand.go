package observe

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// All logged demand together stays within these, which keeps every event that lists demands, every checkpoint
// and every report to Ray within its own limit.
const mostDemands, largestQueue = 100_000, 32 << 20

// boundDemands merges the demands that have the same key, and leaves out and counts those that are beyond a limit.
func (o *Observer) boundDemands(reported []events.Demand) (
	keys []events.DemandKey, merged map[events.DemandKey]events.Demand, omitted int,
) {
	merged = make(map[events.DemandKey]events.Demand, len(reported))
	for _, demand := range reported {
		if demand.Count <= 0 {
			continue
		}
		if sizeOfDemand(demand) > largestRecord {
			omitted++
			continue
		}
		key := demand.Key()
		earlier, repeated := merged[key]
		if !repeated {
			keys = append(keys, key)
		} else if demand.Form != earlier.Form {
			demand.Form = ""
		}
		demand.Count = min(events.Unlimited, min(demand.Count, events.Unlimited)+earlier.Count)
		merged[key] = demand
	}
	// Demands that are already logged go first. Otherwise a change in the order of Ray's list would swap them in and
	// out.
	count, size := 0, 0
	for _, logged := range []bool{true, false} {
		for _, key := range keys {
			if (o.state.Demand(key) != nil) != logged {
				continue
			}
			more := max(len(key), sizeOfDemand(merged[key]))
			if count < mostDemands && size+more <= largestQueue {
				count, size = count+1, size+more
			} else {
				delete(merged, key)
				omitted++
			}
		}
	}
	keys = slices.DeleteFunc(keys, func(key events.DemandKey) bool { return merged[key].Count == 0 })
	return keys, merged, omitted
}

// demand notes how the demand that Ray reports differs from the logged one.
func (o *Observer) demand(reported []events.Demand) {
	keys, merged, omitted := o.boundDemands(reported)
	if omitted != o.state.Cluster().OmittedDemands {
		o.note(&events.DemandOmitted{Count: omitted})
	}
	change, size := &events.DemandChanged{}, 0
	grow := func(by int) {
		size += by
		if size > largestRecord {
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
		logged := o.state.Demand(key)
		if logged == nil || differ(logged.Demand, demand) {
			change.Set = append(change.Set, demand)
			grow(sizeOfDemand(demand))
		}
	}
	if len(change.Set)+len(change.Gone) > 0 {
		o.note(change)
	}
}

// differ compares two demands of one key.
func differ(a, b events.Demand) bool {
	return a.Count != b.Count || len(a.Bundles) != len(b.Bundles) || a.Form != b.Form
}
