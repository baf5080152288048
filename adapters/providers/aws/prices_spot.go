package aws

import (
	"context"
	"fmt"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// spotPrice returns that of the dearest zone that a launch may land in, so that a cost cap holds wherever it does.
// If the subnets' zones cannot be told, it returns that of the region's dearest zone, and the error.
func (l *priceLook) spotPrice(ctx context.Context, bought purchase) (float64, error) {
	byZone, err := l.spotPrices(ctx, bought.instanceType)
	if err != nil {
		return 0, err
	}
	zones, err := l.zonesOf(ctx, bought)
	var highest float64
	for zone, price := range byZone {
		if len(zones) == 0 || slices.Contains(zones, zone) {
			highest = max(highest, price)
		}
	}
	if highest == 0 {
		return 0, unlisted(fmt.Sprintf("EC2 has no spot price for %s in the type's zones", bought.instanceType))
	}
	if bought.maxPrice > 0 {
		highest = min(highest, bought.maxPrice)
	}
	return highest, err
}

// spotPrices returns what an instance type costs now, by zone.
func (l *priceLook) spotPrices(ctx context.Context, name types.InstanceType) (map[string]float64, error) {
	if known := l.spot[name]; known != nil {
		return known, nil
	}
	// The history begins with the last change before StartTime.
	input := ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes: []types.InstanceType{name}, StartTime: new(time.Now()),
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
	}
	byZone, changed := map[string]float64{}, map[string]time.Time{}
	for {
		page, err := ask(ctx, l, l.ec2.api.DescribeSpotPriceHistory, input)
		if err != nil {
			return nil, err
		}
		for _, each := range page.SpotPriceHistory {
			zone, at := sdk.ToString(each.AvailabilityZone), sdk.ToTime(each.Timestamp)
			if price := parsePrice(sdk.ToString(each.SpotPrice)); price > 0 && !at.Before(changed[zone]) {
				byZone[zone], changed[zone] = price, at
			}
		}
		input.NextToken = page.NextToken
		if sdk.ToString(page.NextToken) == "" {
			l.spot[name] = byZone
			return byZone, nil
		}
	}
}

// zonesOf returns none if the launch may land in any.
func (l *priceLook) zonesOf(ctx context.Context, bought purchase) ([]string, error) {
	if bought.zone != "" {
		return []string{bought.zone}, nil
	}
	var zones []string
	// One unknown id among SubnetIds would fail the call for all. Without MaxResults the answer is one page.
	for chunk := range slices.Chunk(bought.subnets, idsPerCall) {
		input := ec2.DescribeSubnetsInput{Filters: []types.Filter{filter("subnet-id", chunk...)}}
		answer, err := ask(ctx, l, l.ec2.api.DescribeSubnets, input)
		if err != nil {
			return nil, err
		}
		for _, subnet := range answer.Subnets {
			zones = append(zones, sdk.ToString(subnet.AvailabilityZone))
		}
	}
	return zones, nil
}
