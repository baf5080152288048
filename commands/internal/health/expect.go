package health

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Labels that Ray gives a node by itself.
const (
	labelNodeGroup   = "ray.io/node-group"
	labelAccelerator = "ray.io/accelerator-type"
)

const (
	// witnesses is how many nodes it takes to overrule the config. One may just be a faulty machine.
	witnesses = 2
	// overruledFor is how long they do so after the latest of them.
	overruledFor = 24 * time.Hour
)

// detected are the resources that Ray measures on a node unless the config names them.
var detected = []string{events.CPU, events.Memory, events.ObjectStoreMemory}

// expect works out what the next node will have, from the config and from what nodes have shown.
func (t *Type) expect(f *fleet.Fleet) {
	t.promised, t.promisedLabels = t.promise()
	t.Resources = t.promised
	if len(t.Pool) > 0 {
		t.Labels = []events.Labels{t.promisedLabels}
		return
	}
	var shown events.Resources
	launched := t.launched()
	for _, each := range launched {
		shown = shown.Max(each.Total)
	}
	if t.overruled(f) {
		t.Resources = shown
	} else {
		// An adopted node may stem from an earlier config, so it only adds what the config leaves open.
		for _, each := range slices.Backward(t.Known.Shown) {
			for _, resource := range each.Total {
				if t.Resources.Get(resource.Name) == 0 && (each.Launched || !events.IsAccelerator(resource.Name)) {
					t.Resources = t.Resources.With(resource.Name, resource.Amount)
				}
			}
		}
		t.Resources = t.Resources.Max(shown)
		t.Labels = []events.Labels{t.promisedLabels}
	}
	for _, each := range slices.Backward(t.Known.Shown) {
		if !slices.ContainsFunc(t.Labels, func(labels events.Labels) bool { return maps.Equal(labels, each.Labels) }) {
			t.Labels = append(t.Labels, each.Labels)
		}
	}
}

// findUtmost works out the most that the next node could have. A resource that Ray measures is unbounded until a node
// has shown it.
func (t *Type) findUtmost() {
	t.utmost = t.promised.Max(t.Resources)
	for _, name := range detected {
		if t.utmost.Get(name) == 0 && len(t.Known.Learnt) == 0 {
			t.utmost = t.utmost.With(name, events.MaxAmount)
		}
	}
}

// launched returns what the latest few nodes that were made from today's config have shown.
func (t *Type) launched() []aggregate.Showing {
	adopted := func(each aggregate.Showing) bool { return !each.Launched }
	launched := slices.DeleteFunc(slices.Clone(t.Known.Shown), adopted)
	return launched[max(0, len(launched)-witnesses):]
}

// overruled reports whether what the type's nodes have shown stands in place of the config.
func (t *Type) overruled(f *fleet.Fleet) bool {
	launched := t.launched()
	return len(t.Pool) == 0 && len(launched) == witnesses && !f.Reached(launched[witnesses-1].At+overruledFor)
}

// promise returns the config's resources, completed with those that Ray measures, and its labels.
func (t *Type) promise() (events.Resources, events.Labels) {
	resources := t.NodeType.Resources
	if len(resources) == 0 {
		resources = t.Known.Learnt
	}
	for _, name := range detected {
		if learnt := t.Known.Learnt.Get(name); learnt > 0 && resources.Get(name) == 0 {
			resources = resources.With(name, learnt)
		}
	}
	labels := events.Labels{labelNodeGroup: t.Name}
	for _, resource := range resources {
		if model, found := strings.CutPrefix(resource.Name, "accelerator_type:"); found {
			labels[labelAccelerator] = model
		}
	}
	maps.Copy(labels, t.NodeType.Labels)
	return resources, labels
}

// Fits reports whether a new node is expected to hold a need.
func (t *Type) Fits(need events.Need) bool {
	_, lacks := t.Resources.Lacks(need.Resources)
	return !lacks && slices.ContainsFunc(t.Labels, need.Accepts)
}

// Promises reports whether the config says that a node holds a need.
func (t *Type) Promises(need events.Need) bool {
	return need.FitsEmpty(t.promised, t.promisedLabels)
}

// MightFit reports whether a node of the type could possibly hold a need. It allows for what Ray fills in by itself,
// for hosts that have not been tried, and for the config being right where nodes showed less.
func (t *Type) MightFit(need events.Need) bool {
	if len(t.NodeType.Resources) == 0 || len(t.Pool) > 0 || t.Fits(need) {
		return true
	}
	if _, lacks := t.utmost.Lacks(need.Resources); lacks {
		return false
	}
	labels := t.promisedLabels
	raySets := func(term events.Term) bool {
		_, set := labels[term.Key]
		return !set && strings.HasPrefix(term.Key, "ray.io/")
	}
	return need.Accepts(labels) || slices.ContainsFunc(t.Labels, need.Accepts) ||
		slices.ContainsFunc(need.Where, func(shape events.Shape) bool {
			return slices.ContainsFunc(slices.Concat(shape.Selectors...), raySets)
		})
}

// inDoubtAboutNodes reports whether some waiting work fits the type by its config, but did not fit its latest node. The
// type is then tried one node at a time.
func (t *Type) inDoubtAboutNodes(f *fleet.Fleet) bool {
	launched := t.launched()
	if len(launched) == 0 || len(t.Pool) > 0 || t.Hosts > 1 {
		return false
	}
	latest, unsettled := launched[len(launched)-1], !t.overruled(f)
	lacked := func(m aggregate.Misfit) bool { return m.Type == t.Name && m.Cause == aggregate.Lacked }
	return slices.ContainsFunc(f.State.Demands(), func(w *aggregate.Waiting) bool {
		if slices.ContainsFunc(w.Misfits, lacked) {
			return t.Fits(w.Demand.Need(0)) && t.BarFor(f, w).Until == 0
		}
		if !unsettled {
			return false
		}
		need := w.Demand.Need(0)
		return t.Fits(need) && !need.FitsEmpty(latest.Total, latest.Labels)
	})
}
