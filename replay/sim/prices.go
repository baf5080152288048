package sim

import (
	"context"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var _ dispatch.Pricer = (*cloud)(nil)

func (c *cloud) Prices(ctx context.Context) (prices []events.Price, err error) {
	for _, t := range c.written.Types {
		kind := c.scenario.kinds[t.Name]
		if t.Priced() || kind.price == nil {
			continue
		}
		price := events.Price{
			Type: t.Name, LaunchHash: t.LaunchHash, PerHour: events.AmountOf(*kind.price), Market: events.OnDemand,
		}
		if kind.spot {
			price.Market = events.Spot
		}
		prices = append(prices, price)
	}
	if len(prices) == 0 {
		return nil, nil
	}
	if err := c.clock.sleep(ctx, 2*callTime); err != nil {
		return nil, err
	}
	if c.strikes(pricesDenied, "") != nil {
		return nil, &events.Problem{
			Class: events.ProblemDenied, Code: "AccessDeniedException", Message: "Prices may not be looked up.",
			Fix: "grant pricing:GetProducts, or write price_per_hour",
		}
	}
	return prices, nil
}

// priceOf returns what an hour of a type's machine costs, whatever the daemon knows of it. A written price wins.
func (w *world) priceOf(nodeType string) float64 {
	if t := w.policy.Type(nodeType); t != nil && t.Priced() {
		return t.PricePerHour.Float()
	}
	if price := w.scenario.kinds[nodeType].price; price != nil {
		return *price
	}
	return 0
}
