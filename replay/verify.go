package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// Verification is what Verify has checked.
type Verification struct {
	First   events.Seq `json:"first"`
	Last    events.Seq `json:"last"`
	Commits int        `json:"commits"`
	Events  int        `json:"events"`
	// Decisions were made again and came out the same. OtherPolicy counts those of other policy versions.
	Decisions   int `json:"decisions"`
	OtherPolicy int `json:"decisions_of_other_policy_versions"`
	Checkpoints int `json:"checkpoints"`
	// Lost lists the first and last record of each hole that a repair has logged.
	Lost [][2]events.Seq `json:"lost,omitempty"`
}

// differenceError reports a step whose logged decision is not what the rules give.
type differenceError struct {
	Seq events.Seq
	// Logged and Decided are the first events that differ. One of them may be nil.
	Logged, Decided events.Event
}

func (e *differenceError) Error() string {
	return fmt.Sprintf("the decision at @%d differs: the log has %s, but the rules give %s",
		e.Seq, spell(e.Logged), spell(e.Decided))
}

func spell(event events.Event) string {
	if event == nil {
		return "nothing more"
	}
	text, _ := json.Marshal(event)
	return events.KindOf(event).Name + " " + string(text)
}

// Verify checks a source's whole chain, makes every decision of this policy version again, and
// compares each checkpoint with the fold. It stops at the first broken link or difference, and then
// returns what it had checked along with the error.
func Verify(ctx context.Context, source events.Source) (Verification, error) {
	return VerifyWithProgress(ctx, source, func(_, _ uint64) {})
}

// VerifyWithProgress is [Verify], and tells how many of the records it has checked.
func VerifyWithProgress(
	ctx context.Context, source events.Source, progress func(done, total uint64),
) (Verification, error) {
	span, err := SpanOf(ctx, source)
	if err != nil {
		return Verification{}, err
	}
	v := &verifier{Verification: Verification{First: span.First.Base}, span: span, progress: progress}
	_, err = Scan(ctx, source, ScanOptions{
		From: span.First.Seq, To: span.Last.Seq, Visit: v.visit,
		Lost: func(from, to events.Seq) { v.Lost = append(v.Lost, [2]events.Seq{from, to}) },
	})
	return v.Verification, err
}

type verifier struct {
	Verification
	span     Span
	progress func(done, total uint64)
	// decided says that the rules have run for this step, and expected is what is left of their events.
	decided  bool
	expected []events.Event
	// checkpoint is the parts so far. foreign says that another version has written since the last one.
	checkpoint []byte
	foreign    bool
}

func (v *verifier) visit(state *aggregate.State, commit events.Commit) error {
	if commit.Part == 0 {
		v.decided, v.expected, v.checkpoint = false, nil, nil
	}
	own := commit.PolicyVersion == commands.PolicyVersion
	v.foreign = v.foreign || !own
	var err error
	if own && commit.Decided && v.span.hasWholeStep(commit.Header) {
		err = v.decideAgain(state, commit)
	} else {
		state.Fold(commit)
		if part := checkpointPart(commit); part != nil {
			err = v.compareCheckpoint(state, commit, part)
		} else if !own && commit.Decided && !commit.More {
			v.OtherPolicy++
		}
	}
	if err == nil {
		v.Last, v.Commits, v.Events = commit.Seq, v.Commits+1, v.Events+len(commit.Events)
		v.progress(uint64(v.Last-v.First), uint64(v.span.Last.Seq-v.First))
	}
	return err
}

func (v *verifier) decideAgain(state *aggregate.State, commit events.Commit) error {
	decide := func() {
		if !v.decided {
			v.decided, v.expected = true, commands.Decide(state).Events
		}
	}
	state.Begin(commit.Header)
	for _, event := range commit.Events {
		if v.decided || events.KindOf(event).Class != events.ClassFact {
			decide()
			if len(v.expected) == 0 {
				return &differenceError{Seq: commit.Seq, Logged: event}
			}
			if !same(event, v.expected[0]) {
				return &differenceError{Seq: commit.Seq, Logged: event, Decided: v.expected[0]}
			}
			v.expected = v.expected[1:]
		}
		state.Apply(event)
	}
	// A crash may cut a large step short. What it logged has then been checked, and the rest never happened.
	if commit.More {
		return nil
	}
	decide()
	if len(v.expected) > 0 {
		return &differenceError{Seq: commit.Seq, Decided: v.expected[0]}
	}
	v.Decisions++
	return nil
}

// same reports whether two events would be stored alike.
func same(a, b events.Event) bool { return reflect.DeepEqual(a, b) || spell(a) == spell(b) }

func (v *verifier) compareCheckpoint(state *aggregate.State, commit events.Commit, part *events.CheckpointPart) error {
	// The checkpoint that the fold began with is visited only at its last part.
	if part.Index > 0 && v.checkpoint == nil {
		return nil
	}
	v.checkpoint = append(v.checkpoint, part.Data...)
	if len(v.checkpoint) > aggregate.MaxCheckpointSize || commit.More {
		return nil
	}
	if folded, err := state.Checkpoint(); err == nil && !v.foreign && bytes.Equal(folded, v.checkpoint) {
		v.Checkpoints++
		return nil
	}
	restored, err := aggregate.Restore(v.checkpoint)
	if err != nil {
		return fmt.Errorf("at @%d: %w", commit.Step(), err)
	}
	if v.foreign {
		// Another version's fold may differ from ours, and its successors went on from its checkpoint.
		*state, v.foreign = *restored, commit.PolicyVersion != commands.PolicyVersion
		return nil
	}
	same, err := sameState(state, restored)
	if err == nil && !same {
		return fmt.Errorf("%w: the checkpoint at @%d is not the fold of the commits before it",
			events.ErrDamaged, commit.Step())
	}
	v.Checkpoints++
	return err
}
