package archive

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidelog/tidelog/events"
)

func newWriter(t failer, location, cluster string) *Writer {
	t.Helper()
	w, err := NewWriter(context.Background(), Options{Location: location, Cluster: cluster})
	must(t, err)
	return w
}

func openArchive(t failer, location, cluster string) *Archive {
	t.Helper()
	a, err := Open(context.Background(), Options{Location: location, Cluster: cluster})
	must(t, err)
	return a
}

// dying is a folder whose writer is killed after a number of changes.
type dying struct {
	folder
	changes int
}

var errKilled = errors.New("killed")

func (d *dying) put(ctx context.Context, name string, write func(io.Writer) error) error {
	if d.changes--; d.changes < 0 {
		return errKilled
	}
	return d.folder.put(ctx, name, write)
}

func (d *dying) remove(ctx context.Context, name string) error {
	if d.changes--; d.changes < 0 {
		return errKilled
	}
	return d.folder.remove(ctx, name)
}

// unsynced spares a property test the disk's flushes.
type unsynced struct{ directory }

func (u unsynced) put(_ context.Context, name string, write func(io.Writer) error) error {
	file, err := os.Create(u.path(name))
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func TestAnyRunOfShipmentsAndCrashesKeepsTheHistory(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		ctx, log := context.Background(), new(memory).grow(1)
		writer := func(changes int) *Writer {
			return &Writer{Archive: &Archive{folder: &dying{folder: unsynced{directory(dir)}, changes: changes}}}
		}
		defer os.RemoveAll(dir)
		must(t, writer(99).Ship(ctx, log))
		ship := func() {
			reader := openArchive(t, dir, "")
			first, shipped, _ := reader.Bounds(ctx)
			if err := writer(rapid.IntRange(0, 8).Draw(t, "changes")).Ship(ctx, log); !errors.Is(err, errKilled) {
				must(t, err)
				log.expect(t, openArchive(t, dir, ""), first)
			}
			must(t, log.compare(reader, first, shipped))
		}
		t.Repeat(map[string]func(*rapid.T){
			"grow":       func(t *rapid.T) { log.grow(rapid.IntRange(1, 12).Draw(t, "records")) },
			"checkpoint": func(t *rapid.T) { log.checkpoint(rapid.IntRange(1, 3).Draw(t, "parts"), ship) },
			"ship":       func(*rapid.T) { ship() },
		})
		w := writer(1 << 20)
		must(t, w.Ship(ctx, log.checkpoint(1, nil).grow(1)))
		log.expect(t, openArchive(t, dir, ""), 1)
		if files := names(dir); len(files) != len(w.listing()) || slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(name, ".part") }) {
			t.Fatalf("a checkpoint left %q, of which %v count", files, w.listing())
		}
		must(t, w.Prune(ctx, 0, log.base, func(events.Seq) {}))
		log.expect(t, openArchive(t, dir, ""), log.base)
	})
}

func TestMinutesAreMergedIntoFewFiles(t *testing.T) {
	dir, log := t.TempDir(), new(memory)
	w := &Writer{Archive: &Archive{folder: unsynced{directory(dir)}}}
	for range 300 {
		must(t, w.Ship(t.Context(), log.grow(6)))
		if files := names(dir); len(files) > 9 {
			t.Fatalf("the archive has %q", files)
		}
	}
	must(t, w.Ship(t.Context(), log.checkpoint(2, nil)))
	want := []string{"0000000000000001-0000000000001800.tlog", "0000000000001801-0000000000001802.tlog"}
	if files := names(dir); !slices.Equal(files, want) {
		t.Fatalf("the archive has %q", files)
	}
	file, err := OpenFile(t.Context(), filepath.Join(dir, want[1]))
	must(t, err)
	defer file.Close()
	log.expect(t, file, 1801)
}

func TestDamagedSegmentsAreNamedAndMended(t *testing.T) {
	const middle = "0000000000000011-0000000000000020.tlog"
	for name, damage := range map[string]func(path string){
		"a bit of a record":  func(path string) { flipBit(t, path, 300) },
		"a bit of the index": func(path string) { flipBit(t, path, -20) },
		"truncated":          func(path string) { must(t, os.Truncate(path, 400)) },
		"overwritten":        func(path string) { must(t, os.WriteFile(path, make([]byte, 400), 0o600)) },
		"removed":            func(path string) { must(t, os.Remove(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, log := t.TempDir(), new(memory).grow(10).checkpoint(1, nil).grow(9).checkpoint(1, nil).grow(9)
			w := newWriter(t, dir, "")
			must(t, w.Ship(t.Context(), log))
			damage(filepath.Join(dir, middle))

			var hole *events.MissingError
			reader := openArchive(t, dir, "")
			if err := log.compare(reader, 1, 30); !errors.As(err, &hole) || hole.From < 11 || hole.To > 20 || !strings.Contains(hole.Where, dir) {
				t.Fatalf("reading gave %v", err)
			}
			must(t, log.compare(reader, 21, 30))

			if _, err := w.Secure(t.Context(), reader, 1, 30); !errors.Is(err, events.ErrDamaged) {
				t.Fatalf("with no second copy, securing gave %v", err)
			}
			var found []error
			for range 3 {
				mended, err := w.Scrub(t.Context(), log)
				must(t, err)
				found = append(found, mended...)
			}
			if len(found) != 1 {
				t.Errorf("a round of scrubs mended %v", found)
			}
			log.expect(t, openArchive(t, dir, ""), 1)
		})
	}
}

func TestAnotherHistoryIsNeverShippedOver(t *testing.T) {
	dir := t.TempDir()
	must(t, newWriter(t, dir, "").Ship(t.Context(), new(memory).grow(5)))
	for _, length := range []int{3, 5, 9} {
		rival := (&memory{id: events.UUID{1}}).grow(length)
		if err := newWriter(t, dir, "").Ship(t.Context(), rival); !errors.Is(err, ErrForeign) {
			t.Errorf("a rival of %d records got %v", length, err)
		}
		fork := new(memory).grow(2).checkpoint(1, nil).grow(length - 3)
		if err := newWriter(t, dir, "").Ship(t.Context(), fork); !errors.Is(err, ErrForeign) {
			t.Errorf("a fork of %d records got %v", length, err)
		}
	}
}

func TestClustersShareALocation(t *testing.T) {
	dir, first, second := t.TempDir(), new(memory).grow(3), new(memory).grow(5)
	if _, err := Open(t.Context(), Options{Location: dir}); err == nil {
		t.Error("an empty directory opened as an archive")
	}
	must(t, newWriter(t, dir, "a/b").Ship(t.Context(), first))
	first.expect(t, openArchive(t, dir, ""), 1)
	must(t, newWriter(t, dir, "a_b").Ship(t.Context(), second))
	first.expect(t, openArchive(t, dir, "a/b"), 1)
	second.expect(t, openArchive(t, filepath.Join(dir, "a_b"), ""), 1)
	if _, err := Open(t.Context(), Options{Location: dir}); err == nil || !strings.Contains(err.Error(), "--cluster") {
		t.Errorf("two clusters gave %v", err)
	}
}

// longHistory is 50 segments of 20,000 small commits: four months of a quiet cluster.
func longHistory(b *testing.B) (string, *memory) {
	dir, log := b.TempDir(), new(memory)
	for range 50 {
		log.checkpoint(1, nil).grow(19_999)
	}
	must(b, newWriter(b, dir, "").Ship(b.Context(), log))
	return dir, log
}

func BenchmarkArchive(b *testing.B) {
	dir, log := longHistory(b)
	b.Run("open and read one", func(b *testing.B) {
		for seq := events.Seq(1); b.Loop(); seq = (seq+77_777)%log.last() + 1 {
			must(b, log.compare(openArchive(b, dir, ""), seq, seq))
		}
	})
	b.Run("read all", func(b *testing.B) {
		for b.Loop() {
			must(b, log.compare(openArchive(b, dir, ""), 1, log.last()))
		}
		b.ReportMetric(float64(b.N)*float64(log.last())/b.Elapsed().Seconds(), "records/s")
	})
}
