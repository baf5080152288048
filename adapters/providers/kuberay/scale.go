package kuberay

import (
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/kube"
)

// The arithmetic of replicas. Each function takes all of one group's pods.
//
// replicas need not match the pods. The operator makes pods while there are fewer than replicas, and deletes none while
// there are more, as after `kubectl apply` has reset it. So a change is always bounded by what the pods need, which
// also makes it safe to repeat.

// doomed reports whether the operator has been told to delete the pod.
func (g *group) doomed(pod kube.Pod) bool {
	_, named := slices.BinarySearch(g.ScaleStrategy.WorkersToDelete, pod.Name)
	return named
}

// staying returns the pods that work, or may yet do so.
func (g *group) staying(pods []kube.Pod) []kube.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod kube.Pod) bool { return !pod.Alive() || g.doomed(pod) })
}

// owed is how many pods the operator has yet to make. To it, a pod counts until it is doomed or gone.
func (g *group) owed(pods []kube.Pod) int {
	return g.desired()*g.hosts() - len(slices.DeleteFunc(slices.Clone(pods), g.doomed))
}

// raise increases replicas for more pods, and returns how many of them the group's maximum allows. Pods that the
// operator owes anyway are not asked for again.
func (g *group) raise(have, more int) int {
	g.Replicas = int32(g.clamp(max(g.desired(), g.replicasFor(have+more))))
	room := min(more, g.desired()*g.hosts()-have)
	return max(0, room-room%g.hosts())
}

// lower reduces replicas by a number of pods, but not below the number of pods that are needed.
func (g *group) lower(by, needed int) {
	if by > 0 {
		lowered := g.desired() - g.replicasFor(by)
		floor := min(g.desired(), g.replicasFor(needed))
		g.Replicas = int32(g.clamp(max(lowered, floor)))
	}
}

// doom adds names to workersToDelete. The operator never clears that list,
// so the names of pods that are gone leave it here.
func (g *group) doom(pods []kube.Pod, names map[string]bool) {
	var list []string
	for _, pod := range pods {
		if names[pod.Name] || g.doomed(pod) {
			list = append(list, pod.Name)
		}
	}
	slices.Sort(list)
	g.ScaleStrategy.WorkersToDelete = list
}

// stuckGroup returns the group whose pod the operator was refused, or nil. The operator takes the
// groups in order and gives up at the first refusal, so no later group gains or loses a pod meanwhile.
func (c *rayCluster) stuckGroup(all []kube.Pod) *group {
	if c.refusal() == "" {
		return nil
	}
	for i := range c.Spec.Workers {
		g := &c.Spec.Workers[i]
		pods := inGroup(all, g.Name)
		// The operator makes no pods for a group while a pod that it deleted there still exists.
		beingDeleted := func(pod kube.Pod) bool { return pod.Deleting && g.doomed(pod) }
		if g.owed(pods) > 0 && !slices.ContainsFunc(pods, beingDeleted) {
			return g
		}
	}
	return nil
}

// unblock withdraws the replicas that the operator is stuck on, unless a running launch will. They
// are left by a crash, by a person, or by a failed pod whose replacement is over the quota.
func (p *Provider) unblock(d *draft, all []kube.Pod) {
	if g := d.stuckGroup(all); g != nil && !p.ledger.launching(g.Name) {
		pods := inGroup(all, g.Name)
		g.lower(g.owed(pods), len(g.staying(pods)))
	}
}
