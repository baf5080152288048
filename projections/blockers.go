package projections

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Blocker is a holder that has what waiting work needs: resources, or a node's place under a limit.
type Blocker struct {
	events.Holder
	Node       string        `json:"node"`
	Submission string        `json:"submission_id,omitempty"`
	Metadata   events.Labels `json:"metadata,omitempty"`
	// Text is all that in words.
	Text string `json:"text"`
}

func (v view) describeBlockers(found []work.Blocker) []Blocker {
	const most = 50
	blockers := make([]Blocker, min(len(found), most))
	for i := range blockers {
		holder, node := found[i].Holder, found[i].Node.Name()
		blockers[i] = Blocker{Holder: holder, Node: node, Text: work.Describe(v.State, holder, v.at)}
		if job := v.Job(holder.Job); work.App(holder) == "" {
			blockers[i].Submission, blockers[i].Metadata = job.Submission, job.Metadata
		}
		if reserved := work.Reserved(holder); len(reserved) > 0 {
			node = fmt.Sprintf("%s on %s", reserved, node)
		}
		blockers[i].Text = node + ": " + blockers[i].Text
	}
	return blockers
}

func writeBlockers(page *words.Page, blockers []Blocker) {
	const most = 5
	var lines []string
	for _, blocker := range blockers[:min(len(blockers), most)] {
		lines = append(lines, blocker.Text)
	}
	if len(blockers) > most {
		lines = append(lines, "and more; --json lists up to 50")
	}
	page.Field("held by", lines...)
}

// wayThroughLimit says how work that waits at a limit can get to run. It names what is in the way before it advises a
// higher limit.
func (v view) wayThroughLimit(waiting *aggregate.Waiting, blockers []work.Blocker) string {
	size := work.SizeOf(v.State, waiting)
	raise := advice.Limits(size) + ": " + advice.HigherLimits(v.Policy(), size)
	ends := func(b work.Blocker) bool { return work.App(b.Holder) == "" && !work.Leftover(b.Holder) }
	switch {
	case size.Until != "":
		return "it cannot run until " + size.Until + "; " + raise
	case size.Never:
		return "it can never run under these limits; " + raise
	case len(blockers) > 0 && blockers[0].Decisive:
		cure := "`tidelog why` says how to end it"
		if command := advice.End(blockers[0].Holder); command != "" {
			cure = advice.Unless(v.State, blockers[0].Job) + "run `" + command + "`"
		}
		return "what an ended job left behind is in its way; " + cure
	case slices.ContainsFunc(blockers, ends):
		return "it runs when enough of that work has ended. Or else " + raise
	case len(blockers) > 0:
		return "none of that ends by itself; " + raise
	}
	return words.Join("; ", v.idlePlaces(waiting), raise)
}

// idlePlaces says what keeps the nodes that fill the limit without running anything, or gives "".
func (v view) idlePlaces(waiting *aggregate.Waiting) string {
	for _, node := range v.Nodes() {
		reasons := node.Verdict.Reasons
		switch {
		case reasons.Has(events.KeepWork|events.KeepHead) || !work.HoldsPlace(waiting, node):
		case reasons.Has(events.KeepPinned):
			return "a pin keeps an idle node in its place, and " + advice.Command("unpin", node) + " frees that"
		case reasons.Has(events.KeepClosed) && node.Resize.Error != "":
			return node.Name() + " has its place, and cannot be reopened"
		case reasons.Has(events.KeepRequestedResources) && waiting.Demand.Kind != events.DemandRequest:
			return "request_resources keeps idle nodes in its place, and `" + advice.ClearRequest + "` frees those"
		}
	}
	return ""
}
