package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/events"
)

func (s *Store) listArchives(ctx context.Context) error {
	err := s.list(ctx, s.log, inFull)
	s.upkeep.report(s.log, "archive", err)
	return err
}

// survey is what the stream, the marks and the archives each say of the log's end.
type survey struct {
	jetstream.State
	absent bool
	// mark is the later of this machine's and the lease's.
	mark     mark
	archived events.Seq
	// head is the last record that any of them knows of.
	head events.Seq
}

func (s *Store) survey(ctx context.Context, ours mark) (found survey, err error) {
	found.State, err = s.stream.State(ctx)
	found.absent = errors.Is(err, jetstream.ErrNoStream)
	if err != nil && !found.absent {
		return found, err
	}
	found.mark = ours
	if s.lease != nil {
		if head := s.lease.Head(); head.Seq > found.mark.Seq {
			found.mark = mark{Seq: head.Seq, Hash: head.Hash}
		}
	}
	_, found.archived = s.archiveBounds(ctx)
	found.head = max(found.Last, found.mark.Seq, found.archived)
	if held := s.held(); len(held) > 0 {
		found.head = max(found.head, held[len(held)-1].To)
	}
	return found, nil
}

// reconcile makes sure that the stream reaches the head from a base, and restores it if other layers can.
// unlisted is why the archive could not be listed, if it could not.
func (s *Store) reconcile(ctx context.Context, unlisted error) error {
	found, err := s.survey(ctx, s.mark)
	if err != nil {
		return err
	}
	if found.head == 0 {
		return s.beginEmpty(ctx, found, unlisted)
	}
	if err := s.checkArchiveIsOurs(ctx, found); err != nil {
		return err
	}
	damage := checkStream(ctx, s.stream, found, s.embedded != nil)
	if !errors.Is(damage, events.ErrDamaged) {
		if damage != nil {
			return damage
		}
		return s.adopt(ctx, found)
	}
	if unlisted != nil {
		return fmt.Errorf("the stream needs mending (%s) and the archive cannot be reached: %w",
			damage.Error(), unlisted)
	}
	if s.embedded != nil {
		if err := s.embedded.Halt(); err != nil {
			return err
		}
		found, err = s.survey(ctx, s.mark)
		if err != nil {
			return err
		}
	}
	if err := s.restore(ctx, found, damage); err != nil {
		return err
	}
	return s.adopt(ctx, found)
}

func (s *Store) beginEmpty(ctx context.Context, found survey, unlisted error) error {
	if unlisted != nil {
		return fmt.Errorf("cannot tell whether the archive holds a log to carry on: %w", unlisted)
	}
	if found.Damage != nil {
		return found.Damage
	}
	if found.absent {
		if err := s.stream.Create(ctx, 1); err != nil {
			return err
		}
	}
	return s.setMark(mark{})
}

// adopt sets the log's bounds and head mark from a stream that has passed its checks.
func (s *Store) adopt(ctx context.Context, found survey) error {
	if err := s.checkMark(ctx, found); err != nil {
		return err
	}
	record, _, err := chain.One(ctx, s.history, found.head)
	if err != nil {
		return err
	}
	state, err := s.stream.State(ctx)
	if err != nil {
		return err
	}
	oldest, err := firstBase(ctx, s.stream, state.First, state.Last)
	if err != nil {
		return err
	}
	if err := s.setMark(mark{Seq: found.head, Hash: record.Hash()}); err != nil {
		return err
	}
	s.oldest.Store(uint64(oldest))
	s.last.Store(uint64(found.head))
	return nil
}

func (s *Store) checkArchiveIsOurs(ctx context.Context, found survey) error {
	if found.First > found.Last || found.Last == 0 {
		return nil
	}
	for _, each := range s.all() {
		_, shipped, _ := each.Bounds(ctx)
		if shipped == 0 {
			continue
		}
		_, theirs, archiveErr := chain.One(ctx, each, shipped)
		_, ours, streamErr := chain.One(ctx, s.stream, found.Last)
		if archiveErr == nil && streamErr == nil && theirs.Log != ours.Log {
			return fmt.Errorf("%w: %s is of log %s, and %s of log %s; move one of them aside",
				archive.ErrForeign, each.Location(), theirs.Log, s.stream, ours.Log)
		}
	}
	return nil
}

// checkMark notices a sequence that was issued twice.
func (s *Store) checkMark(ctx context.Context, found survey) error {
	if found.mark.Seq == 0 {
		return nil
	}
	record, _, err := chain.One(ctx, s.history, found.mark.Seq)
	if errors.Is(err, events.ErrDamaged) && found.mark.Seq < found.head {
		// A standby's mark can be older than all that is still kept.
		return nil
	} else if err == nil && record.Hash() != found.mark.Hash {
		return fmt.Errorf("%w: record @%d is not the one that was acknowledged", events.ErrDamaged, found.mark.Seq)
	}
	return err
}

// namedSource is a stream, or its files.
type namedSource interface {
	events.Source
	fmt.Stringer
}

// checkStream reads a stream from its latest base, or with whole from its start. Only an embedded stream is short
// enough to read whole.
func checkStream(ctx context.Context, source namedSource, found survey, whole bool) error {
	if found.Damage != nil {
		return found.Damage
	}
	if found.Last < found.head {
		return &events.MissingError{From: found.Last + 1, To: found.head, Where: source.String()}
	}
	_, head, err := chain.One(ctx, source, found.head)
	if err != nil {
		return err
	}
	from := head.Base
	if whole {
		from = min(from, found.First)
	}
	return chain.Walk(ctx, source, from, found.head, nil)
}

// checkFiles is checkStream for an embedded store as it is on disk, bypassing the server's cache.
func checkFiles(ctx context.Context, files *jetstream.Files, head events.Seq) error {
	return checkStream(ctx, files, survey{State: files.State(), head: head}, true)
}

// restore makes the stream whole from the other layers.
func (s *Store) restore(ctx context.Context, found survey, damage error) error {
	from, err := s.restorePoint(ctx, found)
	if err != nil {
		return err
	}
	records, err := collect(ctx, s.history, from, found.head)
	if err != nil {
		return err
	}
	if err := s.checkMark(ctx, found); err != nil {
		return err
	}
	if found.Last == 0 && found.mark.Seq == 0 && found.Damage == nil {
		s.log.Info().Msgf("carrying on the log in the archive, from @%d", found.head)
		return s.replaceStream(ctx, from, records, "")
	}
	if s.embedded != nil || found.absent || found.Last+1 < from {
		s.kept, err = s.dir.keepingPlace()
		if err == nil {
			s.log.Warn().Str("path", s.kept).Msg("keeping the damaged stream")
			err = s.replaceStream(ctx, from, records, s.kept)
		}
	} else {
		// A replicated stream holds more than can be restored, so only its missing tail is appended. Reads take other
		// missing records from the archive.
		for seq := found.Last + 1; seq <= found.head && err == nil; seq++ {
			err = s.stream.Append(ctx, seq, records[seq-from])
		}
	}
	if err != nil {
		return fmt.Errorf("restoring the stream: %w", err)
	}
	s.logMended([]error{damage}, "restored the stream; no record is lost")
	return nil
}

// restorePoint is the latest base that leaves no record behind that only the stream has.
func (s *Store) restorePoint(ctx context.Context, found survey) (events.Seq, error) {
	_, head, err := chain.One(ctx, s.history, found.head)
	if err != nil {
		// Reading on from the last record known to be safe names the whole loss, not just its end.
		safe := max(found.archived, found.First, 1)
		return 0, cmp.Or(chain.Walk(ctx, s.history, min(safe, found.head), found.head, nil), err)
	}
	if s.embedded == nil || found.archived >= head.Base-1 {
		return head.Base, nil
	}
	if found.archived == 0 {
		return min(head.Base, max(found.First, 1)), nil
	}
	return found.archived + 1, nil
}

// replaceStream starts the stream afresh. Its old contents go to keepAt, which is "" if it was empty.
func (s *Store) replaceStream(ctx context.Context, first events.Seq, records []events.Record, keepAt string) error {
	if s.embedded != nil {
		return s.embedded.Replace(ctx, first, records, keepAt)
	}
	if keepAt != "" {
		keeper, err := archive.NewWriter(ctx, archive.Options{Location: keepAt})
		if err != nil {
			return err
		}
		if err := keeper.Ship(ctx, s.stream); err != nil && !errors.Is(err, events.ErrDamaged) {
			return fmt.Errorf("keeping what the stream still holds: %w", err)
		}
	}
	return s.cluster.Replace(ctx, first, records)
}
