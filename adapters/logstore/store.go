package logstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// defaultMaxLogSize holds years of a quiet cluster's history, and days of the largest cluster's.
const defaultMaxLogSize = 2 << 30

// Options says where a log is kept. The data directory remembers the archive, the size and the NATS options,
// and supplies those that are left out.
type Options struct {
	DataDir, Cluster string
	// Archive is a directory or s3:// URL, in which the cluster gets a folder, or "off". It is never pruned.
	// The default is in the data directory, and loses its oldest history beyond MaxLogSize, which is in bytes.
	Archive    string
	MaxLogSize int64
	// ArchiveSetting is the config's. It is used as Archive when it is new or has been edited.
	ArchiveSetting string
	// Region is the cluster's AWS region, in which a bucket is looked for first.
	Region string

	// NATSURL puts the stream on a cluster, or is "off". The environment gives other credentials, and TLS files.
	NATSURL, NATSCreds string
	NATSAssumeSync     bool

	Logger zerolog.Logger
	// Locked is called once the data directory is locked. Accept is called with the log before anything about it is
	// remembered. An error from either ends Open.
	Locked func() error
	Accept func(*Store) error
	// Standby is called if another daemon holds the lease, before Open waits for it.
	Standby func()

	// Tests shorten these.
	shipEvery, leaseTerm time.Duration
}

// stream is what the embedded server and a cluster have in common.
type stream interface {
	dispatch.Log
	events.Source
	fmt.Stringer
	State(ctx context.Context) (jetstream.State, error)
	Create(ctx context.Context, first events.Seq) error
	Trim(ctx context.Context, seq events.Seq) error
}

// Store is an open log. It is a dispatch.Log, a dispatch.Leased and an events.Source.
type Store struct {
	options Options
	log     zerolog.Logger
	dir     dataDir
	lock    *flock.Flock
	// lockFile is the file that was locked. lost says why this daemon may no longer write.
	lockFile fs.FileInfo
	lost     atomic.Pointer[error]

	remembering sync.Mutex
	places      places

	// stream belongs to either embedded or cluster. Only a cluster has a lease.
	stream   stream
	embedded *jetstream.Embedded
	cluster  *jetstream.Cluster
	lease    *jetstream.Lease

	archives
	// claim is nil for the archive in the data directory.
	claim   *claim
	recent  recent
	history layers

	// writing is held to append to the stream, and to restart or replace it.
	writing sync.Mutex
	mark    mark
	// suspect says that the stream must be checked before the next append.
	suspect bool
	// kept is where the latest damaged stream was put.
	kept string
	// mended, if set, hears of damage that another copy has mended.
	mended func(damage error)

	// last is the log's head. oldest is the first base in the stream.
	last, oldest atomic.Uint64

	upkeep    upkeep
	closeOnce sync.Once
	closeErr  error
}

var (
	_ dispatch.Log    = (*Store)(nil)
	_ dispatch.Leased = (*Store)(nil)
	_ events.Source   = (*Store)(nil)
)

// Open opens the log for writing, and mends it from the archive if need be. Damage that it cannot
// mend is an error that wraps events.ErrDamaged. With NATSURL it waits until it has the lease.
// The context bounds only the opening.
func Open(ctx context.Context, options Options) (*Store, error) {
	s, err := attach(ctx, options, nil)
	if err != nil {
		return nil, err
	}
	s.mark, err = readMark(s.dir.markFile())
	if err == nil {
		err = s.reconcile(ctx, s.listArchives(ctx))
	}
	if err == nil && options.Accept != nil {
		err = options.Accept(s)
	}
	if errors.Is(err, events.ErrDamaged) {
		err = s.explainDamage(ctx, err)
	}
	if err == nil {
		err = s.remember(nil)
	}
	if err != nil {
		return nil, errors.Join(err, s.detach())
	}
	s.startUpkeep()
	return s, nil
}

func (s *Store) explainDamage(ctx context.Context, damage error) error {
	if lost, _ := s.findLoss(ctx); s.away(lost) {
		return fmt.Errorf("%w, and %w: mount or restore the archive; "+
			"if it is gone for good, `tidelog repair` carries on without it", damage, lost)
	}
	return fmt.Errorf("%w; `tidelog repair` carries on from the last good record", damage)
}

// attach takes the lock, the lease and the archive, and reaches the stream, without checking its records. If a live
// daemon holds the lease, it stands by, or returns rivalAlive if that is set.
func attach(ctx context.Context, options Options, rivalAlive error) (_ *Store, err error) {
	if options.DataDir == "" || options.MaxLogSize < 0 {
		return nil, errors.New("a log needs a data directory, and a size limit that is not negative")
	}
	s := &Store{log: options.Logger, dir: dataDir(options.DataDir)}
	s.lock, err = s.dir.acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx, options, rivalAlive); err != nil {
		return nil, errors.Join(err, s.detach())
	}
	s.history = layers{
		sources: append([]events.Source{&s.recent}, s.byCost(s.stream)...),
		where:   options.DataDir, bypassed: s.noteDamage,
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, options Options, rivalAlive error) (err error) {
	s.lockFile, err = os.Stat(s.dir.lockFile())
	if err != nil {
		return err
	}
	last, err := options.lastPlaces()
	if err != nil {
		return err
	}
	last.ID = cmp.Or(last.ID, rand.Text())
	s.options, s.places, err = options.completedBy(last)
	if err != nil {
		return err
	}
	s.archives, err = openArchives(ctx, s.dir, s.places)
	if err != nil {
		return err
	}
	if options.Locked != nil {
		if err := options.Locked(); err != nil {
			return err
		}
	}
	if s.options.NATSURL != "" {
		err = s.joinCluster(ctx, rivalAlive)
	} else {
		// The caller reads the mark again, and reports any damage.
		known, _ := readMark(s.dir.markFile())
		s.embedded, err = jetstream.OpenEmbedded(jetstream.EmbeddedOptions{
			Dir: s.dir.stream(), Head: known.Seq, Warn: s.natsWarning,
		})
		s.stream = s.embedded
	}
	if err != nil {
		return err
	}
	return s.claimArchive(ctx)
}

func (s *Store) natsWarning(message string) { s.log.Warn().Str("from", "nats").Msg(message) }

// Replicated reports whether the stream is on a NATS cluster.
func (s *Store) Replicated() bool { return s.cluster != nil }

// Append implements dispatch.Log.
func (s *Store) Append(ctx context.Context, seq events.Seq, record events.Record) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if seq == 0 || seq > s.head()+1 {
		return fmt.Errorf("cannot append @%d to a log that ends at @%d", seq, s.head())
	}
	if err := s.prepare(ctx, len(record)); err != nil {
		return err
	}
	if err := s.stream.Append(ctx, seq, record); err != nil {
		// A timeout on a NATS cluster is an election, which ends by itself. On the embedded server it is a failed
		// write, which needs a restart.
		s.suspect = errors.Is(err, events.ErrDamaged) || errors.Is(err, jetstream.ErrNoStream) ||
			(s.embedded != nil && ctx.Err() == nil && !errors.Is(err, dispatch.ErrFenced))
		return err
	}
	if seq < s.head() {
		return nil
	}
	if err := s.setMark(mark{Seq: seq, Hash: record.Hash()}); err != nil {
		return err
	}
	s.recent.add(seq, record)
	s.oldest.CompareAndSwap(0, uint64(seq))
	s.last.Store(uint64(seq))
	return nil
}

// CanAppend returns the error that an append of so many bytes is certain to meet, if there is one.
func (s *Store) CanAppend(size int) error {
	if err := s.CheckLease(); err != nil || s.embedded == nil {
		return err
	}
	return s.dir.checkRoom(size)
}

func (s *Store) prepare(ctx context.Context, size int) error {
	s.checkLock()
	if err := s.CanAppend(size); err != nil {
		return err
	}
	if !s.suspect && !s.streamDeleted() {
		return nil
	}
	if err := s.recheck(ctx); err != nil {
		return err
	}
	return s.CheckLease()
}

// recheck reads the stream from disk again, and mends it. The caller holds s.writing.
func (s *Store) recheck(ctx context.Context) (err error) {
	defer func() {
		s.suspect = err != nil
		if !s.suspect {
			s.upkeep.report(s.log, "stream", nil)
		}
	}()
	if s.embedded != nil {
		s.log.Warn().Msg("restarting the embedded log server")
		if err := s.embedded.Restart(); err != nil {
			return err
		}
	}
	return s.reconcile(ctx, nil)
}

func (s *Store) setMark(m mark) error {
	err := writeMark(s.dir.markFile(), m)
	if s.lease != nil {
		// The lease carries the mark too, so a replicated log need not stop for this machine's disk.
		s.lease.NoteHead(jetstream.Head{Seq: m.Seq, Hash: m.Hash})
		s.upkeep.report(s.log, "mark", err)
	} else if err != nil {
		return fmt.Errorf("noting the log's head: %w", err)
	}
	s.mark = m
	return nil
}

// CheckLease implements dispatch.Leased. Without NATS, the lease is the lock and the claim on the archive.
func (s *Store) CheckLease() error {
	if lost := s.lost.Load(); lost != nil {
		return *lost
	}
	if s.lease != nil {
		return s.lease.CheckLease()
	}
	if s.claim != nil {
		return s.claim.check()
	}
	return nil
}

func (s *Store) head() events.Seq { return events.Seq(s.last.Load()) }

// Bounds implements events.Source. It never waits.
func (s *Store) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	last = s.head()
	if last == 0 {
		return 0, 0, nil
	}
	archived, _ := s.archiveBounds(ctx)
	return earliest(archived, events.Seq(s.oldest.Load())), last, nil
}

// Read implements events.Source.
func (s *Store) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return s.history.Read(ctx, from, to)
}

// closePatience keeps an unreachable archive from holding up a stop. The stream keeps what was not shipped.
const closePatience = 10 * time.Second

// Close ships the tail to the archive, and releases the lease and the lock.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		s.upkeep.stop()
		s.checkLock()
		if err := s.shipTail(); err != nil {
			s.log.Error().Err(err).Msg("the archive is behind; the stream keeps the rest for the next start")
		}
		s.writing.Lock()
		defer s.writing.Unlock()
		s.closeErr = errors.Join(s.markClosed(), s.detach())
	})
	return s.closeErr
}

func (s *Store) shipTail() error {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	switch err := s.CheckLease(); {
	case err == nil:
		return s.tend(ctx)
	case errors.Is(err, ErrDisplaced) && s.archive != s.local && s.lease == nil:
		// The archive may be all that is left of the log.
		if lost, err := s.findLoss(ctx); err != nil || lost != nil {
			return err
		}
		return s.archive.Ship(ctx, s)
	}
	return nil
}

func (s *Store) markClosed() error {
	if s.suspect || s.embedded == nil || s.lost.Load() != nil {
		return nil
	}
	if state, err := s.stream.State(context.Background()); err != nil || state.Last != s.mark.Seq {
		return nil
	}
	return s.setMark(mark{Seq: s.mark.Seq, Hash: s.mark.Hash, Closed: true})
}

func (s *Store) detach() error {
	var err error
	if s.claim != nil {
		s.claim.release()
	}
	if s.lease != nil {
		if err := s.lease.Release(context.Background()); err != nil {
			s.log.Warn().Err(err).Msg("a standby will wait for the lease to run out")
		}
	}
	if s.cluster != nil {
		err = s.cluster.Close()
	}
	if s.embedded != nil {
		err = s.embedded.Close()
	}
	return errors.Join(err, s.lock.Close())
}
