package dispatch

import (
	"context"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	pricesEvery, pricesTimeout = time.Hour, 2 * time.Minute
	// The waits after a look-up that failed.
	firstPricesRetry, longestPricesRetry = 10 * time.Second, 10 * time.Minute
)

func (l *Loop) pollPrices(pricer Pricer) {
	p, era := &l.prices, l.prices.era
	l.start(pricesTimeout, func(ctx context.Context) func() {
		prices, err := pricer.Prices(ctx)
		var problem events.Problem
		if err != nil {
			problem = l.problemOf(ctx, err)
		}
		return func() {
			p.busy = false
			if era != p.era {
				return
			}
			l.observer.Prices(prices, problem)
			if err == nil {
				p.failures, p.next = 0, l.now()+pricesEvery
				return
			}
			p.failures++
			p.next = l.now() + fleet.Backoff(p.failures, firstPricesRetry, longestPricesRetry, l.state.Epoch())
		}
	})
}
