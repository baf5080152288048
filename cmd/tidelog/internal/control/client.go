package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/tidelog/tidelog/events"
)

// ErrNoDaemon means that nothing listens on a data directory's socket.
var ErrNoDaemon = errors.New("no daemon is running")

// Client talks to the daemon of a data directory. It is an events.Source.
type Client struct {
	http http.Client
}

// NewClient returns a client, whether or not a daemon runs.
func NewClient(dataDir string) *Client {
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = withSocketPath(dataDir, func(path string) error {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
			return err
		})
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTDIR) {
			return nil, ErrNoDaemon
		}
		return conn, err
	}
	return &Client{http: http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// Listening reports whether a daemon has a data directory's socket open.
func Listening(dataDir string) bool {
	return withSocketPath(dataDir, func(path string) error {
		conn, err := net.Dial("unix", path)
		if err != nil {
			return err
		}
		return conn.Close()
	}) == nil
}

// Close ends the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

func (c *Client) send(ctx context.Context, method, route string, body any) (io.ReadCloser, error) {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://daemon"+route, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, ErrNoDaemon):
		return nil, ErrNoDaemon
	case err != nil:
		return nil, fmt.Errorf("the daemon does not answer: %w", errors.Unwrap(err))
	case response.StatusCode != http.StatusOK:
		defer response.Body.Close()
		message, _ := io.ReadAll(response.Body)
		return nil, errors.New(strings.TrimSpace(string(message)))
	}
	return response.Body, nil
}

func (c *Client) call(ctx context.Context, method, route string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	reply, err := c.send(ctx, method, route, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(reply).Decode(result)
}

// Health asks the daemon how it is.
func (c *Client) Health(ctx context.Context) (health Health, err error) {
	err = c.call(ctx, http.MethodGet, "/health", nil, &health)
	return health, err
}

// Intervene returns once the request is in the log.
func (c *Client) Intervene(ctx context.Context, request Intervention) (outcome Outcome, err error) {
	err = c.call(ctx, http.MethodPost, "/intervene", request, &outcome)
	return outcome, err
}

// Stop returns once the daemon has ended, or ErrNoDaemon if none ran.
func (c *Client) Stop(ctx context.Context) error {
	health, err := c.Health(ctx)
	if err != nil {
		return err
	}
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if reply, err := c.send(ctx, http.MethodPost, "/stop", nil); err == nil {
		_ = reply.Close()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the daemon, pid %d, has not stopped; `kill -9 %[1]d` is safe, and loses nothing", health.PID)
	}
	return nil
}

// Bounds implements events.Source.
func (c *Client) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	var result bounds
	err = c.call(ctx, http.MethodGet, "/bounds", nil, &result)
	return result.First, result.Last, err
}

// Read implements events.Source.
func (c *Client) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		reply, err := c.send(ctx, http.MethodGet, fmt.Sprintf("/records?from=%d&to=%d", from, to), nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer reply.Close()
		in := bufio.NewReader(reply)
		for range to - from + 1 {
			if record, err := readRecord(in); !yield(record, err) || err != nil {
				return
			}
		}
		// Reading to the end lets the connection be used again.
		_, _ = in.Peek(1)
	}
}

func readRecord(in *bufio.Reader) (events.Record, error) {
	var size uint32
	err := binary.Read(in, binary.BigEndian, &size)
	if err == nil && size > 0 {
		record := make(events.Record, min(size, events.MaxRecordSize))
		if _, err = io.ReadFull(in, record); err == nil {
			return record, nil
		}
	}
	var failure readFailure
	if err == nil {
		err = json.NewDecoder(in).Decode(&failure)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the daemon went away while the log was being read; ask again: %w", err)
	case failure.Missing != nil:
		return nil, failure.Missing
	case failure.Damaged:
		return nil, fmt.Errorf("%w%s", events.ErrDamaged, strings.TrimPrefix(failure.Message, events.ErrDamaged.Error()))
	}
	return nil, errors.New(failure.Message)
}
