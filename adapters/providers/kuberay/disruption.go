package kuberay

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidelog/tidelog/adapters/internal/kube"
)

// A disrupted pod is one that someone else is deleting. The operator counts it until it is gone, and only then replaces
// it. That is too late for its work, and makes a second replacement if tidelog has launched one.
//
// So a launch lowers replicas by the disrupted pods, and removes the group label from those of its own group, so that
// the operator no longer counts them. That needs no room under maxReplicas, but a Service or NetworkPolicy that selects
// by that label stops covering them. Naming them in workersToDelete would not do: the operator then leaves the group
// alone until they are gone, which on a lost node is never.

// formerGroupLabel has the group of a pod that the operator no longer counts.
const formerGroupLabel = "tidelog-group"

func detached(pod kube.Pod) bool {
	return pod.Labels[groupLabel] == "" && pod.Labels[formerGroupLabel] != ""
}

// disrupted leaves out the hosts of larger replicas, which the operator replaces itself, and pods that failed first.
func (l *ledger) disrupted(g *group, pod kube.Pod) bool {
	return g != nil && g.hosts() == 1 && pod.Deleting && !pod.Removed && !g.doomed(pod) && l.entry(pod).failed.IsZero()
}

func (l *ledger) disruptedAmong(g *group, pods []kube.Pod) []kube.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(pods), func(pod kube.Pod) bool { return !l.disrupted(g, pod) })
}

func (l *ledger) hadDisrupted(group string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.disruptions[group]
}

// scalesDown reports whether a pod's deletion is the operator's own. Kubernetes does not say who deleted a pod, but a
// group that is not short of pods had this one to spare.
func (c *rayCluster) scalesDown(g *group, pod kube.Pod, short bool) bool {
	return c.suspended() || g.Suspend || !short && !pod.Preempted && !detached(pod)
}

// writeOff lowers replicas by a group's disrupted pods, and returns them.
func (p *Provider) writeOff(d *draft, g *group, pods []kube.Pod) []kube.Pod {
	disrupted := p.ledger.disruptedAmong(g, pods)
	// Without autoscaling the operator would answer by deleting other pods. It does that too if
	// ENABLE_RANDOM_POD_DELETE is on, which cannot be seen from here.
	if d.Spec.Autoscaling {
		g.lower(len(disrupted), len(g.staying(pods)))
	}
	return disrupted
}

// writeOffElsewhere is for the groups with no launch, as the replacement of a pod may be of another type.
func (p *Provider) writeOffElsewhere(ctx context.Context, d *draft) error {
	for i := range d.Spec.Workers {
		g := &d.Spec.Workers[i]
		if _, open := d.journal.Open[g.Name]; open || !p.ledger.hadDisrupted(g.Name) {
			continue
		}
		pods, err := p.workers(ctx, g.Name)
		if err != nil {
			return err
		}
		p.writeOff(d, g, pods)
	}
	return nil
}

// detach empties the label by which the operator counts pods. Where that fails, the launch waits for the pod's end.
func (p *Provider) detach(ctx context.Context, pods []kube.Pod) {
	var calls errgroup.Group
	calls.SetLimit(parallelLabels)
	for _, pod := range pods {
		labels := map[string]string{groupLabel: "", formerGroupLabel: pod.Labels[groupLabel]}
		calls.Go(func() error { return p.client.Label(ctx, pod.Name, labels) })
	}
	_ = calls.Wait()
}
