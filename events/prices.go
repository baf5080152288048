package events

import "slices"

// Market is the way in which a machine is bought.
type Market string

// The markets.
const (
	OnDemand Market = "on_demand"
	Spot     Market = "spot"
)

// Price is what a provider asks for one host of a node type, or for a whole slice.
type Price struct {
	Type string `cbor:"1,keyasint" json:"type"`
	// LaunchHash is the type's when it was looked up. The price says nothing about another recipe.
	LaunchHash string `cbor:"2,keyasint,omitempty" json:"launch_hash,omitempty"`
	PerHour    Amount `cbor:"3,keyasint" json:"per_hour"`
	Market     Market `cbor:"4,keyasint" json:"market"`
}

// PricesSeen has the prices that differ from the last look-up. A type that it leaves out keeps the price that it had.
type PricesSeen struct {
	Prices []Price `cbor:"1,keyasint,omitempty" json:"prices"`
	// Problem is why some could not be looked up.
	Problem Problem `cbor:"2,keyasint,omitzero" json:"problem,omitzero"`
}

// WithPrices returns the policy with looked-up prices for the types that have none written.
func (p *Policy) WithPrices(prices []Price) Policy {
	priced := *p
	priced.Types = slices.Clone(p.Types)
	for _, price := range prices {
		if t := priced.Type(price.Type); t != nil && !t.Priced() && t.LaunchHash == price.LaunchHash {
			t.PricePerHour, t.Free, t.PriceSource = price.PerHour, price.PerHour == 0, price.Market
		}
	}
	return priced
}
