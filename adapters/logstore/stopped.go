package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/events"
)

// stopped is the log in a data directory that no daemon is using.
type stopped struct {
	layers
	first, last events.Seq
	stream      lazyFiles
	archives
	// lost is nil unless the archive lacks what it has held.
	lost *loss
}

func openStopped(ctx context.Context, dir dataDir, log zerolog.Logger) (SourceCloser, error) {
	release, err := dir.share()
	if err != nil {
		return nil, err
	}
	defer release()
	where, err := dir.readPlaces()
	if err != nil {
		return nil, err
	}
	marked, err := readMark(dir.markFile())
	if err != nil {
		return nil, fmt.Errorf("%w; `tidelog repair` writes it again", err)
	}
	s := &stopped{last: marked.Seq, stream: lazyFiles{
		absent: where.NATS,
		open:   sync.OnceValues(func() (*jetstream.Files, error) { return jetstream.ReadFiles(dir.stream()) }),
	}}
	archived, err := s.listArchives(ctx, dir, where, log)
	if err != nil {
		return nil, err
	}
	if where.NATS {
		log.Warn().Msgf("this log is on NATS, and only its archive is read, to @%d: "+
			"--from with the NATS URL gives the latest", archived)
		s.last = archived
	} else if !marked.Closed || archived < marked.Seq || s.lost != nil {
		if err := s.includeStream(ctx, archived); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *stopped) listArchives(
	ctx context.Context, dir dataDir, where places, log zerolog.Logger,
) (archived events.Seq, err error) {
	s.archives, err = openArchives(ctx, dir, where)
	if err != nil {
		return 0, err
	}
	if err := s.list(ctx, log, quickly); err != nil {
		log.Warn().Err(err).Msg("the archive is out of reach, so history starts later")
	}
	s.lost = s.lossOf(where, s.archive.Listed(), (*archive.Writer).Listed)
	if s.lost != nil {
		log.Warn().Msg(s.lost.Error())
	}
	s.first, archived = s.archiveBounds(ctx)
	for _, each := range s.all() {
		s.sources = append(s.sources, each)
	}
	var once sync.Once
	s.sources, s.where = append(s.sources, s.stream), string(dir)
	s.bypassed = func(damage error) { once.Do(func() { log.Warn().Err(damage).Msg("read from another copy") }) }
	return archived, nil
}

func (s *stopped) includeStream(ctx context.Context, archived events.Seq) error {
	first, last, err := s.stream.Bounds(ctx)
	if err != nil {
		return err
	}
	s.last = max(s.last, archived, last)
	if last > 0 && (s.first == 0 || first < s.first) {
		base, err := firstBase(ctx, s.stream, first, last)
		if err != nil {
			return err
		}
		s.first = earliest(s.first, base)
	}
	if s.first == 0 && s.last > 0 {
		return fmt.Errorf("%w: %s should reach @%d, and no checkpoint in it can be read",
			events.ErrDamaged, s.where, s.last)
	}
	return nil
}

func (s *stopped) Bounds(context.Context) (first, last events.Seq, err error) {
	if s.last == 0 {
		return 0, 0, nil
	}
	return s.first, s.last, nil
}

func (s *stopped) Attachment(string) ([]byte, bool) { return nil, false }

// Check reads the stream and the archives each on its own.
func (s *stopped) Check(ctx context.Context) error {
	if s.lost != nil {
		return fmt.Errorf("%w: %w; mount or restore it, or run `tidelog repair`", events.ErrDamaged, s.lost)
	}
	if s.last == 0 || s.stream.absent {
		return nil
	}
	files, err := s.stream.open()
	if err != nil {
		return err
	}
	first := files.State().First
	err = checkFiles(ctx, files, s.last)
	// Before the stream's first record the archive is the only copy, and is read as such.
	if from, to, _ := s.archive.Bounds(ctx); to > 0 {
		err = cmp.Or(err, chain.Walk(ctx, s.archive, max(from, first), to, nil))
	}
	if errors.Is(err, events.ErrDamaged) {
		return fmt.Errorf("%w; `tidelog repair` mends it", err)
	}
	return err
}

func (s *stopped) Close() error { return nil }

// lazyFiles indexes an embedded stream's files at first need, which after a clean stop is seldom.
type lazyFiles struct {
	// absent says that the stream is on a cluster, and any files are from before that.
	absent bool
	open   func() (*jetstream.Files, error)
}

func (l lazyFiles) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	if l.absent {
		return 0, 0, nil
	}
	files, err := l.open()
	if err != nil {
		return 0, 0, err
	}
	return files.Bounds(ctx)
}

func (l lazyFiles) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	files, err := l.open()
	if err != nil {
		return func(yield func(events.Record, error) bool) { yield(nil, err) }
	}
	return files.Read(ctx, from, to)
}
