package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Launch implements dispatch.Provider. It tags stopped instances with the launch, starts them, and runs fresh ones for
// the rest, in that order. The tags therefore tell a repeat how far the first call got, and the client token guards the
// last step even when reads lag for longer than ReadLag. StartInstances has no token, so a lost reply together with
// such a lag can leave a spare worker, which is adopted and goes when it is idle.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	var earlier []*machine
	if request.Repeat {
		var err error
		earlier, err = p.findEarlier(ctx, request)
		if err != nil {
			return nil, unsettled(err)
		}
	}
	claimed := slices.DeleteFunc(slices.Clone(earlier), func(each *machine) bool { return !unstarted(each) })
	started := slices.DeleteFunc(earlier, unstarted)
	granted := grant(request, started)

	var err error
	if !slices.ContainsFunc(started, func(each *machine) bool { return !restarted(each) }) {
		var more []events.Instance
		more, err = p.launchRest(ctx, request, claimed, request.Count-len(granted))
		granted = append(granted, more...)
	}
	ids := make([]string, len(granted))
	for i, each := range granted {
		ids[i] = each.ID
	}
	p.granted.add(ids...)
	if err == nil {
		return granted, nil
	}
	switch class := problemOf(err).Class; {
	case class == events.ProblemUnknown, class == events.ProblemThrottled && request.Repeat:
		return nil, unsettled(err)
	case len(granted) > 0:
		return granted, nil
	}
	return nil, err
}

// findEarlier returns the instances that carry the launch's id. Fewer than were asked for may mean
// that reads lag, so that answer is believed only after ReadLag.
func (p *Provider) findEarlier(ctx context.Context, request dispatch.LaunchRequest) ([]*machine, error) {
	ofLaunch := filter("tag:"+raytags.LaunchID, request.ID.String())
	found, err := p.find(ctx, p.ec2.lookups, ofLaunch)
	if err != nil || len(found) >= request.Count && !slices.ContainsFunc(found, unstarted) {
		return found, err
	}
	if err := retry.Sleep(ctx, p.readLag); err != nil {
		return nil, err
	}
	return p.find(ctx, p.ec2.lookups, ofLaunch)
}

// launchRest makes the instances that are still missing. With an error it returns those that it has made.
func (p *Provider) launchRest(
	ctx context.Context, request dispatch.LaunchRequest, claimed []*machine, missing int,
) ([]events.Instance, error) {
	if missing <= 0 {
		return nil, nil
	}
	config := p.config()
	recipe := config.Type(request.Type)
	if recipe == nil {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Message: fmt.Sprintf("the config has no node type %q", request.Type),
			Fix: "add it to available_node_types",
		}
	}
	input, err := parseNodeConfig(recipe.NodeConfig)
	if err != nil {
		return nil, err
	}
	if err := p.head.check(); err != nil {
		return nil, err
	}
	nothingYet := len(claimed) == 0 && missing == request.Count
	spot := input.InstanceMarketOptions != nil && input.InstanceMarketOptions.MarketType == types.MarketTypeSpot
	if nothingYet && config.Provider.CacheStoppedNodes && !spot {
		claimed, err = p.chooseStopped(ctx, recipe, missing)
		if err != nil {
			return nil, err
		}
		// Starting some and running the rest takes two calls, of which EC2 could grant only one.
		if request.Whole && len(claimed) < missing {
			p.held.remove(idsOf(claimed)...)
			claimed = nil
		}
	}
	reused, err := p.restart(ctx, request, claimed[:min(len(claimed), missing)])
	if err != nil || len(reused) == missing {
		return reused, err
	}
	fresh, err := p.run(ctx, request, recipe, input, missing-len(reused))
	return append(reused, fresh...), err
}

func (p *Provider) run(
	ctx context.Context, request dispatch.LaunchRequest, recipe *clusteryaml.NodeRecipe,
	input *ec2.RunInstancesInput, count int,
) ([]events.Instance, error) {
	input.MinCount, input.MaxCount = sdk.Int32(1), sdk.Int32(int32(count))
	if request.Whole {
		input.MinCount = input.MaxCount
	}
	input.ClientToken = sdk.String(request.ID.String())
	if request.Subnet != "" && len(input.NetworkInterfaces) == 0 {
		input.SubnetId = &request.Subnet
	}
	worker := raytags.Worker{
		Cluster: p.cluster, Type: request.Type, Launch: request.ID,
		LaunchHash: recipe.LaunchHash.For(request.RayVersion),
	}
	input.TagSpecifications = withTags(input.TagSpecifications, worker.Tags())
	output, err := call(ctx, p.ec2, p.ec2.launches, p.ec2.api.RunInstances, input)
	if err != nil {
		return nil, err
	}
	if len(output.Instances) == 0 {
		return nil, &events.Problem{
			Class: events.ProblemUnknown, Message: "EC2's reply to RunInstances names no instance",
		}
	}
	return grant(request, machinesOf(output.Instances)), nil
}

// withTags merges the user's instance tags with ours. The user may choose Name, but none of the
// others: an instance with another cluster's name or no launch id would be lost.
func withTags(specifications []types.TagSpecification, ours map[string]string) []types.TagSpecification {
	merged := map[string]string{raytags.Name: ours[raytags.Name]}
	delete(ours, raytags.Name)
	var others []types.TagSpecification
	for _, each := range specifications {
		if each.ResourceType == types.ResourceTypeInstance {
			maps.Copy(merged, tagsOf(each.Tags))
		} else {
			others = append(others, each)
		}
	}
	maps.Copy(merged, ours)
	ofInstance := types.TagSpecification{ResourceType: types.ResourceTypeInstance, Tags: ec2Tags(merged)}
	return append([]types.TagSpecification{ofInstance}, others...)
}

// grant does not rely on tags, which the reply to RunInstances need not carry.
func grant(request dispatch.LaunchRequest, instances []*machine) []events.Instance {
	var granted []events.Instance
	for _, each := range instances {
		instance := instanceOf(each)
		instance.Type, instance.Role, instance.Launch = request.Type, events.RoleWorker, request.ID
		granted = append(granted, instance)
	}
	return granted
}
