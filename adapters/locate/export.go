package locate

import (
	"context"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/outputs"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

// Export is a stretch of a log, ready to be written. Its first state is the one after From.
type Export struct {
	archive.WriteOptions
	// First is the file's first record.
	First events.Seq
}

// PlanExport prepares an export, with what the updaters printed if that is wanted.
func (l *Log) PlanExport(
	ctx context.Context, history *projections.History, period projections.Range, withOutput bool,
) (Export, error) {
	export, err := l.planRecords(ctx, history, period)
	if err == nil && withOutput {
		export.Attachments, err = l.collectOutput(ctx, export.From, export.To)
	}
	return export, err
}

func (l *Log) planRecords(ctx context.Context, history *projections.History, period projections.Range) (Export, error) {
	cut, err := history.Cut(ctx, period)
	if err != nil {
		return Export{}, err
	}
	if cut != nil {
		return Export{archive.WriteOptions{Source: l, From: cut.From - 1, To: cut.To, Cut: cut}, cut.First}, nil
	}
	_, to, err := history.Resolve(ctx, period)
	if err != nil {
		return Export{}, err
	}
	span, err := replay.SpanOf(ctx, l)
	return Export{archive.WriteOptions{Source: l, From: span.First.Seq, To: to}, span.First.Base}, err
}

// collectOutput gathers the output of the nodes that lived after one commit and up to another.
func (l *Log) collectOutput(ctx context.Context, from, to events.Seq) (map[string][]byte, error) {
	attachments := map[string][]byte{}
	add := func(node events.NodeID) {
		if output := l.Output(node); len(output) > 0 {
			attachments[outputs.Name(node)] = output
		}
	}
	var known *aggregate.State
	visit := func(state *aggregate.State, commit events.Commit) error {
		next := state.NextNodeID()
		state.Fold(commit)
		// Scan passes a new state at the first commit, and after a hole.
		if state != known {
			known, next = state, state.NextNodeID()
			for _, node := range state.Nodes() {
				add(node.ID)
			}
		}
		for ; next < state.NextNodeID(); next++ {
			if state.Node(next) != nil {
				add(next)
			}
		}
		return nil
	}
	_, err := replay.Scan(ctx, l, replay.ScanOptions{From: from, To: to, Visit: visit})
	return attachments, err
}
