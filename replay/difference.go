package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// Difference is the first moment at which two policies would command different things.
type Difference struct {
	// State is the real one at that moment, which may lie between two commits. Seq is the last before or at it.
	State *aggregate.State
	Seq   events.Seq
	// Real and Other are the commands that only one of the two policies gives.
	Real, Other []events.Event
}

// FirstDifference plays a log's facts to its own policies and to changed ones side by side, and
// returns where their commands first differ, or nil. Up to there the answer is exact, as both would
// have seen the same facts. change returns the changed form of each policy in the log.
func FirstDifference(
	ctx context.Context, source events.Source, change func(events.Policy) events.Policy,
) (*Difference, error) {
	span, err := SpanOf(ctx, source)
	if err != nil {
		return nil, err
	}
	c := &comparison{change: change, span: span}
	_, err = Scan(ctx, source, ScanOptions{From: span.First.Seq, To: span.Last.Seq, Visit: c.visit})
	if errors.Is(err, errDiffers) {
		return c.found, nil
	}
	return nil, err
}

var errDiffers = errors.New("the policies differ")

type comparison struct {
	span        Span
	change      func(events.Policy) events.Policy
	real, other *aggregate.State
	// wake is the changed policy's next deadline. decided says that both policies have decided in this step.
	wake    time.Duration
	decided bool
	// follows says that the step cannot be decided again, so both states take the logged decision.
	follows bool
	found   *Difference
}

func (c *comparison) visit(state *aggregate.State, commit events.Commit) error {
	if state != c.real {
		if err := c.branch(state); err != nil {
			return err
		}
	}
	if commit.Part == 0 {
		c.decided = false
		// The changed policy may have deadlines between two commits.
		for c.wake != 0 && c.wake < commit.Time {
			last := state.Now()
			wall := last.WallMS + (c.wake - last.Time).Milliseconds()
			between := events.Header{Epoch: state.Epoch(), Seq: commit.Seq, Time: c.wake, WallMS: wall}
			state.Begin(between)
			c.other.Begin(between)
			if err := c.decide(commit.Seq - 1); err != nil {
				return err
			}
		}
	}
	// Other versions of the rules cannot be run again. Both states then follow the log, so that only the change
	// of policy can make them differ.
	c.follows = commit.PolicyVersion != commands.PolicyVersion
	if !c.span.hasWholeStep(commit.Header) {
		c.follows, c.decided = true, true
	}
	state.Begin(commit.Header)
	c.other.Begin(commit.Header)
	for _, event := range append(commit.Events, nil) {
		class := events.KindOf(event).Class
		if commit.Decided && !c.decided && (class != events.ClassFact || (event == nil && !commit.More)) {
			c.decided = true
			if err := c.decide(commit.Seq); err != nil {
				if c.follows {
					c.found.Real = actions(commit.Events)
				}
				return err
			}
		}
		state.Apply(event)
		if changed, ok := event.(*events.ConfigChanged); ok {
			c.other.Apply(&events.ConfigChanged{Policy: c.change(changed.Policy)})
		} else if class == events.ClassFact || c.follows {
			c.other.Apply(event)
		}
	}
	return nil
}

// branch copies the real state, at the start and after a hole.
func (c *comparison) branch(state *aggregate.State) error {
	checkpoint, err := state.Checkpoint()
	if err != nil {
		return err
	}
	c.other, err = aggregate.Restore(checkpoint)
	if err != nil {
		return err
	}
	c.other.Suppose(c.change(*state.Written()))
	c.real, c.wake = state, 0
	return nil
}

func (c *comparison) decide(seq events.Seq) error {
	ours, other := commands.Decide(c.real), commands.Decide(c.other)
	onlyReal, onlyOther := actions(ours.Events), actions(other.Events)
	onlyReal = slices.DeleteFunc(onlyReal, func(command events.Event) bool {
		at := slices.IndexFunc(onlyOther, func(another events.Event) bool { return same(command, another) })
		if at >= 0 {
			onlyOther = slices.Delete(onlyOther, at, at+1)
		}
		return at >= 0
	})
	if len(onlyReal)+len(onlyOther) > 0 {
		c.found = &Difference{State: c.real, Seq: seq, Real: onlyReal, Other: onlyOther}
		return errDiffers
	}
	c.wake = other.Wake
	// A decision between commits is not applied. The commands that both policies give are applied with the commit that
	// has them.
	if c.decided && !c.follows {
		for _, event := range other.Events {
			c.other.Apply(event)
		}
	}
	return nil
}

// actions returns a decision's commands. Where tidelog only watches, its advice stands for them.
func actions(decided []events.Event) []events.Event {
	var list []events.Event
	for _, event := range decided {
		switch e := event.(type) {
		case *events.Advice:
			list = append(list, e)
		case *events.NodeVerdict:
			if e.Reasons.First() == events.KeepReadOnly {
				list = append(list, &events.Drain{Node: e.Node, Reason: e.Wanted})
			}
		default:
			if events.KindOf(event).Class == events.ClassCommand {
				list = append(list, event)
			}
		}
	}
	return list
}
