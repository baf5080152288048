package control

import (
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

func TestARemovalWithinSomeTimeSaysWhereRayCannotResize(t *testing.T) {
	for version, want := range map[events.RayVersion]string{"2.54.0": "", "2.49.1": "Ray 2.49.1 cannot resize a node"} {
		state := aggregate.New()
		state.Fold(events.Commit{Header: events.Header{Seq: 1}, Events: []events.Event{
			&events.RayVersionSeen{Version: version},
			&events.InstanceSeen{Node: 1, Instance: events.Instance{ID: "i-1", Role: events.RoleWorker, State: events.InstanceRunning}},
		}})
		request := Intervention{Action: RemoveWithin, Node: "i-1", Within: time.Hour}
		fact, outcome, err := request.fact(state)
		notes := strings.Join(outcome.Notes, "")
		if err != nil || fact.(*events.RemovalRequested).Within != time.Hour || outcome.Action != Remove ||
			!strings.Contains(notes, want) || (notes == "") != (want == "") {
			t.Errorf("on %s: %+v, %+v, %v", version, fact, outcome, err)
		}
		request.Force = true
		if _, _, err := request.fact(state); err == nil {
			t.Error("it can be forced")
		}
	}
}
