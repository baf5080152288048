package logstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// ErrDisplaced means that the data directory was deleted or moved under the daemon. It ends the loop.
var ErrDisplaced error = displaced{}

type displaced struct{}

func (displaced) Error() string {
	return "the data directory or its lock file has been deleted or moved, " +
		"so the daemon ends; the nodes stay as they are"
}

func (displaced) Is(target error) bool { return target == dispatch.ErrFenced }

// lose ends this daemon's right to the log.
func (s *Store) lose(why error) { s.lost.CompareAndSwap(nil, &why) }

// watch notices what is deleted under a daemon that has nothing to append.
func (s *Store) watch(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) == nil {
		s.checkLock()
		if s.CheckLease() != nil || !s.streamDeleted() || !s.writing.TryLock() {
			continue
		}
		err := s.recheck(ctx)
		s.writing.Unlock()
		s.upkeep.report(s.log, "stream", err)
		s.upkeep.hurry()
		if err != nil {
			_ = retry.Sleep(ctx, 5*time.Second)
		}
	}
}

// checkLock gives the log up if the lock that is held is no longer the data directory's.
func (s *Store) checkLock() {
	now, err := os.Stat(s.dir.lockFile())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !os.SameFile(now, s.lockFile)) {
		s.lose(fmt.Errorf("%s: %w", s.dir, ErrDisplaced))
	}
}

func (s *Store) streamDeleted() bool {
	return s.embedded != nil && s.head() > 0 && s.embedded.Deleted()
}
