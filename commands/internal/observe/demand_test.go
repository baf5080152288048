package observe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestDemandBeyondALimitIsCounted(t *testing.T) {
	for _, test := range []struct{ shapes, length, logged int }{{3, 300 << 10, 0}, {200, 250 << 10, 131}} {
		w, view := newWatcher(t, events.DefaultPolicy()), rayAt("a", "10.0.0.1", 6379)
		for i := range test.shapes {
			term := events.Term{Key: fmt.Sprint(i), Values: []string{strings.Repeat("x", test.length)}}
			shape := events.Shape{Selectors: []events.Selector{{term}}}
			view.Demands = append(view.Demands, events.Demand{Kind: events.DemandTasks, Count: 1, Shape: shape})
		}
		w.see(view)
		logged, omitted := len(w.state.Demands()), w.state.Cluster().OmittedDemands
		if logged != test.logged || logged+omitted != test.shapes {
			t.Errorf("of %d shapes, %d are logged and %d counted", test.shapes, logged, omitted)
		}
		facts := w.facts
		slices.Reverse(view.Demands)
		w.see(view)
		if w.facts != facts {
			t.Error("the same demand in another order was logged again")
		}
		w.see(rayAt("a", "10.0.0.1", 6379))
		if left := w.state.Cluster().OmittedDemands; left != 0 {
			t.Errorf("%d are still counted", left)
		}
	}
}

func TestARequestHasAFormOnlyWhileAllItsCopiesDo(t *testing.T) {
	w, view := newWatcher(t, events.DefaultPolicy()), rayAt("a", "10.0.0.1", 6379)
	persons := events.Demand{Kind: events.DemandRequest, Count: 1}
	echo := persons
	echo.Form = events.FormNode
	for i, step := range []struct {
		request []events.Demand
		want    events.BundleForm
	}{{[]events.Demand{echo, echo}, events.FormNode}, {[]events.Demand{persons, echo}, ""}, {[]events.Demand{echo, echo}, events.FormNode}} {
		view.Demands = step.request
		w.see(view)
		if got := w.state.Demands()[0].Demand.Form; got != step.want {
			t.Errorf("step %d: the form is %q", i, got)
		}
	}
}
