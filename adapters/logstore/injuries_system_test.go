//go:build system

package logstore

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
)

// flipTimeBit damages what the server keeps about a block's first message, and not the record in it.
func flipTimeBit(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	data[12] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}

func halve(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()/2))
}

// injuries are the ways in which a store of three blocks is known to lose data while the server reports good health.
var injuries = []struct {
	name, file string
	harm       func(*testing.T, string)
}{
	{"a bit in a middle block", "msgs/2.blk", flipBit},
	{"a bit in the last block", "msgs/3.blk", flipBit},
	{"a bit outside the records", "msgs/2.blk", flipTimeBit},
	{"a middle block truncated", "msgs/2.blk", halve},
	{"a middle block removed", "msgs/2.blk", remove},
	{"the first block removed", "msgs/1.blk", remove},
	{"the last block truncated", "msgs/3.blk", halve},
	{"the last block removed", "msgs/3.blk", remove},
	{"a bit in meta.inf", "meta.inf", flipBit},
	{"the stream removed", "", remove},
}

// threeBlocks leaves a stopped store whose stream fills three block files, with or without its archive.
func threeBlocks(t *testing.T) (string, *scribe) {
	dir, log := t.TempDir(), &scribe{padding: 500_000}
	s := open(t, Options{DataDir: dir})
	log.append(t, s, 36)
	must(t, s.Close())
	if blocks, _ := filepath.Glob(streamFile(dir, "msgs/*.blk")); len(blocks) != 3 {
		t.Fatalf("the stream has the blocks %q", blocks)
	}
	return dir, log
}

// eachInjury runs a test on a copy of dir for each injury, with the server's index kept, as after a
// clean stop, and lost, as after a crash.
func eachInjury(t *testing.T, dir string, test func(t *testing.T, dir string)) {
	for _, injury := range injuries {
		for _, index := range []string{"index kept", "index lost"} {
			t.Run(injury.name+", "+index, func(t *testing.T) {
				t.Parallel()
				dir := crashImage(t, dir)
				if index == "index lost" {
					remove(t, streamFile(dir, "msgs/index.db"))
				}
				injury.harm(t, streamFile(dir, injury.file))
				test(t, dir)
			})
		}
	}
}

func TestDamageIsMendedFromTheArchive(t *testing.T) {
	dir, original := threeBlocks(t)
	eachInjury(t, dir, func(t *testing.T, dir string) {
		log := &scribe{records: slices.Clone(original.records), base: original.base}
		source := openSource(t, dir, SourceOptions{})
		log.expect(t, source, 1)
		if err := source.Check(t.Context()); !errors.Is(err, events.ErrDamaged) {
			t.Errorf("checking gave %v", err)
		}

		var said transcript
		s := open(t, Options{DataDir: dir, Logger: said.logger()})
		if kept, _ := filepath.Glob(filepath.Join(dir, "damaged/*/jetstream")); len(kept) != 1 || !said.has("missing or unreadable") {
			t.Errorf("the damage was not named, or the store not kept: %q\n%s", kept, &said)
		}
		log.append(t, s, 1)
		must(t, s.Close())
		log.expect(t, open(t, Options{DataDir: dir}).stream, 1)
	})
}

func TestDamageWithNoSecondCopyIsRefused(t *testing.T) {
	dir, original := threeBlocks(t)
	remove(t, filepath.Join(dir, "archive"))
	eachInjury(t, dir, func(t *testing.T, dir string) {
		if strings.Contains(t.Name(), "meta.inf") || strings.Contains(t.Name(), "outside") {
			// Every record is still in the blocks.
			original.expect(t, open(t, Options{DataDir: dir}).stream, 1)
			return
		}
		source, err := OpenSource(t.Context(), dir, SourceOptions{})
		if err == nil {
			defer source.Close()
			first, last, _ := source.Bounds(t.Context())
			err = chain.Walk(t.Context(), source, first, last, nil)
		}
		if !errors.Is(err, events.ErrDamaged) {
			t.Errorf("a query gave %v", err)
		}
		// The first attempt must leave nothing behind that makes the second one pass.
		for range 2 {
			_, err := Open(t.Context(), Options{DataDir: dir})
			wantError(t, err, "tidelog repair")
		}
	})
}
