package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidelog/tidelog/events"
)

// EmbeddedOptions configures a server inside this process.
type EmbeddedOptions struct {
	// Dir is the server's store. The server takes no lock, so the caller must be its only user.
	Dir string
	// Warn, if set, takes the server's warnings and errors.
	Warn func(message string)
}

// Embedded is a stream in a server of its own, which opens no port and syncs before it acknowledges.
// Restart, Replace and Close are called one at a time, and not during an Append.
type Embedded struct {
	*Stream
	options EmbeddedOptions
	server  *server.Server
	// scratch marks a store that nothing depends on yet, so appends to it are not synced.
	scratch bool
	// temporary is removed by Close.
	temporary string
}

// OpenEmbedded starts the server. That alone can change the store; [OpenCopy] does not.
func OpenEmbedded(options EmbeddedOptions) (*Embedded, error) {
	e := newEmbedded(options)
	if err := e.start(); err != nil {
		return nil, err
	}
	return e, nil
}

// OpenCopy opens a temporary copy of a store that no server is using.
func OpenCopy(dir string) (*Embedded, error) {
	temporary, err := os.MkdirTemp("", "tidelog-stream-")
	if err != nil {
		return nil, err
	}
	e := newEmbedded(EmbeddedOptions{Dir: dir})
	e.options.Dir, e.scratch, e.temporary = temporary, true, temporary
	if _, err = os.Stat(dir); err == nil {
		err = os.CopyFS(temporary, os.DirFS(dir))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = e.start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reading a copy of %s: %w", dir, err), e.Close())
	}
	return e, nil
}

func newEmbedded(options EmbeddedOptions) *Embedded {
	return &Embedded{
		options: options,
		Stream:  &Stream{name: "tidelog", subject: "log", where: "the stream in " + options.Dir, replicas: 1, patience: 10 * time.Second},
	}
}

func (e *Embedded) start() error {
	if err := os.MkdirAll(e.options.Dir, 0o700); err != nil {
		return err
	}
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
	if err = log.failure(); err == nil && !embedded.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	var conn *nats.Conn
	if err == nil {
		conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.Timeout(e.patience), nats.MaxReconnects(-1),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
	}
	if err == nil {
		err = e.attach(conn)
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

// Restart stops and starts the server. After a failed write, nothing else makes it accept appends again.
func (e *Embedded) Restart() error {
	e.stop()
	return e.start()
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
	return errors.Join(err, syncPath(filepath.Dir(dir)), e.start())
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
		return syncPath(path)
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// Close stops the server.
func (e *Embedded) Close() error {
	e.stop()
	if e.temporary == "" {
		return nil
	}
	return os.RemoveAll(e.temporary)
}
