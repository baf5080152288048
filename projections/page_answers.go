package projections

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/picture"
	"github.com/tidelog/tidelog/replay"
)

// Stamp is the moment that an answer is for. The command line gives the same answer with --at and that moment's
// wall time or, if Seq is set, that commit.
type Stamp struct {
	At  PageTime   `json:"at"`
	Seq events.Seq `json:"seq,omitempty"`
}

// NodeAnswer is the part of a [Node] that the page shows. It has no place for an updater's output, which may hold
// secrets.
type NodeAnswer struct {
	Stamp
	NotKnown string   `json:"not_known,omitempty"`
	Summary  string   `json:"summary"`
	HeldBy   []string `json:"held_by,omitempty"`
	Use      string   `json:"use,omitempty"`
	Price    string   `json:"price,omitempty"`
	Ran      []string `json:"ran,omitempty"`
	Details  []string `json:"details,omitempty"`
	Also     []string `json:"also,omitempty"`
	Next     string   `json:"next,omitempty"`
	Trail    []string `json:"trail,omitempty"`
}

func nodeAnswerOf(node Node, stamp Stamp) NodeAnswer {
	return NodeAnswer{
		Stamp: stamp, NotKnown: node.NotKnown, Summary: node.Summary, HeldBy: node.HeldBy, Use: node.Use,
		Price: node.Price, Ran: node.Held, Details: node.Details, Also: node.Also, Next: node.Next, Trail: node.Trail,
	}
}

// WaitingAnswer is the part of a [Pending] that the page shows.
type WaitingAnswer struct {
	Stamp
	NotKnown string         `json:"not_known,omitempty"`
	Demands  []demandAnswer `json:"demands"`
	// More counts the smaller demands that are left out.
	More       int  `json:"more,omitempty"`
	LowerBound bool `json:"lower_bound,omitempty"`
}

type demandAnswer struct {
	Summary string   `json:"summary"`
	HeldBy  []string `json:"held_by,omitempty"`
	Closed  string   `json:"closed,omitempty"`
	Next    string   `json:"next,omitempty"`
	Types   []string `json:"types,omitempty"`
}

func waitingAnswerOf(pending Pending, stamp Stamp, all bool) WaitingAnswer {
	const most = 20
	demands := pending.Demands
	slices.SortStableFunc(demands, func(a, b Demand) int { return cmp.Compare(b.Count, a.Count) })
	if !all {
		demands = demands[:min(most, len(demands))]
	}
	answer := WaitingAnswer{
		Stamp: stamp, NotKnown: pending.NotKnown, Demands: []demandAnswer{},
		More: len(pending.Demands) - len(demands), LowerBound: pending.LowerBound,
	}
	for _, demand := range demands {
		shown := demandAnswer{Summary: demand.Summary, Closed: demand.closed, Next: demand.Next}
		for _, blocker := range demand.BlockedBy {
			shown.HeldBy = append(shown.HeldBy, blocker.Text)
		}
		for _, choice := range demand.Types {
			text := fmt.Sprintf("%s: %s", choice.Type, choice.Reason)
			if choice.Detail != "" {
				text += " (" + choice.Detail + ")"
			}
			shown.Types = append(shown.Types, text)
		}
		answer.Demands = append(answer.Demands, shown)
	}
	return answer
}

// Why explains a node as [History.Why] does.
func (p *Page) Why(ctx context.Context, id events.NodeID, at PageTime) (NodeAnswer, error) {
	when, stamp, err := p.moment(ctx, at)
	if err != nil {
		return NodeAnswer{}, err
	}
	node, err := p.history.Why(ctx, alias(id), when)
	return nodeAnswerOf(node, stamp), err
}

// Waiting explains what waits as [History.Pending] does: the largest demands, or all.
func (p *Page) Waiting(ctx context.Context, at PageTime, all bool) (WaitingAnswer, error) {
	when, stamp, err := p.moment(ctx, at)
	if err != nil {
		return WaitingAnswer{}, err
	}
	pending, err := p.history.Pending(ctx, when)
	return waitingAnswerOf(pending, stamp, all), err
}

// moment returns the --at that names a time of the page. That is the wall time if it finds the right commit, and else
// the commit's number, which may be a little earlier.
func (p *Page) moment(ctx context.Context, t PageTime) (When, Stamp, error) {
	at, err := p.place()
	if err != nil {
		return When{}, Stamp{}, err
	}
	t = at.within(t)
	commit, err := at.commitAt(ctx, t)
	if err != nil {
		return When{}, Stamp{}, err
	}
	span, err := replay.SpanOf(ctx, at.source)
	if err != nil {
		return When{}, Stamp{}, err
	}
	byWall := AtTime(at.axis.Wall(t))
	found, err := p.history.locate(ctx, span, byWall)
	if err == nil && found.seq == commit.Seq && !at.shown.Repeated(t) {
		return byWall, Stamp{At: t}, nil
	}
	return AtSeq(commit.Seq), Stamp{At: at.axis.TimeOf(commit), Seq: commit.Seq}, nil
}

// A place is as much of a page as it takes to find its times in the log.
type place struct {
	source events.Source
	axis   picture.Axis
	shown  picture.Picture
	last   events.Seq
}

func (p *Page) place() (place, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.summary == nil {
		return place{}, replay.ErrEmpty
	}
	return place{p.history.options.Source, p.axis, p.shown, p.recorder.Last().Seq}, nil
}

func (p place) within(t PageTime) PageTime { return min(max(t, p.shown.Start), p.shown.End) }

// commitAt returns the commit in force at a time.
func (p place) commitAt(ctx context.Context, t PageTime) (events.Header, error) {
	return replay.Seek(ctx, p.source, p.axis.Steady(t), p.axis.Wall(t))
}
