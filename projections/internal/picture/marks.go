package picture

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

type markKind string

const (
	launchMark  markKind = "launch"
	failureMark markKind = "failure"
	changeMark  markKind = "change"
	jumpMark    markKind = "jump"
)

// A Mark is an event that is flagged under the chart.
type Mark struct {
	At   Time          `json:"at"`
	Seq  events.Seq    `json:"seq"`
	Kind markKind      `json:"kind"`
	Text string        `json:"text"`
	Node events.NodeID `json:"node,omitempty"`
	// More counts the events of the same kind that followed it closely, up to the commit Last.
	More int        `json:"more,omitempty"`
	Last events.Seq `json:"last,omitempty"`
}

// kindOf gives "" for an event that gets no mark. The state is that just before the event.
func kindOf(state *aggregate.State, event events.Event) markKind {
	failed := false
	switch e := event.(type) {
	case *events.Launch:
		return launchMark
	case *events.ConfigChanged, *events.Paused, *events.Resumed, *events.Pinned, *events.Unpinned,
		*events.RemovalRequested, *events.RemovalCancelled, *events.SchedulesTurned,
		*events.DaemonStarted, *events.DaemonStopped, *events.Gap, *events.RivalChanged:
		return changeMark
	case *events.LaunchFailed, *events.AbandonLaunch, *events.TerminateFailed, *events.ViewFailed,
		*events.ConfigRejected, *events.Repaired, *events.NotRun, *events.FitExpired, *events.Interrupted:
		failed = true
	case *events.Swept:
		failed = e.Problem != events.Problem{}
	case *events.ExpiryWarning:
		if !e.Withdrawn {
			return changeMark
		}
	case *events.Expired:
		if e.Error == "" {
			return changeMark
		}
		failed = true
	case *events.Resized:
		node := state.Node(e.Node)
		failed = e.Error != "" && node != nil && node.Resize.Error == ""
	case *events.Forewarned:
		failed = e.Error != ""
	case *events.PricesSeen:
		failed = e.Problem != events.Problem{} && state.Cluster().PriceProblem == events.Problem{}
	case *events.Nudged:
		failed = e.Error != ""
	case *events.RayIdentified:
		failed = e.Doubt != ""
	case *events.RayClusterChanged:
		failed = state.Cluster().RayID != ""
	case *events.UpdaterExited:
		failed = e.Error != "" && !e.Interrupted
	case *events.Terminate:
		failed = e.Reason == events.RemovedStartTimeout
	case *events.InstanceSeen:
		failed = e.Instance.Preempted || e.Instance.State == events.InstanceFailed
	case *events.RayLost:
		node := state.Node(e.Node)
		failed = node != nil && !node.Phase.Leaving() && node.Vacating == nil
	}
	if failed {
		return failureMark
	}
	return ""
}

// marks holds the marks within a budget, by joining those of a kind that lie within grain of each other.
type marks struct {
	list   []*Mark
	latest map[markKind]*Mark
	grain  Time
}

func (ms *marks) copies() []Mark {
	copies := make([]Mark, len(ms.list))
	for i, each := range ms.list {
		copies[i] = *each
	}
	return copies
}

func (ms *marks) note(state *aggregate.State, event events.Event, at Mark, wording Words, most int) {
	const longest = 600
	kind := kindOf(state, event)
	if kind == "" {
		return
	}
	text, _ := wording.Narrate(state, event)
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	ms.add(&Mark{At: at.At, Seq: at.Seq, Kind: kind, Text: text, Node: wording.NodeOf(event)})
	ms.trim(most)
}

func (ms *marks) noteJump(jump time.Duration, at Mark, most int) {
	if jump.Abs() < time.Second {
		return
	}
	way := "forward"
	if jump < 0 {
		way = "back"
	}
	at.Kind, at.Text = jumpMark, "the head's clock jumped "+way+" by "+words.Span(jump.Abs())
	ms.add(&at)
	ms.trim(most)
}

func (ms *marks) trim(most int) {
	for len(ms.list) > max(most, len(ms.latest)) {
		earlier := ms.list
		*ms = marks{latest: map[markKind]*Mark{}, grain: max(Second, 2*ms.grain)}
		for _, each := range earlier {
			ms.add(each)
		}
	}
}

func (ms *marks) add(next *Mark) {
	last := ms.latest[next.Kind]
	if last != nil && (next.At-last.At < ms.grain || (next.At == last.At && next.Text == last.Text)) {
		last.More, last.Last = last.More+1+next.More, max(next.Seq, next.Last)
		return
	}
	ms.list, ms.latest[next.Kind] = append(ms.list, next), next
}
