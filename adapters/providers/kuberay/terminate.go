package kuberay

import (
	"context"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/events"
)

// Terminate lowers replicas and names the pods in workersToDelete, in one patch. A pod that is
// already named, or gone, lowers nothing. Naming one host of a replica names them all. A pod that someone else is
// deleting is not named, as the operator would then leave its group alone until it has gone.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	if len(instanceIDs) == 0 {
		return nil
	}
	ids := make(map[string]bool, len(instanceIDs))
	for _, id := range instanceIDs {
		ids[id] = true
	}
	var orphan error
	var disrupted []kube.Pod
	_, err := p.edit(ctx, func(d *draft) error {
		all, err := p.podsOf(ctx, d.rayCluster)
		if err != nil {
			return err
		}
		orphan, disrupted = nil, nil
		for _, pod := range all {
			name := pod.Labels[groupLabel]
			if ids[pod.Name] && detached(pod) {
				disrupted = append(disrupted, pod)
			}
			if ids[pod.Name] && !pod.Deleting && role(pod) == events.RoleWorker && d.group(name) == nil {
				problem := noSuchGroup(name)
				problem.Fix = "the operator ignores the pods of a removed group: " +
					"run `kubectl delete pod " + pod.Name + "`"
				orphan = problem
			}
		}
		for i := range d.Spec.Workers {
			g := &d.Spec.Workers[i]
			pods := inGroup(all, g.Name)
			if p.ledger.removal(g, ids, pods).slots == 0 {
				continue
			}
			// A launch that nobody finished would claim the next pod that the operator makes.
			if unfinished, exists := d.journal.Open[g.Name]; exists && !p.ledger.launching(g.Name) {
				if _, err := p.settle(ctx, d, g.Name, unfinished); err != nil {
					return err
				}
			}
			removal := p.ledger.removal(g, ids, pods)
			for _, pod := range p.ledger.disruptedAmong(g, pods) {
				if removal.names[pod.Name] && d.Spec.Autoscaling {
					delete(removal.names, pod.Name)
					disrupted = append(disrupted, pod)
				}
			}
			g.doom(pods, removal.names)
			g.lower(removal.slots, len(g.staying(pods))+removal.awaited)
		}
		p.unblock(d, all)
		return nil
	})
	if err != nil {
		return err
	}
	p.ledger.release(instanceIDs)
	for _, pod := range disrupted {
		p.roster.Dismiss(ctx, pod)
	}
	return orphan
}
