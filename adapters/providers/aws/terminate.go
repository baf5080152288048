package aws

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

// Terminate implements dispatch.Provider. With cache_stopped_nodes it stops the instances that are
// worth reusing. It reads each instance's tags first, and touches only this cluster's workers.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	found, err := p.lookUpSettled(ctx, instanceIDs)
	if err != nil {
		return err
	}
	var stop, terminate []*machine
	var leftOver error
	for _, id := range instanceIDs {
		instance, visible := found[id]
		switch {
		case p.granted.has(id) && (!visible || len(instance.tags) == 0):
			leftOver = notVisible(id)
		case !visible || terminated(instance) || instance.tags[raytags.Cluster] != p.cluster:
		case !p.isWorker(instance):
			leftOver = notWorker(id)
		case canStop(instance) && !p.prospectOf(instance).Useless():
			stop = append(stop, instance)
		default:
			terminate = append(terminate, instance)
		}
	}
	if err := p.stop(ctx, stop); err != nil {
		return err
	}
	err = p.terminate(ctx, terminate)
	unstoppable := func(each *machine) bool { return !canStop(each) }
	if err != nil && problemOf(err).Class == events.ProblemDenied && p.config().Provider.CacheStoppedNodes &&
		!slices.ContainsFunc(terminate, unstoppable) {
		// An instance with termination protection at least stops costing by the hour, and the sweep reports it.
		if p.stop(ctx, terminate) == nil {
			return leftOver
		}
	}
	return cmp.Or(err, leftOver)
}

func canStop(instance *machine) bool {
	return !isSpot(instance) && instance.rootDevice != types.DeviceTypeInstanceStore &&
		instance.state != types.InstanceStateNamePending && instance.state != ""
}

func (p *Provider) stop(ctx context.Context, instances []*machine) error {
	// An unconfirmed stop is retried, so the instance must not be reused for another node meanwhile.
	p.held.add(idsOf(instances)...)
	if err := p.ec2.stop(ctx, idsOf(instances)); err != nil {
		return err
	}
	p.held.remove(idsOf(instances)...)
	return nil
}

// lookUpSettled is lookUp, but waits out the read lag if an id is unknown, as the previous daemon may just have
// launched it.
func (p *Provider) lookUpSettled(ctx context.Context, ids []string) (map[string]*machine, error) {
	wait := time.Until(p.caughtUp)
	found, err := p.ec2.lookUp(ctx, ids)
	unknown := func(id string) bool { return found[id] == nil }
	if err != nil || wait <= 0 || !slices.ContainsFunc(ids, unknown) {
		return found, err
	}
	if err := retry.Sleep(ctx, wait); err != nil {
		return nil, err
	}
	return p.ec2.lookUp(ctx, ids)
}

func (p *Provider) terminate(ctx context.Context, instances []*machine) error {
	// A persistent spot request would answer the termination with a new instance that has no tags.
	cancel := func(chunk []string) error {
		input := &ec2.CancelSpotInstanceRequestsInput{SpotInstanceRequestIds: chunk}
		_, err := call(ctx, p.ec2, p.ec2.endings, p.ec2.api.CancelSpotInstanceRequests, input)
		return err
	}
	persistent, perhaps := p.persistentRequests(instances)
	if err := inChunks(persistent, cancel); err != nil {
		return err
	}
	// These are probably one-time requests, whose users need not have the permission, so a failure is ignored.
	_ = inChunks(perhaps, cancel)
	return inChunks(idsOf(instances), func(chunk []string) error {
		input := &ec2.TerminateInstancesInput{InstanceIds: chunk}
		_, err := call(ctx, p.ec2, p.ec2.endings, p.ec2.api.TerminateInstances, input)
		return err
	})
}

// persistentRequests returns the spot requests that are persistent, and those that may be, as their instance was
// launched under an earlier config.
func (p *Provider) persistentRequests(instances []*machine) (persistent, perhaps []string) {
	for _, each := range instances {
		request, recipe := each.spotRequest, p.config().Type(each.tags[raytags.Type])
		switch {
		case request == "":
		// Only a persistent request lets its instance stop.
		case ended(each) || (recipe != nil && asksPersistently(recipe)):
			persistent = append(persistent, request)
		case p.config().ConditionOf(each.tags[raytags.Type], each.tags[raytags.LaunchHash]).Unmatched:
			perhaps = append(perhaps, request)
		}
	}
	return persistent, perhaps
}

func asksPersistently(recipe *clusteryaml.NodeRecipe) bool {
	input, err := parseNodeConfig(recipe.NodeConfig)
	if err != nil || input.InstanceMarketOptions == nil {
		return false
	}
	spot := input.InstanceMarketOptions.SpotOptions
	return spot != nil && spot.SpotInstanceType == types.SpotInstanceTypePersistent
}

func notWorker(id string) error {
	return &events.Problem{
		Class: events.ProblemConfig, Code: "NotAWorker",
		Message: id + " is not tagged as a worker of this cluster, so tidelog leaves it alone",
	}
}
