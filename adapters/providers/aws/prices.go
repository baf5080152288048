package aws

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	fixWritePrice = "write the type's price_per_hour"
	// priceTimeout is short because a head in a private subnet may have no route to the price list.
	priceTimeout = 15 * time.Second
	priceTries   = 4
)

var _ dispatch.Pricer = (*Provider)(nil)

// Prices implements dispatch.Pricer. Prices are in US dollars, and in China in yuan. They leave out the licences of
// RHEL, SUSE, Ubuntu Pro and Marketplace images, and the higher on-demand prices of Local Zones and of a VPC with
// dedicated tenancy.
func (p *Provider) Prices(ctx context.Context) ([]events.Price, error) {
	config := p.config()
	look := &priceLook{Provider: p, barred: map[string]error{}, spot: map[types.InstanceType]map[string]float64{}}
	var prices []events.Price
	for _, nodeType := range config.Policy.Types {
		if nodeType.Priced() {
			continue
		}
		price := events.Price{Type: nodeType.Name, LaunchHash: nodeType.LaunchHash}
		var perHour float64
		bought, err := look.purchaseOf(ctx, config.Type(nodeType.Name), nodeType.Subnets)
		if err == nil {
			price.Market, perHour, err = look.priceOf(ctx, bought)
		}
		if perHour > 0 {
			// A price below the resolution must not make the type free.
			price.PerHour = max(events.AmountOf(perHour), 1)
			prices = append(prices, price)
		}
		if err != nil {
			look.fail(nodeType.Name, problemOf(err))
		}
	}
	return prices, look.problem()
}

// A priceLook is one call of Prices.
type priceLook struct {
	*Provider
	// barred has the error of each action that has failed in a way that would be the same for any type.
	barred map[string]error
	// spot has the prices of instance types by zone.
	spot     map[types.InstanceType]map[string]float64
	failures []priceFailure
}

type priceFailure struct {
	problem events.Problem
	types   []string
}

// priceOf may return a price together with an error, if that price is only a bound.
func (l *priceLook) priceOf(ctx context.Context, bought purchase) (market events.Market, perHour float64, err error) {
	switch {
	case bought.tenancy == types.TenancyHost:
		err = unlisted("a dedicated host is billed, and not the instances on it")
	case bought.market == "":
		market = events.OnDemand
		perHour, err = l.onDemandPrice(ctx, product{bought.instanceType, bought.tenancy == types.TenancyDedicated})
	case bought.market != types.MarketTypeSpot:
		err = unlisted("only on-demand and spot instances have a list price")
	case bought.tenancy == types.TenancyDedicated:
		err = unlisted("EC2 gives no spot prices for dedicated instances")
	default:
		market = events.Spot
		perHour, err = l.spotPrice(ctx, bought)
	}
	return market, perHour, err
}

// ask makes a call, and repeats it while it is throttled. After a denial or an outage the action is not tried again.
func ask[In, Out, Options any](
	ctx context.Context, l *priceLook, operation func(context.Context, *In, ...func(*Options)) (*Out, error), input In,
) (*Out, error) {
	action := fmt.Sprintf("%T", input)
	if err := l.barred[action]; err != nil {
		return nil, err
	}
	pauses := retry.Doubling(l.retryPause, 8*l.retryPause)
	for try := 1; ; try++ {
		limited, cancel := context.WithTimeout(ctx, priceTimeout)
		output, err := attempt(limited, l.ec2, l.ec2.prices, operation, &input)
		cancel()
		if err == nil || problemOf(err).Class == events.ProblemConfig {
			return output, err
		}
		if problemOf(err).Class != events.ProblemThrottled || try == priceTries || pauses.Wait(ctx) != nil {
			l.barred[action] = err
			return nil, err
		}
	}
}

func (l *priceLook) fail(nodeType string, problem events.Problem) {
	at := slices.IndexFunc(l.failures, func(each priceFailure) bool { return each.problem == problem })
	if at < 0 {
		at, l.failures = len(l.failures), append(l.failures, priceFailure{problem: problem})
	}
	l.failures[at].types = append(l.failures[at].types, nodeType)
}

// problem joins the failures. Denials come first and set its class, so that the operator sees every missing permission.
func (l *priceLook) problem() error {
	if len(l.failures) == 0 {
		return nil
	}
	rank := func(each priceFailure) int {
		return -slices.Index([]events.ProblemClass{
			events.ProblemUnknown, events.ProblemThrottled, events.ProblemDenied,
		}, each.problem.Class)
	}
	slices.SortStableFunc(l.failures, func(a, b priceFailure) int { return cmp.Compare(rank(a), rank(b)) })
	var messages, fixes []string
	for _, each := range l.failures {
		messages = append(messages, strings.Join(each.types, ", ")+": "+cmp.Or(each.problem.Message, each.problem.Code))
		if fix := each.problem.Fix; fix != "" && !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	first := l.failures[0].problem
	return &events.Problem{
		Class: first.Class, Code: first.Code, Message: strings.Join(messages, "; "), Fix: strings.Join(fixes, "; "),
	}
}

func unlisted(why string) error {
	return &events.Problem{Class: events.ProblemConfig, Code: "NoPrice", Message: why, Fix: fixWritePrice}
}

// parsePrice returns 0 for a text that is no price.
func parsePrice(text string) float64 {
	price, err := strconv.ParseFloat(text, 64)
	if err != nil || !(price > 0) || math.IsInf(price, 0) {
		return 0
	}
	return price
}
