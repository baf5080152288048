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
