package picture

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay"
)

// Words are what a picture takes from the command line's answers.
type Words struct {
	Narrate func(*aggregate.State, events.Event) (text string, routine bool)
	NodeOf  func(events.Event) events.NodeID
	Reason  func(*aggregate.Node) string
	// NotKnown says why the cluster's state is not known some time after a state's last commit, or gives "".
	// next is the commit that follows, or the zero Header.
	NotKnown func(state *aggregate.State, last, next events.Header, after time.Duration) string
}

// A Recorder makes a picture while commits are folded. It looks only at the nodes that a commit can have changed.
type Recorder struct {
	words    Words
	limit    Budget
	from     events.Seq
	position commands.Position
	state    *aggregate.State
	last     events.Header
	start    Time
	axis     Axis
	lanes    lanes
	chart    chart
	marks    marks
	waits    waits
	bill     bill
	blinds   []Blind
	// unseen adds up the blinds, of which droppedBlinds have been left out.
	unseen        Time
	droppedBlinds int
	leading       map[string]string
}

// NewRecorder returns one that begins at a commit.
func NewRecorder(from events.Seq, limit Budget, words Words) *Recorder {
	return &Recorder{
		words: words, limit: limit, from: from, leading: map[string]string{},
		lanes: lanes{byID: map[events.NodeID]*lane{}, indexOf: map[Look]Time{}},
		marks: marks{latest: map[markKind]*Mark{}}, waits: waits{open: map[events.DemandKey]*openWait{}},
	}
}

// NewPartRecorder returns one that begins at a commit of an axis, and keeps to its times.
func NewPartRecorder(axis Axis, from events.Header, limit Budget, words Words) *Recorder {
	r := NewRecorder(from.Seq, limit, words)
	r.axis = axis.startingAt(from)
	return r
}

// Advance reads on up to a commit. After an error it stands at the last commit that it could read.
func (r *Recorder) Advance(ctx context.Context, source events.Source, to events.Seq) (err error) {
	options := replay.ScanOptions{From: r.from, To: to, Resume: r.position, Visit: r.visit}
	r.position, err = replay.Scan(ctx, source, options)
	return err
}

// Last returns the latest commit that was read.
func (r *Recorder) Last() events.Header { return r.last }

// State returns the state after the latest commit.
func (r *Recorder) State() *aggregate.State { return r.state }

// Axis returns the axis so far.
func (r *Recorder) Axis() Axis { return r.axis.clone() }

// Phases returns the longest phases so far, in order.
func (r *Recorder) Phases() []Phase { return r.waits.phases }

// Held returns from when to when a job has had a share of any node.
func (r *Recorder) Held(job money.JobRef) Period {
	period := r.bill.held[job]
	for key := range r.bill.levels {
		if key.user.Job == job {
			period.To = r.axis.now()
		}
	}
	return period
}

// Leading returns, for each node type of which a node has joined, the resource that it is bought for.
func (r *Recorder) Leading() map[string]string { return maps.Clone(r.leading) }

func (r *Recorder) visit(state *aggregate.State, commit events.Commit) error {
	// Scan starts a new state at the first commit and after a hole, and any node may then have changed.
	everyone := state != r.state
	now := r.tick(commit, everyone)
	if everyone {
		r.restart(state, now)
	}
	rayFailed := state.Cluster().Ray.Failing
	state.Begin(commit.Header)
	next := state.NextNodeID()
	for _, event := range commit.Events {
		r.marks.note(state, event, Mark{At: now, Seq: commit.Seq}, r.words, r.limit.Marks)
		state.Apply(event)
		switch event.(type) {
		case *events.RayClusterChanged, *events.DaemonStarted, *events.NodeMerged, *events.ConfigChanged,
			*events.PricesSeen, *events.SchedulesTurned:
			everyone = true
		case *events.WaitersChanged, *events.JobsChanged:
			r.waits.relabel = true
		}
	}
	r.reviewChanged(commit, next, everyone || rayFailed != state.Cluster().Ray.Failing)
	r.chart.sample(state, now, r.limit.Points)
	r.lanes.trim(r.limit, len(state.Nodes()), now-r.start)
	return nil
}

// tick records the time up to a commit, and returns the commit's own.
func (r *Recorder) tick(commit events.Commit, afterHole bool) Time {
	defer func() { r.last = commit.Header }()
	if r.state == nil {
		r.axis.tick(commit, afterHole)
		r.start, r.bill = r.axis.now(), newBill(r.axis.now())
		return r.start
	}
	before := r.axis.now()
	jump := r.axis.tick(commit, afterHole)
	period := Period{before, r.axis.now()}
	r.marks.noteJump(jump, Mark{At: period.To, Seq: commit.Seq}, r.limit.Marks)
	r.bill.reach(period.To)
	if afterHole || gapIn(commit) > 0 || commit.Time-r.last.Time > money.Silence {
		r.bill.skip(period, r.last.WallMS)
	}
	parts := []Blind{{period, "The cluster's state is not known, as the records of this time were lost"}}
	if !afterHole {
		parts = r.divide(period, commit.Header)
	}
	for _, part := range parts {
		r.waits.pass(r.state, part.Period, part.Why, r.limit)
		if part.Why != "" {
			r.blinds, r.unseen = withBlind(r.blinds, part), r.unseen+part.length()
			r.droppedBlinds += keepLongest(&r.blinds, r.limit.Blinds)
		}
	}
	return period.To
}

func lengthOf(d time.Duration) Time { return Time(d.Milliseconds()) }

// divide splits the time after the latest commit wherever the reason for which it is not known changes. A part that is
// known has no Why.
func (r *Recorder) divide(period Period, next events.Header) (parts []Blind) {
	for _, after := range []time.Duration{0, time.Millisecond, money.Silence + time.Millisecond} {
		from := period.From + lengthOf(after)
		if from >= period.To {
			break
		}
		why, last := r.words.NotKnown(r.state, r.last, next, after), len(parts)-1
		if last >= 0 && parts[last].Why == why {
			continue
		}
		if last >= 0 {
			parts[last].To = from
		}
		parts = append(parts, Blind{Period{from, period.To}, why})
	}
	return parts
}

func withBlind(blinds []Blind, next Blind) []Blind {
	if last := len(blinds) - 1; last >= 0 && blinds[last].To == next.From && blinds[last].Why == next.Why {
		blinds[last].To = next.To
		return blinds
	}
	return append(blinds, next)
}

// restart closes the lanes of nodes that went in a hole.
func (r *Recorder) restart(state *aggregate.State, now Time) {
	r.state = state
	for id, l := range r.lanes.byID {
		if l.End == 0 && state.Node(id) == nil {
			r.count(l, nil, nil, nil)
			l.End = now
		}
	}
}

// count replaces what a node adds to the chart and to the bill.
func (r *Recorder) count(l *lane, total, inUse events.Resources, payers []payer) {
	if !slices.Equal(total, l.total) || !slices.Equal(inUse, l.inUse) {
		r.chart.add(capacity, l.total, -1)
		r.chart.add(use, l.inUse, -1)
		r.chart.add(capacity, total, 1)
		r.chart.add(use, inUse, 1)
	}
	if !slices.Equal(payers, l.payers) {
		r.bill.add(l.payers, -1, r.axis.now())
		r.bill.add(payers, 1, r.axis.now())
	}
	l.total, l.inUse, l.payers = total, inUse, payers
}

// reviewChanged reviews the nodes that a commit named, ended, or added from the id next on.
func (r *Recorder) reviewChanged(commit events.Commit, next events.NodeID, everyone bool) {
	for _, node := range slices.Backward(r.state.Nodes()) {
		if node.ID < next && !everyone {
			break
		}
		r.review(node)
	}
	for _, node := range slices.Backward(r.state.Ended()) {
		if node.Ended.Seq != r.state.Now().Seq && !everyone {
			break
		}
		r.review(node)
	}
	for _, event := range commit.Events {
		if node := r.state.Node(r.words.NodeOf(event)); node != nil {
			r.review(node)
		}
	}
}

func (r *Recorder) review(node *aggregate.Node) {
	l, ended, now := r.lanes.byID[node.ID], node.Phase == aggregate.Terminated, r.axis.now()
	if l == nil && ended || l != nil && (l.End != 0 || l.reviewed == r.last.Seq) {
		return
	}
	if l == nil {
		l = &lane{Lane: Lane{ID: node.ID}}
		r.lanes.byID[node.ID] = l
	}
	l.reviewed = r.last.Seq
	l.Name, l.Type, l.IP, l.granted = node.Name(), node.Type, node.IP(), !money.BilledFrom(node).IsZero()
	if node.Alive {
		r.count(l, node.Life.Total, node.InUse, payersOf(r.state, node))
		r.leading[node.Type] = leadingOf(node.Life.Total)
		l.noteHolders(node, now)
	} else {
		r.count(l, nil, nil, payersOf(r.state, node))
	}
	switch {
	case node.MergedInto != 0 || (ended && !l.granted):
		r.lanes.remove(l)
	case ended:
		l.End, l.Removal = now, node.Removal.Reason
	default:
		r.lanes.enter(l, lookOf(r.state, node, r.words.Reason(node)), now)
	}
}

// A Frame has the ends of a picture, where they lie in a time without records.
type Frame struct {
	// Start and End are zero for the times of the first and the latest commit.
	Start, End Time
	// Next is the commit after the latest, if there is one.
	Next events.Header
	// Unread, if set, is why nothing is known after the latest commit.
	Unread string
}

// Picture returns a copy of what has been recorded.
func (r *Recorder) Picture(frame Frame) Picture {
	now := r.axis.now()
	p := Picture{
		Start: max(r.start, frame.Start), End: max(now, frame.End),
		Series: r.chart.copies(r.start), Marks: r.marks.copies(),
		Looks: append([]Look{}, r.lanes.looks...), Lanes: r.lanes.copies(now), Grain: r.lanes.grain,
		Blinds: append([]Blind{}, r.blinds...), Waited: r.waits.waited, Unseen: r.unseen,
		Dropped: Dropped{Lanes: r.lanes.dropped, Blinds: r.droppedBlinds},
	}
	p.Clocks, p.Repeats = r.axis.clocks(p.End), r.axis.repeats(p.End+1)
	p.Waits, p.Dropped.Waits = r.waits.list(r.state, p.End, r.limit.Waits)
	// The end is a moment of the picture too.
	tail := r.divide(Period{now, p.End + 1}, frame.Next)
	if frame.Unread != "" {
		tail = []Blind{{Period{now + 1, p.End + 1}, frame.Unread}}
	}
	for _, part := range tail {
		if part.Why != "" {
			p.Blinds, p.Unseen = withBlind(p.Blinds, part), p.Unseen+min(part.To, p.End)-part.From
		}
	}
	if p.Start > r.start {
		// The first commit was only in force at the start.
		p.Marks = slices.DeleteFunc(p.Marks, func(m Mark) bool { return m.At < p.Start && m.Last <= m.Seq })
		p.Waits = slices.DeleteFunc(p.Waits, func(w Wait) bool { return w.To <= p.Start })
		for _, blind := range p.Blinds {
			p.Unseen -= max(0, min(blind.To, p.Start)-blind.From)
		}
	}
	return p
}
