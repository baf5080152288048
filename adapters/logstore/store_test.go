package logstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestHistorySurvivesRestartsAndTrimming(t *testing.T) {
	dir, log := t.TempDir(), &scribe{baseEvery: 25}
	for range 3 {
		s := open(t, Options{DataDir: dir})
		log.append(t, s, 20)
		must(t, s.tend(t.Context()))
		log.append(t, s, 20)
		log.expect(t, s, 1)
		must(t, s.Close())
	}
	s := open(t, Options{DataDir: dir})
	if first, last, _ := s.stream.Bounds(t.Context()); first != 101 || last != 120 {
		t.Errorf("the stream holds @%d to @%d, want only what follows the last base", first, last)
	}
	log.expect(t, s, 1)
}

func TestAppendIsRepeatableAndFenced(t *testing.T) {
	s, log := open(t, Options{DataDir: t.TempDir()}), &scribe{}
	log.append(t, s, 3)
	must(t, s.Append(t.Context(), 3, log.records[2]))
	must(t, s.Append(t.Context(), 2, log.records[1]))
	rival := &scribe{log: events.UUID{1}, records: log.records[:2:2]}
	if seq, record := rival.next(t); !errors.Is(s.Append(t.Context(), seq, record), dispatch.ErrFenced) {
		t.Error("other bytes under a stored sequence were not refused as fenced")
	}
	wantError(t, s.Append(t.Context(), 5, log.records[2]), "ends at @3")
	log.append(t, s, 1)
	log.expect(t, s, 1)
}

func TestTheDirectoryIsPrivateAndLocked(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	s := open(t, Options{DataDir: dir})
	if info, _ := os.Stat(dir); info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory has mode %v", info.Mode())
	}
	if _, err := Open(t.Context(), Options{DataDir: dir}); !errors.Is(err, ErrLocked) {
		t.Errorf("a second daemon got %v", err)
	}
	if _, err := OpenSource(t.Context(), dir, SourceOptions{}); !errors.Is(err, ErrLocked) {
		t.Errorf("a query got %v", err)
	}
	must(t, s.Close())
	open(t, Options{DataDir: dir})

	shared := t.TempDir()
	must(t, os.Chmod(shared, 0o777|fs.ModeSticky))
	_, err := Open(t.Context(), Options{DataDir: shared})
	wantError(t, err, "shared between users")
}

func TestQueriesLeaveAStoppedDirectoryUntouched(t *testing.T) {
	dir, log := t.TempDir(), &scribe{baseEvery: 25}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 40)
	must(t, s.tend(t.Context()))
	log.append(t, s, 40)
	crashed := crashImage(t, dir)
	must(t, s.Close())
	for _, path := range []string{dir, crashed} {
		before := fingerprint(t, path)
		source := openSource(t, path, SourceOptions{})
		log.expect(t, source, 1)
		must(t, source.Check(t.Context()))
		must(t, source.Close())
		if fingerprint(t, path) != before {
			t.Errorf("reading changed %s", path)
		}
	}
}

func TestANewHeadCarriesOnFromTheArchive(t *testing.T) {
	shelf, log := t.TempDir(), &scribe{baseEvery: 25}
	for range 2 {
		dir := t.TempDir()
		s := open(t, Options{DataDir: dir, Cluster: "../a b", Archive: shelf})
		log.append(t, s, 40)
		log.expect(t, s, 1)
		must(t, s.Close())
		log.expect(t, openSource(t, dir, SourceOptions{}), 1)
	}
	log.expect(t, openSource(t, shelf, SourceOptions{}), 1)
	if !exists(filepath.Join(shelf, "=2e=2e=2fa=20b")) {
		t.Error("the cluster's name did not stay text")
	}
}

func TestAnotherLogsArchiveIsRefused(t *testing.T) {
	shelf, dir := t.TempDir(), t.TempDir()
	s := open(t, Options{DataDir: t.TempDir(), Cluster: "c", Archive: shelf})
	(&scribe{log: events.UUID{1}}).append(t, s, 5)
	must(t, s.Close())
	s = open(t, Options{DataDir: dir, Cluster: "c"})
	(&scribe{log: events.UUID{2}}).append(t, s, 9)
	must(t, s.Close())
	if _, err := Open(t.Context(), Options{DataDir: dir, Cluster: "c", Archive: shelf}); !errors.Is(err, archive.ErrForeign) {
		t.Errorf("got %v", err)
	}
}

func TestANewArchiveGetsTheEarlierHistory(t *testing.T) {
	shelf, dir, log := t.TempDir(), t.TempDir(), &scribe{baseEvery: 10}
	for _, location := range []string{"", shelf} {
		s := open(t, Options{DataDir: dir, Cluster: "c", Archive: location})
		log.append(t, s, 25)
		must(t, s.Close())
	}
	log.expect(t, openSource(t, shelf, SourceOptions{Cluster: "c"}), 1)
}

func TestTheOldestHistoryGoesAtTheSizeLimit(t *testing.T) {
	const limit = 100_000
	dir, log := t.TempDir(), &scribe{baseEvery: 10, padding: 2000}
	s := open(t, Options{DataDir: dir, MaxLogSize: limit})
	log.append(t, s, 105)
	must(t, s.tend(t.Context()))
	log.expect(t, s, 61)
	state, err := s.stream.State(t.Context())
	must(t, err)
	segments, _ := filepath.Glob(filepath.Join(dir, "archive", "*"))
	for _, path := range segments {
		info, err := os.Stat(path)
		must(t, err)
		state.Bytes += info.Size()
	}
	if state.Bytes > limit {
		t.Errorf("the log takes %d bytes in the stream and %q", state.Bytes, segments)
	}
}

func TestTheStreamIsNotTrimmedWhileTheArchiveFails(t *testing.T) {
	shelf, log := t.TempDir(), &scribe{baseEvery: 10}
	s := open(t, Options{DataDir: t.TempDir(), Cluster: "c", Archive: shelf, MaxLogSize: 1, shipEvery: 5 * time.Millisecond})
	eventually(t, "a file is in the folder's place", func() bool {
		return os.RemoveAll(filepath.Join(shelf, "c")) == nil && os.WriteFile(filepath.Join(shelf, "c"), nil, 0o600) == nil
	})
	log.append(t, s, 35)
	eventually(t, "the failure is reported", func() bool { return s.Health() != nil })
	wantError(t, s.Health(), "the archive cannot be used")
	log.expect(t, s.stream, 1)

	must(t, os.Remove(filepath.Join(shelf, "c")))
	eventually(t, "the stream is trimmed", func() bool { return s.Health() == nil && s.oldest.Load() == 31 })
	log.expect(t, s, 1)
}
