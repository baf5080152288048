package aws

import (
	"cmp"
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// A purchase is the part of a launch that its price depends on.
type purchase struct {
	instanceType types.InstanceType
	// market is "" for on-demand. maxPrice is 0 if there is none.
	market   types.MarketType
	maxPrice float64
	tenancy  types.Tenancy
	// With neither a zone nor subnets, EC2 chooses the zone.
	zone    string
	subnets []string
}

// purchaseOf lays node_config over its launch template, as EC2 does.
func (l *priceLook) purchaseOf(
	ctx context.Context, recipe *clusteryaml.NodeRecipe, subnets []string,
) (purchase, error) {
	input, err := parseNodeConfig(recipe.NodeConfig)
	if err != nil {
		return purchase{}, err
	}
	template, err := templateOf(input, func(query *templateQuery) (*templateAnswer, error) {
		return ask(ctx, l, l.ec2.api.DescribeLaunchTemplateVersions, *query)
	})
	if err != nil {
		return purchase{}, err
	}
	own, inherited := purchaseIn(input), purchaseInTemplate(template)
	bought := purchase{
		instanceType: cmp.Or(own.instanceType, inherited.instanceType),
		market:       cmp.Or(own.market, inherited.market),
		maxPrice:     own.maxPrice,
		tenancy:      cmp.Or(own.tenancy, inherited.tenancy),
		zone:         cmp.Or(own.zone, inherited.zone),
		subnets:      append(own.subnets, subnets...),
	}
	if input.InstanceMarketOptions == nil {
		bought.maxPrice = inherited.maxPrice
	}
	if len(bought.subnets) == 0 {
		bought.subnets = inherited.subnets
	}
	if bought.instanceType == "" {
		return purchase{}, errNoInstanceType()
	}
	return bought, nil
}

func purchaseIn(input *ec2.RunInstancesInput) purchase {
	bought := purchase{instanceType: input.InstanceType}
	if options := input.InstanceMarketOptions; options != nil {
		bought.market = options.MarketType
		if options.SpotOptions != nil {
			bought.maxPrice = parsePrice(sdk.ToString(options.SpotOptions.MaxPrice))
		}
	}
	if input.Placement != nil {
		bought.tenancy, bought.zone = input.Placement.Tenancy, sdk.ToString(input.Placement.AvailabilityZone)
	}
	for _, each := range input.NetworkInterfaces {
		if each.SubnetId != nil {
			bought.subnets = append(bought.subnets, *each.SubnetId)
		}
	}
	return bought
}

// purchaseInTemplate repeats purchaseIn because the SDK has other types for the same fields.
func purchaseInTemplate(data types.ResponseLaunchTemplateData) purchase {
	bought := purchase{instanceType: data.InstanceType}
	if options := data.InstanceMarketOptions; options != nil {
		bought.market = options.MarketType
		if options.SpotOptions != nil {
			bought.maxPrice = parsePrice(sdk.ToString(options.SpotOptions.MaxPrice))
		}
	}
	if data.Placement != nil {
		bought.tenancy, bought.zone = data.Placement.Tenancy, sdk.ToString(data.Placement.AvailabilityZone)
	}
	for _, each := range data.NetworkInterfaces {
		if each.SubnetId != nil {
			bought.subnets = append(bought.subnets, *each.SubnetId)
		}
	}
	return bought
}
