package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// A capBounds is max_cost_per_hour or one entry of max_resources.
type capBounds struct {
	name string
	most events.Amount
	// least and largest are, by type, the lowest and highest amount that the daemon may count for one host. They differ
	// where nodes differ from their config.
	least, largest map[string]events.Amount
}

// capsOf takes prices from the config and from the look-ups that the cloud has answered.
func (w *world) capsOf(policy *events.Policy, prices []events.Price) (all []capBounds) {
	add := func(name string, most events.Amount, takes func(events.NodeType) (a, b events.Amount)) {
		c := capBounds{name, most, map[string]events.Amount{}, map[string]events.Amount{}}
		for _, t := range policy.WithPrices(prices).Types {
			a, b := takes(t)
			c.least[t.Name], c.largest[t.Name] = min(a, b), max(a, b)
		}
		all = append(all, c)
	}
	if most := policy.MaxCostPerHour; most != nil {
		add("max_cost_per_hour", *most, func(t events.NodeType) (a, b events.Amount) {
			if !t.Priced() {
				return 0, *most + 1
			}
			return t.PricePerHour, t.PricePerHour
		})
	}
	for _, name := range slices.Sorted(maps.Keys(policy.MaxResources)) {
		add("max_resources of "+name, policy.MaxResources[name], func(t events.NodeType) (a, b events.Amount) {
			return t.Resources.Get(name), w.scenario.kinds[t.Name].resources.Get(name)
		})
	}
	return all
}

// checkCaps is called after a grant. As with limits, a launch may keep to the caps under which it was decided.
func (w *world) checkCaps(nodeType string, d *decision) {
	priced := d.policy.WithPrices(d.prices)
	if d.policy.MaxCostPerHour != nil && !cmp.Or(priced.Type(nodeType), &events.NodeType{}).Priced() {
		w.breach(workIsSafe, "%s was launched under a cost cap, and has no price", nodeType)
	}
	now := w.capsOf(&w.policy, d.prices)
	for _, c := range w.capsOf(&d.policy, d.prices) {
		var taken events.Amount
		for _, m := range w.cloud.counted() {
			taken += c.least[m.Type]
		}
		stillAbove := func(other capBounds) bool { return other.name == c.name && taken > other.most }
		if c.least[nodeType] > 0 && taken > c.most && slices.ContainsFunc(now, stillAbove) {
			w.breach(workIsSafe, "a launch of %s went above a cap: %s, where %s is %s", nodeType, taken, c.name, c.most)
		}
	}
}

// capsAllow reports whether some more hosts of a type are within the caps, beside those that are in use, all
// minimums, and some places for others.
func (w *world) capsAllow(nodeType string, hosts, places int) bool {
	held, _ := w.heldPlaces()
	for _, c := range w.capsOf(&w.policy, w.watch.prices) {
		taken := c.largest[nodeType] * events.Amount(hosts)
		for _, t := range w.policy.Types {
			taken += c.largest[t.Name] * events.Amount(held[t.Name]+roundUp(t.MinWorkers, w.cloud.hosts(t.Name))+places)
		}
		if c.largest[nodeType] > 0 && taken > c.most {
			return false
		}
	}
	return true
}

func (w *world) isCapped() bool {
	return w.policy.MaxCostPerHour != nil || len(w.policy.MaxResources) > 0
}
