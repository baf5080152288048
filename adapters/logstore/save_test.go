package logstore_test

import (
	"testing"

	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestASavedLogIsWholeAndCanBeCarriedOn(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, dir, rounds := t.Context(), t.TempDir(), 0
	scenario, err := sim.Parse("long", []byte(`{"node_types": {"w": {"resources": {"CPU": 1}}},
		"story": [{"at": "15h"}]}`))
	ok(err)
	result, err := sim.Run(ctx, scenario, sim.Options{})
	ok(err)
	options := logstore.SaveOptions{DataDir: dir, Cluster: "long", Progress: func(_, _ uint64) { rounds++ }}
	ok(logstore.Save(ctx, result.Log, options))

	saved, err := logstore.OpenSource(ctx, dir, logstore.SourceOptions{})
	ok(err)
	ok(saved.Check(ctx))
	checked, err := replay.Verify(ctx, saved)
	ok(err)
	ok(saved.Close())
	store, err := logstore.Open(ctx, logstore.Options{DataDir: dir, Cluster: "long"})
	ok(err)
	_, head, _ := store.Bounds(ctx)
	ok(store.Close())
	if last := events.Seq(len(result.Log.Records)); checked.First != 1 || checked.Last != last || head != last {
		t.Errorf("of %d records, @%d to @%d were saved, and the head is @%d", last, checked.First, checked.Last, head)
	}
	if rounds == 0 {
		t.Error("no progress was reported")
	}
}
