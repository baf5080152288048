package jetstream

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/events"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(t testing.TB, seq events.Seq) events.Record {
	sealed, err := events.Seal(events.Commit{Header: events.Header{Seq: seq, Base: 1}})
	must(t, err)
	return sealed
}

func filled(t testing.TB, count events.Seq) *Embedded {
	e, err := OpenEmbedded(EmbeddedOptions{Dir: filepath.Join(t.TempDir(), "stream")})
	must(t, err)
	t.Cleanup(func() { _ = e.Close() })
	var records []events.Record
	for seq := range count {
		records = append(records, record(t, seq+1))
	}
	must(t, e.Replace(t.Context(), 1, records, ""))
	return e
}

// readRun reads from..to, and returns the sequence at which it stopped.
func readRun(t testing.TB, source events.Source, from, to events.Seq) (events.Seq, error) {
	t.Helper()
	for got, err := range source.Read(t.Context(), from, to) {
		if err != nil {
			return from, err
		}
		if !bytes.Equal(got, record(t, from)) {
			t.Fatalf("record @%d is wrong", from)
		}
		from++
	}
	return from, nil
}

func blockPath(dir string) string {
	return filepath.Join(dir, "jetstream/$G/streams/tidelog/msgs/1.blk")
}

func TestTheServerOpensNoPortAndSyncs(t *testing.T) {
	e := filled(t, 1)
	if e.server.Addr() != nil || e.server.MonitorAddr() != nil || !e.server.JetStreamConfig().SyncAlways {
		t.Errorf("the server listens on %v, with %+v", e.server.Addr(), e.server.JetStreamConfig())
	}
}

func TestTrimmedRecordsAreMissingNotSkipped(t *testing.T) {
	e := filled(t, 3000)
	must(t, e.Trim(t.Context(), 101))
	var hole *events.MissingError
	if _, err := readRun(t, e, 50, 3000); !errors.As(err, &hole) || hole.From != 50 || hole.To != 100 {
		t.Errorf("reading from a trimmed record gave %v", err)
	}
	must(t, e.Append(t.Context(), 3001, record(t, 3001)))
	files, err := ReadFiles(e.options.Dir)
	must(t, err)
	must(t, files.State().Damage)
	for _, source := range []events.Source{e, files} {
		if next, err := readRun(t, source, 101, 3001); err != nil || next != 3002 {
			t.Errorf("%T stopped at @%d: %v", source, next, err)
		}
	}
}

func TestAppendingBeyondTheEndIsDamage(t *testing.T) {
	if err := filled(t, 3).Append(t.Context(), 6, record(t, 6)); !errors.Is(err, events.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestSettingsThatLoseRecordsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*js.StreamConfig){
		"max_age":      func(c *js.StreamConfig) { c.MaxAge = time.Hour },
		"max_msgs":     func(c *js.StreamConfig) { c.MaxMsgs = 1000 },
		"discard: new": func(c *js.StreamConfig) { c.MaxBytes, c.Discard = 1<<20, js.DiscardOld },
		"allow_direct": func(c *js.StreamConfig) { c.AllowDirect = true },
	} {
		e := filled(t, 1)
		info, err := e.info(t.Context())
		must(t, err)
		change(&info.Config)
		_, err = e.link.Load().api.UpdateStream(t.Context(), info.Config)
		must(t, err)
		if _, err := e.State(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that names %s", err, want)
		}
	}
}

func TestEveryFlippedBitIsFoundBeforeTheServerSeesIt(t *testing.T) {
	e := filled(t, 3)
	must(t, e.Close())
	path := blockPath(e.options.Dir)
	data, err := os.ReadFile(path)
	must(t, err)
	for bit := 8 * len(data) / 3; bit < 16*len(data)/3; bit++ {
		damaged := slices.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		must(t, os.WriteFile(path, damaged, 0o600))
		// A server must never meet these files, even if this test fails.
		files, err := ReadFiles(e.options.Dir)
		must(t, err)
		if !errors.Is(files.State().Damage, events.ErrDamaged) {
			t.Fatalf("bit %d of byte %d went unnoticed", bit%8, bit/8)
		}
		for _, seq := range []events.Seq{1, 3} {
			if _, err := readRun(t, files, seq, seq); err != nil {
				t.Fatalf("bit %d of byte %d cost a neighbour: %v", bit%8, bit/8, err)
			}
		}
	}
	must(t, e.Restart())
	if state, err := e.State(t.Context()); e.server != nil || err != nil || state.Damage == nil {
		t.Errorf("the store is not halted: %+v, %v", state, err)
	}
}

func TestAWriteThatWasCutOffIsNotDamage(t *testing.T) {
	e := filled(t, 3)
	must(t, e.Close())
	path := blockPath(e.options.Dir)
	info, err := os.Stat(path)
	must(t, err)
	for size := info.Size() - 1; size > info.Size()*2/3; size-- {
		must(t, os.Truncate(path, size))
		files, err := ReadFiles(e.options.Dir)
		must(t, err)
		if state := files.State(); state.Damage != nil || state.Last != 2 {
			t.Fatalf("at %d bytes: %+v", size, state)
		}
	}
}

func FuzzBlock(f *testing.F) {
	e := filled(f, 3)
	must(f, e.Close())
	path := blockPath(e.options.Dir)
	data, err := os.ReadFile(path)
	must(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		files, err := ReadFiles(e.options.Dir)
		must(t, err)
		for _, each := range files.entries {
			_, err := readRun(t, files, each.seq, each.seq)
			must(t, err)
		}
	})
}
