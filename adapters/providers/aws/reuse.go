package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// restartedTag holds the time at which a launch took the instance from among the stopped ones.
const restartedTag = "tidelog-restarted-at"

func restarted(instance *machine) bool { return instance.tags[restartedTag] != "" }

// awaitsSetup reports whether a launch has claimed the instance and no updater has reached it since.
func awaitsSetup(instance *machine) bool {
	return restarted(instance) && instance.tags[raytags.Status] == raytags.StatusUninitialized
}

func unstarted(instance *machine) bool {
	return instance.state == types.InstanceStateNameStopped && awaitsSetup(instance)
}

// abandoned reports whether the launch that claimed an instance was cut off and never repeated.
func abandoned(instance *machine) bool {
	claimed, err := time.Parse(time.RFC3339, instance.tags[restartedTag])
	return unstarted(instance) && err == nil && time.Since(claimed) > 2*longestLag
}

func isSpot(instance *machine) bool {
	return instance.spotRequest != "" || instance.lifecycle == types.InstanceLifecycleTypeSpot
}

// chooseStopped takes the lowest ids, so that a repeat which gets the same stale listing chooses the same instances.
func (p *Provider) chooseStopped(
	ctx context.Context, recipe *clusteryaml.NodeRecipe, count int,
) ([]*machine, error) {
	wait := time.Until(p.caughtUp)
	stopped := filter("instance-state-name", string(types.InstanceStateNameStopped))
	pool, err := p.find(ctx, p.ec2.lookups, stopped)
	if err != nil {
		return nil, err
	}
	pool = slices.DeleteFunc(pool, func(each *machine) bool {
		ofType := p.isWorker(each) && each.tags[raytags.Type] == recipe.Name
		return !ofType || p.prospectOf(each) != events.ProspectReusable
	})
	if len(pool) > 0 && wait > 0 {
		// The previous daemon may just have started them.
		if err := retry.Sleep(ctx, wait); err != nil {
			return nil, err
		}
		return p.chooseStopped(ctx, recipe, count)
	}
	taken := p.held.take(idsOf(pool), count)
	return slices.DeleteFunc(pool, func(each *machine) bool { return !slices.Contains(taken, each.id) }), nil
}

// restart claims and starts stopped instances. If EC2 refuses for any reason but their number, it returns none
// and no error, and they stay held for a while, so that the next launches do not try them again.
func (p *Provider) restart(
	ctx context.Context, request dispatch.LaunchRequest, stopped []*machine,
) ([]events.Instance, error) {
	if len(stopped) == 0 {
		return nil, nil
	}
	ids := idsOf(stopped)
	p.held.add(ids...)
	err := p.ec2.tag(ctx, ids, map[string]string{
		raytags.LaunchID: request.ID.String(),
		raytags.Status:   raytags.StatusUninitialized,
		restartedTag:     time.Now().UTC().Format(time.RFC3339),
	})
	if err != nil {
		return nil, p.release(ctx, ids, err)
	}
	start := &ec2.StartInstancesInput{InstanceIds: ids}
	_, err = call(ctx, p.ec2, p.ec2.launches, p.ec2.api.StartInstances, start)
	if err != nil {
		if problem := problemOf(err); len(ids) > 1 && (problem.Class == events.ProblemCapacity || problem.TooMany) {
			// EC2 does not promise that a refused start started none. A stop undoes any that it did, or fails on them.
			if err := p.ec2.stop(ctx, ids); err != nil && problemOf(err).Class != events.ProblemDenied {
				return nil, unsettled(err)
			}
		}
		return nil, p.release(ctx, ids, err)
	}
	granted := grant(request, stopped)
	for i := range granted {
		granted[i].State, granted[i].SetUp = events.InstancePending, false
		granted[i].StartedMS, granted[i].EndedMS, granted[i].Problem = 0, 0, events.Problem{}
	}
	return granted, nil
}

// release takes a launch's claim off instances that cause kept from starting. It returns nil if
// fresh instances should be launched in their place.
func (p *Provider) release(ctx context.Context, ids []string, cause error) error {
	problem := problemOf(cause)
	if problem.Class == events.ProblemUnknown && problem.Code != codeNotVisible {
		// A retry must be able to choose these instances again if EC2 does not yet show their claim.
		p.held.remove(ids...)
		return cause
	}
	if problem.Class == events.ProblemThrottled {
		p.held.remove(ids...)
		return unsettled(cause)
	}
	err := p.ec2.tag(ctx, ids, map[string]string{raytags.LaunchID: "", restartedTag: ""})
	if err != nil && transient(err) && problemOf(err).Code != codeNotVisible {
		return unsettled(err)
	}
	if problem.TooMany && problem.Class != events.ProblemCapacity {
		// Fresh instances would meet the same limit, and the smaller launch that follows can use these.
		p.held.remove(ids...)
		return cause
	}
	return nil
}
