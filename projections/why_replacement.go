package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Interruption is the announced end of a node. Deadline is zero if it was not given.
type Interruption struct {
	Notice   events.Notice `json:"notice"`
	Since    time.Time     `json:"since"`
	Deadline time.Time     `json:"deadline,omitzero"`
}

func describeNotice(notice events.Notice, deadlineMS int64) string {
	text := map[events.Notice]string{
		events.NoticeSpot:       "the cloud takes this spot instance back",
		events.NoticeDisruption: "Kubernetes ends its pod",
		events.NoticeDrain:      "someone else has drained it in Ray",
	}[notice]
	if text == "" {
		text = "its end has been announced"
	}
	if deadlineMS == 0 {
		return text + ", with no deadline"
	}
	return text + ", with the deadline " + words.Clock(time.UnixMilli(deadlineMS))
}

func (v view) describeInterruption(node *aggregate.Node) (detail, next string) {
	notice := node.Interruption
	if notice == nil {
		return "its end has been announced", ""
	}
	detail = describeNotice(notice.Notice, notice.DeadlineMS)
	switch {
	case !node.Alive:
		return detail + "; Ray has stopped on it",
			v.dueOr(node, "unless the provider ends it first, tidelog does %s", "")
	case !v.Doomed(node):
		return detail + "; that end is overdue, so it counts towards the limits again",
			"no replacement is kept for its work any more; it is terminated once Ray has stopped on it"
	case node.Activity == events.Draining:
	case notice.Error != "":
		detail += "; Ray could not be told, and may still give it work: " + notice.Error
	case notice.Warnings == 0:
		detail += "; Ray is not told while that could end a driver or an owner early, or a pin or a pause holds"
	}
	next = "its work runs on, and is planned for on other nodes; it is terminated once Ray has stopped on it"
	if left := time.UnixMilli(notice.DeadlineMS).Sub(v.at); notice.DeadlineMS != 0 && left > 0 {
		next = "it has " + words.Span(left) + " left; " + next
	}
	return detail, next
}

func (v view) successorOf(node *aggregate.Node) *aggregate.Node {
	for _, other := range slices.Backward(v.Nodes()) {
		if other.Replaces == node.ID {
			return other
		}
	}
	return nil
}

func (v view) describeReplacement(node *aggregate.Node) (detail, next string) {
	if successor := v.successorOf(node); successor != nil {
		return fmt.Sprintf("it waits for %s of type %s, which is to take its place", successor.Name(), successor.Type),
			"it goes once that has joined, and it is idle"
	}
	old := alias(node.Replaces)
	if predecessor := v.Node(node.Replaces); predecessor != nil {
		old = predecessor.Name()
	}
	if !node.Joined.IsZero() {
		return "it takes the place of " + old + ", and stays while that one is closed",
			"it is judged afresh once that one has gone or is reopened"
	}
	return "it is to take the place of " + old, "that one can go once this has joined"
}

// describeReturn gives "" unless the node gives way to one of a preferred type.
func (v view) describeReturn(node *aggregate.Node) string {
	if v.Policy().ReturnToPreferred == nil || node.Successors == 0 {
		return ""
	}
	heir := "a node of a preferred type"
	if successor := v.successorOf(node); successor != nil {
		heir = fmt.Sprintf("%s, of the preferred type %s,", successor.Name(), successor.Type)
	}
	return heir + " has taken its place, by return_to_preferred_s"
}
