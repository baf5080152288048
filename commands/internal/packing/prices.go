package packing

import "github.com/tidelog/tidelog/events"

// weigh values resources in roughly the proportions of cloud prices: 1 a CPU, 0.1 a GiB and 20 an accelerator.
func weigh(resources events.Resources) float64 {
	const perDevice, perByte = 20, 0.1 / (1 << 30)
	return resources.Get(events.CPU).Float() +
		float64(perDevice*resources.Accelerators().Float()) +
		float64(perByte*resources.Get(events.Memory).Float())
}

// Prices gives one host of each type its own price or else its weight, on one scale. resources go by type.
// No price is zero, so that fewer nodes are always cheaper.
func Prices(types []events.NodeType, resources []events.Resources) []float64 {
	const leastWeight, freeShare = 0.001, 1e-6
	prices := make([]float64, len(types))
	var money, weight float64
	for i, t := range types {
		prices[i] = max(weigh(resources[i]), leastWeight)
		if t.PricePerHour > 0 {
			money, weight = money+t.PricePerHour.Float(), weight+prices[i]
		}
	}
	for i, t := range types {
		switch {
		case t.PricePerHour > 0:
			prices[i] = t.PricePerHour.Float() * weight / money
		case t.Free:
			prices[i] = freeShare * max(1, prices[i])
		}
	}
	return prices
}

// price returns what some hosts from an offer cost, which is that of whole units.
func (m *model) price(offer, hosts int) float64 {
	o := &m.offers[offer]
	return float64(o.price * float64(o.whole(hosts)))
}
