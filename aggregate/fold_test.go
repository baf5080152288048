package aggregate_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/events/eventstest"
)

func checkpoint(t *testing.T, state *aggregate.State) []byte {
	t.Helper()
	data, err := state.Checkpoint()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// One state folds arbitrary events straight through. The other is restored from a checkpoint now and
// then, and passes through moments at which nothing is logged. They must end up the same.
func TestAnyEventsFoldAlikeAcrossCheckpointsAndSilentSteps(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		straight, interrupted := aggregate.New(), aggregate.New()
		var now time.Duration
		for seq := events.Seq(1); seq <= 80; seq++ {
			now += time.Duration(dice.IntN(20)) * time.Second
			interrupted.Begin(events.Header{Seq: seq, Time: now})
			now += time.Duration(dice.IntN(20)) * time.Second
			commit := events.Commit{Header: events.Header{Seq: seq, Time: now}, Events: []events.Event{eventstest.Any(dice), eventstest.Any(dice)}}
			straight.Fold(commit)
			interrupted.Fold(commit)
			if dice.IntN(10) == 0 {
				var err error
				if interrupted, err = aggregate.Restore(checkpoint(t, interrupted)); err != nil {
					t.Fatal(err)
				}
			}
		}
		if !bytes.Equal(checkpoint(t, straight), checkpoint(t, interrupted)) {
			t.Errorf("seed %d: the states differ", seed)
		}
	}
}

func TestDeadlinesCountOnlyTimeWithFreshViews(t *testing.T) {
	state := aggregate.New()
	step := func(at time.Duration, facts ...events.Event) {
		state.Fold(events.Commit{Header: events.Header{Seq: 1, Time: at}, Events: facts})
	}
	step(0, &events.ViewSeen{View: events.ViewRay}, &events.ViewSeen{View: events.ViewProvider})
	step(40*time.Second, &events.ViewSeen{View: events.ViewRay})
	step(42*time.Second, &events.ViewFailed{View: events.ViewProvider})
	step(time.Hour)
	if got := state.Now().Fresh; got != 17*time.Second || state.Fresh() {
		t.Errorf("got %s of fresh time, want the 15 s that Ray's view lasts and the 2 s before the failure", got)
	}
}

func TestStateFollowsTheLivingClusterNotItsHistory(t *testing.T) {
	state := aggregate.New()
	var early int
	for i := range 5000 {
		id := state.NextNodeID()
		state.Fold(events.Commit{Header: events.Header{Seq: events.Seq(i + 1), Time: time.Duration(i) * time.Minute}, Events: []events.Event{
			&events.InstanceSeen{Node: id, Instance: events.Instance{ID: "i"}}, &events.Terminated{Node: id},
		}})
		if i == 500 {
			early = len(checkpoint(t, state))
		}
	}
	if late := len(checkpoint(t, state)); late != early || len(state.Ended()) != 11 {
		t.Errorf("the checkpoint grew from %d to %d bytes, with %d ended nodes", early, late, len(state.Ended()))
	}
}
