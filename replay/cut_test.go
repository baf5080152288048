package replay_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// cutOf exports a cut, and checks that it verifies and has the source's events under the same numbers.
func cutOf(t *testing.T, source events.Source, options replay.CutOptions) *archive.File {
	t.Helper()
	var data bytes.Buffer
	cut, path := must(replay.NewCut(t.Context(), source, options)), filepath.Join(t.TempDir(), "cut.tlog")
	must(0, archive.Write(t.Context(), &data, archive.WriteOptions{Source: source, Cut: cut}))
	must(0, os.WriteFile(path, data.Bytes(), 0o600))
	file := must(archive.OpenFile(t.Context(), path))
	t.Cleanup(func() { file.Close() })
	if checked, err := replay.Verify(t.Context(), file); err != nil || checked.Last != cut.To {
		t.Fatalf("cut at @%d: %+v, %v", options.From, checked, err)
	}
	unchanged := func(p events.Policy) events.Policy { return p }
	if found, err := replay.FirstDifference(t.Context(), file, unchanged); found != nil || err != nil {
		t.Fatalf("cut at @%d: the same policy differs: %+v, %v", options.From, found, err)
	}
	for seq := cut.First; seq <= cut.To; seq++ {
		record, err := replay.RecordAt(t.Context(), file, seq)
		if err != nil {
			continue
		}
		commit := must(record.Open())
		if len(commit.Events) == 1 && events.KindOf(commit.Events[0]).Name == "checkpoint" {
			continue
		}
		original := must(replay.RecordAt(t.Context(), source, seq))
		if seq < cut.From || !reflect.DeepEqual(commit.Events, must(original.Open()).Events) || record.Hash() == original.Hash() {
			t.Fatalf("cut at @%d: @%d is early, has other events or the same hash", options.From, seq)
		}
	}
	return file
}

// textOf returns all that a file holds, unpacked.
func textOf(t *testing.T, file *archive.File) string {
	var text []byte
	first, last, _ := file.Bounds(t.Context())
	for seq := first; seq <= last; seq++ {
		record, err := replay.RecordAt(t.Context(), file, seq)
		if err != nil {
			continue
		}
		for _, event := range must(record.Open()).Events {
			text = append(text, must(json.Marshal(event))...)
			if part, ok := event.(*events.CheckpointPart); ok {
				text = append(text, part.Data...)
			}
		}
	}
	return string(text)
}

// pastAndPresent logs things named "past" that are over at second 100, and others named "present".
func pastAndPresent() *writer {
	w, policy := newWriter(), events.DefaultPolicy()
	policy.Types = []events.NodeType{{Name: "worker", MaxWorkers: 9}}
	facts := []events.Event{&events.ConfigChanged{Policy: policy}}
	for i, name := range []string{"past-i", "present-i", "present-lost"} {
		id := events.NodeID(i + 1)
		work := strings.Replace(name, "present-lost", "past", 1)
		facts = append(facts,
			&events.InstanceSeen{Node: id, Instance: events.Instance{ID: name, Type: "worker"}},
			&events.RayJoined{Node: id, Life: events.Life{RayID: name + "-ray"}},
			&events.HoldersChanged{Node: id, Holders: []events.Holder{{Name: work + "-actor", Job: work + "-job"}}})
	}
	w.step(0, facts...)
	past, present := events.Author{User: "past-user", Why: "past-why"}, events.Author{User: "present-user"}
	w.step(1, &events.Pinned{Node: 1, By: past}, &events.Pinned{Node: 2, For: time.Minute, By: past},
		&events.Paused{Launches: true, For: time.Minute, By: past}, &events.Paused{Removals: true, By: present},
		&events.RemovalRequested{Node: 3, By: present}, &events.ConfigRejected{Error: "past-error"})
	w.add(w.Checkpoint())
	w.step(2, &events.ConfigChanged{Policy: policy}, &events.Terminated{Node: 1}, &events.RayLost{Node: 3})
	return w
}

func checkNames(t *testing.T, file *archive.File) {
	t.Helper()
	text := textOf(t, file)
	if at := strings.Index(text, "past"); at >= 0 {
		t.Errorf("the file has %.20q", text[at:])
	}
	for _, name := range []string{"present-i-actor", "present-user", "present-lost"} {
		if !strings.Contains(text, name) {
			t.Errorf("the file lacks %s", name)
		}
	}
}

func TestACutNamesNothingThatWasOver(t *testing.T) {
	at := start.Add(100 * time.Second)
	for name, goOn := range map[string]func(*writer){
		"later checkpoints": func(w *writer) { w.add(w.Checkpoint()) },
		"another policy version": func(w *writer) {
			w.State().Cluster().Session = "folded otherwise"
			seq, _ := w.add(w.Checkpoint())
			rewrite(w.log, seq, func(c *events.Commit) { c.PolicyVersion = 1 })
			w.resume(t)
		},
		"a checkpoint cut short": func(w *writer) {
			w.step(121, &events.ConfigRejected{Error: noise(1 << 20)})
			w.add(w.Checkpoint())
			w.log.Records = w.log.Records[:w.last()-1]
			w.resume(t)
		},
		"a hole": func(w *writer) {
			lost, _ := w.step(121, &events.Resumed{})
			w.step(122, &events.Resumed{})
			w.log.Records[lost-1] = nil
			next, _ := w.add(replay.Reseed(t.Context(), w.log, replay.ReseedOptions{
				Good: lost - 1, Next: w.last() + 1, Now: start.Add(123 * time.Second), Repaired: events.Repaired{From: lost, To: lost},
			}))
			rewrite(w.log, next, func(*events.Commit) {})
			w.resume(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pastAndPresent()
			from, _ := w.step(120, &events.ViewSeen{View: events.ViewRay})
			goOn(w)
			w.step(130, &events.ViewSeen{View: events.ViewRay})
			w.add(w.Checkpoint())
			file := cutOf(t, w.log, replay.CutOptions{From: from, To: w.last(), At: at})
			checkNames(t, file)
			checkNames(t, cutOf(t, file, replay.CutOptions{From: w.last(), To: w.last(), At: at}))
			checkNames(t, cutOf(t, w.log, replay.CutOptions{From: from, To: from - 1, At: at}))
		})
	}
}

func (w *writer) resume(t *testing.T) {
	from := must(replay.Scan(t.Context(), w.log, replay.ScanOptions{From: w.last(), To: w.last()}))
	w.Journal = commands.NewJournal(commands.JournalOptions{From: from})
}

func TestAPinStaysInACutUntilItRunsOut(t *testing.T) {
	w := pastAndPresent()
	from, _ := w.step(120, &events.Resumed{})
	file := cutOf(t, w.log, replay.CutOptions{From: from, To: from, At: start.Add(30 * time.Second)})
	if pin := must(replay.StateAt(t.Context(), file, from-1)).Node(2).Pin; pin.By.User != "past-user" {
		t.Errorf("the pin is %+v", pin)
	}
}

func TestACutMayBeginAtAnyCommit(t *testing.T) {
	w := pastAndPresent()
	large := []events.Event{&events.ConfigRejected{Error: noise(2200 << 10)}}
	for id := events.NodeID(4); id < 10; id++ {
		large = append(large, &events.InstanceSeen{Node: id, Instance: events.Instance{ID: fmt.Sprint("i-", id)}})
	}
	first, _ := w.step(120, slices.Insert(large, 0, events.Event(&events.Resumed{}))...)
	w.add(w.Checkpoint())
	w.step(121, &events.Terminated{Node: 5})
	names := func(state *aggregate.State) (all []string) {
		for _, node := range state.Nodes() {
			all = append(all, node.Name()+node.Verdict.Reasons.String())
		}
		return append(all, state.Cluster().ConfigError)
	}
	for from := first; from <= w.last(); from++ {
		file := cutOf(t, w.log, replay.CutOptions{From: from, To: w.last(), At: start.Add(120 * time.Second)})
		for _, seq := range []events.Seq{from, w.last()} {
			got, want := must(replay.StateAt(t.Context(), file, seq)), must(replay.StateAt(t.Context(), w.log, seq))
			if !slices.Equal(names(got), names(want)) {
				t.Errorf("cut at @%d, the state at @%d differs", from, seq)
			}
		}
	}
}

var cutSeeds = flag.Uint64("cut-seeds", 3, "how many simulated runs to cut")

func TestForgettingChangesNoDecision(t *testing.T) {
	for seed := range *cutSeeds {
		log := must(sim.Run(t.Context(), sim.Random(seed+1), sim.Options{})).Log
		last := events.Seq(len(log.Records))
		for quarter := range events.Seq(3) {
			cutOf(t, log, replay.CutOptions{From: 2 + last*(quarter+1)/5, To: last})
		}
	}
}
