package projections

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Closing says since when a node takes no new work, and as what it is to go.
type Closing struct {
	Reason events.RemovalReason `json:"reason"`
	Since  time.Time            `json:"since"`
}

// Interruption is the announced end of a node. Deadline is zero if it was not given.
type Interruption struct {
	Notice   events.Notice `json:"notice"`
	Since    time.Time     `json:"since"`
	Deadline time.Time     `json:"deadline,omitzero"`
}

// CannotClose says why a node cannot be closed to new work, or gives "" if nothing is known against it.
func CannotClose(state *aggregate.State, node *aggregate.Node) string {
	if node.Alive && node.Life.Total.Get(events.CPU) == 0 {
		return "it has no CPUs to take away"
	}
	return advice.CannotResize(state)
}

func (v view) addCostFacts(report *Node, node *aggregate.Node) {
	if closing := node.Closing; closing != nil {
		report.Closed = &Closing{Reason: closing.Reason, Since: closing.Since.Wall()}
	}
	if notice := node.Interruption; notice != nil {
		report.Interruption = &Interruption{Notice: notice.Notice, Since: notice.At.Wall()}
		if notice.DeadlineMS != 0 {
			report.Interruption.Deadline = time.UnixMilli(notice.DeadlineMS)
		}
	}
	t := v.typeOf(node)
	if !t.Priced() || node.Phase == aggregate.Terminated {
		return
	}
	report.PricePerHour, report.PriceSource = &t.PricePerHour, priceSource(t)
	if t.PriceSource != "" {
		report.Price = fmt.Sprintf("%s an hour, the %s price that was looked up",
			words.Price(t.PricePerHour.Float()), words.Join(" ", t.InstanceType, advice.Market(t.PriceSource)))
	}
	if t.HostsPerWorker() > 1 {
		whole := v.Written().During(v.Cluster().Schedules)
		report.Price = fmt.Sprintf("%s an hour, as one of the %d hosts of a slice whose price_per_hour is %s",
			words.Price(t.PricePerHour.Float()), t.Hosts, whole.Type(t.Name).PricePerHour)
	}
}

const writtenPrice = "written"

func priceSource(t *events.NodeType) string {
	if t.PriceSource == "" {
		return writtenPrice
	}
	return string(t.PriceSource)
}

// closedAs completes "it is closed to new work, ...".
func closedAs(reason events.RemovalReason) string {
	if reason == events.RemovedConsolidated {
		return "as it is under-used and other nodes have room"
	}
	return fmt.Sprintf("so that it can go (%s)", reason)
}

// describeDoor gives "" for a node that is open and is meant to be.
func (v view) describeDoor(node *aggregate.Node) string {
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

func (v view) describePlanned() (detail, next string) {
	waits := func(w *aggregate.Waiting) bool { return w.Demand.Kind == events.DemandTasks }
	if !slices.ContainsFunc(v.Demands(), waits) {
		return "the work on interrupted nodes is planned for it", "it stays while that work runs there"
	}
	return "waiting tasks or actors are planned for it", "it stays while they wait; `tidelog why --pending` lists them"
}

func (v view) describeHeadroom(node *aggregate.Node) (detail, next string) {
	var shapes []string
	copies := 0
	for _, each := range v.Policy().Headroom {
		if node.Joined.IsZero() || node.Life.Total.Covers(each.Resources) {
			shapes, copies = append(shapes, fmt.Sprintf("%d x %s", each.Count, each.Resources)), copies+each.Count
		}
	}
	// The log does not say how many copies are planned for which node.
	detail = "it has some of the room that headroom keeps free"
	if copies == 1 && !node.Joined.IsZero() {
		detail = "headroom keeps room free"
	}
	detail = words.Join(" for ", detail, words.Some(shapes, 3))
	return detail + advice.BySchedule(v.State, "headroom"), v.lower("headroom", "headroom")
}

// lower says how to release a node that a setting keeps.
func (v view) lower(key, name string) string {
	if advice.SetBy(v.State, key) != nil {
		return "it stays until that schedule ends; lower " + name + " there to release it"
	}
	return "lower " + name + " to release it"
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

// describeExpiries tells of the warnings that concern what keeps a node.
func (v view) describeExpiries(node *aggregate.Node) (details []string) {
	for i, expiry := range v.Expiries() {
		left := func(h events.Holder) bool { return h.Leftover() && h.Job == expiry.Job }
		requested := expiry.Job == "" && node.Verdict.Reasons.Has(events.KeepRequestedResources)
		if requested || slices.ContainsFunc(work.On(node), left) {
			details = append(details, advice.Expiry(v.State, &v.Expiries()[i]))
		}
	}
	return details
}

// describeCap words a verdict on a type that a cap holds back.
func (v view) describeCap(verdict events.TypeVerdict, caps []work.Cap) string {
	t := v.Policy().Type(verdict.Type)
	if verdict.Reason == events.TypeMaxCost && work.NeedsPrice(v.Policy(), t) {
		return "it fits, but max_cost_per_hour is set and its price is not known"
	}
	at := slices.IndexFunc(caps, func(c work.Cap) bool { return c.Binds(verdict) })
	if at < 0 || t == nil {
		return verdict.Detail
	}
	binding := caps[at]
	binding.Needed = binding.Takes(v.State, t, max(1, t.Hosts))
	return "it fits, but " + advice.Cap(binding)
}

// describeShare words a part of what a launch is for.
func describeShare(share events.Share) string {
	kind, shape, _ := strings.Cut(string(share.Demand), " ")
	switch {
	case kind == string(events.DemandHeadroom):
		return fmt.Sprintf("headroom of %d x %s", share.Count, shape)
	case kind == string(events.DemandDisplaced):
		return fmt.Sprintf("%d x %s from interrupted nodes", share.Count, shape)
	case strings.HasPrefix(string(share.Demand), "placement group"):
		return fmt.Sprintf("%s of %s", words.Count(share.Count, "bundle"), share.Demand)
	}
	return fmt.Sprintf("%d x %s", share.Count, share.Demand)
}
