package kuberay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// deletionPatience multiplies the wait while one of the group's pods is being deleted. The
	// operator makes none until that is over, and the default grace period is as long as the wait.
	deletionPatience = 3
	parallelLabels   = 8
)

// Launch raises the group's replicas, waits for the operator's pods, and labels them. It lowers
// replicas again by the pods that did not come, so that nothing arrives later unasked.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	turn := p.turn(request.Type)
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer p.ledger.end(request.Type)

	opened, err := p.open(ctx, request)
	if err != nil {
		if request.Repeat {
			err = kube.Unsettled(err)
		}
		return nil, err
	}
	cause := opened.cause
	if cause == nil {
		p.detach(ctx, opened.disrupted)
		cause, err = p.await(ctx, request.Type, opened.launch, opened.generation)
		if err != nil {
			return nil, kube.Unsettled(err)
		}
	}
	var granted []events.Instance
	if _, err := p.edit(ctx, func(d *draft) (err error) {
		granted, err = p.settle(ctx, d, request.Type, opened.launch)
		return err
	}); err != nil {
		return nil, kube.Unsettled(err)
	}
	if len(granted) == 0 {
		return nil, cause
	}
	return granted, nil
}

// An opening is a launch that is ready to wait for its pods.
type opening struct {
	launch launch
	// generation is the spec's once replicas have been raised.
	generation int64
	// cause says why there is nothing to wait for, if so.
	cause *events.Problem
	// disrupted are the pods of the group that have been taken out of replicas.
	disrupted []kube.Pod
}

var podsEnded = events.Problem{
	Class: events.ProblemCapacity, Code: "PodsEnded", Message: "the pods of this launch have already ended",
}

// open raises replicas and records the launch in one patch, unless an earlier call has done so.
func (p *Provider) open(ctx context.Context, request dispatch.LaunchRequest) (opening, error) {
	var result opening
	workers := p.workers
	if request.Repeat {
		// The labels that an earlier call wrote must all show.
		workers = p.readWorkers
	}
	cluster, err := p.edit(ctx, func(d *draft) error {
		p.ledger.end(request.Type)
		result = opening{launch: launch{ID: request.ID}}
		g := d.group(request.Type)
		if g == nil {
			result.cause = noSuchGroup(request.Type)
			return nil
		}
		earlier, unfinished := d.journal.Open[g.Name]
		if unfinished && earlier.ID == request.ID {
			result.launch = earlier
			p.ledger.begin(g.Name, earlier)
			pods, err := workers(ctx, g.Name)
			result.disrupted = p.ledger.disruptedAmong(g, pods)
			return err
		}
		if unfinished {
			if _, err := p.settle(ctx, d, g.Name, earlier); err != nil {
				return err
			}
		}
		pods, err := workers(ctx, g.Name)
		if err != nil {
			return err
		}
		labelled := func(pod kube.Pod) bool { return pod.Labels[raytags.LaunchID] == request.ID.String() }
		if slices.Contains(d.journal.Done, request.ID) || slices.ContainsFunc(pods, labelled) {
			result.cause = new(podsEnded)
			return nil
		}
		if d.suspended() {
			result.cause = &events.Problem{
				Class: events.ProblemCapacity, Code: "Suspended",
				Message: "the RayCluster is suspended or being deleted",
			}
			return nil
		}
		planned, others := p.ledger.plan(g, request.ID, request.Count, pods)
		before := g.Replicas
		result.disrupted = p.writeOff(d, g, pods)
		planned.Count = g.raise(others, request.Count)
		if planned.Count == 0 {
			g.Replicas = before
			result.cause = &events.Problem{
				Class: events.ProblemQuota, Code: "MaxReplicas",
				Message: fmt.Sprintf("group %q is at its maxReplicas of %d", g.Name, g.maxReplicas()),
			}
			return nil
		}
		g.doom(pods, nil)
		result.launch, d.journal.Open[g.Name] = planned, planned
		p.ledger.begin(g.Name, planned)
		return p.writeOffElsewhere(ctx, d)
	})
	if err != nil {
		return opening{}, err
	}
	result.generation = cluster.Metadata.Generation
	return result, nil
}

func noSuchGroup(name string) *events.Problem {
	return &events.Problem{
		Class: events.ProblemConfig, Code: "NoSuchGroup",
		Message: fmt.Sprintf("the RayCluster has no worker group %q", name),
	}
}

// await returns once the launch has all of its pods or no more are coming, with the reason in case it has none.
func (p *Provider) await(ctx context.Context, group string, running launch, generation int64) (*events.Problem, error) {
	progress, had, patience := time.Now(), 0, p.wait
	pauses := retry.Doubling(50*time.Millisecond, time.Second)
	for {
		if err := pauses.Wait(ctx); err != nil {
			return nil, err
		}
		cluster, err := p.read(ctx)
		if err != nil {
			return nil, err
		}
		g := cluster.group(group)
		if g == nil {
			return noSuchGroup(group), nil
		}
		pods, err := p.workers(ctx, group)
		if err != nil {
			return nil, err
		}
		if now := p.ledger.grant(g, running, pods).had; now >= running.Count {
			return new(podsEnded), nil
		} else if now > had {
			progress, had = time.Now(), now
			continue
		}
		deleting := slices.IndexFunc(pods, func(pod kube.Pod) bool { return pod.Deleting })
		if deleting >= 0 {
			patience = deletionPatience * p.wait
		}
		expired := time.Since(progress) > patience
		// A refusal from before replicas were raised is about another launch.
		if cluster.refusal() != "" && (cluster.Status.ObservedGeneration >= generation || expired) {
			if cause, err := p.refused(ctx, group, expired); cause != nil || err != nil {
				return cause, err
			}
		}
		if expired {
			cause := &events.Problem{
				Class: events.ProblemCapacity, Code: "NoPods",
				Message: "the operator made no pod in " + patience.String(),
				Fix:     "see the RayCluster's events and the operator's log",
			}
			if deleting >= 0 {
				cause.Message += fmt.Sprintf(": it waits for pod %s to be deleted", pods[deleting].Name)
			}
			return cause, nil
		}
	}
}

// refused returns the operator's refusal if it ends the group's launch. If the refusal concerns
// another group, that group's unmet replicas are withdrawn and the launch waits on.
func (p *Provider) refused(ctx context.Context, group string, expired bool) (cause *events.Problem, err error) {
	_, err = p.edit(ctx, func(d *draft) error {
		cause = nil
		all, err := p.podsOf(ctx, d.rayCluster)
		if err != nil {
			return err
		}
		stuck := d.stuckGroup(all)
		// Until the operator has seen the latest spec, its refusal may concern replicas that are gone.
		if stuck == nil || !expired && d.Status.ObservedGeneration < d.Metadata.Generation {
			return nil
		}
		problem := kube.Refusal(d.refusal())
		if stuck.Name == group {
			cause = &problem
			return nil
		}
		p.unblock(d, all)
		if expired {
			problem.Message = fmt.Sprintf("the operator is stuck on group %q: %s", stuck.Name, problem.Message)
			cause = &problem
		}
		return nil
	})
	return cause, err
}

// settle labels a launch's pods, lowers replicas by those that did not come, and closes the launch in the journal. The
// labels come first: once it is closed, only they tell a repeat which pods were granted.
func (p *Provider) settle(ctx context.Context, d *draft, group string, ending launch) ([]events.Instance, error) {
	g := d.group(group)
	if g == nil {
		d.journal.close(group, ending.ID, false)
		return nil, nil
	}
	pods, granted, err := p.grant(ctx, g, ending)
	if err != nil {
		return nil, err
	}
	if err := p.label(ctx, granted); err != nil {
		return nil, err
	}
	if unmet := ending.Count - granted.had + len(granted.strays); unmet > 0 && ending.Count > 0 {
		g.doom(pods, granted.strays)
		g.lower(unmet, len(g.staying(pods)))
	}
	d.journal.close(group, ending.ID, granted.had > 0)
	return granted.instances, nil
}

// grant returns a group's pods, and those of a launch. The mirror may lag, so pods count as missing only after a fresh
// listing.
func (p *Provider) grant(ctx context.Context, g *group, ending launch) ([]kube.Pod, grant, error) {
	if all, mirrored := p.roster.Mirrored(); mirrored {
		pods := inGroup(all, g.Name)
		granted := p.ledger.grant(g, ending, pods)
		if granted.had >= ending.Count && len(granted.strays) == 0 {
			return pods, granted, nil
		}
	}
	pods, err := p.readWorkers(ctx, g.Name)
	if err != nil {
		return nil, grant{}, err
	}
	return pods, p.ledger.grant(g, ending, pods), nil
}

func (p *Provider) label(ctx context.Context, granted grant) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelLabels)
	for i, instance := range granted.instances {
		if granted.pods[i].Labels[raytags.LaunchID] != "" {
			continue
		}
		labels := map[string]string{raytags.LaunchID: instance.Launch.String()}
		if instance.Replica != "" {
			labels[replicaLabel] = instance.Replica
		}
		calls.Go(func() error {
			if err := p.client.Label(ctx, instance.ID, labels); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	return calls.Wait()
}
