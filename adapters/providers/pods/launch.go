package pods

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Launch creates pods one after another, until there are enough or one is refused. Their names
// derive from the request's id, so the API server itself refuses a second copy.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	var made []kube.Pod
	if request.Repeat {
		var err error
		made, err = p.client.ListPods(ctx, p.selector()+","+raytags.LaunchID+"="+request.ID.String())
		if err != nil {
			return nil, kube.Unsettled(err)
		}
	}
	made, err := p.complete(ctx, request, made)
	problem, classified := errors.AsType[*events.Problem](err)
	switch {
	case err == nil:
	case len(made) == 0:
		return nil, err
	case !classified || problem.Class == events.ProblemUnknown || problem.Class == events.ProblemThrottled:
		return nil, kube.Unsettled(err)
	}
	return instances(made), nil
}

// complete makes the pods that come after those of an earlier call. A gap among those is a pod that
// has been deleted since, and is not filled.
func (p *Provider) complete(ctx context.Context, request dispatch.LaunchRequest, made []kube.Pod) ([]kube.Pod, error) {
	recipe := p.config().Type(request.Type)
	if recipe == nil {
		return made, &events.Problem{
			Class: events.ProblemConfig, Code: "NoSuchType",
			Message: fmt.Sprintf("the config has no node type %q", request.Type),
		}
	}
	if err := checkLabel("node type", request.Type); err != nil {
		return made, err
	}
	template, err := parseTemplate(recipe.NodeConfig)
	if err != nil {
		return made, err
	}
	worker := raytags.Worker{
		Cluster: p.cluster, Type: request.Type, Launch: request.ID,
		LaunchHash: recipe.LaunchHash.For(request.RayVersion),
	}
	next := 0
	for _, pod := range made {
		next = max(next, indexOf(pod.Name)+1)
	}
	// The earlier call may have stopped between its last pod and that pod's service.
	if last := slices.IndexFunc(made, func(pod kube.Pod) bool { return indexOf(pod.Name) == next-1 }); last >= 0 {
		if err := p.expose(ctx, template, made[last]); err != nil {
			return made, err
		}
	}
	for index := next; index < request.Count; index++ {
		pod, err := p.create(ctx, template, worker, index)
		if err != nil {
			return made, err
		}
		if err := p.expose(ctx, template, pod); err != nil {
			problem, ok := errors.AsType[*events.Problem](err)
			refused := ok && problem.Class != events.ProblemUnknown
			if refused && p.client.Delete(ctx, pod) == nil {
				return made, err
			}
			return append(made, pod), kube.Unsettled(err)
		}
		made = append(made, pod)
	}
	return made, nil
}

func (p *Provider) create(ctx context.Context, template template, worker raytags.Worker, index int) (kube.Pod, error) {
	name := template.podName(worker, index)
	data, err := p.client.Create(ctx, kube.Pods, template.podFor(name, worker))
	if err == nil {
		return kube.DecodePod(data)
	}
	// An earlier call that landed late is answered with "exists", or with "over quota" if its pod used the quota up.
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) {
		pod, getErr := p.client.Pod(ctx, name)
		if getErr == nil && pod.Labels[raytags.LaunchID] == worker.Launch.String() {
			return pod, nil
		}
	}
	return kube.Pod{}, err
}

// expose creates the pod's service and ingress, if the template has them. The pod owns both, so they go when it does.
func (p *Provider) expose(ctx context.Context, template template, pod kube.Pod) error {
	var err error
	if template.Service != nil {
		_, err = p.client.Create(ctx, kube.Services, template.serviceFor(pod))
	}
	if template.Ingress != nil && (err == nil || apierrors.IsAlreadyExists(err)) {
		ingress := template.ingressFor(pod)
		_, err = p.client.Create(ctx, kube.Ingresses(ingress.GetAPIVersion()), ingress)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
