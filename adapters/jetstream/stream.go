package jetstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// ErrNoStream is wrapped when the stream has not been created, or the server has lost it.
var ErrNoStream = errors.New("the stream does not exist")

// Stream is one log's stream. It is a [dispatch.Log] and an [events.Source].
type Stream struct {
	name, subject string
	// where names the stream for people. It holds no credentials.
	where    string
	replicas int
	// room is the size to ask for, if the account wants one.
	room int64
	// patience is the timeout of one request. outage is how long a request is retried while the stream has no leader.
	patience, outage time.Duration
	// link is replaced when an embedded server restarts.
	link atomic.Pointer[link]
}

type link struct {
	conn *nats.Conn
	api  js.JetStream
	// handle is cached for the calls that do not modify it, so they can run concurrently.
	handle atomic.Pointer[js.Stream]
}

func (s *Stream) attach(conn *nats.Conn, domain string) error {
	api, err := js.New(conn)
	if domain != "" {
		api, err = js.NewWithDomain(conn, domain)
	}
	if err == nil {
		s.link.Store(&link{conn: conn, api: api})
	}
	return err
}

// String names the stream for people.
func (s *Stream) String() string { return s.where }

// ask runs a request that is safe to repeat, and repeats it through an election.
func (s *Stream) ask(ctx context.Context, request func(context.Context, *link) error) error {
	for end := time.Now().Add(s.outage); ; {
		attempt, cancel := context.WithTimeout(ctx, s.patience)
		err := nats.ErrConnectionClosed
		if l := s.link.Load(); l != nil {
			err = request(attempt, l)
		}
		cancel()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, js.ErrStreamNotFound):
			return fmt.Errorf("%s: %w", s.where, ErrNoStream)
		case !transient(err) || time.Now().After(end) || retry.Sleep(ctx, 100*time.Millisecond) != nil:
			return fmt.Errorf("%s: %w", s.where, err)
		}
	}
}

// transient reports whether an error will end with an election or a reconnection.
func transient(err error) bool {
	const unavailable, notEnoughPeers, streamOffline = 10008, 10005, 10118
	var refusal *js.APIError
	if errors.As(err, &refusal) {
		code := refusal.ErrorCode
		return code == unavailable || (code == notEnoughPeers && !noRoom(err)) || code == streamOffline
	}
	return errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, js.ErrNoStreamResponse) ||
		errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrDisconnected)
}

func (s *Stream) withHandle(ctx context.Context, request func(context.Context, js.Stream) error) error {
	return s.ask(ctx, func(ctx context.Context, l *link) error {
		if l.handle.Load() == nil {
			handle, err := l.api.Stream(ctx, s.name)
			if err != nil {
				return err
			}
			l.handle.Store(&handle)
		}
		return request(ctx, *l.handle.Load())
	})
}

func (s *Stream) info(ctx context.Context) (info *js.StreamInfo, err error) {
	err = s.ask(ctx, func(ctx context.Context, l *link) error {
		handle, err := l.api.Stream(ctx, s.name)
		if err != nil {
			return err
		}
		// A replica without a leader answers too, with what may be an old state.
		info = handle.CachedInfo()
		if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return js.ErrNoStreamResponse
		}
		return nil
	})
	return info, err
}

// State is what the server says that a stream holds.
type State struct {
	// First is above Last when the stream is empty. The next append is Last+1 in any case.
	First, Last events.Seq
	// MaxBytes is the size at which it refuses appends, or 0.
	Bytes, MaxBytes int64
	// Damage is set for an embedded store that no server may run on.
	Damage error
}

// State returns the stream's state. It refuses a stream whose settings could lose records.
func (s *Stream) State(ctx context.Context) (State, error) {
	info, err := s.info(ctx)
	if err != nil {
		return State{}, err
	}
	if err := s.checkSettings(info.Config); err != nil {
		return State{}, err
	}
	return State{
		First: max(1, events.Seq(info.State.FirstSeq)), Last: events.Seq(info.State.LastSeq),
		Bytes: int64(info.State.Bytes), MaxBytes: max(0, info.Config.MaxBytes),
	}, nil
}

// Bounds implements [events.Source]. A stream that does not exist holds nothing.
func (s *Stream) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	info, err := s.info(ctx)
	if errors.Is(err, ErrNoStream) {
		return 0, 0, nil
	} else if err != nil || info.State.Msgs == 0 {
		return 0, 0, err
	}
	return events.Seq(info.State.FirstSeq), events.Seq(info.State.LastSeq), nil
}

// Append implements [dispatch.Log]. Calls must not overlap: a second append in flight would pass the fence.
// The error wraps [events.ErrDamaged] if the stream ends before seq-1.
func (s *Stream) Append(ctx context.Context, seq events.Seq, record events.Record) error {
	l := s.link.Load()
	if l == nil {
		return fmt.Errorf("appending @%d to %s: %w", seq, s.where, nats.ErrConnectionClosed)
	}
	attempt, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	// No message id: a replicated stream would acknowledge any body under a known id, even a rival's.
	_, err := l.api.Publish(attempt, s.subject, record, js.WithExpectLastSequence(uint64(seq-1)))
	if err == nil {
		return nil
	}
	if !wrongSequence(err) {
		return fmt.Errorf("appending @%d to %s: %w", seq, s.where, err)
	}
	return s.settle(ctx, seq, record)
}

func wrongSequence(err error) bool {
	const wrongLastSequence, wrongLastSequenceInFlight = 10071, 10164
	var refusal *js.APIError
	return errors.As(err, &refusal) &&
		(refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == wrongLastSequenceInFlight)
}

// settle handles an append that was refused for its sequence. It returns nil if this very record is stored at seq.
func (s *Stream) settle(ctx context.Context, seq events.Seq, record events.Record) error {
	state, err := s.State(ctx)
	switch {
	case err != nil:
		return err
	case state.Last < seq-1:
		missing := &events.MissingError{From: state.Last + 1, To: seq - 1, Where: s.where}
		return fmt.Errorf("appending @%d: %w", seq, missing)
	case state.Last < seq:
		return fmt.Errorf("appending @%d to %s: an earlier append is still being replicated", seq, s.where)
	case state.First > seq:
		return fmt.Errorf("%w: %s has gone on to @%d", dispatch.ErrFenced, s.where, state.Last)
	}
	stored, err := s.get(ctx, seq, seq)
	if err == nil && !bytes.Equal(stored, record) {
		return fmt.Errorf("%w: it wrote @%d of %s", dispatch.ErrFenced, seq, s.where)
	}
	return err
}

// Trim removes the records before seq.
func (s *Stream) Trim(ctx context.Context, seq events.Seq) error {
	// The server reads 0 as "everything".
	if seq <= 1 {
		return nil
	}
	return s.withHandle(ctx, func(ctx context.Context, handle js.Stream) error {
		return handle.Purge(ctx, js.WithPurgeSequence(uint64(seq)))
	})
}

func (s *Stream) appendAll(ctx context.Context, first events.Seq, records []events.Record) error {
	if err := s.Create(ctx, first); err != nil {
		return err
	}
	for i, record := range records {
		appendOne := func(ctx context.Context, _ *link) error { return s.Append(ctx, first+events.Seq(i), record) }
		if err := s.ask(ctx, appendOne); err != nil {
			return err
		}
	}
	return nil
}
