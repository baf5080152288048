package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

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
	var stop, terminate []types.Instance
	var leftOver error
	for _, id := range instanceIDs {
		instance, visible := found[id]
		switch {
		case p.granted.has(id) && (!visible || len(instance.Tags) == 0):
			leftOver = notVisible(id)
		case !visible || terminated(instance) || tagOf(instance, raytags.Cluster) != p.cluster:
		case !p.isWorker(instance):
			leftOver = notWorker(id)
		// EC2 cannot stop an instance that is still pending.
		case p.config().Provider.CacheStoppedNodes && p.reusable(instance) &&
			stateOf(instance) != types.InstanceStateNamePending:
			stop = append(stop, instance)
		default:
			terminate = append(terminate, instance)
		}
	}
	// An unconfirmed stop is retried, so the instance must not be reused for another node meanwhile.
	p.held.add(idsOf(stop)...)
	if err := p.ec2.stop(ctx, idsOf(stop)); err != nil {
		return err
	}
	p.held.remove(idsOf(stop)...)
	if err := p.terminate(ctx, terminate); err != nil {
		return err
	}
	return leftOver
}

// lookUpSettled does not take an id for unknown while an earlier process may just have launched it.
func (p *Provider) lookUpSettled(ctx context.Context, ids []string) (map[string]types.Instance, error) {
	wait := time.Until(p.caughtUp)
	found, err := p.ec2.lookUp(ctx, ids)
	unknown := func(id string) bool { return found[id].InstanceId == nil }
	if err != nil || wait <= 0 || !slices.ContainsFunc(ids, unknown) {
		return found, err
	}
	if err := retry.Sleep(ctx, wait); err != nil {
		return nil, err
	}
	return p.ec2.lookUp(ctx, ids)
}

func (p *Provider) terminate(ctx context.Context, instances []types.Instance) error {
	// A persistent spot request would answer the termination with a new instance that has no tags.
	err := inChunks(p.persistentRequests(instances), func(chunk []string) error {
		input := &ec2.CancelSpotInstanceRequestsInput{SpotInstanceRequestIds: chunk}
		_, err := call(ctx, p.ec2, p.ec2.endings, p.ec2.api.CancelSpotInstanceRequests, input)
		return err
	})
	if err != nil {
		return err
	}
	return inChunks(idsOf(instances), func(chunk []string) error {
		input := &ec2.TerminateInstancesInput{InstanceIds: chunk}
		_, err := call(ctx, p.ec2, p.ec2.endings, p.ec2.api.TerminateInstances, input)
		return err
	})
}

func (p *Provider) persistentRequests(instances []types.Instance) (requests []string) {
	for _, each := range instances {
		recipe := p.config().Type(tagOf(each, raytags.Type))
		if recipe == nil || each.SpotInstanceRequestId == nil {
			continue
		}
		input, err := parseNodeConfig(recipe.NodeConfig)
		if err != nil || input.InstanceMarketOptions == nil {
			continue
		}
		spot := input.InstanceMarketOptions.SpotOptions
		if spot != nil && spot.SpotInstanceType == types.SpotInstanceTypePersistent {
			requests = append(requests, *each.SpotInstanceRequestId)
		}
	}
	return requests
}

func notWorker(id string) error {
	return &events.Problem{
		Class: events.ProblemConfig, Code: "NotAWorker",
		Message: id + " is not tagged as a worker of this cluster, so tidelog leaves it alone",
	}
}
