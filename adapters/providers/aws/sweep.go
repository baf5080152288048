package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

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
	var useless []*machine
	for _, id := range slices.Compact(slices.Sorted(slices.Values(instanceIDs))) {
		if each := found[id]; each != nil && p.isParked(each) && p.prospectOf(each).Useless() {
			useless = append(useless, each)
		}
	}
	return p.terminateUnprotected(ctx, useless)
}

// terminateUnprotected bisects a call that failed on an instance with termination protection. EC2 may still have
// terminated those in other zones, and its error does not say which. Terminating them again succeeds.
func (p *Provider) terminateUnprotected(ctx context.Context, instances []*machine) ([]string, error) {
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
func (p *Provider) isParked(instance *machine) bool {
	return p.isWorker(instance) && instance.state == types.InstanceStateNameStopped && !p.isTaken(instance)
}

// isTaken reports whether a launch is starting an instance that a read shows as stopped.
func (p *Provider) isTaken(instance *machine) bool {
	return p.held.has(instance.id) || (awaitsSetup(instance) && !abandoned(instance))
}

// prospectOf says whether a launch would start a worker again, once it is stopped. Stopping, reusing and sweeping
// all go by it.
func (p *Provider) prospectOf(instance *machine) events.Prospect {
	prospect, _ := p.judge(instance)
	return prospect
}

func (p *Provider) judge(instance *machine) (events.Prospect, events.Condition) {
	config, name := p.config(), instance.tags[raytags.Type]
	setUp := instance.tags[raytags.Status] == raytags.StatusUpToDate
	problem, _ := whyEnded(instance)
	condition := config.ConditionOf(name, instance.tags[raytags.LaunchHash])
	condition.Spot, condition.Faulty = isSpot(instance), ended(instance) && problem.Class == events.ProblemConfig
	condition.Unfinished = restarted(instance) && !setUp && !abandoned(instance)
	return config.Policy.ProspectOf(name, condition), condition
}
