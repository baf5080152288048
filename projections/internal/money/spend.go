// Package money keeps the ledger: how long each node was on the bill, why, for whom, and at what price. `audit`, `why`,
// the findings and the page all take their figures from it.
//
// Each hour has the price that was in force, so an edit, a look-up or a schedule does not change the past. The
// exception is the time before a type's first price, which counts at that price.
package money

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Spend is an amount of node time, and what it cost.
type Spend struct {
	Hours float64 `json:"hours"`
	// Cost leaves out the two parts of Hours below. It is nil if no hour has a price.
	Cost *float64 `json:"cost,omitempty"`
	// UnpricedHours are those of types without a price.
	UnpricedHours float64 `json:"unpriced_hours"`
	// UncertainHours passed unobserved, and the node ended at an unknown time in them.
	UncertainHours float64 `json:"uncertain_hours,omitempty"`
}

// Dollars returns the cost, or zero.
func Dollars(s Spend) float64 { return *cmp.Or(s.Cost, new(0.0)) }

// Dearest orders spends, the largest first.
func Dearest(a, b Spend) int {
	return cmp.Or(cmp.Compare(Dollars(b), Dollars(a)), cmp.Compare(b.Hours, a.Hours))
}

// Words gives the hours and the cost, and names the hours that the cost leaves out.
func Words(s Spend) string {
	text := fmt.Sprintf("%.2f node-hours", s.Hours)
	if s.Cost != nil {
		text += ", " + words.Money(*s.Cost)
	}
	if left := LeftOut(s); left != "" {
		text += " (" + left + ")"
	}
	return text
}

// LeftOut names the hours that a cost leaves out, or gives "".
func LeftOut(s Spend) string {
	var unpriced, uncertain string
	if s.UnpricedHours > 0 {
		unpriced = fmt.Sprintf("%.2f unpriced hours", s.UnpricedHours)
	}
	if s.UncertainHours > 0 {
		uncertain = fmt.Sprintf("%.2f unobserved hours that may not have been billed", s.UncertainHours)
	}
	switch {
	case s.Cost != nil && unpriced+uncertain != "":
		return "without " + words.Join(" and ", unpriced, uncertain)
	case unpriced != "":
		return words.Join("; ", "unpriced", uncertain)
	}
	return uncertain
}

// A Charge is some time of one node, at one price.
type Charge struct {
	Length time.Duration
	Price  events.Amount
	// Priced says that Price is known. Uncertain says that the node may not have lasted that long.
	Priced, Uncertain bool
}

// A Sum adds charges up. It is the only place where time becomes money, and their order does not matter.
type Sum struct {
	// The amounts are milliseconds, as a Duration holds only eleven days of 10,000 nodes.
	byPrice             map[events.Amount]int64
	unpriced, uncertain int64
}

// Add adds a charge.
func (s *Sum) Add(charge Charge) {
	switch length := charge.Length.Milliseconds(); {
	case length <= 0:
	case charge.Uncertain:
		s.uncertain += length
	case !charge.Priced:
		s.unpriced += length
	case s.byPrice == nil:
		s.byPrice = map[events.Amount]int64{charge.Price: length}
	default:
		s.byPrice[charge.Price] += length
	}
}

// Join adds another sum.
func (s *Sum) Join(other *Sum) {
	s.unpriced, s.uncertain = s.unpriced+other.unpriced, s.uncertain+other.uncertain
	for price, length := range other.byPrice {
		if s.byPrice == nil {
			s.byPrice = map[events.Amount]int64{}
		}
		s.byPrice[price] += length
	}
}

// Spend returns the total.
func (s *Sum) Spend() Spend {
	hours := func(ms int64) float64 { return float64(ms) / float64(time.Hour.Milliseconds()) }
	spend, all := Spend{UnpricedHours: hours(s.unpriced), UncertainHours: hours(s.uncertain)}, s.unpriced+s.uncertain
	for _, price := range slices.Sorted(maps.Keys(s.byPrice)) {
		all += s.byPrice[price]
		spend.Cost = new(Dollars(spend) + hours(s.byPrice[price])*price.Float())
	}
	spend.Hours = hours(all)
	return spend
}

// Sums are sums by a key.
type Sums[K comparable] map[K]*Sum

// Add adds a charge to one of them.
func (s Sums[K]) Add(key K, charge Charge) {
	if s[key] == nil {
		s[key] = &Sum{}
	}
	s[key].Add(charge)
}
