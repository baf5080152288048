package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// defaultClaimTerm is how long writer.json must stay unchanged before the archive is taken over.
const defaultClaimTerm = 30 * time.Second

// A claim makes a daemon the only writer of an archive outside its data directory. A second daemon would continue the
// same log from that archive, and scale the same cluster. The claim is the file writer.json, which the holder keeps
// renewing. In a directory it is also a file lock, which shows a rival at once and lasts while the holder is paused.
//
// A daemon that cannot reach its archive goes on scaling, so without a lock the claim does not exclude it.
type claim struct {
	store *Store
	term  time.Duration
	own   archive.Holder
	// lock is nil in S3, and on NATS, where a standby must take over from a paused leader.
	lock *flock.Flock
	// tried is when the latest renewal ended, whether or not it reached the archive.
	tried atomic.Pointer[time.Time]
	// slot is taken during a renewal, which a hung mount may never end.
	slot chan struct{}
	stop context.CancelFunc
}

// A rival is another daemon that has claimed the archive.
type rival struct {
	archive.Holder
	where string
	// alive says that it holds the lock.
	alive bool
}

func (r *rival) Error() string {
	return fmt.Sprintf("another daemon writes the archive %s: pid %d on %s, with the data directory %s",
		r.where, r.PID, r.Host, r.DataDir)
}

// claimArchive waits out a holder that may be dead, and refuses to start beside one that is alive.
func (s *Store) claimArchive(ctx context.Context) error {
	if s.archive == s.local {
		return nil
	}
	c := s.newClaim()
	err := c.try(ctx, nil)
	if other, ok := errors.AsType[*rival](err); ok {
		err = c.outlast(ctx, other)
	}
	// With no lock, two that start together both write writer.json, and the later write wins.
	if err == nil && c.lock == nil && s.cluster == nil && retry.Sleep(ctx, c.term/15) == nil {
		err = c.try(ctx, nil)
	}
	if _, ok := errors.AsType[*rival](err); ok || ctx.Err() != nil {
		c.unlock()
		return cmp.Or(ctx.Err(), fmt.Errorf("%w; stop it, or give both --nats to have one stand by", err))
	}
	// An archive that is out of reach is reported by the shipping, and claimed once it is back.
	running, stop := context.WithCancel(context.Background())
	s.claim, c.stop = c, stop
	go c.keep(running)
	return nil
}

func (s *Store) newClaim() *claim {
	c := &claim{store: s, term: cmp.Or(s.options.leaseTerm, defaultClaimTerm), slot: make(chan struct{}, 1)}
	// The lock file's inode tells a data directory from a copy of it.
	id := fmt.Sprint(s.currentPlaces().ID, "-", s.lockFile.Sys().(*syscall.Stat_t).Ino)
	c.own = archive.Holder{ID: id, PID: os.Getpid(), OnNATS: s.cluster != nil}
	c.own.Host, _ = os.Hostname()
	c.own.DataDir, _ = filepath.Abs(s.options.DataDir)
	if where := s.archive.Location(); s.cluster == nil && !archive.IsRemote(where) {
		c.lock = flock.New(filepath.Join(where, "writer.lock"))
	}
	return c
}

func (c *claim) outlast(ctx context.Context, other *rival) error {
	if other.alive {
		return other
	}
	c.store.log.Info().Msgf("%v; waiting %s to see whether it still runs", other, c.term)
	for end := time.Now().Add(c.term); time.Now().Before(end); {
		if err := retry.Sleep(ctx, c.term/15); err != nil {
			return err
		}
		err := c.try(ctx, nil)
		if now, ok := errors.AsType[*rival](err); err == nil || (ok && *now != *other) {
			return err
		}
	}
	return c.try(ctx, other)
}

func (c *claim) keep(ctx context.Context) {
	for retry.Sleep(ctx, c.term/3) == nil {
		if other, ok := errors.AsType[*rival](c.try(ctx, nil)); ok {
			c.store.lose(fmt.Errorf("%w: %w", dispatch.ErrFenced, other))
			return
		}
	}
}

// try takes or renews the claim. It fails with a *rival if any daemon but dead holds it.
func (c *claim) try(ctx context.Context, dead *rival) error {
	defer func() { c.tried.Store(new(time.Now())) }()
	return c.inTurn(ctx, func(ctx context.Context) error { return c.renew(ctx, dead) })
}

// inTurn runs one use of the archive at a time, and does not wait for one that hangs.
func (c *claim) inTurn(ctx context.Context, use func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, max(c.term/6, time.Second))
	defer cancel()
	select {
	case c.slot <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	return retry.Await(ctx, func() error {
		defer func() { <-c.slot }()
		return use(ctx)
	})
}

func (c *claim) renew(ctx context.Context, dead *rival) error {
	s := c.store
	holder, err := s.archive.Holder(ctx)
	if err != nil {
		return err
	}
	if holder.ID == "" {
		lost, err := s.findLoss(ctx)
		if err != nil || s.away(lost) {
			return err
		}
	}
	other := &rival{Holder: holder, where: s.archive.Location()}
	if c.lock != nil && os.MkdirAll(other.where, 0o700) == nil {
		// Some file systems have no locks, and writer.json is then the only claim.
		locked, err := c.lock.TryLock()
		other.alive = err == nil && !locked
	}
	if other.alive || (holder.ID != "" && !c.isOurs(holder) && (dead == nil || holder != dead.Holder)) {
		// The rival may be starting again after a crash, and will need the lock.
		c.unlock()
		return other
	}
	if s.cluster != nil && s.lease.CheckLease() != nil {
		return nil
	}
	c.own.Beat++
	return s.archive.SetHolder(ctx, c.own)
}

// isOurs leaves it to the lease to choose among the daemons of a log on NATS.
func (c *claim) isOurs(holder archive.Holder) bool {
	return holder.ID == c.own.ID || (holder.OnNATS && c.own.OnNATS)
}

// check fails after a pause of the process in which the archive may have been taken over.
func (c *claim) check() error {
	if time.Since(*c.tried.Load()) > max(c.term*5/6, 2*time.Second) {
		return errors.New("the daemon has been paused, and first looks whether another has taken its archive over")
	}
	return nil
}

func (c *claim) release() {
	c.stop()
	_ = c.inTurn(context.Background(), func(ctx context.Context) error {
		defer c.unlock()
		holder, err := c.store.archive.Holder(ctx)
		if err != nil || holder.ID != c.own.ID {
			return err
		}
		return c.store.archive.SetHolder(ctx, archive.Holder{})
	})
}

func (c *claim) unlock() {
	if c.lock != nil {
		_ = c.lock.Close()
	}
}
