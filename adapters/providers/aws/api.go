package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

type operation[In, Out any] = func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

// api has the calls that tidelog makes. A field of type *ec2.Client would have the linker keep all of EC2's
// operations, which are a third of the binary.
type api struct {
	Options func() ec2.Options

	CreateTags                 operation[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	DescribeInstanceTypes      operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	DescribeInstances          operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	DescribeSubnets            operation[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	RunInstances               operation[ec2.RunInstancesInput, ec2.RunInstancesOutput]
	StartInstances             operation[ec2.StartInstancesInput, ec2.StartInstancesOutput]
	StopInstances              operation[ec2.StopInstancesInput, ec2.StopInstancesOutput]
	TerminateInstances         operation[ec2.TerminateInstancesInput, ec2.TerminateInstancesOutput]
	CancelSpotInstanceRequests operation[
		ec2.CancelSpotInstanceRequestsInput, ec2.CancelSpotInstanceRequestsOutput,
	]
	DescribeLaunchTemplateVersions operation[
		ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput,
	]
	DescribeSpotInstanceRequests operation[
		ec2.DescribeSpotInstanceRequestsInput, ec2.DescribeSpotInstanceRequestsOutput,
	]
	DescribeSpotPriceHistory operation[
		ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput,
	]
}

func apiOf(client *ec2.Client) api {
	return api{
		Options: client.Options,

		CreateTags:                     client.CreateTags,
		DescribeInstanceTypes:          client.DescribeInstanceTypes,
		DescribeInstances:              client.DescribeInstances,
		DescribeSubnets:                client.DescribeSubnets,
		RunInstances:                   client.RunInstances,
		StartInstances:                 client.StartInstances,
		StopInstances:                  client.StopInstances,
		TerminateInstances:             client.TerminateInstances,
		CancelSpotInstanceRequests:     client.CancelSpotInstanceRequests,
		DescribeLaunchTemplateVersions: client.DescribeLaunchTemplateVersions,
		DescribeSpotInstanceRequests:   client.DescribeSpotInstanceRequests,
		DescribeSpotPriceHistory:       client.DescribeSpotPriceHistory,
	}
}
