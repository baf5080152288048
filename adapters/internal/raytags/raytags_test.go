package raytags

import (
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestANewWorkerReadsBackAsItself(t *testing.T) {
	launch := events.CommandID(events.UUID{1}, 7, 0)
	tags := Worker{Cluster: "c", Type: "gpu", LaunchHash: "h", Launch: launch}.Tags()
	want := events.Instance{ID: "i-1", Type: "gpu", Role: events.RoleWorker, Launch: launch}
	if got := Instance("i-1", tags); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := tags["ray-node-name"]; got != "ray-c-worker" {
		t.Errorf("name = %q", got)
	}
}

func TestReadsTagsThatRayWrote(t *testing.T) {
	for _, test := range []struct {
		tags map[string]string
		want events.Instance
	}{
		{map[string]string{"ray-node-type": "head", "ray-node-status": "up-to-date"}, events.Instance{Role: events.RoleHead, SetUp: true}},
		{map[string]string{"ray-node-type": "worker", "ray-user-node-type": "a", "ray-node-status": "setting-up"}, events.Instance{Role: events.RoleWorker, Type: "a"}},
		{map[string]string{"ray-node-type": "Worker", LaunchID: "junk"}, events.Instance{Role: events.RoleUnmanaged}},
		{nil, events.Instance{Role: events.RoleUnmanaged}},
	} {
		if got := Instance("", test.tags); got != test.want {
			t.Errorf("%v: got %+v, want %+v", test.tags, got, test.want)
		}
	}
}
