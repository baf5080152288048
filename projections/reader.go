package projections

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
)

// A reader sums up the commits of one chapter as they are folded.
type reader struct {
	ended  []tenure
	prices money.Prices
	// repaired is the latest commit that logs a loss, or 0.
	repaired events.Seq
	// meter and recorder are nil unless a book is kept, which takes most of the time.
	meter    *money.Meter
	recorder *findings.Recorder
	touched  []*aggregate.Node

	// last is the latest commit, and state and position are where the fold stands after it.
	last     events.Commit
	state    *aggregate.State
	position commands.Position
	// closed says that the last commit completes a checkpoint.
	closed bool
}

// keepBook makes the reader add to a book too. It reuses the meter and the recorder of the reader before it, if there
// is one.
func (r *reader) keepBook(into *book, before *reader) {
	if before != nil {
		r.meter, r.recorder = before.meter, before.recorder
	} else {
		r.meter, r.recorder = money.NewMeter(findings.TagOf), findings.NewRecorder()
	}
	r.meter.Open(&into.Ledger)
	r.recorder.Open(&into.Notes)
}

func (r *reader) after(state *aggregate.State, commit events.Commit) {
	repriced := state != r.state
	r.state, r.last, r.touched = state, commit, r.touched[:0]
	for _, event := range commit.Events {
		if _, isRepair := event.(*events.Repaired); isRepair {
			r.repaired = commit.Seq
		}
		repriced = repriced || money.Reprices(event)
	}
	if repriced {
		r.prices = r.prices.Then(money.PricesOf(state))
	}
	if r.meter != nil {
		r.touchNamed()
	}
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != state.Now().Seq {
			break
		}
		r.touched = append(r.touched, node)
		if node.MergedInto == 0 {
			r.ended = append(r.ended, tenureOf(node))
		}
	}
	if r.meter != nil {
		r.meter.After(state, commit, r.touched)
		r.recorder.After(state, commit, r.touched)
	}
}

// touchNamed lists the living nodes that the latest commit names. It sorts them only if they have holders, as the order
// matters for nothing else.
func (r *reader) touchNamed() {
	held := false
	for _, event := range r.last.Events {
		if node := r.state.Node(NodeOf(event)); node != nil && node.Phase != aggregate.Terminated {
			r.touched, held = append(r.touched, node), held || len(node.Holders) > 0
		}
	}
	if held {
		slices.SortFunc(r.touched, func(a, b *aggregate.Node) int { return cmp.Compare(a.ID, b.ID) })
		r.touched = slices.Compact(r.touched)
	}
}

// finish completes the book.
func (r *reader) finish() {
	if r.meter != nil {
		r.meter.Close()
		r.recorder.Close()
	}
}
