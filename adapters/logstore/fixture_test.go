package logstore

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// scribe makes the records of one log, and remembers them to compare with what is read.
type scribe struct {
	log     events.UUID
	records []events.Record
	base    events.Seq
	// baseEvery is the distance between checkpoints, and padding the size of other records' bodies.
	baseEvery, padding int
}

func (w *scribe) last() events.Seq { return events.Seq(len(w.records)) }

func (w *scribe) next(t testing.TB) (events.Seq, events.Record) {
	t.Helper()
	header := events.Header{Log: w.log, Seq: w.last() + 1, WallMS: int64(w.last())}
	if len(w.records) > 0 {
		header.Prev = w.records[len(w.records)-1].Hash()
	}
	noise := make([]byte, w.padding)
	_, _ = rand.NewChaCha8(header.Prev).Read(noise)
	var event events.Event = &events.ConfigRejected{Error: string(noise)}
	if len(w.records) == 0 {
		w.base = 1
	} else if w.baseEvery > 0 && len(w.records)%w.baseEvery == 0 {
		state, err := aggregate.New().Checkpoint()
		must(t, err)
		w.base, event = header.Seq, &events.CheckpointPart{Count: 1, Data: state}
	}
	header.Base = w.base
	record, err := events.Seal(events.Commit{Header: header, Events: []events.Event{event}})
	must(t, err)
	w.records = append(w.records, record)
	return header.Seq, record
}

func (w *scribe) append(t testing.TB, s *Store, count int) {
	t.Helper()
	for range count {
		seq, record := w.next(t)
		must(t, s.Append(t.Context(), seq, record))
	}
}

// expect checks that a source holds exactly the records from first on.
func (w *scribe) expect(t testing.TB, source events.Source, first events.Seq) {
	t.Helper()
	from, to, err := source.Bounds(t.Context())
	if err != nil || from != first || to != w.last() {
		t.Fatalf("bounds are @%d to @%d (%v), want @%d to @%d", from, to, err, first, w.last())
	}
	next := from
	for record, err := range source.Read(t.Context(), from, to) {
		must(t, err)
		if !bytes.Equal(record, w.records[next-1]) {
			t.Fatalf("record @%d differs", next)
		}
		next++
	}
	if next != to+1 {
		t.Fatalf("reading stopped before @%d of @%d", next, to)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func open(t testing.TB, options Options) *Store {
	t.Helper()
	// Unless a test asks for upkeep, it does each round itself.
	options.shipEvery = cmp.Or(options.shipEvery, 1000*time.Hour)
	s, err := Open(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openSource(t testing.TB, spec string, options SourceOptions) SourceCloser {
	t.Helper()
	source, err := OpenSource(t.Context(), spec, options)
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	return source
}

// crashImage copies an open store's directory: what kill -9 would leave at this moment.
func crashImage(t testing.TB, dir string) string {
	t.Helper()
	image := filepath.Join(t.TempDir(), "image")
	must(t, os.CopyFS(image, os.DirFS(dir)))
	return image
}

// fingerprint covers the names, contents and modification times under dir.
func fingerprint(t testing.TB, dir string) [sha256.Size]byte {
	t.Helper()
	var all bytes.Buffer
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		data, _ := os.ReadFile(path)
		all.WriteString(path + info.ModTime().String() + info.Mode().String())
		all.Write(data)
		return nil
	}))
	return sha256.Sum256(all.Bytes())
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// transcript collects a store's own log.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) logger() zerolog.Logger { return zerolog.New(l) }

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) has(text string) bool { return strings.Contains(l.String(), text) }
