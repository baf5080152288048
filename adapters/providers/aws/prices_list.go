package aws

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/aws/smithy-go/logging"

	"github.com/tidelog/tidelog/events"
)

// listPriceLife is how long an on-demand price is cached, so that an edit does not look up every type again.
const listPriceLife = 12 * time.Hour

// priceListRegions serve the price list to the regions with a prefix. The first match counts, and credentials hold
// only within their partition. GovCloud has no price list.
var priceListRegions = []struct{ prefix, region string }{
	{"us-gov-", ""}, {"cn-", "cn-northwest-1"}, {"eusc-", "eusc-de-east-1"},
	{"us-iso-", "us-iso-east-1"}, {"us-isob-", "us-isob-east-1"}, {"us-isof-", "us-isof-south-1"},
	{"eu-isoe-", "eu-isoe-west-1"}, {"eu-", "eu-central-1"}, {"ap-", "ap-south-1"}, {"", "us-east-1"},
}

// A product is what the price list has one on-demand price for.
type product struct {
	instanceType types.InstanceType
	dedicated    bool
}

type listPrice struct {
	perHour float64
	read    time.Time
}

// onDemandPrice returns the price with Linux and no further software.
func (l *priceLook) onDemandPrice(ctx context.Context, wanted product) (float64, error) {
	if known, cached := l.listPrices.Load(wanted); cached && time.Since(known.(listPrice).read) < listPriceLife {
		return known.(listPrice).perHour, nil
	}
	byTenancy, err := l.readPriceList(ctx, wanted.instanceType)
	if err != nil {
		return 0, err
	}
	price := byTenancy["Shared"]
	// A bare-metal machine is never shared, and may be listed only as dedicated.
	if wanted.dedicated || price == 0 && strings.Contains(string(wanted.instanceType), ".metal") {
		price = byTenancy["Dedicated"]
	}
	if price == 0 {
		return 0, unlisted(fmt.Sprintf("AWS lists no on-demand price for %s in %s", wanted.instanceType, l.region()))
	}
	l.listPrices.Store(wanted, listPrice{price, time.Now()})
	return price, nil
}

func (p *Provider) region() string { return p.ec2.api.Options().Region }

// readPriceList returns an instance type's highest price for each tenancy.
func (l *priceLook) readPriceList(ctx context.Context, name types.InstanceType) (map[string]float64, error) {
	api, err := l.priceList(ctx)
	if err != nil {
		return nil, err
	}
	match := func(field, value string) pricingtypes.Filter {
		return pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &field, Value: &value}
	}
	input := pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), Filters: []pricingtypes.Filter{
		match("instanceType", string(name)), match("regionCode", l.region()), match("operatingSystem", "Linux"),
		match("preInstalledSw", "NA"), match("capacitystatus", "Used"), match("marketoption", "OnDemand"),
	}}
	byTenancy := map[string]float64{}
	for {
		page, err := ask(ctx, l, api.GetProducts, input)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.PriceList {
			tenancy, price := parseProduct(entry, l.region())
			byTenancy[tenancy] = max(byTenancy[tenancy], price)
		}
		input.NextToken = page.NextToken
		if sdk.ToString(page.NextToken) == "" {
			return byTenancy, nil
		}
	}
}

// priceList makes a client, unless that would lead a cluster on an emulator to the real AWS.
func (p *Provider) priceList(ctx context.Context) (*pricing.Client, error) {
	shared, err := p.ec2.credentials.load(ctx)
	if err != nil {
		return nil, classify(noCredentialsError{err})
	}
	region := priceListRegion(p.region())
	api := pricing.NewFromConfig(shared, func(o *pricing.Options) {
		o.Credentials = p.ec2.credentials
		// EC2's client has the proxy and the certificates, and keeps its connections from one look-up to the next.
		o.HTTPClient, o.Logger = p.ec2.api.Options().HTTPClient, logging.Nop{}
		o.Retryer, o.RetryMaxAttempts = sdk.NopRetryer{}, 0
		if region != "" {
			o.Region = region
		}
	})
	switch {
	case api.Options().BaseEndpoint != nil:
	case p.ec2.api.Options().BaseEndpoint != nil:
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: "NoPriceList",
			Message: "EC2 has an endpoint of its own, so AWS's price list is not asked",
			Fix:     "set AWS_ENDPOINT_URL_PRICING, or " + fixWritePrice,
		}
	case region == "":
		return nil, unlisted("AWS serves no price list to " + p.region())
	}
	return api, nil
}

func priceListRegion(region string) string {
	for _, each := range priceListRegions {
		if strings.HasPrefix(region, each.prefix) {
			return each.region
		}
	}
	return ""
}

// parseProduct returns an entry's hourly price in the currency that the region bills in, or 0.
func parseProduct(entry, region string) (tenancy string, perHour float64) {
	var parsed struct {
		Product struct {
			Attributes struct{ Tenancy string }
		}
		Terms struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct {
					Unit         string
					PricePerUnit map[string]string
				}
			}
		}
	}
	if json.Unmarshal([]byte(entry), &parsed) != nil {
		return "", 0
	}
	currency := "USD"
	if strings.HasPrefix(region, "cn-") {
		currency = "CNY"
	}
	for _, term := range parsed.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			hourly := dimension.Unit == "Hrs" || dimension.Unit == "Hours"
			for name, text := range dimension.PricePerUnit {
				if hourly && (name == currency || len(dimension.PricePerUnit) == 1) {
					perHour = max(perHour, parsePrice(text))
				}
			}
		}
	}
	return parsed.Product.Attributes.Tenancy, perHour
}
