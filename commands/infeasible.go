package commands

import (
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// reportInfeasible tells Ray of the demand that no node type can ever hold. Ray may fail such tasks,
// so a limit, a back-off or any doubt about a type's resources is never a ground.
func (d *decision) reportInfeasible() {
	if !d.mayAct() {
		return
	}
	var keys []events.DemandKey
	for _, each := range d.demands {
		if each.unserved && slices.ContainsFunc(d.worksOf(each), func(w work) bool { return d.impossible(&w) }) {
			keys = append(keys, each.Key)
		}
	}
	if !slices.Equal(keys, d.state.Cluster().Infeasible) {
		d.emit(&events.ReportInfeasible{Demands: keys})
	}
}

func (d *decision) impossible(w *work) bool {
	return !slices.ContainsFunc(d.types, func(t *nodeType) bool { return d.forWorkers(t) && t.mightHold(w) }) && !d.onLivingNode(w)
}

// mightHold gives a type the benefit of the doubt about all that Ray fills in by itself.
func (t *nodeType) mightHold(w *work) bool {
	if len(t.Resources) == 0 {
		return true
	}
	resources := t.resources
	for _, name := range detected {
		if resources.Get(name) == 0 && len(t.known.Learnt) == 0 {
			resources = resources.With(name, events.MaxAmount)
		}
	}
	if _, lacks := w.lacking(resources); lacks {
		return false
	}
	return w.accepts(t.labels) || slices.ContainsFunc(w.Where, func(shape events.Shape) bool {
		return slices.ContainsFunc(slices.Concat(shape.Selectors...), func(term events.Term) bool {
			_, set := t.labels[term.Key]
			return !set && strings.HasPrefix(term.Key, "ray.io/")
		})
	})
}
