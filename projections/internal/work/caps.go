package work

import (
	"maps"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A Cap is max_cost_per_hour, or one entry of max_resources.
type Cap struct {
	// Resource is "" for money.
	Resource string
	// Used is what the workers take of Limit, and Needed what some more would.
	Limit, Used, Needed float64
	// Unpriced is a type whose workers leave it unknown how much money is left, or "".
	Unpriced string
}

// CapsOf returns those in force, with what the workers on the bill take of each.
func CapsOf(state *aggregate.State) []Cap {
	return capsTakenBy(state, func(*aggregate.Node) bool { return true })
}

func capsTakenBy(state *aggregate.State, counts func(*aggregate.Node) bool) (caps []Cap) {
	policy := state.Policy()
	if policy.MaxCostPerHour != nil {
		caps = append(caps, Cap{Limit: policy.MaxCostPerHour.Float()})
	}
	for _, name := range slices.Sorted(maps.Keys(policy.MaxResources)) {
		caps = append(caps, Cap{Resource: name, Limit: policy.MaxResources[name].Float()})
	}
	for i := range caps {
		for _, node := range state.Nodes() {
			if state.RoleOf(node) != events.RoleWorker || state.Doomed(node) || !counts(node) {
				continue
			}
			caps[i].Used += caps[i].takenBy(state, node)
			if caps[i].Resource == "" && NeedsPrice(policy, policy.Type(node.Type)) {
				caps[i].Unpriced = node.Type
			}
		}
	}
	return caps
}

func (c Cap) takenBy(state *aggregate.State, node *aggregate.Node) float64 {
	if c.Resource != "" && !node.Joined.IsZero() {
		return node.Life.Total.Get(c.Resource).Float()
	}
	return c.Takes(state, state.Policy().Type(node.Type), 1)
}

// Takes returns what some new hosts of a type would take. The type may be nil.
func (c Cap) Takes(state *aggregate.State, t *events.NodeType, hosts int) float64 {
	switch {
	case t == nil:
		return 0
	case c.Resource == "":
		return t.PricePerHour.Float() * float64(hosts)
	}
	return max(t.Resources.Get(c.Resource), state.Type(t.Name).Learnt.Get(c.Resource)).Float() * float64(hosts)
}

// Exceeded compares as amounts do, so that three prices of 0.1 are within 0.3.
func (c Cap) Exceeded() bool {
	return c.Needed > 0 && (c.Unpriced != "" || events.AmountOf(c.Used+c.Needed) > events.AmountOf(c.Limit))
}

// Binds reports whether it is the cap that a verdict on a type names.
func (c Cap) Binds(verdict events.TypeVerdict) bool {
	if c.Resource == "" {
		return verdict.Reason == events.TypeMaxCost
	}
	return verdict.Reason == events.TypeMaxResources && verdict.Detail == c.Resource
}

// NeedsPrice reports whether a cost cap keeps a type from being launched, as its price is not known.
func NeedsPrice(policy *events.Policy, t *events.NodeType) bool {
	return policy.MaxCostPerHour != nil && t != nil && !t.Priced()
}

// OnlyUnpricedFit reports whether nothing but a price is missing for a demand.
func OnlyUnpricedFit(state *aggregate.State, waiting *aggregate.Waiting) bool {
	return waiting.Verdict.Reason == events.WaitMaxCost && !slices.ContainsFunc(fitting(state, waiting), allowed)
}

// withinCaps reports whether some hosts of each type would be, with no other worker.
func withinCaps(state *aggregate.State, policy *events.Policy, hosts map[string]int) bool {
	exceeds := func(resource string, limit events.Amount) bool {
		taken := 0.0
		for _, name := range slices.Sorted(maps.Keys(hosts)) {
			taken += Cap{Resource: resource}.Takes(state, policy.Type(name), hosts[name])
		}
		return events.AmountOf(taken) > limit
	}
	for resource, limit := range policy.MaxResources {
		if exceeds(resource, limit) {
			return false
		}
	}
	return policy.MaxCostPerHour == nil || !exceeds("", *policy.MaxCostPerHour)
}

// capsInTheWay returns the caps that leave no room for the hosts needed of each type, beside the workers that stay
// and the hosts that minimums still lack.
func capsInTheWay(
	state *aggregate.State, waiting *aggregate.Waiting, stays func(*aggregate.Node) bool,
	needed, lacking map[string]int,
) (found []Cap) {
	policy := state.Policy()
	for _, c := range capsTakenBy(state, stays) {
		named := false
		for i := range policy.Types {
			c.Needed += c.Takes(state, &policy.Types[i], needed[policy.Types[i].Name])
			c.Used += c.Takes(state, &policy.Types[i], lacking[policy.Types[i].Name])
		}
		for _, verdict := range waiting.Verdict.Types {
			named = named || c.Binds(verdict) && needed[verdict.Type] > 0
		}
		if named && !c.Exceeded() {
			// The plan gives what seems to be left to other work.
			c.Used = c.Limit
		}
		if c.Exceeded() {
			found = append(found, c)
		}
	}
	return found
}
