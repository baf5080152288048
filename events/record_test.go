package events_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/events/eventstest"
)

var update = flag.Bool("update", false, "write the golden record of a new format version")

func seal(t testing.TB, commit events.Commit) events.Record {
	t.Helper()
	record, err := events.Seal(commit)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func withChecksum(content []byte) events.Record {
	return binary.BigEndian.AppendUint32(content, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}

func everyKind() events.Commit {
	commit, dice := events.Commit{Header: events.Header{PolicyVersion: 1, Seq: 7, Base: 1, WallMS: 1e12, Time: 5e9, Decided: true}}, rand.New(rand.NewPCG(1, 1))
	for _, kind := range events.Kinds() {
		commit.Events = append(commit.Events, eventstest.Full(kind, dice))
	}
	return commit
}

func TestEveryEventReadsBackAsItWasWritten(t *testing.T) {
	commit := everyKind()
	opened, err := seal(t, commit).Open()
	if err != nil || !reflect.DeepEqual(opened, commit) {
		t.Errorf("got %+v, %v", opened, err)
	}
}

// A golden record has every field of every kind of its format version. Its JSON may gain keys, and never lose or change one.
func TestTheGoldenRecordStillOpens(t *testing.T) {
	path := fmt.Sprintf("testdata/format-%d", events.FormatVersion)
	if *update {
		text, _ := json.MarshalIndent(describe(everyKind()), "", " ")
		if err := errors.Join(os.WriteFile(path+".record", seal(t, everyKind()), 0o644), os.WriteFile(path+".json", text, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for version := 1; version <= events.FormatVersion; version++ {
		compareGolden(t, fmt.Sprintf("testdata/format-%d", version))
	}
}

func compareGolden(t *testing.T, path string) {
	record, _ := os.ReadFile(path + ".record")
	commit, err := events.Record(record).Open()
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	golden, _ := os.ReadFile(path + ".json")
	now, _ := json.Marshal(describe(commit))
	if err := errors.Join(json.Unmarshal(golden, &want), json.Unmarshal(now, &got)); err != nil {
		t.Fatal(err)
	}
	compare(t, path, want, got)
}

func describe(commit events.Commit) map[string]any {
	byKind := map[string]any{"header": commit.Header}
	for _, event := range commit.Events {
		byKind[events.KindOf(event).Name] = event
	}
	return byKind
}

func compare(t *testing.T, path string, want, got any) {
	wantObject, isObject := want.(map[string]any)
	wantList, isList := want.([]any)
	gotObject, _ := got.(map[string]any)
	gotList, _ := got.([]any)
	switch {
	case isObject:
		for key := range wantObject {
			compare(t, path+"."+key, wantObject[key], gotObject[key])
		}
	case isList && len(wantList) == len(gotList):
		for i := range wantList {
			compare(t, path+"[]", wantList[i], gotList[i])
		}
	case !reflect.DeepEqual(want, got):
		t.Errorf("%s was %v and is now %v", path, want, got)
	}
}

func TestAnyFlippedBitIsDamage(t *testing.T) {
	record := seal(t, events.Commit{Events: []events.Event{&events.ConfigRejected{Error: "x"}}})
	for bit := range 8 * len(record) {
		damaged := bytes.Clone(record)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, err := events.Record(damaged).Open(); !errors.Is(err, events.ErrDamaged) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	if _, err := withChecksum([]byte{events.FormatVersion + 1, 0xff}).Open(); !errors.Is(err, events.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestUnknownFieldsAndKindsAreSkipped(t *testing.T) {
	body, _ := cbor.Marshal([]any{[]any{999, []any{"later"}}, []any{35, []any{map[int]any{1: 4, 77: "later"}}}})
	envelope, _ := cbor.Marshal(map[int]any{1: map[int]any{4: 9, 77: "later"}, 3: body, 77: "later"})
	commit, err := withChecksum(append([]byte{1}, envelope...)).Open()
	if want := []events.Event{&events.Unknown{Code: 999}, &events.Terminated{Node: 4}}; err != nil || commit.Seq != 9 || !reflect.DeepEqual(commit.Events, want) {
		t.Errorf("got %+v, %v", commit, err)
	}
}

func TestACommitThatCannotBeReadBackIsNotSealed(t *testing.T) {
	if _, err := events.Seal(events.Commit{Events: []events.Event{&events.ConfigRejected{Error: strings.Repeat("x", 5<<20)}}}); !errors.Is(err, events.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	for _, event := range everyKind().Events {
		record := seal(f, events.Commit{Events: []events.Event{event}})
		f.Add([]byte(record[:len(record)-crc32.Size]))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := withChecksum(content).Open(); err != nil && !errors.Is(err, events.ErrDamaged) && !errors.Is(err, events.ErrNewerFormat) {
			t.Errorf("an error of no known kind: %v", err)
		}
	})
}

func TestOpeningARecordLeavesEarlierCommitsAlone(t *testing.T) {
	var want, got []events.Commit
	for i := range 20 {
		use := events.ResourcesOf(map[string]float64{fmt.Sprint("r", i%3): 1})
		want = append(want,
			events.Commit{Events: []events.Event{&events.Heartbeat{Node: events.NodeID(i), InUse: use}, &events.NodeVerdict{Node: events.NodeID(i)}}},
			events.Commit{Events: []events.Event{&events.CheckpointPart{Data: bytes.Repeat([]byte{byte(i)}, 500)}}})
	}
	for _, commit := range want {
		opened, _ := seal(t, commit).Open()
		got = append(got, opened)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
