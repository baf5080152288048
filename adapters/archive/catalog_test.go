package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/s3test"
	"github.com/tidelog/tidelog/events"
)

// withSegments returns a log, and puts all but its last few records in a directory as a writer would have.
func withSegments(t *testing.T, dir string, count int) *memory {
	log := new(memory).grow(2)
	for first := events.Seq(1); count > 0; count-- {
		s := segment{first, log.last(), true}
		data := export(t, WriteOptions{Source: log, From: s.first, To: s.last})
		must(t, os.WriteFile(filepath.Join(dir, s.name()), data, 0o600))
		first = log.checkpoint(1, nil).grow(1).base
	}
	return log
}

func TestALongHistoryIsOpenedWithoutListingIt(t *testing.T) {
	dir := t.TempDir()
	log, w := withSegments(t, dir, 3*minCatalogued), newWriter(t, dir, "")
	for i, change := range []func() error{
		func() error { return w.Ship(t.Context(), log) },
		func() error { return w.Ship(t.Context(), log.grow(1)) },
		func() error { return w.SetHolder(t.Context(), Holder{ID: "a"}) },
		func() error { return w.SetHolder(t.Context(), Holder{}) },
		func() error { return w.Prune(t.Context(), 0, 21, func(events.Seq) {}) },
	} {
		must(t, change())
		if opened := openArchive(t, dir, ""); !opened.byCatalog || !slices.Equal(opened.segments, w.listing()) {
			t.Errorf("after change %d it has %d of %d segments, by the catalog: %t", i, len(opened.segments), len(w.listing()), opened.byCatalog)
		}
	}

	bucket := s3test.Serve(t, dir)
	w = newWriter(t, "s3://logs", "")
	must(t, w.Ship(t.Context(), log.checkpoint(1, nil).grow(9)))
	must(t, w.Ship(t.Context(), log.grow(1)))
	bucket.Requests.Store(0)
	bucket.Listed.Store(0)
	opened := openArchive(t, "s3://logs", "")
	if requests, listed := bucket.Requests.Load(), bucket.Listed.Load(); requests > 3 || listed > minCatalogued+3 || !slices.Equal(opened.segments, w.listing()) {
		t.Errorf("%d requests listed %d names, and found %d of %d segments", requests, listed, len(opened.segments), len(w.listing()))
	}
}

// Each change is made behind the catalog's back, and the archive must then read as it does with no catalog.
func TestACatalogChangesNoAnswer(t *testing.T) {
	const count = minCatalogued + 20
	remove := func(first events.Seq) func(string, *memory) error {
		return func(dir string, _ *memory) error {
			return os.Remove(filepath.Join(dir, segment{first, first + 1, true}.name()))
		}
	}
	add := func(dir string, log *memory, s segment) error {
		return os.WriteFile(filepath.Join(dir, s.name()), export(t, WriteOptions{Source: log, From: s.first, To: s.last}), 0o600)
	}
	const oldest, lacking, middle, newest = 3, 2*count - 21, 2*count - 11, 2*count - 1
	for name, change := range map[string]func(dir string, log *memory) error{
		"the oldest is lost":   remove(oldest),
		"one is lost":          remove(middle),
		"the newest is lost":   remove(newest),
		"an older is restored": func(dir string, log *memory) error { return add(dir, log, segment{1, 2, true}) },
		"a hole is filled":     func(dir string, log *memory) error { return add(dir, log, segment{lacking, lacking + 1, true}) },
		"one is added":         func(dir string, log *memory) error { return add(dir, log, segment{newest + 2, newest + 3, true}) },
		"two are merged": func(dir string, log *memory) error {
			return errors.Join(add(dir, log, segment{middle, middle + 3, true}), remove(middle)(dir, log), remove(middle+2)(dir, log))
		},
		"one is added, and the time is put back": func(dir string, log *memory) error {
			before, err := directory(dir).stamp()
			for now := before; now[2] == before[2]; now, _ = directory(dir).stamp() {
				err = errors.Join(err, add(dir, log, segment{newest + 2, newest + 3, true}), os.Chtimes(dir, time.Time{}, before.modified()))
			}
			return err
		},
		"the catalog is damaged": func(dir string, _ *memory) error {
			return os.Truncate(filepath.Join(dir, catalogFile), 2*count)
		},
	} {
		dir := t.TempDir()
		log := withSegments(t, dir, count)
		must(t, errors.Join(remove(1)(dir, log), remove(lacking)(dir, log)))
		w := newWriter(t, dir, "")
		must(t, errors.Join(w.Refresh(t.Context()), w.SetHolder(t.Context(), Holder{})))
		if !openArchive(t, dir, "").byCatalog {
			t.Fatal("there is no catalog")
		}
		must(t, change(dir, log))
		describe := func(open func() *Archive) string {
			first, last, _ := open().Bounds(t.Context())
			text := fmt.Sprint(first, last)
			for _, seq := range []events.Seq{first, lacking, middle, middle + 2, last} {
				text += fmt.Sprint(" ", errors.Is(log.compare(open(), seq, seq), events.ErrDamaged), log.compare(open(), seq, seq) == nil)
			}
			return text
		}
		must(t, w.Refresh(t.Context()))
		want := describe(func() *Archive { return w.Archive })
		s3test.Serve(t, dir)
		for _, location := range []string{dir, "s3://logs"} {
			if got := describe(func() *Archive { return openArchive(t, location, "") }); got != want {
				t.Errorf("%s, in %s: got %s, want %s", name, location, got, want)
			}
		}
	}
}

func FuzzCatalog(f *testing.F) {
	data := catalog{stamp{1, 2, 3}, listing{{1, 5, true}, {6, 9, false}}}.encode()
	f.Add(data[:len(data)-crc32.Size])
	f.Fuzz(func(t *testing.T, data []byte) {
		c, ok := decodeCatalog(binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)))
		if live, _ := arrangeSegments(slices.Clone(c.segments)); ok && (live[0] != c.segments[0] || c.segments.lastBase() == 0) {
			t.Errorf("%x gave %v", data, c.segments)
		}
	})
}
