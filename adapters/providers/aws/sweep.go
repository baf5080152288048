package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var _ dispatch.Sweeper = (*Provider)(nil)

// Sweep implements dispatch.Sweeper. It judges each instance again, as it or the config may have changed.
func (p *Provider) Sweep(ctx context.Context, instanceIDs []string) ([]string, error) {
	found, err := p.ec2.lookUp(ctx, instanceIDs)
	if err != nil {
		return nil, err
	}
	var useless []types.Instance
	for _, id := range slices.Compact(slices.Sorted(slices.Values(instanceIDs))) {
		if each := found[id]; p.isParked(each) && p.prospectOf(each) != events.ProspectReusable {
			useless = append(useless, each)
		}
	}
	return p.terminateUnprotected(ctx, useless)
}

// terminateUnprotected halves a call that a protected instance has failed. EC2 may have terminated some of the others
// all the same, those in other zones, and its error does not say which. A repeat succeeds for those too.
func (p *Provider) terminateUnprotected(ctx context.Context, instances []types.Instance) ([]string, error) {
	err := p.terminate(ctx, instances)
	switch {
	case err == nil:
		return idsOf(instances), nil
	case len(instances) == 1 || problemOf(err).Code != codeProtected:
		return nil, err
	}
	half := len(instances) / 2
	first, errFirst := p.terminateUnprotected(ctx, instances[:half])
	second, errSecond := p.terminateUnprotected(ctx, instances[half:])
	return append(first, second...), cmp.Or(errFirst, errSecond)
}

// isParked reports whether an instance is one of this cluster's stopped workers, and no launch has taken it.
func (p *Provider) isParked(instance types.Instance) bool {
	return p.isWorker(instance) && stateOf(instance) == types.InstanceStateNameStopped && !p.isTaken(instance)
}

// isTaken reports whether a launch is starting an instance that a read shows as stopped.
func (p *Provider) isTaken(instance types.Instance) bool {
	return p.held.has(idOf(instance)) || (awaitsSetup(instance) && !abandoned(instance))
}

// prospectOf says whether a launch would start a worker again, once it is stopped. Stopping, reusing and sweeping
// all go by it.
func (p *Provider) prospectOf(instance types.Instance) events.Prospect {
	config := p.config()
	recipe := config.Type(tagOf(instance, raytags.Type))
	// A broken disk would otherwise be picked for every launch.
	setUp := tagOf(instance, raytags.Status) == raytags.StatusUpToDate
	failedAgain := config.Policy.Updaters && restarted(instance) && !setUp && !abandoned(instance)
	problem, _ := whyEnded(instance)
	switch {
	case isSpot(instance):
		return events.ProspectSpot
	case recipe == nil:
		return events.ProspectTypeGone
	case !isCurrent(instance, recipe):
		return events.ProspectOutdated
	case !config.Provider.CacheStoppedNodes:
		return events.ProspectReuseOff
	case failedAgain || (ended(instance) && problem.Class == events.ProblemConfig):
		return events.ProspectBroken
	}
	return events.ProspectReusable
}

// isCurrent reports whether an instance has its type's launch hash, in the form of any version of Ray.
func isCurrent(instance types.Instance, recipe *clusteryaml.NodeRecipe) bool {
	return recipe.LaunchHash.Is(tagOf(instance, raytags.LaunchHash))
}
