package logstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func streamFile(dir string, elements ...string) string {
	return filepath.Join(dir, "stream/jetstream/$G/streams/tidelog", filepath.Join(elements...))
}

func flipBit(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	info, err := file.Stat()
	must(t, err)
	one, offset := []byte{0}, info.Size()*27/50
	_, err = file.ReadAt(one, offset)
	must(t, err)
	_, err = file.WriteAt([]byte{one[0] ^ 1}, offset)
	must(t, err)
}

func remove(t *testing.T, path string) {
	t.Helper()
	if !exists(path) {
		t.Fatalf("%s does not exist", path)
	}
	must(t, os.RemoveAll(path))
}

func TestAReissuedSequenceIsRefused(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	for i, dir := range []string{ours, theirs} {
		s := open(t, Options{DataDir: dir})
		(&scribe{padding: i}).append(t, s, 5)
		must(t, s.Close())
	}
	must(t, os.Rename(dataDir(theirs).markFile(), dataDir(ours).markFile()))
	_, err := Open(t.Context(), Options{DataDir: ours})
	wantError(t, err, "record @5 is not the one that was acknowledged")
}

func TestTheMarkSurvivesOneFlippedBit(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "head"), mark{Seq: 7, Hash: events.Hash{1}, Closed: true}
	must(t, writeMark(path, want))
	data, err := os.ReadFile(path)
	must(t, err)
	for i := range data {
		damaged := slices.Clone(data)
		damaged[i] ^= 2
		must(t, os.WriteFile(path, damaged, 0o600))
		if got, err := readMark(path); got != want {
			t.Fatalf("with byte %d damaged: %+v, %v", i, got, err)
		}
	}
	must(t, os.WriteFile(path, data[:10], 0o600))
	if _, err := readMark(path); !errors.Is(err, events.ErrDamaged) {
		t.Errorf("a truncated mark gave %v", err)
	}
}

func TestARunningStoreMendsItsArchive(t *testing.T) {
	dir, log := t.TempDir(), &scribe{}
	var said transcript
	s := open(t, Options{DataDir: dir, Logger: said.logger(), shipEvery: 5 * time.Millisecond})
	log.append(t, s, 1)
	segment := filepath.Join(dir, "archive/0000000000000001-0000000000000001.tlog")
	eventually(t, "the record is shipped", func() bool { _, last, _ := s.recent.Bounds(t.Context()); return last == 0 })
	flipBit(t, segment)
	log.expect(t, s, 1)
	eventually(t, "the scrub mends it", func() bool { return said.has("restored the archive from the stream") })
	log.expect(t, openSource(t, segment, SourceOptions{}), 1)
}

func TestARunningStoreMendsItsStream(t *testing.T) {
	dir, log := t.TempDir(), &scribe{}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 10)
	must(t, s.tend(t.Context()))
	log.append(t, s, 10)
	flipBit(t, streamFile(dir, "msgs/1.blk"))
	must(t, s.scrub(t.Context()))
	log.append(t, s, 1)
	log.expect(t, s.stream, 1)
}

func TestADamagedArchiveIsMendedBeforeTheStreamIsTrimmed(t *testing.T) {
	dir, log := t.TempDir(), &scribe{baseEvery: 10}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 15)
	must(t, s.archive.Ship(t.Context(), s))
	flipBit(t, filepath.Join(dir, "archive/0000000000000001-0000000000000010.tlog"))
	must(t, s.tend(t.Context()))
	log.expect(t, s.stream, 11)
	log.expect(t, openSource(t, filepath.Join(dir, "archive"), SourceOptions{}), 1)
}

func TestAnOldFlippedBitAndACrashLoseNothing(t *testing.T) {
	dir, log := t.TempDir(), &scribe{}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 30)
	must(t, s.tend(t.Context()))
	log.append(t, s, 5)
	// The server would cut the block off at the bit, and with it the records that the archive does not have yet.
	dir = crashImage(t, dir)
	flipBit(t, streamFile(dir, "msgs/1.blk"))
	log.expect(t, openSource(t, dir, SourceOptions{}), 1)
	log.expect(t, open(t, Options{DataDir: dir}).stream, 1)
}

func offsetOf(t *testing.T, path string, record events.Record) int64 {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	offset := bytes.Index(data, record)
	if offset < 0 {
		t.Fatalf("%s does not hold the record", path)
	}
	return int64(offset)
}

// spoil overwrites a byte of one record in a file.
func spoil(t *testing.T, path string, record events.Record) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{^record[20]}, offsetOf(t, path, record)+20)
	must(t, err)
}

func TestAFailedAppendRestartsTheServer(t *testing.T) {
	s, log := open(t, Options{DataDir: t.TempDir()}), &scribe{}
	log.append(t, s, 3)
	must(t, s.embedded.Halt())
	seq, record := log.next(t)
	if s.Append(t.Context(), seq, record) == nil {
		t.Fatal("a stopped server acknowledged")
	}
	must(t, s.Append(t.Context(), seq, record))
	log.expect(t, s.stream, 1)
}
