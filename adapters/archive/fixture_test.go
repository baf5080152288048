package archive

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/tidelog/tidelog/events"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// memory is a log in memory. A nil record is a hole.
type memory struct {
	id      events.UUID
	records []events.Record
	base    events.Seq
}

func (m *memory) last() events.Seq { return events.Seq(len(m.records)) }

func (m *memory) add(list ...events.Event) {
	header := events.Header{Log: m.id, Seq: m.last() + 1, Base: max(1, m.base)}
	if m.last() > 0 {
		header.Prev = m.records[m.last()-1].Hash()
	}
	record, err := events.Seal(events.Commit{Header: header, Events: list})
	if err != nil {
		panic(err)
	}
	m.records = append(m.records, record)
}

func (m *memory) grow(count int) *memory {
	for range count {
		m.add(&events.ViewSeen{View: events.ViewRay, Nodes: len(m.records)})
	}
	return m
}

// checkpoint adds a checkpoint, calling between after each of its parts but the last.
func (m *memory) checkpoint(parts int, between func()) *memory {
	start := m.last() + 1
	for i := range parts - 1 {
		if m.add(&events.CheckpointPart{Index: i, Count: parts}); between != nil {
			between()
		}
	}
	m.base = start
	m.add(&events.CheckpointPart{Index: parts - 1, Count: parts})
	return m
}

func (m *memory) Bounds(context.Context) (first, last events.Seq, err error) {
	return min(1, m.last()), m.last(), nil
}

func (m *memory) Read(_ context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := from; seq <= to; seq++ {
			if m.records[seq-1] == nil {
				end := seq
				for end < m.last() && m.records[end] == nil {
					end++
				}
				yield(nil, &events.MissingError{From: seq, To: end, Where: "memory"})
				return
			}
			if !yield(m.records[seq-1], nil) {
				return
			}
		}
	}
}

var errWrong = fmt.Errorf("a wrong answer")

// compare reads from..to. It returns the source's own error, or errWrong if it gave anything but the log's records.
func (m *memory) compare(source events.Source, from, to events.Seq) error {
	for record, err := range source.Read(context.Background(), from, to) {
		if err != nil {
			return err
		}
		if from > to || !bytes.Equal(record, m.records[from-1]) {
			return fmt.Errorf("%w at @%d", errWrong, from)
		}
		from++
	}
	if from <= to {
		return fmt.Errorf("%w: it ends before @%d", errWrong, from)
	}
	return nil
}

func (m *memory) expect(t failer, source events.Source, first events.Seq) {
	t.Helper()
	if from, to, err := source.Bounds(context.Background()); err != nil || from != first || to != m.last() {
		t.Fatalf("bounds are @%d to @%d (%v), want @%d to @%d", from, to, err, first, m.last())
	}
	must(t, m.compare(source, first, m.last()))
}

func export(t failer, options WriteOptions) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, Write(context.Background(), &file, options))
	return file.Bytes()
}

func flipBit(t failer, path string, offset int) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	data[(offset+len(data))%len(data)] ^= 4
	must(t, os.WriteFile(path, data, 0o600))
}

func names(dir string) []string {
	files, _, _ := directory(filepath.Clean(dir)).list(context.Background())
	return files
}
