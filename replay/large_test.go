package replay_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/events/eventstest"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// noise is text that compresses to no less than half.
func noise(size int) string {
	data := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return hex.EncodeToString(data)
}

// A writer logs steps by hand.
type writer struct {
	*commands.Journal
	log *sim.Log
}

func newWriter() *writer {
	return &writer{commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}}), &sim.Log{}}
}

// step logs facts and the decision on them at a second, and returns the step's first and last commit.
func (w *writer) step(second int, facts ...events.Event) (first, last events.Seq) {
	w.note(second, facts...)
	w.Decide()
	return w.add(w.Seal())
}

func (w *writer) note(second int, list ...events.Event) {
	now := time.Duration(second) * time.Second
	w.Begin(start.Add(now), now)
	for _, event := range list {
		w.Note(event)
	}
}

func (w *writer) add(records []events.Record, err error) (first, last events.Seq) {
	first = w.last() + 1
	w.log.Records = append(w.log.Records, must(records, err)...)
	return first, w.last()
}

func (w *writer) last() events.Seq { return events.Seq(len(w.log.Records)) }

// collect returns a visitor that folds, and adds the events to a list.
func collect(list *[]events.Event) func(*aggregate.State, events.Commit) error {
	return func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
		*list = append(*list, commit.Events...)
		return nil
	}
}

// inflate puts text into a value's first string, and reports whether it has one.
func inflate(value reflect.Value, text string) bool {
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
		return true
	case reflect.Pointer:
		return inflate(value.Elem(), text)
	case reflect.Slice:
		return value.Len() > 0 && inflate(value.Index(0), text)
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() && inflate(value.Field(i), text) {
				return true
			}
		}
	}
	return false
}

func TestEveryKindOfEventMayBeLargerThanARecord(t *testing.T) {
	large := []events.Event{
		&events.ConfigRejected{Error: strings.Repeat("x", 17<<20)},
		&events.Launch{Replaces: make([]events.NodeID, 200_000)},
	}
	text := noise(2200 << 10)
	for _, kind := range events.Kinds() {
		if event := eventstest.Full(kind, rand.New(rand.NewPCG(1, 1))); inflate(reflect.ValueOf(event), text) {
			large = append(large, event)
		}
	}
	for _, event := range large {
		w := newWriter()
		want := []events.Event{&events.Resumed{}, event, &events.DaemonStopped{}}
		w.note(0, want...)
		w.add(w.Seal())
		var got []events.Event
		_, err := replay.Scan(t.Context(), w.log, replay.ScanOptions{From: 1, To: w.last(), Visit: collect(&got)})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("a large %s does not read back: %v", events.KindOf(event).Name, err)
		}
	}
}

func TestSmallEventsAfterALargeOneShareCommits(t *testing.T) {
	w := newWriter()
	small := slices.Repeat([]events.Event{&events.Resumed{}}, 1000)
	if _, last := w.step(0, append([]events.Event{&events.ConfigRejected{Error: noise(3 << 20)}}, small...)...); last > 20 {
		t.Errorf("the step took %d commits", last)
	}
}

func TestAnEventCountsFromItsLastPiece(t *testing.T) {
	w, text := newWriter(), noise(3<<20)
	w.step(0, &events.Resumed{})
	first, last := w.step(1, &events.ConfigRejected{Error: text})
	var followed commands.Position
	for seq := first; seq <= last; seq++ {
		followed = must(replay.Scan(t.Context(), w.log, replay.ScanOptions{From: seq, To: seq, Resume: followed}))
		for _, state := range []*aggregate.State{followed.State, must(replay.StateAt(t.Context(), w.log, seq))} {
			if whole := state.Cluster().ConfigError == text; whole != (seq == last) {
				t.Errorf("at @%d of @%d to @%d, folded is %v", seq, first, last, whole)
			}
		}
	}
}

func TestACrashBetweenPiecesLosesOnlyThatEvent(t *testing.T) {
	for kept := range 4 {
		w, again := newWriter(), noise(4<<20)
		w.step(0, &events.Resumed{})
		w.step(1, &events.ConfigRejected{Error: noise(3 << 20)})
		w.log.Records = w.log.Records[:1+kept]
		from := must(replay.Scan(t.Context(), w.log, replay.ScanOptions{From: w.last(), To: w.last()}))
		w.Journal = commands.NewJournal(commands.JournalOptions{From: from})
		w.step(2, &events.ConfigRejected{Error: again})
		w.add(w.Checkpoint())
		if checked, err := replay.Verify(t.Context(), w.log); err != nil || checked.Checkpoints != 1 || checked.Decisions != 2 {
			t.Errorf("with %d pieces: %+v, %v", kept, checked, err)
		}
		if must(replay.StateAt(t.Context(), w.log, w.last())).Cluster().ConfigError != again {
			t.Errorf("with %d pieces, the next event is lost", kept)
		}
	}
}

func TestCraftedPiecesAreDamage(t *testing.T) {
	// A run of config_changed whose one policy has 16 million empty types.
	bomb := append([]byte{0x81, 0x82, 4, 0x81, 0xa1, 1, 0xa1, 1, 0x9a, 1, 0, 0, 0}, bytes.Repeat([]byte{0xa0}, 1<<24)...)
	for name, pieces := range map[string][]events.Piece{
		"no first piece":  {{Index: 1, Count: 2, Data: []byte{0}}},
		"a piece skipped": {{Count: 3, Data: []byte{0}}, {Index: 2, Count: 3, Data: []byte{0}}},
		"no event":        {{Count: 1, Data: []byte{0xff}}},
		"endless":         {{Count: 1 << 30, Data: []byte{0}}},
		"too large":       {{Count: 100, Data: make([]byte, 3<<20)}},
		"too many values": events.Pieces(bomb),
	} {
		log, chain := &sim.Log{}, events.Chain{}
		for i := range pieces {
			header := events.Header{Seq: events.Seq(i + 1), Base: 1, Prev: chain.Hash, Part: i, More: true}
			record := must(events.Seal(events.Commit{Header: header, Piece: &pieces[i]}))
			log.Records, chain.Hash = append(log.Records, record), record.Hash()
		}
		if _, err := replay.StateAt(t.Context(), log, events.Seq(len(pieces))); !errors.Is(err, events.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACheckpointThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := newWriter()
	w.note(0, &events.ReportInfeasible{Demands: make([]events.DemandKey, aggregate.MaxNodes+1)})
	w.add(w.Seal())
	w.add(w.Checkpoint())
	if _, err := replay.StateAt(t.Context(), w.log, w.last()); err != nil || w.CheckpointDue() {
		t.Errorf("got %v, and another is due: %v", err, w.CheckpointDue())
	}
}
