package logstore

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/events"
)

// scrub looks for damage while there is still a second copy to mend it from.
func (s *Store) scrub(ctx context.Context) error {
	head := s.head()
	if head == 0 {
		return nil
	}
	if err := s.scrubStream(ctx, head); err != nil {
		return err
	}
	if lost, err := s.checkArchive(ctx); err != nil || lost != nil {
		return err
	}
	_, shipped, _ := s.archive.Bounds(ctx)
	_, header, err := chain.One(ctx, s, head)
	if err != nil {
		return err
	}
	mended, err := s.archive.Secure(ctx, s, header.Base, shipped)
	s.logMended(mended, archiveMended)
	if err != nil {
		return err
	}
	// Older history has no second copy, so what is found there stays reported.
	mended, err = s.archive.Scrub(ctx, s)
	s.logMended(mended, archiveMended)
	if errors.Is(err, events.ErrDamaged) {
		s.upkeep.report(s.log, "old history", err)
		return nil
	}
	return err
}

func (s *Store) scrubStream(ctx context.Context, head events.Seq) error {
	var damage error
	if s.embedded != nil {
		files, err := jetstream.ReadFiles(s.dir.stream())
		if err != nil {
			return err
		}
		damage = checkFiles(ctx, files, head)
	} else {
		found, err := s.survey(ctx, mark{Seq: head})
		if err != nil {
			return err
		}
		damage = checkStream(ctx, s.stream, found, false)
	}
	if !errors.Is(damage, events.ErrDamaged) {
		return damage
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.recheck(ctx)
}
