package web

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/timetext"
)

// A budget bounds what is kept of a history, however long it is.
type budget struct {
	endedLanes, spells, points, marks int
}

var pageBudget = budget{endedLanes: 20_000, spells: 250_000, points: 3000, marks: 2000}

// A picture is all that the page draws. Times are Unix milliseconds.
type picture struct {
	Cluster  string     `json:"cluster"`
	Provider string     `json:"provider"`
	Live     bool       `json:"live"`
	Seq      events.Seq `json:"seq"`
	Start    int64      `json:"start"`
	End      int64      `json:"end"`
	Zones    []zone     `json:"zones"`
	Series   []*series  `json:"series"`
	Marks    []*mark    `json:"marks"`
	Looks    []look     `json:"looks"`
	Lanes    []*lane    `json:"lanes"`
	// Blind has the stretches in which nothing was logged.
	Blind   [][2]int64 `json:"blind"`
	Grain   int64      `json:"grain"`
	Dropped int        `json:"dropped"`
}

// A zone lets the page show the same clock times as the words of an explanation, wherever it is read.
type zone struct {
	From   int64  `json:"from"`
	Name   string `json:"name"`
	Offset int    `json:"offset"`
}

func zonesOf(start, end int64) (zones []zone) {
	const mostZones = 100
	for at := time.UnixMilli(start); !at.IsZero() && at.UnixMilli() <= end; _, at = at.ZoneBounds() {
		if len(zones) == mostZones {
			break
		}
		_, offset := at.Zone()
		// Beside a time with no date, a bare -05:00 would read as the end of a range.
		name := "UTC" + strings.TrimPrefix(timetext.Zone(at), "UTC")
		zones = append(zones, zone{From: at.UnixMilli(), Name: name, Offset: offset})
	}
	return zones
}

// A recorder makes a picture while commits are folded. It looks only at the nodes that a commit can have changed.
type recorder struct {
	limit    budget
	from     events.Seq
	position commands.Position
	state    *aggregate.State
	// now never goes back, though the wall clock may.
	start, now int64
	lanes      lanes
	chart      chart
	marks      marks
	blind      [][2]int64
}

func newRecorder(from events.Seq, limit budget) *recorder {
	return &recorder{
		limit: limit, from: from,
		lanes: lanes{byID: map[events.NodeID]*lane{}, indexOf: map[look]int64{}},
		marks: marks{latest: map[string]*mark{}},
	}
}

// advance reads on up to a commit. After an error the recorder is of no further use.
func (r *recorder) advance(ctx context.Context, source events.Source, to events.Seq) (err error) {
	options := replay.ScanOptions{From: r.from, To: to, Resume: r.position, Visit: r.visit}
	r.position, err = replay.Scan(ctx, source, options)
	return err
}

func (r *recorder) visit(state *aggregate.State, commit events.Commit) error {
	// Scan starts a new state at the first commit and after a hole, and any node may then have changed.
	everyone := state != r.state
	if everyone {
		r.restart(state)
	}
	r.tick(commit.WallMS)
	state.Begin(commit.Header)
	next := state.NextNodeID()
	for _, event := range commit.Events {
		r.marks.note(state, event, r.now, r.limit.marks)
		state.Apply(event)
		switch event.(type) {
		case *events.RayClusterChanged, *events.DaemonStarted, *events.NodeMerged:
			everyone = true
		}
	}
	r.reviewChanged(commit, next, everyone)
	r.chart.sample(state, r.now, r.limit.points)
	r.lanes.trim(r.limit, len(state.Nodes()), r.now-r.start)
	return nil
}

// restart closes the lanes of nodes that went in a hole.
func (r *recorder) restart(state *aggregate.State) {
	r.state = state
	for id, l := range r.lanes.byID {
		if l.End == 0 && state.Node(id) == nil {
			r.count(l, nil, nil)
			l.End = r.now
		}
	}
}

func (r *recorder) tick(wall int64) {
	// silence is well above the ten seconds within which a daemon that sees Ray logs something.
	const silence = 60_000
	if r.start == 0 {
		r.start = wall
	} else if wall-r.now > silence {
		r.blind = append(r.blind[max(0, len(r.blind)+1-r.limit.marks):], [2]int64{r.now, wall})
	}
	r.now = max(r.now, wall)
}

func (r *recorder) count(l *lane, total, inUse events.Resources) {
	r.chart.add(capacity, l.total, -1)
	r.chart.add(use, l.inUse, -1)
	l.total, l.inUse = total, inUse
	r.chart.add(capacity, total, 1)
	r.chart.add(use, inUse, 1)
}

// reviewChanged reviews the nodes that a commit named, ended, or added from the id next on.
func (r *recorder) reviewChanged(commit events.Commit, next events.NodeID, everyone bool) {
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
		if node := r.state.Node(projections.NodeOf(event)); node != nil {
			r.review(node)
		}
	}
}

func (r *recorder) review(node *aggregate.Node) {
	l, ended := r.lanes.byID[node.ID], node.Phase == aggregate.Terminated
	if l == nil && ended || l != nil && l.End != 0 {
		return
	}
	if l == nil {
		l = &lane{ID: node.ID}
		r.lanes.byID[node.ID] = l
	}
	l.Name, l.Type, l.IP = node.Name(), node.Type, node.IP()
	if node.Alive {
		r.count(l, node.Life.Total, node.InUse)
	} else {
		r.count(l, nil, nil)
	}
	switch {
	case node.MergedInto != 0:
		r.lanes.remove(l)
	case ended:
		l.End, l.Removal = r.now, node.Removal.Reason
	default:
		r.lanes.enter(l, lookOf(node), r.now)
	}
}

// picture shares the recorder's memory, so it holds until the next advance.
func (r *recorder) picture() picture {
	policy := r.position.State.Policy()
	return picture{
		Cluster: policy.Cluster, Provider: policy.Provider, Seq: r.position.Chain.Last.Seq, Start: r.start, End: r.now,
		Zones: zonesOf(r.start, r.now), Series: r.chart.series, Marks: r.marks.list, Blind: r.blind,
		Looks: r.lanes.looks, Lanes: r.lanes.sorted(), Grain: r.lanes.grain, Dropped: r.lanes.dropped,
	}
}
