package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/events"
)

// Create makes the stream, with first as the sequence of its first record.
func (s *Stream) Create(ctx context.Context, first events.Seq) error {
	config := js.StreamConfig{
		Name:        s.name,
		Description: "A tidelog event log. Only tidelog may write to it.",
		Subjects:    []string{s.subject},
		Storage:     js.FileStorage,
		Replicas:    s.replicas,
		Discard:     js.DiscardNew,
		DenyDelete:  true,
		// Nothing uses message ids, and a restart reads every message that lies within this window.
		Duplicates: 100 * time.Millisecond,
	}
	if first > 1 {
		config.FirstSeq = uint64(first)
	}
	return s.createSized(ctx, s.room, func(ctx context.Context, l *link, maxBytes int64) error {
		config.MaxBytes = maxBytes
		_, err := l.api.CreateStream(ctx, config)
		return err
	})
}

// leastRoom holds a few checkpoints and what lies between them. A stream is trimmed only up to a checkpoint.
const leastRoom = 8 << 20

// createSized makes a stream with no limit, as a limit is reserved in full. Where the account insists on one, it
// asks for the bytes that are wanted, and then for half as many each time that there is no room.
func (s *Stream) createSized(
	ctx context.Context, wanted int64, create func(ctx context.Context, l *link, maxBytes int64) error,
) error {
	const maxBytesRequired = 10113
	try := func(maxBytes int64) error {
		return s.ask(ctx, func(ctx context.Context, l *link) error { return create(ctx, l, maxBytes) })
	}
	err := try(0)
	if refusal, ok := errors.AsType[*js.APIError](err); !ok || refusal.ErrorCode != maxBytesRequired {
		return err
	}
	for ; ; wanted /= 2 {
		err = try(wanted)
		if !noRoom(err) {
			return err
		}
		if wanted/2 < leastRoom {
			return fmt.Errorf("%w; the account needs room for %d bytes on each replica", err, wanted)
		}
	}
}

func noRoom(err error) bool {
	const noPeers, noResources, noStorage, aboveStreamLimit = 10005, 10023, 10047, 10122
	refusal, ok := errors.AsType[*js.APIError](err)
	if !ok {
		return false
	}
	code := refusal.ErrorCode
	return code == noResources || code == noStorage || code == aboveStreamLimit ||
		(code == noPeers && strings.Contains(refusal.Description, "insufficient storage"))
}

func (s *Stream) checkSettings(config js.StreamConfig) error {
	for _, rule := range []struct {
		broken bool
		want   string
	}{
		{config.Storage != js.FileStorage, "file storage"},
		{config.PersistMode == js.AsyncPersistMode, "the default persist_mode"},
		{config.Retention != js.LimitsPolicy, "limits retention"},
		{config.MaxAge > 0, "no max_age"},
		{config.MaxMsgs > 0 || config.MaxMsgsPerSubject > 0, "no max_msgs"},
		{config.MaxBytes > 0 && config.Discard != js.DiscardNew, "discard: new with max_bytes"},
		{config.MaxMsgSize > 0 && config.MaxMsgSize < minPayload, "no max_msg_size"},
		{config.AllowDirect, "allow_direct off"},
		{config.NoAck, "acknowledgements"},
		{config.Mirror != nil || len(config.Sources) > 0, "no mirror or sources"},
		{!slices.Equal(config.Subjects, []string{s.subject}), "the one subject " + s.subject},
		{config.Replicas < s.replicas, fmt.Sprintf("%d replicas", s.replicas)},
	} {
		if rule.broken {
			return fmt.Errorf("%s could lose records: it needs %s; change it with `nats stream edit`",
				s.where, rule.want)
		}
	}
	return nil
}

// minPayload is the largest record with its headers.
const minPayload = events.MaxRecordSize + 1<<10
