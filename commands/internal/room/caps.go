package room

import (
	"maps"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Cap is max_cost_per_hour, or one entry of max_resources. Caps bound launches only, and come before min_workers.
// Lowering one, or a rise in a price, removes no node.
type Cap struct {
	Limit events.WaitReason
	// Resource is "" for money.
	Resource string
	// Left is negative above the limit. Takes is, by type, what a new host is expected to take of it.
	Left  events.Amount
	Takes []events.Amount
	// bars says, by type, that a single unit is above the cap, or that its price is not known.
	bars []bool
}

func caps(f *fleet.Fleet) (all []Cap) {
	add := func(c Cap, takes func(*events.NodeType) (amount events.Amount, known bool)) {
		for i := range f.Types {
			amount, known := takes(&f.Types[i])
			tooMuch := amount > c.Left/events.Amount(max(1, f.Types[i].Hosts))
			c.Takes, c.bars = append(c.Takes, amount), append(c.bars, tooMuch || !known)
		}
		all = append(all, c)
	}
	if most := f.Policy.MaxCostPerHour; most != nil {
		price := func(t *events.NodeType) (events.Amount, bool) { return t.PricePerHour, t.Priced() }
		add(Cap{Limit: events.WaitMaxCost, Left: *most}, price)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Policy.MaxResources)) {
		has := func(t *events.NodeType) (events.Amount, bool) {
			return max(t.Resources.Get(name), f.State.Type(t.Name).Learnt.Get(name)), true
		}
		add(Cap{Limit: events.WaitMaxResources, Resource: name, Left: f.Policy.MaxResources[name]}, has)
	}
	return all
}

func (c *Cap) takenBy(unit *fleet.Unit, host fleet.Host) events.Amount {
	switch {
	case c.Resource != "" && !host.Joined.IsZero():
		return host.Life.Total.Get(c.Resource)
	case unit.Type == nil:
		return 0
	case c.Resource == "" && !unit.Type.Priced():
		// With a worker of unknown price the bill is not known, so nothing is taken to be left.
		return events.MaxAmount
	}
	return c.Takes[unit.TypeIndex]
}

func (c *Cap) spend(each events.Amount, hosts int) {
	all := events.MaxAmount
	if hosts == 0 || each < all/events.Amount(hosts) {
		all = each * events.Amount(hosts)
	}
	c.Left = max(-events.MaxAmount, c.Left-all)
}

// hosts returns how many more of a type are within the limit.
func (c *Cap) hosts(typeIndex int) int {
	switch each := c.Takes[typeIndex]; {
	case c.bars[typeIndex]:
		return 0
	case each > 0:
		return int(min(max(0, c.Left/each), events.Unlimited))
	}
	return events.Unlimited
}

// Tightest returns the cap that leaves a type the least room, or nil if there is none.
func (s Space) Tightest(typeIndex int) (tightest *Cap) {
	for i := range s.Caps {
		if c := &s.Caps[i]; tightest == nil || c.hosts(typeIndex) < tightest.hosts(typeIndex) {
			tightest = c
		}
	}
	return tightest
}

// Bars reports whether the caps would keep a type from being launched even if there were no workers.
func (s Space) Bars(typeIndex int) bool {
	return slices.ContainsFunc(s.Caps, func(c Cap) bool { return c.bars[typeIndex] })
}
