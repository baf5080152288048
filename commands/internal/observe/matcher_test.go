package observe

import (
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestANodeIDStandsInForAnAddress(t *testing.T) {
	numbered := events.ResourcesOf(map[string]float64{nodeIDResource: 1234567})
	for name, test := range map[string]struct {
		life    events.Life
		address string
	}{
		"the hex id":                  {events.Life{RayID: "ab12"}, "ab12"},
		"the resource":                {events.Life{RayID: "ab12", Total: numbered}, "1234567"},
		"an id that no instance has":  {events.Life{RayID: "ab12", InstanceID: "other"}, "ab12"},
		"such an id and the resource": {events.Life{RayID: "ab12", InstanceID: "other", Total: numbered}, "1234567"},
	} {
		test.life.IP = "10.0.0.1"
		listed, unaddressed := worker, worker
		listed.IP, unaddressed.IP = test.address, ""
		alone, joined := rayAt("a", "10.0.0.1", 6379), rayAt("a", "10.0.0.1", 6379, Node{Life: test.life})
		for order, before := range map[string]func(*watcher){
			"the listing first": func(w *watcher) { w.see(alone, listed) },
			"Ray first":         func(w *watcher) { w.see(joined) },
			"the address last":  func(w *watcher) { w.see(joined, unaddressed) },
		} {
			w := newWatcher(t, events.DefaultPolicy())
			before(w)
			w.see(joined, listed)
			if node := w.state.NodeOfInstance(worker.ID); !node.Alive || len(w.state.Nodes()) != 2 {
				t.Errorf("%s, %s: %d nodes, and the instance has %+v", name, order, len(w.state.Nodes()), node.Life)
			}
		}
	}
}

func TestAHeadIsKnownByItsNodeID(t *testing.T) {
	w, view, head := newWatcher(t, events.DefaultPolicy()), rayAt("a", "10.0.0.1", 6379), listedHead
	head.IP = view.Nodes[0].RayID
	w.see(view, head)
	if doubt := w.state.Cluster().Foreign; doubt != "" {
		t.Error(doubt)
	}
}

func TestLooseInstancesAtOneAddressEachGetARaylet(t *testing.T) {
	first, second := worker, worker
	first.Loose, second.Loose, second.ID = true, true, "i-2"
	a, b := Node{Life: events.Life{RayID: "a", IP: worker.IP}}, Node{Life: events.Life{RayID: "b", IP: worker.IP}}
	one, both := rayAt("a", "10.0.0.1", 6379, a), rayAt("a", "10.0.0.1", 6379, a, b)
	for order, before := range map[string]func(*watcher){
		"the listing first":      func(w *watcher) { w.see(one, first, second) },
		"Ray first":              func(w *watcher) { w.see(both) },
		"the second listed late": func(w *watcher) { w.see(both, first) },
	} {
		w := newWatcher(t, events.DefaultPolicy())
		before(w)
		w.see(both, first, second)
		w.see(both, first, second)
		if !w.state.NodeOfInstance("i-1").Alive || !w.state.NodeOfInstance("i-2").Alive || len(w.state.Nodes()) != 3 {
			t.Errorf("%s: %d nodes, or an instance has no raylet", order, len(w.state.Nodes()))
		}
	}
}

func TestARayletThatOutlivesALooseInstanceComesBackIntoView(t *testing.T) {
	w, view, loose := newWatcher(t, events.DefaultPolicy()), rayAt("a", "10.0.0.1", 6379, raylet), worker
	loose.Loose = true
	w.see(view, loose)
	loose.State = events.InstanceGone
	for range 70 {
		w.see(view, loose)
	}
	if node := w.state.NodeOfLife(raylet.RayID); !node.Alive || node.Instance.ID != "" || len(w.state.Nodes()) != 2 {
		t.Errorf("there are %d nodes, and the raylet's is %+v", len(w.state.Nodes()), node)
	}
}
