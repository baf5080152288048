package aws

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

func TestStaggeredUpdatersDoNotQueueForTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes batcher[int]
		bucket := rate.NewLimiter(5, 50)
		queued := make(chan struct{}, 10_000)
		send := func(ctx context.Context, ids []string) (int, error) {
			if bucket.Tokens() < 1 {
				queued <- struct{}{}
			}
			return len(ids), bucket.Wait(ctx)
		}
		var updaters sync.WaitGroup
		for node := range 1000 {
			time.Sleep(50 * time.Millisecond)
			updaters.Go(func() {
				for _, status := range []string{"waiting-for-ssh", "syncing-files", "setting-up", "up-to-date"} {
					_, _ = writes.do(t.Context(), bucket, status, fmt.Sprint(node), send)
				}
			})
		}
		updaters.Wait()
		if len(queued) > 0 {
			t.Errorf("%d requests found the limit used up", len(queued))
		}
	})
}
