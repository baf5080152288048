package work

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// turnThatAllows words the turn of the schedules after which the limits allow the nodes needed, or gives "".
func turnThatAllows(state *aggregate.State, waiting *aggregate.Waiting, needed map[string]int) string {
	written, active := state.Written(), state.Cluster().Schedules
	allows := func(active []int) bool {
		policy := written.InForce(active, state.Cluster().Prices)
		if waiting.Demand.Kind != events.DemandTasks {
			return withinLimits(state, &policy, needed)
		}
		return slices.ContainsFunc(fitting(state, waiting), func(t *events.NodeType) bool {
			return withinLimits(state, &policy, oneOf(t))
		})
	}
	var endless []int
	for i, schedule := range written.Schedules {
		at := slices.Index(active, i)
		switch {
		case isEndless(schedule):
			endless = append(endless, i)
		case at < 0 && allows(append(slices.Clone(active), i)):
			return fmt.Sprintf("the schedule %s begins", schedule)
		case at >= 0 && allows(slices.Delete(slices.Clone(active), at, at+1)):
			return fmt.Sprintf("the schedule %s ends", schedule)
		}
	}
	if len(active) > len(endless) && allows(endless) {
		return "the schedules in force end"
	}
	return ""
}

func isEndless(schedule events.Schedule) bool {
	const daysPerWeek, minutesPerDay = 7, 24 * 60
	return len(schedule.Days) == daysPerWeek && (schedule.To-schedule.From)%minutesPerDay == 0
}

// withinLimits reports whether a policy allows some hosts of each type, with no other worker.
func withinLimits(state *aggregate.State, policy *events.Policy, hosts map[string]int) bool {
	all := 0
	for _, t := range policy.Types {
		if hosts[t.Name] > t.MaxWorkers || hosts[t.Name] > 0 && NeedsPrice(policy, &t) {
			return false
		}
		all += t.Workers(hosts[t.Name])
	}
	return all <= policy.MaxWorkers && withinCaps(state, policy, hosts)
}

// oneOf returns the hosts of one node or replica.
func oneOf(t *events.NodeType) map[string]int { return map[string]int{t.Name: max(1, t.Hosts)} }
