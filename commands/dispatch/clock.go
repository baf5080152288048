package dispatch

import (
	"context"
	"sync"
	"time"
)

// Clock is time, and the running of calls beside the loop. A simulator makes both virtual.
type Clock interface {
	Now() Instant
	// Go runs a call beside the loop.
	Go(call func())
	// Wait returns when the monotonic clock reaches until, wake receives, or ctx ends. wake may be nil.
	Wait(ctx context.Context, wake <-chan struct{}, until time.Duration)
}

// Instant is a reading of a Clock.
type Instant struct {
	Wall time.Time
	// Monotonic counts from any point and never jumps. Suspended is how long it has stood still in all.
	Monotonic, Suspended time.Duration
}

// systemClock is the machine's clock. Only the loop calls Wait.
type systemClock struct {
	start time.Time
	timer *time.Timer
	calls sync.WaitGroup
}

func newSystemClock() *systemClock { return &systemClock{start: time.Now(), timer: time.NewTimer(0)} }

func (c *systemClock) Now() Instant {
	now := time.Now()
	return Instant{Wall: now, Monotonic: now.Sub(c.start), Suspended: suspended()}
}

func (c *systemClock) Go(call func()) { c.calls.Go(call) }

func (c *systemClock) Wait(ctx context.Context, wake <-chan struct{}, until time.Duration) {
	c.timer.Reset(until - time.Since(c.start))
	select {
	case <-ctx.Done():
	case <-wake:
	case <-c.timer.C:
	}
}
