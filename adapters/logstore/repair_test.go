package logstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// mend repairs a log, checks what is lost, and that it is then sound and can be written.
func mend(t *testing.T, options Options, log *scribe, lost ...Range) Repairs {
	t.Helper()
	repairOptions := RepairOptions{Options: options, By: events.Author{User: "ada"}}
	done, err := Repair(t.Context(), repairOptions)
	must(t, err)
	if len(done.Damage) == 0 || !slices.Equal(done.Lost, lost) {
		t.Fatalf("repair reports %+v, want the loss %v", done, lost)
	}
	if again, err := Repair(t.Context(), repairOptions); err != nil || len(again.Damage) > 0 || again.Head != done.Head {
		t.Fatalf("a second repair reports %+v, %v", again, err)
	}
	s := open(t, options)
	var logged []Range
	must(t, chain.Walk(t.Context(), s, log.last()+1, done.Head, func(record events.Record, header events.Header) error {
		log.records, log.base, log.log = append(log.records, record), header.Base, header.Log
		commit, err := record.Open()
		must(t, err)
		for _, event := range commit.Events {
			if fact, ok := event.(*events.Repaired); ok && fact.By.User == "ada" {
				logged = append(logged, Range{From: fact.From, To: fact.To})
			}
		}
		return nil
	}))
	if !slices.Equal(logged, lost) {
		t.Errorf("the log owns up to %v", logged)
	}
	log.append(t, s, 3)
	first, _, _ := s.Bounds(t.Context())
	if _, err := replay.Scan(t.Context(), s, replay.ScanOptions{From: first, To: log.last(), Lost: func(_, _ events.Seq) {}}); err != nil {
		t.Errorf("the history cannot be folded: %v", err)
	}
	must(t, archive.Write(t.Context(), io.Discard, archive.WriteOptions{Source: s}))
	for range 8 {
		must(t, errors.Join(s.tend(t.Context()), s.scrub(t.Context()), s.Health()))
	}
	must(t, s.Close())
	must(t, openSource(t, options.DataDir, SourceOptions{}).Check(t.Context()))
	return done
}

// crashed leaves 40 records, of which the archive has 20, and the stream's one block.
func crashed(t *testing.T, baseEvery int) (Options, *scribe, string) {
	dir, log := t.TempDir(), &scribe{baseEvery: baseEvery}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 20)
	must(t, s.tend(t.Context()))
	log.append(t, s, 20)
	dir = crashImage(t, dir)
	return Options{DataDir: dir}, log, streamFile(dir, "msgs/1.blk")
}

func TestRepairLogsALostTailAndKeepsTheStore(t *testing.T) {
	options, log, block := crashed(t, 0)
	must(t, os.Truncate(block, offsetOf(t, block, log.records[30])))
	before, err := os.ReadFile(block)
	must(t, err)
	_, err = Open(t.Context(), options)
	wantError(t, err, "records @31 to @40 are missing")

	done := mend(t, options, log, Range{From: 31, To: 40})
	if kept, err := os.ReadFile(filepath.Join(done.Kept, "jetstream/$G/streams/tidelog/msgs/1.blk")); err != nil || !slices.Equal(kept, before) {
		t.Errorf("the damaged block was not kept as it was: %v", err)
	}
	source := openSource(t, options.DataDir, SourceOptions{})
	must(t, chain.Walk(t.Context(), source, 1, 30, nil))
	wantError(t, chain.Walk(t.Context(), source, 1, 44, nil), "records @31 to @40 are missing")
}

func TestRepairKeepsRecordsThatNoFoldCanReach(t *testing.T) {
	options, log, block := crashed(t, 0)
	spoil(t, block, log.records[24])
	mend(t, options, log, Range{From: 25, To: 40})
	must(t, chain.Walk(t.Context(), openSource(t, options.DataDir, SourceOptions{}), 26, 44, nil))
}

func TestRepairUsesACheckpointBeyondTheHole(t *testing.T) {
	options, log, block := crashed(t, 30)
	spoil(t, block, log.records[24])
	_, err := Open(t.Context(), options)
	wantError(t, err, "record @25 is missing")
	mend(t, options, log, Range{From: 25, To: 25})
}

func TestRepairLogsLostOldHistory(t *testing.T) {
	options, log := Options{DataDir: t.TempDir()}, &scribe{baseEvery: 10, padding: 1 << 19}
	s := open(t, options)
	log.append(t, s, 21)
	// Close alone would give up on the archive after a while.
	must(t, s.tend(t.Context()))
	must(t, s.Close())
	spoil(t, filepath.Join(options.DataDir, "archive/0000000000000001-0000000000000010.tlog"), log.records[4])
	spoil(t, filepath.Join(options.DataDir, "archive/0000000000000011-0000000000000020.tlog"), log.records[14])
	if done := mend(t, options, log, Range{From: 5, To: 5}, Range{From: 15, To: 15}); done.Kept != "" {
		t.Errorf("a sound stream was moved to %s", done.Kept)
	}
}

func TestRepairStartsAfreshWhenNothingCanBeFolded(t *testing.T) {
	options, log, block := crashed(t, 0)
	spoil(t, block, log.records[0])
	spoil(t, filepath.Join(options.DataDir, "archive/0000000000000001-0000000000000020.tlog"), log.records[0])
	mend(t, options, log, Range{From: 1, To: 40})
	log.expect(t, openSource(t, options.DataDir, SourceOptions{}), 41)
}

func TestRepairMendsWithoutLossWhereItCan(t *testing.T) {
	for name, harm := range map[string]func(dir string, log *scribe){
		"stream": func(dir string, log *scribe) { spoil(t, streamFile(dir, "msgs/1.blk"), log.records[4]) },
		"mark":   func(dir string, _ *scribe) { must(t, os.Truncate(dataDir(dir).markFile(), 9)) },
		"archive": func(dir string, log *scribe) {
			spoil(t, filepath.Join(dir, "archive/0000000000000001-0000000000000020.tlog"), log.records[4])
		},
	} {
		t.Run(name, func(t *testing.T) {
			options, log, _ := crashed(t, 0)
			harm(options.DataDir, log)
			mend(t, options, log)
			log.expect(t, openSource(t, filepath.Join(options.DataDir, "archive"), SourceOptions{}), 1)
		})
	}
}

func TestRepairOnNATS(t *testing.T) {
	url, log := startSingle(t, plainServer).ClientURL(), &scribe{}
	options := onNATS(t, url)
	s := open(t, options)
	log.append(t, s, 10)
	must(t, s.tend(t.Context()))
	log.append(t, s, 5)
	_, err := Repair(t.Context(), RepairOptions{Options: onNATS(t, url)})
	wantError(t, err, "stop it")

	options.DataDir = crashImage(t, options.DataDir)
	must(t, s.Close())
	must(t, admin(t, url).DeleteStream(t.Context(), streamName))
	mend(t, Options{DataDir: options.DataDir, Cluster: options.Cluster}, log, Range{From: 11, To: 15})
	log.expect(t, openSource(t, url, SourceOptions{}), 16)
}

func TestRepairNeedsAStoppedLog(t *testing.T) {
	options := Options{DataDir: t.TempDir()}
	_, err := Repair(t.Context(), RepairOptions{Options: options})
	wantError(t, err, "no log at")
	open(t, options)
	if _, err := Repair(t.Context(), RepairOptions{Options: options}); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v", err)
	}
}
