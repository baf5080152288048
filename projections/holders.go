package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// describeHolder words a holder as it stood at a time.
func describeHolder(holder events.Holder, at time.Time) string {
	some := func(noun string) string {
		if holder.Count > 1 {
			return words.Count(holder.Count, noun)
		}
		return noun
	}
	name := ""
	if holder.Name != "" {
		name = `"` + holder.Name + `"`
	}
	var text string
	switch holder.Kind {
	case events.HolderActor:
		text = joinParts(" ", some("actor"), holder.Class, name)
	case events.HolderTask:
		text = joinParts(" ", some("task"), holder.Name)
	case events.HolderPlacementGroup:
		text = joinParts(" ", "placement group", name)
	case events.HolderObjects:
		text = fmt.Sprintf("%s (%s)", words.Count(max(1, holder.Count), "object"), words.Bytes(holder.Bytes))
	default:
		text = joinParts(" ", string(holder.Kind), holder.Name)
	}
	if holder.Detached {
		text += " (detached)"
	}
	if holder.Owned {
		text = "its ownership of " + text
	}
	switch {
	case holder.Job == "":
		return text
	case holder.Kind == events.HolderObjects && !holder.Owned:
		// Ray does not say whose objects a node stores, so the job is a guess.
		text += ", probably"
	}
	text += " of job " + holder.Job
	switch {
	case holder.JobEnded && holder.JobEndedMS != 0:
		return fmt.Sprintf("%s, which ended %s ago", text, words.Span(at.Sub(time.UnixMilli(holder.JobEndedMS))))
	case holder.JobEnded:
		return text + ", which has ended"
	}
	return text + ", which is running"
}

// whatMustEnd completes "it goes 1m after ...".
func whatMustEnd(holders []events.Holder) string {
	if len(holders) != 1 || (holders[0].Count > 1 && holders[0].Kind == events.HolderActor) {
		return "its work ends"
	}
	switch holders[0].Kind {
	case events.HolderActor:
		return "the actor does"
	case events.HolderPlacementGroup:
		return "the group is removed"
	case events.HolderObjects:
		return "the last reference to its objects does"
	}
	return "its work ends"
}

func heldByEndedJobs(holders []events.Holder) bool {
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h events.Holder) bool { return !h.JobEnded })
}

func heldByObjects(holders []events.Holder) bool {
	isOther := func(h events.Holder) bool { return h.Kind != events.HolderObjects }
	return len(holders) > 0 && !slices.ContainsFunc(holders, isOther)
}
