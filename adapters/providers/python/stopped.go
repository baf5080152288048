package python

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// prospect says whether a launch would start a worker again, once it is stopped.
func (p *Provider) prospect(config *clusteryaml.Config, worker node) (events.Prospect, events.Condition) {
	name := worker.Tags[raytags.Type]
	condition := config.ConditionOf(name, worker.Tags[raytags.LaunchHash])
	condition.Spot, condition.Faulty = worker.Spot, p.unstartable[worker.ID]
	condition.Unfinished = worker.Tags[raytags.Status] != raytags.StatusUpToDate
	// For a subclass of Ray's providers, the config does not tell whether it caches.
	policy := config.Policy
	policy.CacheStopped = &p.latest.session.traits.Caches
	return policy.ProspectOf(name, condition), condition
}

func isStoppedWorker(listed node) bool {
	return listed.State == stopped && listed.Tags[raytags.Kind] == raytags.KindWorker
}

// reusable returns up to count stopped nodes for the launch.
func (j *job) reusable(seen *listing, count int) (ids []string) {
	for _, each := range seen.nodes {
		if len(ids) == count || j.record.reuseFailed || !isStoppedWorker(each) || j.isTaken(each.ID) {
			continue
		}
		prospect, _ := j.prospect(j.config, each)
		if prospect == events.ProspectReusable && each.Tags[raytags.Type] == j.request.Type {
			ids = append(ids, each.ID)
		}
	}
	return ids
}

func (p *Provider) isPromised(id string) bool {
	return slices.ContainsFunc(p.ledger.Launches, func(l *launch) bool { return slices.Contains(l.Promised, id) })
}

// restart returns the nodes that started. It has an error only if one of the others may have too.
func (j *job) restart(through *session, ids []string) (started []string, doubt error) {
	errs := make([]error, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() {
			errs[i] = through.do(j.ctx, j.creating("restart", named{"node_id": id, "tags": j.tags()}, nil))
		})
	}
	calls.Wait()
	for i, id := range ids {
		switch err := errs[i]; {
		case err == nil:
			started = append(started, id)
		case isCutOff(err):
			doubt = err
		default:
			j.noteNotStarted(id, classify(err))
		}
	}
	return started, doubt
}

// noteNotStarted gives a node up only if the fault may be its own.
func (j *job) noteNotStarted(id string, problem *events.Problem) {
	j.options.Warn("the stopped worker " + id + " did not start, so a new one is made: " + problem.Error())
	if problem.Class == events.ProblemConfig || problem.Class == events.ProblemUnknown {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		j.unstartable[id] = true
		return
	}
	_ = j.SetTags(j.ctx, id, map[string]string{raytags.Status: raytags.StatusUpToDate})
}

// Sweep deletes those of the instances that are still stopped workers and cannot be reused.
func (p *Provider) Sweep(ctx context.Context, instanceIDs []string) (terminated []string, err error) {
	seen, err := p.listSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	useless := slices.DeleteFunc(slices.Clone(instanceIDs), func(id string) bool { return !p.isUseless(seen.byID[id]) })
	if len(useless) == 0 {
		return nil, nil
	}
	// Drivers go on after one node's refusal, and listings will show which are left.
	if err := seen.session.do(ctx, p.changing("terminate", named{"ids": useless})); err != nil {
		return nil, classify(err)
	}
	return useless, nil
}

func (p *Provider) isUseless(listed node) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	prospect, _ := p.prospect(p.options.Config(), listed)
	return isStoppedWorker(listed) && !p.isTaken(listed.ID) && prospect.Useless()
}

// isTaken reports whether a launch has started a node, whatever the listing says.
func (p *Provider) isTaken(id string) bool {
	return p.restarting[id] || p.ledger.Nodes[id] != nil || p.isPromised(id)
}
