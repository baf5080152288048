package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/events"
)

// Range is a run of records, both ends included.
type Range = archive.Range

// listPatience is how long an unreachable archive may delay a start.
const listPatience = 10 * time.Second

// archives are those that a log is read from. Only one of them is written.
type archives struct {
	archive *archive.Writer
	// local is in the data directory: archive itself, or what was shipped before there was another.
	local *archive.Writer
	// former is nil except while the history moves from one archive to the next.
	former *archive.Writer
}

func openArchives(ctx context.Context, dir dataDir, where places) (a archives, err error) {
	a.local, err = archive.NewWriter(ctx, archive.Options{Location: dir.archive()})
	a.archive = a.local
	if err == nil && where.Archive != "" {
		a.archive, err = archive.NewWriter(ctx, where.archiveAt(where.Archive))
	}
	if err == nil && where.Former != "" {
		a.former, err = archive.NewWriter(ctx, where.archiveAt(where.Former))
	}
	return a, err
}

func (a archives) all() []*archive.Writer {
	all := slices.Compact([]*archive.Writer{a.local, a.archive, a.former})
	return slices.DeleteFunc(all, func(each *archive.Writer) bool { return each == nil })
}

// byCost orders the layers of a log: files, then the stream, then S3.
func (a archives) byCost(stream events.Source) []events.Source {
	var near, far []events.Source
	for _, each := range a.all() {
		if archive.IsRemote(each.Location()) {
			far = append(far, each)
		} else {
			near = append(near, each)
		}
	}
	return slices.Concat(near, []events.Source{stream}, far)
}

func (a archives) archiveBounds(ctx context.Context) (first, last events.Seq) {
	for _, each := range a.all() {
		from, to, _ := each.Bounds(ctx)
		first, last = earliest(first, from), max(last, to)
	}
	return first, last
}

type refresher func(context.Context, *archive.Writer) error

func inFull(ctx context.Context, a *archive.Writer) error { return a.Refresh(ctx) }

// quickly uses a directory's catalog, for queries. S3 is still listed in full, as only that shows a loss.
func quickly(ctx context.Context, a *archive.Writer) error {
	if archive.IsRemote(a.Location()) {
		return a.Refresh(ctx)
	}
	return a.Glance(ctx)
}

// list refreshes them all. A former archive that is unreachable shows as a loss, and does not hold up a start.
func (a archives) list(ctx context.Context, log zerolog.Logger, by refresher) (err error) {
	for _, each := range a.all() {
		ctx, cancel := context.WithTimeout(ctx, listPatience)
		failure := by(ctx, each)
		cancel()
		if each != a.former {
			err = errors.Join(err, failure)
		} else if _, last, _ := each.Bounds(ctx); last == 0 {
			log.Warn().Err(failure).Str("archive", each.Location()).Msg("the former archive gives no history")
		}
	}
	return err
}

// A loss is what an archive has held and no longer lists.
type loss struct {
	ranges []Range
	// gone says that it lists nothing at all, as when its mount is away.
	gone  bool
	where string
}

func (l *loss) Error() string {
	return fmt.Sprintf("the archive %s has lost records @%d to @%d",
		l.where, l.ranges[0].From, l.ranges[len(l.ranges)-1].To)
}

func (*loss) Unwrap() error { return events.ErrDamaged }

// findLoss returns nil if the archive lists all that it must. A listing that races with a merge can miss both
// the old files and the new, so it takes two to show a loss.
func (s *Store) findLoss(ctx context.Context) (*loss, error) {
	var found *loss
	for range 2 {
		where := s.currentPlaces()
		if len(where.Held) == 0 {
			return nil, nil
		}
		listed, err := s.archive.Holdings(ctx)
		found = s.lossOf(where, listed, func(earlier *archive.Writer) []Range {
			// An unreachable archive counts as empty.
			ranges, _ := earlier.Holdings(ctx)
			return ranges
		})
		if err != nil || found == nil {
			return nil, err
		}
	}
	return found, nil
}

// lossOf compares what the archive lists with what it must hold. During a move the earlier archives count too.
func (a archives) lossOf(where places, listed []Range, listEarlier func(*archive.Writer) []Range) *loss {
	found := &loss{ranges: without(where.Held, listed), gone: len(listed) == 0, where: a.archive.Location()}
	if where.Moving {
		found.gone, found.where = false, cmp.Or(a.former, a.local).Location()
		for _, each := range a.all() {
			if each != a.archive {
				found.ranges = without(found.ranges, listEarlier(each))
			}
		}
	}
	if len(found.ranges) == 0 {
		return nil
	}
	return found
}

// finishMove copies what the archive lacks of the earlier history, as far as that can be read now.
func (s *Store) finishMove(ctx context.Context) error {
	where := s.currentPlaces()
	if !where.Moving {
		return nil
	}
	if s.former != nil {
		_ = s.former.Refresh(ctx)
	}
	for _, lacking := range without(where.Held, s.archive.Listed()) {
		_, err := s.archive.Secure(ctx, s, lacking.From, lacking.To)
		if err != nil && !errors.Is(err, events.ErrDamaged) {
			return err
		}
	}
	return nil
}

// without returns the parts of some ordered ranges that others do not cover.
func without(ranges, others []Range) []Range {
	var rest []Range
	for _, each := range ranges {
		for _, other := range others {
			if other.To < each.From || other.From > each.To {
				continue
			}
			if other.From > each.From {
				rest = append(rest, Range{From: each.From, To: other.From - 1})
			}
			each.From = other.To + 1
		}
		if each.From <= each.To {
			rest = append(rest, each)
		}
	}
	return rest
}

func (s *Store) held() []Range { return s.currentPlaces().Held }

// away reports whether the archive must not be written, as that might fill the empty directory under its mount.
func (s *Store) away(lost *loss) bool { return lost != nil && lost.gone && s.archive != s.local }

// mendable reports whether the stream can put back what the archive has lost.
func (s *Store) mendable(lost *loss) bool {
	return !s.away(lost) && lost.ranges[0].From >= events.Seq(s.oldest.Load())
}

// checkArchive looks for a loss, and keeps the report of one that cannot be mended up to date.
func (s *Store) checkArchive(ctx context.Context) (*loss, error) {
	lost, err := s.findLoss(ctx)
	if err != nil {
		return nil, err
	}
	var problem error
	if lost != nil && !s.mendable(lost) {
		problem = fmt.Errorf("%w, so the stream is not trimmed: mount or restore the archive; "+
			"or, if they are gone for good, run `tidelog stop` and `tidelog repair`", lost)
	}
	s.upkeep.report(s.log, "lost history", problem)
	return lost, nil
}

// noteHeld adds what the archive lists now to what it must hold.
func (s *Store) noteHeld() error {
	listed := s.archive.Listed()
	return s.remember(func(p *places) {
		lacking := without(p.Held, listed)
		if len(lacking) == 0 {
			p.Moving, p.Former = false, ""
		}
		p.Held = append(lacking, listed...)
		slices.SortFunc(p.Held, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	})
}
