package dispatch_test

import (
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestTheOutcomesOfABurstShareDecisions(t *testing.T) {
	scenario, err := sim.Parse("burst", []byte(`{"settings": {"idle_timeout_minutes": 1, "upscaling_speed": 100},
		"node_types": {"w": {"resources": {"CPU": 8}, "max_workers": 600}},
		"story": [{"submit": {"resources": {"CPU": 8}, "count": 600, "runs": "1m"}},
			{"at": "5m", "expect": {"finished": 600, "launched": 600, "workers": 0}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	result, err := sim.Run(t.Context(), scenario, sim.Options{})
	if err != nil || len(result.Failures) > 0 {
		t.Fatal(err, result.Failures)
	}
	var earliest time.Duration
	decisions := 0
	visit := func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
		if commit.Decided && !commit.More {
			if commit.Time < earliest {
				t.Errorf("@%d comes %s too soon", commit.Seq, earliest-commit.Time)
			}
			decisions, earliest = decisions+1, commit.Time+time.Duration(len(state.Nodes())/100)*time.Millisecond
		}
		return nil
	}
	_, err = replay.Scan(t.Context(), result.Log, replay.ScanOptions{From: 1, To: events.Seq(len(result.Log.Records)), Visit: visit})
	if err != nil || decisions > 300 {
		t.Errorf("600 nodes came and went in %d decisions: %v", decisions, err)
	}
}

func TestAStreamOfSlowDecisionsDoesNotPutOffReadingRay(t *testing.T) {
	r := &rig{}
	withLoop(t, r, func(t *testing.T, _ chan error) {
		slowly := func(*aggregate.State) (events.Event, error) {
			time.Sleep(300 * time.Millisecond)
			return &events.Resumed{}, nil
		}
		for range 60 {
			r.loop.Intervene(slowly)
			pass(500 * time.Millisecond)
		}
		if state := r.state(t); state.Now().Time-state.Cluster().Ray.SeenAt > 2*time.Second {
			t.Errorf("Ray was last read at %s, and it is %s", state.Cluster().Ray.SeenAt, state.Now().Time)
		}
	})
}
