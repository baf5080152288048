package commands

import (
	"errors"
	"fmt"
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
	// checkpointPartSize fits a record even if it does not compress.
	checkpointPartSize = events.MaxRecordSize - 4096
)

// Position is a state and the end of the log that it was folded from.
type Position struct {
	State *aggregate.State
	Chain events.Chain
	// Backlog is the work of folding from the latest base to here, in events.
	Backlog int
}

// Count adds a commit to the backlog.
func (p *Position) Count(commit events.Commit) {
	if p.Backlog += commitWeight + len(commit.Events); commit.Base != p.Chain.Last.Base {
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
	j := &Journal{at: options.From, header: events.Header{PolicyVersion: PolicyVersion, Log: options.Log, Epoch: options.Epoch}}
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
	var records []events.Record
	rest, header := j.step, j.header
	j.step = nil
	for size := len(rest); len(rest) > 0; {
		size = min(size, len(rest))
		header.Part, header.More = len(records), size < len(rest)
		record, err := j.seal(header, rest[:size], max(1, j.at.Chain.Last.Base))
		if errors.Is(err, events.ErrTooLarge) && size > 1 {
			size /= 2
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("sealing a %s event: %w", events.KindOf(rest[0]).Name, err)
		}
		records, rest = append(records, record), rest[size:]
	}
	return records, nil
}

// CheckpointDue reports whether enough has been logged since the latest base.
func (j *Journal) CheckpointDue() bool {
	return j.at.Backlog >= max(checkpointEvents, checkpointEventsPerNode*len(j.at.State.Nodes()))
}

// Checkpoint returns the records of a checkpoint, which is a step of its own at the latest step's time.
func (j *Journal) Checkpoint() ([]events.Record, error) {
	j.Begin(j.header.Wall(), j.header.Time)
	data, err := j.at.State.Checkpoint()
	if err != nil {
		return nil, err
	}
	count := (len(data) + checkpointPartSize - 1) / checkpointPartSize
	records := make([]events.Record, count)
	for i := range records {
		header, base := j.header, j.at.Chain.Last.Base
		if header.Part, header.More = i, i < count-1; !header.More || base == 0 {
			base = header.Seq
		}
		part := &events.CheckpointPart{Index: i, Count: count, Data: data[i*checkpointPartSize : min(len(data), (i+1)*checkpointPartSize)]}
		if records[i], err = j.seal(header, []events.Event{part}, base); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (j *Journal) seal(header events.Header, list []events.Event, base events.Seq) (events.Record, error) {
	header.Seq, header.Prev, header.Base = j.at.Chain.Last.Seq+1, j.at.Chain.Hash, base
	commit := events.Commit{Header: header, Events: list}
	record, err := events.Seal(commit)
	if err != nil {
		return nil, err
	}
	j.at.Count(commit)
	return record, j.at.Chain.Add(record, header)
}
