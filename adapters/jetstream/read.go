package jetstream

import (
	"context"
	"errors"
	"iter"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/events"
)

const (
	// fewRecords is how many records are cheaper to ask for singly than to set up a consumer for.
	fewRecords = 16
	// consumerPatience is how long a consumer may be silent before the leader is asked instead.
	consumerPatience = time.Second
	readAhead        = 2 << 20
)

// Read implements [events.Source].
//
// A consumer skips what its replica has lost and says nothing. So where one skips or stalls, the stream's leader is
// asked for that record, and a new consumer goes on from there.
func (s *Stream) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		next, wanted := from, true
		deliver := func(record events.Record) bool {
			next++
			wanted = yield(record, nil)
			return wanted && next <= to
		}
		for singly := 1; next <= to && wanted; {
			if singly == 0 && to-next >= fewRecords {
				s.consume(ctx, next, deliver)
				singly = fewRecords
				continue
			}
			record, err := s.get(ctx, next, to)
			if err != nil && s.replicas != 1 && errors.Is(err, events.ErrDamaged) && s.askReplicas(ctx, next, deliver) {
				continue
			}
			if err != nil {
				yield(nil, err)
				return
			}
			deliver(record)
			singly = max(0, singly-1)
		}
	}
}

// askReplicas looks for a record that the leader has lost. Each new consumer lands on a replica at random.
func (s *Stream) askReplicas(ctx context.Context, seq events.Seq, deliver func(events.Record) bool) (found bool) {
	if first, last, err := s.Bounds(ctx); err != nil || seq < first || seq > last {
		return false
	}
	for try := 0; try < 8 && !found && ctx.Err() == nil; try++ {
		s.consume(ctx, seq, func(record events.Record) bool {
			found = true
			return deliver(record)
		})
	}
	return found
}

// get reads one record from the leader. A hole with no end in the stream is reported as reaching to.
func (s *Stream) get(ctx context.Context, seq, to events.Seq) (events.Record, error) {
	var message *js.RawStreamMsg
	fetch := func(options ...js.GetMsgOpt) error {
		return s.withHandle(ctx, func(ctx context.Context, handle js.Stream) (err error) {
			message, err = handle.GetMsg(ctx, uint64(seq), options...)
			return err
		})
	}
	missing := &events.MissingError{From: seq, To: seq, Where: s.where}
	switch err := fetch(); {
	case err == nil:
	case errors.Is(err, ErrNoStream):
		missing.To = to
		return nil, missing
	case errors.Is(err, js.ErrMsgNotFound):
		if err := fetch(js.WithGetMsgSubject(s.subject)); err == nil {
			missing.To = max(seq, events.Seq(message.Sequence)-1)
		} else if errors.Is(err, js.ErrMsgNotFound) {
			missing.To = to
		}
		return nil, missing
	default:
		return nil, err
	}
	if err := check(message.Data, seq); errors.Is(err, events.ErrDamaged) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	return message.Data, nil
}

func check(record events.Record, seq events.Seq) error {
	header, err := record.Header()
	if err == nil && header.Seq != seq {
		return events.ErrDamaged
	}
	return err
}

// consume delivers records from seq on, until deliver returns false or anything is amiss.
func (s *Stream) consume(ctx context.Context, seq events.Seq, deliver func(events.Record) bool) {
	api := s.link.Load().api
	setup, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	consumer, err := api.CreateConsumer(setup, s.name, js.ConsumerConfig{
		DeliverPolicy: js.DeliverByStartSequencePolicy, OptStartSeq: uint64(seq),
		AckPolicy: js.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), consumerPatience)
		defer cancel()
		// If this fails, the server drops the consumer once it is idle.
		_ = api.DeleteConsumer(cleanup, s.name, consumer.CachedInfo().Name)
	}()
	messages, err := consumer.Messages(js.PullMaxMessagesWithBytesLimit(1024, readAhead))
	if err != nil {
		return
	}
	defer messages.Stop()
	for ; ctx.Err() == nil; seq++ {
		message, err := messages.Next(js.NextMaxWait(consumerPatience))
		if err != nil || check(message.Data(), seq) != nil || !deliver(message.Data()) {
			return
		}
	}
}
