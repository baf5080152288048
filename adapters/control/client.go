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

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// ErrNoDaemon means that nothing holds a data directory.
var ErrNoDaemon = errors.New("no daemon is running")

// patience is how long a daemon may take to answer.
const patience = 15 * time.Second

// Client talks to the daemon of a data directory. It is an events.Source.
type Client struct {
	dataDir string
	http    http.Client
}

// NewClient returns a client, whether or not a daemon runs.
func NewClient(dataDir string) *Client {
	c := &Client{dataDir: dataDir}
	c.http.Transport = &http.Transport{DialContext: c.dial, ResponseHeaderTimeout: patience}
	return c
}

// dial waits for a daemon that holds the lock to open its socket.
func (c *Client) dial(ctx context.Context, _, _ string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err = withSocketPath(c.dataDir, func(path string) error {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
			return err
		})
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) ||
			errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENOTSOCK)
		if !absent {
			return conn, err
		}
		if _, locked := logstore.Holder(c.dataDir); !locked {
			return nil, ErrNoDaemon
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// silent is the error for a daemon that has not answered.
func (c *Client) silent() error {
	if pid, _ := logstore.Holder(c.dataDir); pid != 0 {
		return fmt.Errorf("the daemon, pid %d, does not answer, and nothing was done; %s", pid, killAdvice(pid))
	}
	return errors.New("the daemon does not answer, and nothing was done")
}

func killAdvice(pid int) string {
	return fmt.Sprintf("if it is stopped or hung, `kill -9 %d` is safe, and loses nothing", pid)
}

// Close ends the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// refusal is an error that the daemon sent.
type refusal struct {
	message string
	status  int
}

func (r refusal) Error() string { return r.message }

func (r refusal) Is(target error) bool {
	return target == projections.ErrNoSuchNode && r.status == http.StatusGone
}

// send returns once the daemon has begun to answer. The rest may take any time.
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
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return nil, c.silent()
	case err != nil:
		return nil, fmt.Errorf("the daemon does not answer: %w", errors.Unwrap(err))
	case response.StatusCode != http.StatusOK:
		defer response.Body.Close()
		message, _ := io.ReadAll(response.Body)
		return nil, refusal{strings.TrimSpace(string(message)), response.StatusCode}
	}
	return response.Body, nil
}

func (c *Client) get(ctx context.Context, route string, result any) error {
	reply, err := c.send(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(reply).Decode(result)
}

// Health returns the daemon's health. With thorough, the daemon lists its archive first.
func (c *Client) Health(ctx context.Context, thorough bool) (health Health, err error) {
	route := "/health"
	if thorough {
		route += "?thorough"
	}
	err = c.get(ctx, route, &health)
	return health, err
}

// Intervene returns once the request is in the log. A request that the daemon has taken cannot fail any more, so
// it is waited for without end; slow is called if that takes long.
func (c *Client) Intervene(ctx context.Context, request Intervention, slow func()) (outcome Outcome, err error) {
	reply, err := c.send(ctx, http.MethodPost, "/intervene", request)
	if err != nil {
		return outcome, err
	}
	defer reply.Close()
	defer time.AfterFunc(5*time.Second, slow).Stop()
	if json.NewDecoder(reply).Decode(&outcome) != nil {
		return outcome, errors.New("the daemon had taken the request and not yet confirmed it, " +
			"so it may take effect: `tidelog timeline` shows whether it has")
	}
	return outcome, nil
}

// Stop returns once the daemon has ended, or ErrNoDaemon if none ran. stopping is called once the daemon has answered
// and is not hung.
func (c *Client) Stop(ctx context.Context, stopping func()) error {
	health, err := c.Health(ctx, false)
	if err != nil {
		return err
	} else if health.Hung {
		return fmt.Errorf("the daemon, pid %d, hangs and cannot stop by itself; %s", health.PID, killAdvice(health.PID))
	}
	stopping()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if reply, err := c.send(ctx, http.MethodPost, "/stop", nil); err == nil {
		_, _ = io.Copy(io.Discard, reply)
		_ = reply.Close()
	}
	// A daemon that is killed closes its files in any order.
	for {
		if pid, locked := logstore.Holder(c.dataDir); !locked || (pid != 0 && pid != health.PID) {
			return nil
		}
		if retry.Sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("the daemon, pid %d, has not stopped yet; %s", health.PID, killAdvice(health.PID))
		}
	}
}

// Bounds implements events.Source.
func (c *Client) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	var result bounds
	err = c.get(ctx, "/bounds", &result)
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
		_, err = io.ReadFull(in, record)
		if err == nil {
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
		detail := strings.TrimPrefix(failure.Message, events.ErrDamaged.Error())
		return nil, fmt.Errorf("%w%s", events.ErrDamaged, detail)
	}
	return nil, errors.New(failure.Message)
}
