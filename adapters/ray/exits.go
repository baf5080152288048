package ray

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/retry"
)

const (
	// pollTimeout is well below the five minutes after which the GCS drops a silent subscriber.
	pollTimeout = time.Minute
	// pollPause lets exits gather, so that a cluster with many costs few calls.
	pollPause      = 100 * time.Millisecond
	resubscribeGap = 500 * time.Millisecond
	leaveTimeout   = time.Second
)

// exitFeed hears from the GCS of each driver and worker process that exits, as every raylet does.
type exitFeed struct {
	heard func(rayID string)
	head  atomic.Pointer[head]

	once   sync.Once
	cancel context.CancelFunc
	done   sync.WaitGroup
}

func newExitFeed(heard func(rayID string)) *exitFeed { return &exitFeed{heard: heard} }

// listen starts the feed, unless it runs or has been stopped. Later calls pass a new token on.
func (f *exitFeed) listen(h *head) {
	f.head.Store(h)
	f.once.Do(func() {
		var ctx context.Context
		ctx, f.cancel = context.WithCancel(context.Background())
		f.done.Go(func() { f.run(ctx) })
	})
}

func (f *exitFeed) stop() {
	f.once.Do(func() {})
	if f.cancel != nil {
		f.cancel()
	}
	f.done.Wait()
}

func (f *exitFeed) run(ctx context.Context) {
	// An id of any other length would abort the GCS.
	position := &raypb.PollRequest{SubscriberId: make([]byte, raypb.NodeIDSize)}
	rand.Read(position.SubscriberId)
	for ctx.Err() == nil {
		// A dropped subscriber's polls are merely empty, so each quiet spell ends with a new subscription.
		subscribe := &raypb.SubscribeRequest_Command{Subscribe: &raypb.Empty{}}
		if f.command(ctx, position.SubscriberId, subscribe, pollTimeout) == nil {
			for f.poll(ctx, position) {
				_ = retry.Sleep(ctx, pollPause)
			}
		}
		_ = retry.Sleep(ctx, resubscribeGap)
	}
	unsubscribe := &raypb.SubscribeRequest_Command{Unsubscribe: &raypb.Empty{}}
	_ = f.command(context.WithoutCancel(ctx), position.SubscriberId, unsubscribe, leaveTimeout)
}

func (f *exitFeed) command(
	ctx context.Context, subscriber []byte, command *raypb.SubscribeRequest_Command, timeout time.Duration,
) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command.Channel = raypb.Channel_GCS_WORKER_DELTA_CHANNEL
	request := &raypb.SubscribeRequest{SubscriberId: subscriber, Commands: []*raypb.SubscribeRequest_Command{command}}
	return f.head.Load().call(ctx, raypb.Subscribe, request, &raypb.Empty{})
}

// poll waits for exits, and reports whether there were any.
func (f *exitFeed) poll(ctx context.Context, position *raypb.PollRequest) bool {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var reply raypb.PollReply
	if f.head.Load().call(ctx, raypb.Poll, position, &reply) != nil {
		return false
	}
	for _, item := range reply.Items {
		position.Received, position.PublisherId = item.Number, reply.PublisherId
		f.heard(hex.EncodeToString(item.GetExit().GetNodeId()))
	}
	return len(reply.Items) > 0
}
