package control

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Daemon is what a Server speaks for.
type Daemon interface {
	Health() Health
	// Source returns the log, or an error while the daemon does not have it.
	Source() (events.Source, error)
	Intervene(ctx context.Context, request Intervention) (Outcome, error)
	// Stop asks the daemon to end, and does not wait.
	Stop()
}

// Server answers on a data directory's socket.
type Server struct {
	daemon Daemon
	http   *http.Server
	path   string
	// file tells the socket from one that a successor has put in its place.
	file os.FileInfo
}

// Serve begins to answer. The caller holds the directory's lock, so any socket there is a dead daemon's.
func Serve(dataDir string, daemon Daemon) (*Server, error) {
	s := &Server{daemon: daemon, path: filepath.Join(dataDir, socketName)}
	_ = os.Remove(s.path)
	var listener *net.UnixListener
	err := withSocketPath(dataDir, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err == nil {
		listener.SetUnlinkOnClose(false)
		err = os.Chmod(s.path, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w", err)
	}
	s.file, _ = os.Stat(s.path)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { answer(w, daemon.Health(), nil) })
	routes.HandleFunc("GET /bounds", s.bounds)
	routes.HandleFunc("GET /records", s.records)
	routes.HandleFunc("POST /intervene", s.intervene)
	routes.HandleFunc("POST /stop", func(_ http.ResponseWriter, request *http.Request) {
		daemon.Stop()
		// The caller learns that the daemon has let go of everything when the connection closes.
		<-request.Context().Done()
	})
	s.http = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close removes the socket and ends every connection.
func (s *Server) Close() error {
	if now, err := os.Stat(s.path); err == nil && os.SameFile(now, s.file) {
		_ = os.Remove(s.path)
	}
	return s.http.Close()
}

func answer(w http.ResponseWriter, result any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	_ = json.NewEncoder(w).Encode(result)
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
			_ = json.NewEncoder(out).Encode(readFailure{Missing: missing, Damaged: errors.Is(err, events.ErrDamaged), Message: err.Error()})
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
	outcome, err := s.daemon.Intervene(request.Context(), intervention)
	answer(w, outcome, err)
}
