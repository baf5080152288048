// Package store puts the stream, the archive and the head mark together as one log that looks after itself.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// DefaultMaxLogSize is years of a quiet cluster, and days of the largest.
const DefaultMaxLogSize = 2 << 30

// Options says where a log is kept.
type Options struct {
	DataDir, Cluster string
	// Archive is a directory or s3:// URL, in which the cluster gets a folder. It is never pruned.
	// The default is in the data directory, and loses its oldest history beyond MaxLogSize.
	Archive string
	// MaxLogSize is in bytes; 0 means DefaultMaxLogSize.
	MaxLogSize int64

	// NATSURL puts the stream on a cluster. The environment gives other credentials, and TLS files.
	NATSURL, NATSCreds string
	NATSAssumeSync     bool

	Logger zerolog.Logger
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

	// stream belongs to either embedded or cluster. Only a cluster has a lease.
	stream   stream
	embedded *jetstream.Embedded
	cluster  *jetstream.Cluster
	lease    *jetstream.Lease

	archive *archive.Writer
	// local is the archive in the data directory: archive itself, or what was shipped before --archive was given.
	local   *archive.Writer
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
	if s.mark, err = readMark(s.dir.markFile()); err == nil {
		err = s.begin(ctx)
	}
	if last, _ := s.dir.readPlaces(); errors.Is(err, events.ErrDamaged) && last.NATS && options.NATSURL == "" {
		err = fmt.Errorf("the log of %s was last kept on NATS: give --nats and --archive as before. Without them %w", options.DataDir, err)
	} else if errors.Is(err, events.ErrDamaged) {
		err = fmt.Errorf("%w; `tidelog repair` carries on from the last good record", err)
	}
	if err != nil {
		return nil, errors.Join(err, s.detach())
	}
	s.startUpkeep()
	return s, nil
}

// attach takes the lock and the lease, and reaches the stream, without judging what is in it.
// rivalAlive, if set, is returned in place of standing by for a living daemon.
func attach(ctx context.Context, options Options, rivalAlive error) (_ *Store, err error) {
	if options.DataDir == "" || options.MaxLogSize < 0 {
		return nil, errors.New("a log needs a data directory, and a size limit that is not negative")
	}
	options.MaxLogSize = cmp.Or(options.MaxLogSize, DefaultMaxLogSize)
	s := &Store{options: options, log: options.Logger, dir: dataDir(options.DataDir)}
	if s.local, s.archive, err = openArchives(ctx, s.dir, options.Archive, options.Cluster); err != nil {
		return nil, err
	}
	if s.lock, err = s.dir.claim(ctx); err != nil {
		return nil, err
	}
	if options.NATSURL != "" {
		err = s.joinCluster(ctx, rivalAlive)
	} else {
		// A damaged mark is for the caller to judge.
		known, _ := readMark(s.dir.markFile())
		s.embedded, err = jetstream.OpenEmbedded(jetstream.EmbeddedOptions{Dir: s.dir.stream(), Head: known.Seq, Warn: s.natsWarning})
		s.stream = s.embedded
	}
	if err != nil {
		return nil, errors.Join(err, s.detach())
	}
	s.history = layers{
		sources: append([]events.Source{&s.recent}, byCost(s.local, s.archive, s.stream)...),
		where:   options.DataDir, bypassed: s.noteDamage,
	}
	return s, nil
}

func (s *Store) natsWarning(message string) { s.log.Warn().Str("from", "nats").Msg(message) }

func openArchives(ctx context.Context, dir dataDir, location, cluster string) (local, chosen *archive.Writer, err error) {
	if local, err = archive.NewWriter(ctx, archive.Options{Location: dir.archive()}); err != nil || location == "" {
		return local, local, err
	}
	chosen, err = archive.NewWriter(ctx, archive.Options{Location: location, Cluster: cluster})
	return local, chosen, err
}

// byCost orders the layers: files, then the stream, then S3.
func byCost(local, chosen *archive.Writer, stream events.Source) []events.Source {
	switch {
	case chosen == local:
		return []events.Source{local, stream}
	case archive.IsRemote(chosen.Location()):
		return []events.Source{local, stream, chosen}
	}
	return []events.Source{local, chosen, stream}
}

func (s *Store) begin(ctx context.Context) error {
	if err := s.reconcile(ctx, s.listArchives(ctx)); err != nil {
		return err
	}
	return s.rememberPlaces()
}

func (s *Store) rememberPlaces() (err error) {
	where := places{Archive: s.options.Archive, Cluster: s.options.Cluster, NATS: s.cluster != nil}
	if where.Archive != "" && !archive.IsRemote(where.Archive) {
		if where.Archive, err = filepath.Abs(where.Archive); err != nil {
			return err
		}
	}
	if last, err := s.dir.readPlaces(); err == nil && last.Archive != "" && last.Archive != where.Archive {
		s.options.Logger.Warn().Str("archive", last.Archive).Msg("the last daemon's --archive is no longer written or read; give the flag again to go on with it")
	}
	return s.dir.writePlaces(where)
}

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
		// A cluster's timeouts are elections, and pass. The embedded server's are failed writes, and do not.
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

func (s *Store) prepare(ctx context.Context, size int) error {
	if s.embedded != nil {
		if err := s.dir.checkRoom(size); err != nil {
			return err
		}
	}
	if err := s.CheckLease(); err != nil || !s.suspect {
		return err
	}
	if err := s.recheck(ctx); err != nil {
		return err
	}
	return s.CheckLease()
}

// recheck reads the stream from disk again, and mends it. The caller holds s.writing.
func (s *Store) recheck(ctx context.Context) (err error) {
	defer func() { s.suspect = err != nil }()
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

// CheckLease implements dispatch.Leased. The lock on the data directory is a lease that never ends.
func (s *Store) CheckLease() error {
	if s.lease == nil {
		return nil
	}
	return s.lease.CheckLease()
}

func (s *Store) head() events.Seq { return events.Seq(s.last.Load()) }

// Bounds implements events.Source. It never waits.
func (s *Store) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	if last = s.head(); last == 0 {
		return 0, 0, nil
	}
	archived, _ := s.archiveBounds(ctx)
	return earliest(archived, events.Seq(s.oldest.Load())), last, nil
}

func (s *Store) archiveBounds(ctx context.Context) (first, last events.Seq) {
	for _, each := range []*archive.Writer{s.local, s.archive} {
		from, to, _ := each.Bounds(ctx)
		first, last = earliest(first, from), max(last, to)
	}
	return first, last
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
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		if s.CheckLease() == nil {
			if err := s.tend(ctx); err != nil {
				s.log.Error().Err(err).Msg("the archive is behind; the stream keeps the rest for the next start")
			}
		}
		s.writing.Lock()
		defer s.writing.Unlock()
		if !s.suspect && s.embedded != nil {
			state, err := s.stream.State(context.Background())
			if err == nil && state.Last == s.mark.Seq {
				s.closeErr = s.setMark(mark{Seq: s.mark.Seq, Hash: s.mark.Hash, Closed: true})
			}
		}
		s.closeErr = errors.Join(s.closeErr, s.detach())
	})
	return s.closeErr
}

func (s *Store) detach() error {
	var err error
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
