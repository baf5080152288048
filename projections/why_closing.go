package projections

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Closing says since when a node takes no new work, and for what reason it is to be removed.
type Closing struct {
	Reason events.RemovalReason `json:"reason"`
	Since  time.Time            `json:"since"`
}

// CannotClose says why a node cannot be closed to new work, or gives "" if nothing is known against it.
func CannotClose(state *aggregate.State, node *aggregate.Node) string {
	if node.Alive && node.Life.Total.Get(events.CPU) == 0 {
		return "it has no CPUs to take away"
	}
	return advice.CannotResize(state)
}

// closedAs completes "it is closed to new work, ...".
func closedAs(reason events.RemovalReason) string {
	if reason == events.RemovedConsolidated {
		return "as it is under-used and other nodes have room"
	}
	return fmt.Sprintf("so that it can go (%s)", reason)
}

// describeClosing gives "" for a node that is open and is meant to be.
func (v view) describeClosing(node *aggregate.Node) string {
	closing, failure := node.Closing, node.Resize.Error
	switch {
	case closing == nil && node.Door == events.DoorOpen:
		if why := CannotClose(v.State, node); why != "" && node.Dismissal != nil && node.Dismissal.Within > 0 {
			return "it cannot be closed, and may take new work until it is evicted: " + why
		}
		return ""
	case closing == nil && !v.Cluster().Stopped.IsZero():
		return "it was closed to new work; the daemon reopens nodes as it stops, and the log cannot show that it did"
	case closing == nil && failure != "":
		return fmt.Sprintf("it is closed to new work, and %s to reopen it failed: %s",
			words.Count(node.Resize.Tries, "call"), failure)
	case closing == nil:
		return "it was closed to new work, and is being reopened"
	case node.Door == events.DoorOpen && failure != "":
		return fmt.Sprintf("it is to be closed to new work, %s, but that fails: %s", closedAs(closing.Reason), failure)
	case node.Door == events.DoorOpen:
		return "it is being closed to new work, " + closedAs(closing.Reason)
	}
	text := fmt.Sprintf("it has been closed to new work for %s, %s",
		words.Span(v.age(closing.Since)), closedAs(closing.Reason))
	if failure != "" {
		text += "; the CPUs that have come free since cannot be taken away: " + failure
	}
	return text
}

// goesAfter says when a node in use goes, given the words for the end of that use.
func (v view) goesAfter(node *aggregate.Node, end string) string {
	switch dismissal := node.Dismissal; {
	case dismissal != nil && dismissal.Within > 0:
		return fmt.Sprintf("it goes as soon as %s, or else is evicted %s", end, v.evictionOf(node))
	case node.Closing != nil && node.Closing.Reason == events.RemovedConsolidated:
		rest := ""
		if due := node.Closing.Spare + v.idleTimeout(node); v.wallOf(due).After(v.at) {
			rest = ", at the earliest " + v.in(due)
		}
		return fmt.Sprintf("it goes once %s%s, unless waiting work reopens it", end, rest)
	}
	return fmt.Sprintf("it goes %s %s", v.howSoon(node), end)
}

// evictionOf says when the time that `remove --within` gave runs out.
func (v view) evictionOf(node *aggregate.Node) string {
	switch due := node.Verdict.Due; {
	case node.Verdict.Reasons.Has(events.KeepPaused):
		return "once the pause and its time are over"
	case due != 0 && node.Verdict.Wanted == events.RemovedOperator:
		return v.in(due)
	}
	return v.in(node.Dismissal.At.Time + node.Dismissal.Within)
}
