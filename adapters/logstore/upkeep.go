package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/events"
)

const (
	defaultShipEvery = time.Minute
	// scrubEvery is the number of rounds between scrubs. A scrub reads the stream and one segment, a second's work at
	// most.
	scrubEvery = 10
	// roundPatience ends a round that an archive has stalled.
	roundPatience = 10 * time.Minute
)

// upkeep is the one goroutine that ships, trims, prunes and scrubs.
type upkeep struct {
	stop func()
	// wake starts the next round early.
	wake chan struct{}

	mu sync.Mutex
	// scrubSoon is set by a read that met damage.
	scrubSoon bool
	troubles  map[string]error
}

// report keeps the outcome of a recurring job, and logs when it changes.
func (u *upkeep) report(log zerolog.Logger, job string, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.troubles[job]
	if err == nil {
		delete(u.troubles, job)
		if before != nil {
			log.Info().Str("job", job).Msg("the log's upkeep works again")
		}
		return
	}
	if before == nil || before.Error() != err.Error() {
		log.Error().Str("job", job).Err(err).Msg("the log needs attention")
	}
	if u.troubles == nil {
		u.troubles = map[string]error{}
	}
	u.troubles[job] = err
}

// Health returns what is wrong with the log short of failing appends: an archive that cannot be
// written, or damage that cannot be mended. It never waits.
func (s *Store) Health() error {
	s.upkeep.mu.Lock()
	defer s.upkeep.mu.Unlock()
	var all []error
	for _, job := range slices.Sorted(maps.Keys(s.upkeep.troubles)) {
		trouble := s.upkeep.troubles[job]
		if _, bare := errors.AsType[*fs.PathError](trouble); bare && job == "archive" {
			trouble = fmt.Errorf("the archive cannot be used: %w; fix that, or start the daemon with another "+
				"--archive or with --archive off", trouble)
		}
		all = append(all, trouble)
	}
	return errors.Join(all...)
}

// Examine is [Store.Health] after a fresh look at whether the archive still holds what it has held.
func (s *Store) Examine(ctx context.Context) error {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	troubled := s.Health() != nil
	err := retry.Await(ctx, func() error {
		lost, err := s.checkArchive(ctx)
		if lost != nil || troubled {
			s.upkeep.hurry()
		}
		return err
	})
	if err != nil && !troubled {
		return fmt.Errorf("the archive %s cannot be listed: %w", s.archive.Location(), err)
	}
	return s.Health()
}

func (u *upkeep) hurry() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

func (s *Store) noteDamage(damage error) {
	var hole *events.MissingError
	if errors.As(damage, &hole) && hole.Where == inMemory {
		return
	}
	if !s.upkeep.setScrubSoon(true) {
		s.log.Warn().Err(damage).Msg("read from another copy")
	}
}

func (u *upkeep) setScrubSoon(soon bool) (before bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before, u.scrubSoon = u.scrubSoon, soon
	return before
}

func (s *Store) startUpkeep() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.upkeep.wake = make(chan struct{}, 1)
	s.upkeep.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() { s.watch(ctx) })
	running.Go(func() {
		every := cmp.Or(s.options.shipEvery, defaultShipEvery)
		// The first round comes early, so that a daemon that keeps crashing still ships and trims.
		for round, wait := 1, every/60; ; round, wait = round+1, every {
			select {
			case <-ctx.Done():
				return
			case <-s.upkeep.wake:
			case <-time.After(wait):
			}
			s.runRound(ctx, round%scrubEvery == 0)
		}
	})
}

func (s *Store) runRound(running context.Context, scrub bool) {
	s.checkLock()
	if s.CheckLease() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(running, roundPatience)
	defer cancel()
	run := func(job string, work func(context.Context) error) {
		if err := work(ctx); running.Err() == nil {
			s.upkeep.report(s.log, job, err)
		}
	}
	run("archive", s.tend)
	if s.upkeep.setScrubSoon(false) || scrub {
		run("scrub", s.scrub)
	}
}

// tend ships, and then frees what that has made safe to free.
// Pruning goes on when shipping fails, as a full disk may be why.
func (s *Store) tend(ctx context.Context) error {
	state, err := s.stream.State(ctx)
	if err != nil || s.head() == 0 {
		return cmp.Or(err, s.archive.Refresh(ctx))
	}
	whole, err := s.ship(ctx)
	if whole {
		_, shipped, _ := s.archive.Bounds(ctx)
		err = s.trim(ctx, state, shipped)
		if err == nil {
			state, err = s.stream.State(ctx)
		}
	}
	return errors.Join(err, s.prune(ctx, state.Bytes))
}

// ship reports whether the archive now holds the latest records, and all that it has ever held.
func (s *Store) ship(ctx context.Context) (whole bool, err error) {
	lost, err := s.checkArchive(ctx)
	if err != nil || s.away(lost) {
		return false, err
	}
	if err := s.archive.Ship(ctx, s); err != nil {
		return false, err
	}
	if err := s.finishMove(ctx); err != nil {
		return false, err
	}
	_, shipped, _ := s.archive.Bounds(ctx)
	s.recent.dropThrough(shipped)
	whole = lost == nil || s.mendable(lost)
	if lost != nil && whole {
		mended, err := s.archive.Secure(ctx, s, lost.ranges[0].From, shipped)
		s.logMended(append(mended, lost), archiveMended)
		if err != nil {
			return false, err
		}
	}
	err = s.noteHeld()
	return whole && err == nil, err
}

// prune holds the data directory to its size limit. It never removes the latest checkpoint or unshipped records, and
// does not count the up to 8 MB of trimmed records that the stream's files may still hold.
func (s *Store) prune(ctx context.Context, streamSize int64) error {
	room := s.options.MaxLogSize
	if s.embedded != nil {
		room -= streamSize
	}
	return s.local.Prune(ctx, room, events.Seq(s.oldest.Load()), func(first events.Seq) {
		s.log.Warn().Uint64("before", uint64(first)).Str("limit", humanize.IBytes(uint64(s.options.MaxLogSize))).
			Msg("trimming the oldest history from the data directory, which has reached --max-log-size")
		if s.archive == s.local {
			// Where a full disk keeps this from being stored, the next round stores it.
			_ = s.remember(func(p *places) { p.Held = without(p.Held, []Range{{From: 1, To: first - 1}}) })
		}
	})
}

// trim removes from the stream what lies before a base, once all that and the base's checkpoint
// read back from the archive.
//
// An embedded stream is kept as short as can be, because a crash makes the server read all of it. A cluster's
// is the history that every daemon and query shares, so it gives up its older half only as it grows large.
func (s *Store) trim(ctx context.Context, state jetstream.State, shipped events.Seq) error {
	first, room := state.First, min(s.options.MaxLogSize, cmp.Or(state.MaxBytes, s.options.MaxLogSize))
	if shipped < first || (s.cluster != nil && state.Bytes <= room/2) {
		return nil
	}
	proof := shipped
	// The older half may hold no checkpoint, and a stream that is full takes no further one.
	nearlyFull := state.MaxBytes > 0 && state.Bytes > state.MaxBytes/4*3
	if s.cluster != nil && !nearlyFull {
		proof = first + (shipped-first)/2
	}
	_, header, err := chain.One(ctx, s, proof)
	if err != nil || header.Base <= first {
		return err
	}
	mended, err := s.archive.Secure(ctx, s, first, proof)
	s.logMended(mended, archiveMended)
	if err != nil {
		return fmt.Errorf("not trimming the stream: %w", err)
	}
	if err := s.CheckLease(); err != nil {
		return err
	}
	if err := s.stream.Trim(ctx, header.Base); err != nil {
		return err
	}
	s.oldest.Store(uint64(header.Base))
	s.log.Info().Uint64("before", uint64(header.Base)).Msg("trimmed from the stream what the archive holds")
	return nil
}

const archiveMended = "restored the archive from the stream"

func (s *Store) logMended(mended []error, how string) {
	for _, damage := range mended {
		s.log.Warn().AnErr("damage", damage).Msg(how)
		if s.mended != nil {
			s.mended(damage)
		}
	}
}
