package projections

import (
	"context"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/work"
	"github.com/tidelog/tidelog/replay"
)

// pricesFor returns the prices that some nodes of a view have had. It reads the log only where they have changed.
func (h *History) pricesFor(ctx context.Context, v view, nodes []*aggregate.Node) (money.Prices, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return nil, err
	}
	from, types := v.Now().Seq, map[string]bool{}
	for _, node := range nodes {
		if billed := money.BilledFrom(node); !billed.IsZero() {
			from, types[node.Type] = min(from, billed.Seq), true
		}
	}
	prices, to := money.PricesOf(v.State), max(v.Now().Seq, span.First.Seq)
	if from < prices[0].From.Seq {
		prices, err = h.pricesOf(ctx, max(from, span.First.Seq), to)
		if err != nil {
			return nil, err
		}
	}
	return h.withLaterPrices(ctx, prices, types, to)
}

// withLaterPrices adds the prices after a commit, if one of some types has no price there but has one at the log's end.
// Hours before a type's first price count at that price.
func (h *History) withLaterPrices(
	ctx context.Context, prices money.Prices, types map[string]bool, from events.Seq,
) (money.Prices, error) {
	var unpriced []string
	for name := range types {
		if !prices.Charge(name, from, 0).Priced {
			unpriced = append(unpriced, name)
		}
	}
	_, last, err := h.options.Source.Bounds(ctx)
	if err != nil || len(unpriced) == 0 || from >= last {
		return prices, err
	}
	end, err := replay.StateAt(ctx, h.options.Source, last)
	if err != nil {
		return nil, err
	}
	latest := money.PricesOf(end)
	if !slices.ContainsFunc(unpriced, func(name string) bool { return latest.Charge(name, last, 0).Priced }) {
		return prices, nil
	}
	later, err := h.pricesOf(ctx, from, last)
	return prices.Then(later), err
}

// spendOn returns what a node has cost as far as a view tells. Without the view's prices, hours from before the latest
// change of any price count as unpriced.
func (v view) spendOn(node *aggregate.Node) Spend {
	from := money.BilledFrom(node)
	lasted := v.age(from)
	switch {
	case from.IsZero():
		return Spend{}
	case node.Phase == aggregate.Terminated:
		lasted = node.Ended.Since(from)
	case v.unwatched():
		lasted = v.Now().Since(from)
	}
	if v.prices != nil {
		return v.prices.Since(node, lasted)
	}
	prices := money.PricesOf(v.State)
	if from.Seq < prices[0].From.Seq {
		prices = nil
	}
	return prices.Since(node, lasted)
}

// settle returns the spend on a node that has gone or may have, and the jobs and applications that it ran. It reads the
// ledger, as only that knows which of the node's time was unobserved.
func (h *History) settle(ctx context.Context, v view, node *aggregate.Node) (Spend, []string, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	from := money.BilledFrom(node)
	if err != nil || from.IsZero() || v.Now().Seq <= span.First.Seq {
		return v.spendOn(node), nil, err
	}
	b, _, err := h.bookOf(ctx, max(from.Seq, span.First.Seq), v.Now().Seq)
	if err != nil {
		return v.spendOn(node), nil, err
	}
	spend, users := v.settleBy(b.Ledger, span.First.Seq, node)
	return spend, users, nil
}

// settleBy is settle with a ledger that has all of the node's time since the log's first commit.
func (v view) settleBy(ledger money.Ledger, first events.Seq, node *aggregate.Node) (Spend, []string) {
	account := ledger.Nodes[node.ID]
	if account == nil {
		return v.spendOn(node), nil
	}
	var users []string
	for user := range ledger.ByUser(account) {
		if record := ledger.Jobs[user.Job]; record != nil {
			users = append(users, work.DescribeJob(record.Job))
		} else if user.App != "" {
			users = append(users, work.Owner(v.State, events.Holder{App: user.App}))
		}
	}
	slices.Sort(users)
	if money.BilledFrom(node).Seq < first {
		return v.spendOn(node), slices.Compact(users)
	}
	var sum money.Sum
	ledger.Prices = v.prices
	ledger.Total(account, &sum)
	return sum.Spend(), slices.Compact(users)
}
