package aws

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// gatherTime is how long a request waits for others to join it. The updaters of one launch write their tags at nearly
// the same time, so a short wait is enough. Once half of the rate limit's burst is used, a longer wait gives fewer and
// fuller requests.
func gatherTime(bucket *rate.Limiter) time.Duration {
	if bucket.Tokens() < float64(bucket.Burst())/2 {
		return time.Second
	}
	return 100 * time.Millisecond
}

// batcher joins calls that differ only in their instance into one request.
type batcher[T any] struct {
	mu   sync.Mutex
	open map[string]*batch[T]
}

type batch[T any] struct {
	ids    []string
	done   chan struct{}
	result T
	err    error
}

// do adds id to the open batch for key, and returns what send makes of that whole batch.
func (b *batcher[T]) do(
	ctx context.Context, bucket *rate.Limiter, key, id string, send func(context.Context, []string) (T, error),
) (result T, _ error) {
	b.mu.Lock()
	joined := b.open[key]
	if joined == nil {
		if b.open == nil {
			b.open = map[string]*batch[T]{}
		}
		joined = &batch[T]{done: make(chan struct{})}
		b.open[key] = joined
		// The request belongs to all who join, so the first caller's end does not cancel it.
		time.AfterFunc(gatherTime(bucket), func() { b.flush(context.WithoutCancel(ctx), key, send) })
	}
	joined.ids = append(joined.ids, id)
	b.mu.Unlock()

	select {
	case <-joined.done:
		return joined.result, joined.err
	case <-ctx.Done():
		b.leave(key, joined, id)
		return result, ctx.Err()
	}
}

// leave keeps a cancelled updater's write from landing after those of its successor.
func (b *batcher[T]) leave(key string, joined *batch[T], id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(joined.ids, id); b.open[key] == joined {
		joined.ids = slices.Delete(joined.ids, at, at+1)
	}
}

func (b *batcher[T]) flush(ctx context.Context, key string, send func(context.Context, []string) (T, error)) {
	b.mu.Lock()
	closed := b.open[key]
	delete(b.open, key)
	b.mu.Unlock()
	closed.result, closed.err = send(ctx, slices.Compact(slices.Sorted(slices.Values(closed.ids))))
	close(closed.done)
}
