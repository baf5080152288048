package commands

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Labels that Ray gives a node by itself.
const (
	labelNodeGroup   = "ray.io/node-group"
	labelAccelerator = "ray.io/accelerator-type"
	labelNodeID      = "ray.io/node-id"
)

// detected are the resources that Ray measures on a node unless the config names them.
var detected = []string{events.CPU, events.Memory, events.ObjectStoreMemory}

// nodeType is a type of the policy and what this decision has concluded about it.
type nodeType struct {
	*events.NodeType
	known aggregate.TypeState
	index int
	// resources and labels are what a new node is expected to have.
	resources events.Resources
	labels    events.Labels
	// retry is the log time until which the type backs off, or zero. blocked says that one of its nodes cannot start.
	retry   time.Duration
	blocked bool

	// staying counts its workers that are not leaving, and starting those of them that have not joined.
	staying, starting int
	// planned is how many new nodes the plan has. Of them, allowed may start by the rate limit and
	// launched do; delay is what holds the others back.
	planned, allowed, launched int
	delay                      events.WaitReason
}

func (d *decision) readTypes() {
	types := d.policy.Types
	if d.policy.ReadOnly && len(types) == 0 {
		// With no config, the types are those that Ray has shown.
		for _, known := range d.state.Types() {
			types = append(types, events.NodeType{Name: known.Name, MaxWorkers: events.Unlimited})
		}
	}
	for i := range types {
		t := &nodeType{NodeType: &types[i], known: d.state.Type(types[i].Name), index: i}
		t.resources, t.labels = t.expectedResources(), t.expectedLabels()
		if setback := t.known.Setback; setback.Failures > 0 {
			retry := setback.At.Time + Backoff(setback.Failures, d.policy.BackoffMin, d.policy.BackoffMax, setback.Launch)
			if !d.reached(retry) {
				t.retry = retry
			}
		}
		d.types = append(d.types, t)
	}
}

func (d *decision) typeNamed(name string) *nodeType {
	for _, t := range d.types {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// expectedResources completes the config with what a node of the type has shown.
func (t *nodeType) expectedResources() events.Resources {
	if len(t.Resources) == 0 {
		return t.known.Learnt
	}
	resources := t.Resources
	for _, name := range detected {
		if learnt := t.known.Learnt.Get(name); learnt > 0 && resources.Get(name) == 0 {
			resources = resources.With(name, learnt)
		}
	}
	return resources
}

func (t *nodeType) expectedLabels() events.Labels {
	labels := events.Labels{labelNodeGroup: t.Name}
	for _, resource := range t.resources {
		if model, found := strings.CutPrefix(resource.Name, "accelerator_type:"); found {
			labels[labelAccelerator] = model
		}
	}
	maps.Copy(labels, t.Labels)
	return labels
}

func (t *nodeType) unavailable() bool { return t.retry > 0 || t.blocked }

func (t *nodeType) hosts() int { return max(1, t.Hosts) }

// forWorkers is false for a head's type that no worker may have.
func (d *decision) forWorkers(t *nodeType) bool {
	return t.MaxWorkers > 0 || t.Name != d.policy.HeadType
}

// countStaying counts, by type and in all, the workers that no rule has removed so far.
func (d *decision) countStaying() (total int) {
	for _, t := range d.types {
		t.staying, t.starting = 0, 0
	}
	for _, n := range d.workers {
		if n.leaving {
			continue
		}
		total++
		if n.kind != nil {
			n.kind.staying++
		}
	}
	for _, n := range d.unsteady {
		if !n.leaving && n.kind != nil && n.Phase.Starting() {
			n.kind.starting++
		}
	}
	return total
}

func (d *decision) idleTimeout(n *node) time.Duration {
	if n.kind == nil {
		return d.policy.IdleTimeout
	}
	return *cmp.Or(n.kind.IdleTimeout, &d.policy.IdleTimeout)
}

func (d *decision) startTimeout(t *nodeType) time.Duration {
	if t == nil {
		return d.policy.StartTimeout
	}
	return *cmp.Or(t.StartTimeout, &d.policy.StartTimeout)
}

// workersWhere returns the workers that are not leaving and meet a condition.
func (d *decision) workersWhere(condition func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(d.workers), func(n *node) bool { return n.leaving || !condition(n) })
}
