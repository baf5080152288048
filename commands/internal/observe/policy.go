package observe

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Prices notes a look-up, if it tells anything new. It leaves out the types that the config lacks.
func (o *Observer) Prices(prices []events.Price, problem events.Problem) {
	cluster, seen := o.state.Cluster(), &events.PricesSeen{Problem: problem}
	for _, t := range o.state.Written().Types {
		at := slices.IndexFunc(prices, func(price events.Price) bool { return price.Type == t.Name })
		if at >= 0 && !slices.Contains(cluster.Prices, prices[at]) {
			seen.Prices = append(seen.Prices, prices[at])
		}
	}
	// Messages often differ from call to call by a request id.
	problem.Message = cluster.PriceProblem.Message
	if len(seen.Prices) > 0 || problem != cluster.PriceProblem {
		o.note(seen)
	}
}

// Schedules notes a turn of the schedules.
func (o *Observer) Schedules(active []int) {
	if !slices.Equal(active, o.state.Cluster().Schedules) {
		o.note(&events.SchedulesTurned{Active: active})
	}
}
