package control

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// Daemon is the running daemon, as a Server needs it.
type Daemon interface {
	// Health also lists the archive if thorough is set, which may take seconds.
	Health(ctx context.Context, thorough bool) Health
	// Source returns the log, or an error while the daemon does not have it.
	Source() (events.Source, error)
	// Loop returns the loop, or why it could not log a request now.
	Loop() (*dispatch.Loop, error)
	// Stop asks the daemon to end, and does not wait.
	Stop()
}

// Server answers on a data directory's socket.
type Server struct {
	daemon  Daemon
	http    *http.Server
	dataDir string
	// dir and socket tell this daemon's files from any that a successor has put in their place.
	dir, socket os.FileInfo
	listener    net.Listener

	stopMending context.CancelFunc
	mending     sync.WaitGroup
}

// Serve begins to answer. The caller holds the directory's lock, so any socket there is a dead daemon's.
func Serve(dataDir string, daemon Daemon) (*Server, error) {
	s := &Server{daemon: daemon, dataDir: dataDir}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, request *http.Request) {
		answer(w, daemon.Health(request.Context(), request.URL.Query().Has("thorough")), nil)
	})
	routes.HandleFunc("GET /bounds", s.bounds)
	routes.HandleFunc("GET /records", s.records)
	routes.HandleFunc("POST /intervene", s.intervene)
	routes.HandleFunc("POST /stop", func(w http.ResponseWriter, request *http.Request) {
		if acknowledge(w) == nil {
			daemon.Stop()
			// The caller learns that the daemon has let go of everything when the connection closes.
			<-request.Context().Done()
		}
	})
	s.http = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	s.dir, _ = os.Stat(dataDir)
	_ = os.Remove(s.path())
	if err := s.listen(); err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stopMending = stop
	s.mending.Go(func() { s.mend(ctx) })
	return s, nil
}

func (s *Server) path() string { return filepath.Join(s.dataDir, socketName) }

func (s *Server) listen() error {
	return withSocketPath(s.dataDir, func(path string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		if s.listener != nil {
			_ = s.listener.Close()
		}
		s.listener = listener
		s.socket, _ = os.Stat(path)
		go func() { _ = s.http.Serve(listener) }()
		return os.Chmod(path, 0o600)
	})
}

// mend puts the socket back when it has been deleted, unless the whole directory is being deleted.
func (s *Server) mend(ctx context.Context) {
	missed := false
	for retry.Sleep(ctx, 500*time.Millisecond) == nil {
		_, err := os.Lstat(s.path())
		missing := errors.Is(err, fs.ErrNotExist)
		if missing && missed && isStill(s.dataDir, s.dir) {
			_ = s.listen()
		}
		missed = missing
	}
}

func isStill(path string, file os.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, file)
}

// Close removes the socket and ends every connection.
func (s *Server) Close() error {
	s.stopMending()
	s.mending.Wait()
	if isStill(s.path(), s.socket) {
		_ = os.Remove(s.path())
	}
	return s.http.Close()
}

// acknowledge tells the caller that its request is taken. On a Unix socket that fails if the caller has given up,
// so a request that was reported as failed is never taken.
func acknowledge(w http.ResponseWriter) error {
	w.WriteHeader(http.StatusOK)
	return http.NewResponseController(w).Flush()
}

func answer(w http.ResponseWriter, result any, err error) {
	switch {
	case errors.Is(err, projections.ErrNoSuchNode):
		http.Error(w, err.Error(), http.StatusGone)
	case err != nil:
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		_ = json.NewEncoder(w).Encode(result)
	}
}

func (s *Server) bounds(w http.ResponseWriter, request *http.Request) {
	var result bounds
	source, err := s.daemon.Source()
	if err == nil {
		result.First, result.Last, err = source.Bounds(request.Context())
	}
	answer(w, result, err)
}

func (s *Server) records(w http.ResponseWriter, request *http.Request) {
	var from, to events.Seq
	source, err := s.daemon.Source()
	if err == nil {
		_, err = fmt.Sscanf(request.URL.RawQuery, "from=%d&to=%d", &from, &to)
	}
	if err != nil {
		answer(w, nil, err)
		return
	}
	out := bufio.NewWriterSize(w, 64<<10)
	defer out.Flush()
	for record, err := range source.Read(request.Context(), from, to) {
		_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(record))))
		if err != nil {
			missing, _ := errors.AsType[*events.MissingError](err)
			failure := readFailure{Missing: missing, Damaged: errors.Is(err, events.ErrDamaged), Message: err.Error()}
			_ = json.NewEncoder(out).Encode(failure)
			return
		}
		if _, err := out.Write(record); err != nil {
			return
		}
	}
}

func (s *Server) intervene(w http.ResponseWriter, request *http.Request) {
	const largest = 16 << 10
	var intervention Intervention
	if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, largest)).Decode(&intervention); err != nil {
		answer(w, nil, fmt.Errorf("the request cannot be read; keep --why under %d KiB: %w", largest>>10, err))
		return
	}
	loop, err := s.daemon.Loop()
	if err != nil {
		answer(w, nil, err)
		return
	}
	// The loop may come to the request after this handler has returned.
	var (
		mutex         sync.Mutex
		taken, closed bool
		outcome       Outcome
	)
	seq, err := loop.Intervene(func(state *aggregate.State) (fact events.Event, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if closed {
			return nil, context.Canceled
		}
		fact, outcome, err = intervention.fact(state)
		if err != nil {
			return nil, err
		}
		taken = true
		return fact, acknowledge(w)
	}).Wait(request.Context())
	mutex.Lock()
	defer mutex.Unlock()
	closed, outcome.Seq = true, seq
	// After the acknowledgement, a reply with no outcome says that it is not known.
	if err == nil || !taken {
		answer(w, outcome, err)
	}
}
