// Package replay folds any source of records to any moment, and verifies it.
// Every read checks the hash chain, so damage is an error and never a wrong answer.
package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// ErrEmpty is returned for a source that holds no record.
var ErrEmpty = errors.New("the log is empty")

// ScanOptions say which commits to pass through.
type ScanOptions struct {
	// From and To lie within the source's bounds. The fold itself begins earlier, at From's base.
	From, To events.Seq
	// Resume, if set, is where an earlier scan ended. The scan then goes on from there, and From is ignored.
	Resume commands.Position
	// Visit, if set, is called for each commit in place of state.Fold(commit), and must fold the commit itself.
	// An event that is stored in pieces is among the events of the commit that has its last.
	Visit func(state *aggregate.State, commit events.Commit) error
	// Fleeting says that Visit keeps no reference to a commit's events, so that their memory can be reused.
	Fleeting bool
	// Lost, if set, is told of each hole that a repair has logged. Any other hole is an error.
	Lost func(from, to events.Seq)
}

// StateAt returns the state after a commit.
func StateAt(ctx context.Context, source events.Source, seq events.Seq) (*aggregate.State, error) {
	position, err := Scan(ctx, source, ScanOptions{From: seq, To: seq})
	return position.State, err
}

// Scan folds a range of commits, and returns where it ended.
func Scan(ctx context.Context, source events.Source, options ScanOptions) (commands.Position, error) {
	s := &scanner{source: source, ScanOptions: options, at: options.Resume, opener: openers.Get().(*events.Opener)}
	defer openers.Put(s.opener)
	next := s.at.Chain.Last.Seq + 1
	if s.at.State != nil {
		s.From = next
	} else {
		header, err := HeaderAt(ctx, source, options.From)
		if err != nil {
			return s.at, err
		}
		next = header.Base
	}
	for next <= s.To {
		err := s.read(ctx, next)
		hole, isHole := errors.AsType[*events.MissingError](err)
		if !isHole {
			return s.at, err
		}
		next, err = pastRepair(ctx, source, hole)
		if err != nil {
			return s.at, err
		}
		if s.Lost != nil {
			s.Lost(hole.From, next-1)
		}
		if next > s.To {
			return s.at, hole
		}
		s.at, s.parts = commands.Position{}, nil
	}
	return s.at, nil
}

type scanner struct {
	ScanOptions
	source events.Source
	at     commands.Position
	// parts is the checkpoint that the fold begins with, so far.
	parts  []byte
	opener *events.Opener
}

var openers = sync.Pool{New: func() any { return new(events.Opener) }}

func (s *scanner) open(record events.Record, seq events.Seq) (events.Commit, error) {
	if s.Visit == nil || s.Fleeting || seq < s.From {
		return s.opener.Open(record)
	}
	return record.Open()
}

func (s *scanner) read(ctx context.Context, from events.Seq) error {
	for record, err := range s.source.Read(ctx, from, s.To) {
		if err != nil {
			return err
		}
		commit, err := s.open(record, from)
		if err != nil {
			return fmt.Errorf("at @%d: %w", from, err)
		}
		if commit.Seq != from {
			return fmt.Errorf("%w: record @%d stands where @%d should", events.ErrDamaged, commit.Seq, from)
		}
		s.at.Count(commit)
		if err := s.at.Chain.Add(record, commit.Header); err != nil {
			return err
		}
		commit, err = s.at.Pieces.Join(commit)
		if err != nil {
			return err
		}
		if err := s.fold(commit); err != nil {
			return err
		}
		if state := s.at.State; state != nil && len(state.Nodes())+len(state.Ended()) > aggregate.MaxNodes {
			return fmt.Errorf("at @%d the log has more than %d nodes at once, which is the limit",
				from, aggregate.MaxNodes)
		}
		from++
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if from <= s.To || s.at.State == nil {
		return fmt.Errorf("%w: the log ends before @%d", events.ErrDamaged, max(from, s.To))
	}
	return nil
}

func (s *scanner) fold(commit events.Commit) error {
	if s.at.State == nil {
		if err := s.begin(commit); err != nil || s.at.State == nil {
			return err
		}
	}
	if s.Visit != nil && commit.Seq >= s.From {
		return s.Visit(s.at.State, commit)
	}
	s.at.State.Fold(commit)
	return nil
}

// begin makes the first state, from a log's first record or once a checkpoint is complete.
func (s *scanner) begin(commit events.Commit) (err error) {
	part := checkpointPart(commit)
	switch {
	case part == nil && commit.Seq == 1:
		s.at.State = aggregate.New()
		return nil
	case part == nil || (part.Index == 0) != (s.parts == nil):
		return fmt.Errorf("%w: a fold must start at @%d, but it is not a checkpoint", events.ErrDamaged, commit.Seq)
	case len(s.parts)+len(part.Data) > aggregate.MaxCheckpointSize:
		return errLargeCheckpoint(commit)
	}
	s.parts = append(s.parts, part.Data...)
	if part.Index == part.Count-1 {
		s.at.State, err = aggregate.Restore(s.parts)
		s.parts = nil
	}
	return err
}

func checkpointPart(commit events.Commit) *events.CheckpointPart {
	if len(commit.Events) != 1 {
		return nil
	}
	part, _ := commit.Events[0].(*events.CheckpointPart)
	return part
}

func errLargeCheckpoint(part events.Commit) error {
	return fmt.Errorf("%w: the checkpoint at @%d is above the limit of %d MiB",
		events.ErrDamaged, part.Step(), aggregate.MaxCheckpointSize>>20)
}
