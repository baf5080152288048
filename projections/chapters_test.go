package projections

import (
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

// held counts the summaries that have been decoded and not yet added.
var held int

type counted struct{ cached bool }

func (c *counted) UnmarshalCBOR([]byte) error {
	c.cached = true
	held++
	return nil
}

func TestCachedChaptersAreHeldOneAtATime(t *testing.T) {
	log, journal := &sim.Log{}, commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}})
	keep := func(records []events.Record, err error) {
		if err != nil {
			t.Fatal(err)
		}
		log.Records = append(log.Records, records...)
	}
	for minute := range time.Duration(10) {
		journal.Begin(time.Unix(0, 0).Add(minute*time.Minute), minute*time.Minute)
		journal.Note(&events.ViewSeen{View: events.ViewRay})
		keep(journal.Seal())
		keep(journal.Checkpoint())
	}
	history, cached, most := New(Options{Source: log, CacheDir: t.TempDir()}), 0, 0
	add := func(summary counted) {
		if summary.cached {
			cached, most = cached+1, max(most, held)
			held--
		}
	}
	for range 2 {
		_, err := summarise(t.Context(), history, 1, events.Seq(len(log.Records)), bookShelf, func(*reader) counted { return counted{} }, add)
		if err != nil {
			t.Fatal(err)
		}
	}
	if cached < 5 || most != 1 {
		t.Errorf("%d chapters came from the cache, and %d were held at once", cached, most)
	}
}
