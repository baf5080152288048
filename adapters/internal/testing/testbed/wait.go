package testbed

import (
	"context"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/retry"
)

// Patience is how long a test waits for anything. It allows for a heavily loaded machine.
const Patience = 3 * time.Minute

// Wait polls until the condition holds, and fails the test if Patience runs out first.
func Wait(t testing.TB, what string, condition func() bool) {
	t.Helper()
	WaitWithin(t, Patience, what, condition)
}

// WaitWithin is Wait with a limit of the caller's.
func WaitWithin(t testing.TB, limit time.Duration, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	pauses := retry.Doubling(5*time.Millisecond, 500*time.Millisecond)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain for %s", limit, what)
		}
		// Cleanups wait too, and by then the test's own context has ended.
		_ = pauses.Wait(context.Background())
	}
}
