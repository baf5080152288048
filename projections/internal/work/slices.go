package work

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// workersIn returns what some hosts of each type come to against the cluster's max_workers.
func workersIn(policy *events.Policy, hosts map[string]int) (workers int) {
	for name, count := range hosts {
		workers += policy.Type(name).Workers(count)
	}
	return workers
}

// hostsFor returns how many hosts of a type some copies of a part take. Each slice has one with the head resource.
func (p part) hostsFor(t *events.NodeType, copies, onEach int) int {
	if p.needsLead() {
		return t.HostsIn(roundUp(copies, onEach))
	}
	return roundUp(copies, onEach)
}

func (p part) needsLead() bool {
	return slices.ContainsFunc(p.Resources, func(r events.Resource) bool { return events.IsSliceHead(r.Name) })
}

// binsOf returns some new hosts of a type, in whole units.
func binsOf(t *events.NodeType, hosts int, room events.Resources, labels events.Labels) []bins {
	leads := t.Workers(hosts)
	return []bins{{leads, room, labels}, {hosts - leads, room.WithoutSliceHead(), labels}}
}
