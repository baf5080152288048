// Package retry has the waits that a context can end: pauses between tries, and calls that may hang.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits, and returns the context's error if that ends first.
func Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}

// Pauses is a run of pauses that grow.
type Pauses struct{ next, longest time.Duration }

// Doubling returns pauses that double from first up to longest.
func Doubling(first, longest time.Duration) *Pauses { return &Pauses{next: first, longest: longest} }

// Wait takes the next pause, less up to a fifth, so that daemons that failed together do not try together.
func (p *Pauses) Wait(ctx context.Context) error {
	length := p.next - rand.N(p.next/5+1)
	p.next = min(2*p.next, p.longest)
	return Sleep(ctx, length)
}

// Await runs a call that cannot be cancelled, such as one on a hung mount. If the context ends first, it returns the
// context's error and the call goes on.
func Await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
