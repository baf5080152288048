package ray

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// sharedRead reads something large. Callers that wait together share one read, so draining a thousand nodes
// does not fetch it a thousand times; but none gets a read that began before it asked.
type sharedRead[T any] struct {
	fetch func(context.Context, *head) (T, error)
	turn  *semaphore.Weighted
	begun atomic.Uint64
	// last and err came from the read with this number. Callers must not change last.
	last   T
	err    error
	number uint64
	head   *head
}

func share[T any](fetch func(context.Context, *head) (T, error)) *sharedRead[T] {
	return &sharedRead[T]{fetch: fetch, turn: semaphore.NewWeighted(1)}
}

func (s *sharedRead[T]) read(ctx context.Context, h *head) (result T, err error) {
	before := s.begun.Load()
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer s.turn.Release(1)
	if s.number > before && s.head == h {
		return s.last, s.err
	}
	number := s.begun.Add(1)
	result, err = s.fetch(ctx, h)
	// A failure is shared too, unless it came from this caller's own deadline.
	if ctx.Err() == nil {
		s.last, s.err, s.number, s.head = result, err, number, h
	}
	return result, err
}
