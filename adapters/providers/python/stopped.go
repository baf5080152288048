package python

import (
	"context"
	"errors"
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
	return config.Policy.ProspectOf(name, condition), condition
}

func isStoppedWorker(listed node) bool {
	return listed.State == stopped && listed.Tags[raytags.Kind] == raytags.KindWorker
}

// reusable returns up to count stopped nodes for the launch.
func (j *job) reusable(seen *listing, count int) (ids []string) {
	for _, each := range seen.nodes {
		// The ledger has a node that has been started since, whatever the listing says.
		free := !j.restarting[each.ID] && j.ledger.Nodes[each.ID] == nil && !j.isPromised(each.ID)
		if len(ids) == count || j.record.reuseFailed || !free || !isStoppedWorker(each) {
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
	config := p.options.Config()
	for _, id := range instanceIDs {
		p.mutex.Lock()
		prospect, _ := p.prospect(config, seen.byID[id])
		taken := p.restarting[id] || p.ledger.Nodes[id] != nil || p.isPromised(id)
		p.mutex.Unlock()
		if taken || !isStoppedWorker(seen.byID[id]) || !prospect.Useless() {
			continue
		}
		failed := seen.session.do(ctx, p.changing("terminate", named{"ids": []string{id}}))
		if failed == nil {
			terminated = append(terminated, id)
		} else {
			err = errors.Join(err, classify(failed))
		}
	}
	return terminated, err
}
