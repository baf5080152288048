package money

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A PriceList has the prices in force from a moment on.
type PriceList struct {
	From   aggregate.Moment
	ByType map[string]events.Amount
}

// Prices are the lists of a stretch of history, in order.
type Prices []PriceList

// PricedSince returns a moment since which the state's prices have been in force.
func PricedSince(state *aggregate.State) aggregate.Moment {
	return cmp.Or(state.Cluster().Repriced, state.Cluster().Configured)
}

// Reprices reports whether an event can change the prices in force, or what any node's time counts as.
func Reprices(event events.Event) bool {
	switch event.(type) {
	case *events.ConfigChanged, *events.RayClusterChanged, *events.PricesSeen, *events.SchedulesTurned:
		return true
	}
	return false
}

// PricesOf returns a state's own prices.
func PricesOf(state *aggregate.State) Prices {
	list := PriceList{From: PricedSince(state), ByType: map[string]events.Amount{}}
	for i := range state.Policy().Types {
		if t := &state.Policy().Types[i]; t.Priced() {
			list.ByType[t.Name] = t.PricePerHour
		}
	}
	return Prices{list}
}

// Then returns the prices followed by later ones.
func (p Prices) Then(later Prices) Prices {
	for _, list := range later {
		last := len(p) - 1
		if last < 0 || (list.From.Seq > p[last].From.Seq && !maps.Equal(list.ByType, p[last].ByType)) {
			p = append(p, list)
		}
	}
	return p
}

// Charge prices some time of a type under the list in force at a commit. Without a price there, the next one counts.
func (p Prices) Charge(nodeType string, under events.Seq, length time.Duration) Charge {
	at, exact := slices.BinarySearchFunc(p, under, func(list PriceList, seq events.Seq) int {
		return cmp.Compare(list.From.Seq, seq)
	})
	if !exact {
		at = max(0, at-1)
	}
	for _, list := range p[at:] {
		if price, known := list.ByType[nodeType]; known {
			return Charge{Length: length, Price: price, Priced: true}
		}
	}
	return Charge{Length: length}
}

// BilledFrom returns when a node began to cost money, or the zero moment.
func BilledFrom(node *aggregate.Node) aggregate.Moment {
	if node.Launch.IsZero() {
		return node.Created
	}
	return node.Granted
}

// Since returns the spend on a node that is known to have lasted for some time from the start of its bill.
func (p Prices) Since(node *aggregate.Node, lasted time.Duration) Spend {
	var sum Sum
	from, charged := BilledFrom(node), time.Duration(0)
	under := from.Seq
	for _, list := range p {
		if until := min(lasted, list.From.Since(from)); list.From.Seq > under {
			sum.Add(p.Charge(node.Type, under, until-charged))
			under, charged = list.From.Seq, max(charged, until)
		}
	}
	sum.Add(p.Charge(node.Type, under, lasted-charged))
	return sum.Spend()
}
