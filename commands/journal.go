package commands

import (
	"errors"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// A checkpoint is due after this many events, or this many for each node if that is more. That keeps
	// the fold behind any query short, and checkpoints a small part of the log.
	checkpointEvents, checkpointEventsPerNode = 20_000, 20
	// commitWeight is about how many events can be folded in the time that reading one commit takes.
	commitWeight = 10
	// bytesPerEvent is about how much of a large event is read in the time that a usual one takes.
	bytesPerEvent = 1024
)

// Position is a state and the end of the log that it was folded from.
type Position struct {
	State *aggregate.State
	Chain events.Chain
	// Backlog is the cost of folding from the latest base to here, measured in events.
	Backlog int
	// Pieces has the pieces so far of an event that spans several commits.
	Pieces events.Joiner
}

// Count adds a commit to the backlog.
func (p *Position) Count(commit events.Commit) {
	p.Backlog += commitWeight + len(commit.Events)
	if commit.Piece != nil {
		p.Backlog += len(commit.Piece.Data) / bytesPerEvent
	}
	if commit.Base != p.Chain.Last.Base {
		p.Backlog = 0
	}
}

// Journal takes steps: it folds facts, decides, and seals both into the log's next records.
// Its state runs ahead of the log, so its records must be appended, in order, before anything is done.
type Journal struct {
	at     Position
	header events.Header
	step   []events.Event
}

// JournalOptions say where a journal begins and who writes it.
type JournalOptions struct {
	// From is zero for a new log, which then takes Log as its id.
	From  Position
	Log   events.UUID
	Epoch events.UUID
}

// NewJournal continues or begins a log.
func NewJournal(options JournalOptions) *Journal {
	header := events.Header{PolicyVersion: PolicyVersion, Log: options.Log, Epoch: options.Epoch}
	j := &Journal{at: options.From, header: header}
	if j.at.State == nil {
		j.at.State = aggregate.New()
	}
	if last := j.at.Chain.Last; last.Seq > 0 {
		j.header.Log = last.Log
	}
	return j
}

// State returns the state, with all that was noted folded in.
func (j *Journal) State() *aggregate.State { return j.at.State }

// Begin opens a step at a wall time and a log time.
func (j *Journal) Begin(wall time.Time, now time.Duration) {
	j.header.Seq, j.header.Decided = j.at.Chain.Last.Seq+1, false
	j.header.WallMS, j.header.Time = wall.UnixMilli(), max(now.Truncate(time.Millisecond), j.at.State.Now().Time)
	j.at.State.Begin(j.header)
}

// Note adds an event to the step and folds it.
func (j *Journal) Note(event events.Event) {
	j.step = append(j.step, event)
	j.at.State.Apply(event)
}

// Noted returns the step's events so far.
func (j *Journal) Noted() []events.Event { return j.step }

// Decide runs the rules and notes what they give.
func (j *Journal) Decide() Decision {
	decision := Decide(j.at.State)
	for _, event := range decision.Events {
		j.Note(event)
	}
	j.header.Decided = true
	return decision
}

// Seal ends the step and returns its records: none if it has nothing to say, and several if it is very large.
func (j *Journal) Seal() ([]events.Record, error) {
	step := j.step
	j.step = nil
	return j.sealEvents(step, false)
}

// sealEvents halves a list until each part fits a record. more says that the step goes on after the list.
func (j *Journal) sealEvents(list []events.Event, more bool) ([]events.Record, error) {
	if len(list) == 0 {
		return nil, nil
	}
	record, err := j.seal(events.Commit{Events: list}, more, j.base())
	switch {
	case !errors.Is(err, events.ErrTooLarge):
		return []events.Record{record}, err
	case len(list) == 1:
		return j.sealPieces(list[0], more)
	}
	first, err := j.sealEvents(list[:len(list)/2], true)
	if err != nil {
		return nil, err
	}
	second, err := j.sealEvents(list[len(list)/2:], more)
	return append(first, second...), err
}

func (j *Journal) sealPieces(event events.Event, more bool) ([]events.Record, error) {
	encoded, err := events.Encode(event)
	if err != nil {
		return nil, err
	}
	pieces := events.Pieces(encoded)
	records := make([]events.Record, len(pieces))
	for i := range pieces {
		records[i], err = j.seal(events.Commit{Piece: &pieces[i]}, more || i < len(pieces)-1, j.base())
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (j *Journal) base() events.Seq { return max(1, j.at.Chain.Last.Base) }

// CheckpointDue reports whether enough has been logged since the latest base.
func (j *Journal) CheckpointDue() bool {
	return j.at.Backlog >= max(checkpointEvents, checkpointEventsPerNode*len(j.at.State.Nodes()))
}

// Checkpoint returns the records of a checkpoint, which is a step of its own at the latest step's time.
// It returns none for a state that readers would refuse, and the log then goes on from its earlier base.
func (j *Journal) Checkpoint() ([]events.Record, error) {
	j.Begin(j.header.Wall(), j.header.Time)
	data, err := j.at.State.Checkpoint()
	if err != nil {
		return nil, err
	}
	if !aggregate.Restorable(data) {
		if j.at.Chain.Last.Base == 0 {
			return nil, errors.New("the cluster's state is too large for a checkpoint")
		}
		j.at.Backlog = 0
		return nil, nil
	}
	pieces := events.Pieces(data)
	records := make([]events.Record, len(pieces))
	for i, piece := range pieces {
		more, base := i < len(pieces)-1, j.at.Chain.Last.Base
		if !more || base == 0 {
			base = j.header.Seq
		}
		part := &events.CheckpointPart{Index: i, Count: len(pieces), Data: piece.Data}
		records[i], err = j.seal(events.Commit{Events: []events.Event{part}}, more, base)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// seal makes the step's next record.
func (j *Journal) seal(commit events.Commit, more bool, base events.Seq) (events.Record, error) {
	commit.Header = j.header
	commit.Seq, commit.Prev, commit.Base = j.at.Chain.Last.Seq+1, j.at.Chain.Hash, base
	commit.Part, commit.More = int(commit.Seq-j.header.Seq), more
	record, err := events.Seal(commit)
	if err != nil {
		return nil, err
	}
	j.at.Count(commit)
	return record, j.at.Chain.Add(record, commit.Header)
}
