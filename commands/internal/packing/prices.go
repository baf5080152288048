package packing

import "github.com/tidelog/tidelog/events"

// weigh values resources in roughly the proportions of cloud prices: 1 a CPU, 0.1 a GiB and 20 a GPU.
func weigh(resources events.Resources) float64 {
	const perGPU, perByte = 20, 0.1 / (1 << 30)
	return resources.Get(events.CPU).Float() +
		float64(perGPU*resources.Get(events.GPU).Float()) +
		float64(perByte*resources.Get(events.Memory).Float())
}

// priceList gives each type its own price or else its weight, scaled to the prices that are set.
func priceList(types []Type) []float64 {
	const leastWeight = 0.001 // so that fewer nodes are always cheaper
	prices := make([]float64, len(types))
	var money, weight float64
	for i, t := range types {
		prices[i] = max(weigh(t.Resources), leastWeight)
		if t.Price > 0 {
			money, weight = money+t.Price.Float(), weight+prices[i]
		}
	}
	for i, t := range types {
		if t.Price > 0 {
			prices[i] = t.Price.Float() * weight / money
		}
	}
	return prices
}

// exceeds compares sums of prices, ignoring the error of rounding.
func exceeds(a, b float64) bool { return a-b > 1e-7 && a-b > 1e-12*a }
