package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidelog/tidelog/adapters/files"
	"github.com/tidelog/tidelog/events"
)

// EmbeddedOptions configures a server inside this process.
type EmbeddedOptions struct {
	// Dir is the server's store. The server takes no lock, so the caller must be its only user.
	Dir string
	// Head is a record known to have been stored. Files that end before it are damaged, though the server would take
	// them for a write that was cut off, and truncate them.
	Head events.Seq
	// Warn, if set, takes the server's warnings and errors.
	Warn func(message string)
}

const embeddedName, embeddedSubject = "tidelog", "log"

func embeddedWhere(dir string) string { return "the stream in " + dir }

// Embedded is a stream in a server of its own, which opens no port and syncs before it acknowledges.
//
// On damaged files it is halted: no server runs, State has the damage, and reads give what can be salvaged.
// Restart, Halt, Replace and Close are called one at a time, and not during an Append.
type Embedded struct {
	*Stream
	options EmbeddedOptions
	server  *server.Server
	halted  atomic.Pointer[Files]
	// scratch marks a store that nothing depends on yet, so appends to it are not synced.
	scratch bool
}

// OpenEmbedded checks the store's files and starts the server. That alone can change them; [ReadFiles] does not.
func OpenEmbedded(options EmbeddedOptions) (*Embedded, error) {
	e := newEmbedded(options)
	if err := e.Restart(); err != nil {
		return nil, err
	}
	return e, nil
}

func newEmbedded(options EmbeddedOptions) *Embedded {
	return &Embedded{
		options: options,
		Stream: &Stream{
			name: embeddedName, subject: embeddedSubject, where: embeddedWhere(options.Dir),
			replicas: 1, patience: 10 * time.Second,
		},
	}
}

// State is [Stream.State], or when halted that of the files.
func (e *Embedded) State(ctx context.Context) (State, error) {
	if files := e.halted.Load(); files != nil {
		return files.State(), nil
	}
	return e.Stream.State(ctx)
}

// Bounds implements [events.Source].
func (e *Embedded) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	return e.source().Bounds(ctx)
}

// Read implements [events.Source].
func (e *Embedded) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return e.source().Read(ctx, from, to)
}

func (e *Embedded) source() events.Source {
	if files := e.halted.Load(); files != nil {
		return files
	}
	return e.Stream
}

func (e *Embedded) start() error {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "tidelog", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: e.options.Dir, SyncAlways: !e.scratch,
		// The default limit is a share of the room that is free at the start, and would outlast a full disk.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 20,
	})
	if err != nil {
		return err
	}
	log := &serverLog{warn: e.options.Warn}
	embedded.SetLogger(log, false, false)
	e.server = embedded
	embedded.Start()
	err = log.failure()
	if err == nil && !embedded.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	var conn *nats.Conn
	if err == nil {
		conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.Timeout(e.patience), nats.MaxReconnects(-1),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
	}
	if err == nil {
		err = e.attach(conn, "")
	}
	if err != nil {
		e.stop()
		return fmt.Errorf("starting the server for %s: %w", e.where, err)
	}
	return nil
}

func (e *Embedded) stop() {
	if l := e.link.Load(); l != nil {
		l.conn.Close()
	}
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
		e.server = nil
	}
}

// Restart stops the server, and starts it if the files are sound. After a failed write, nothing else
// makes it accept appends again.
func (e *Embedded) Restart() error {
	if err := errors.Join(os.MkdirAll(e.options.Dir, 0o700), e.Halt()); err != nil {
		return err
	}
	if state := e.halted.Load().State(); state.Damage != nil || state.Last < e.options.Head {
		return nil
	}
	if err := e.start(); err != nil {
		return err
	}
	e.halted.Store(nil)
	return nil
}

// Halt stops the server. Until Restart or Replace, reads come from the files, which may hold more than it showed.
func (e *Embedded) Halt() error {
	e.stop()
	files, err := ReadFiles(e.options.Dir)
	if err == nil {
		e.halted.Store(files)
	}
	return err
}

// Replace swaps the store for one that holds just these records, and moves the old one to keepAt,
// which is on the same file system; with "" it is dropped. The new store is on disk before the old one is touched.
func (e *Embedded) Replace(ctx context.Context, first events.Seq, records []events.Record, keepAt string) error {
	dir, staging := e.options.Dir, e.options.Dir+".new"
	if err := build(ctx, staging, first, records); err != nil {
		return errors.Join(err, os.RemoveAll(staging))
	}
	e.stop()
	var err error
	if keepAt == "" {
		err = os.RemoveAll(dir)
	} else {
		err = os.Rename(dir, keepAt)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(staging, dir)
	}
	return errors.Join(err, files.Sync(filepath.Dir(dir)), e.Restart())
}

func build(ctx context.Context, dir string, first events.Seq, records []events.Record) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	staged := newEmbedded(EmbeddedOptions{Dir: dir})
	staged.scratch = true
	if err := staged.start(); err != nil {
		return err
	}
	err := staged.appendAll(ctx, first, records)
	staged.stop()
	if err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return files.Sync(path)
	})
}

// Close stops the server.
func (e *Embedded) Close() error {
	e.stop()
	return nil
}
