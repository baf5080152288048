package web

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// A mark is an event that is flagged under the chart.
type mark struct {
	At   int64         `json:"at"`
	Kind string        `json:"kind"`
	Text string        `json:"text"`
	Node events.NodeID `json:"node,omitempty"`
	// More counts the events of the same kind that followed it closely.
	More int `json:"more,omitempty"`
}

// markKind returns launch, failure, change or "", given the state just before the event.
func markKind(state *aggregate.State, event events.Event) string {
	failed := false
	switch e := event.(type) {
	case *events.Launch:
		return "launch"
	case *events.ConfigChanged, *events.Paused, *events.Resumed, *events.Pinned, *events.Unpinned,
		*events.RemovalRequested, *events.RemovalCancelled, *events.SchedulesTurned,
		*events.DaemonStarted, *events.DaemonStopped, *events.Gap, *events.RivalChanged:
		return "change"
	case *events.LaunchFailed, *events.AbandonLaunch, *events.TerminateFailed, *events.ViewFailed,
		*events.ConfigRejected, *events.Repaired, *events.NotRun, *events.FitExpired, *events.Interrupted:
		failed = true
	case *events.Swept:
		failed = e.Problem != events.Problem{}
	case *events.ExpiryWarning:
		if !e.Withdrawn {
			return "change"
		}
	case *events.Expired:
		if e.Error == "" {
			return "change"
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
		return "failure"
	}
	return ""
}

// marks holds the marks within a budget, by joining those of a kind that lie within grain of each other.
type marks struct {
	list   []*mark
	latest map[string]*mark
	grain  int64
}

func (ms *marks) note(state *aggregate.State, event events.Event, now int64, most int) {
	const longest = 600
	kind := markKind(state, event)
	if kind == "" {
		return
	}
	text, _ := projections.Narrate(state, event)
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	ms.add(&mark{At: now, Kind: kind, Text: text, Node: projections.NodeOf(event)})
	for len(ms.list) > most {
		earlier := ms.list
		*ms = marks{latest: map[string]*mark{}, grain: max(1000, 2*ms.grain)}
		for _, each := range earlier {
			ms.add(each)
		}
	}
}

func (ms *marks) add(next *mark) {
	last := ms.latest[next.Kind]
	if last != nil && (next.At-last.At < ms.grain || (next.At == last.At && next.Text == last.Text)) {
		last.More += 1 + next.More
		return
	}
	ms.list, ms.latest[next.Kind] = append(ms.list, next), next
}
