package projections

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Node explains one node at one moment.
type Node struct {
	// Node is the instance id, where there is one. ID tells apart the tenures of one instance.
	Node  string        `json:"node"`
	ID    events.NodeID `json:"id"`
	Type  string        `json:"type"`
	IP    string        `json:"ip,omitempty"`
	RayID string        `json:"ray_id,omitempty"`
	State string        `json:"state"`
	// Reason is why it is kept or, once it is leaving, why it is removed. Also has the other reasons that keep it.
	Reason string    `json:"reason"`
	Also   []string  `json:"also"`
	Since  time.Time `json:"since"`
	// Removal is the reason of a removal that waits, is under way or is done.
	Removal events.RemovalReason `json:"removal,omitempty"`
	Holders []events.Holder      `json:"holders"`
	InUse   events.Resources     `json:"in_use"`
	// LaunchedFor is the demand that it was planned to hold.
	LaunchedFor []events.Share `json:"launched_for,omitempty"`
	// Hours is how long it has been on the bill, and Cost what that comes to at its type's price, if one is set.
	Hours float64  `json:"hours"`
	Cost  *float64 `json:"cost,omitempty"`
	// Due is its next deadline.
	Due time.Time `json:"due,omitzero"`
	// Step is the updater's current or failed step, and Output the last lines that it printed.
	Step   string   `json:"step,omitempty"`
	Output []string `json:"output,omitempty"`
	// Evidence lists the commits that prove all this.
	Evidence []events.Seq `json:"evidence"`

	// The explanation in words: the answer, what holds the node, the particulars, what releases it, and the evidence.
	Summary string   `json:"summary"`
	HeldBy  []string `json:"held_by,omitempty"`
	Details []string `json:"details,omitempty"`
	Next    string   `json:"next,omitempty"`
	Trail   []string `json:"trail"`

	// lasted is how long the reason has held.
	lasted time.Duration
}

// Why explains a living or long-gone node. It takes the names that [Find] does, and the start of one.
func (h *History) Why(ctx context.Context, name string, when When) (Node, error) {
	v, node, err := h.find(ctx, name, when)
	if err != nil {
		return Node{}, err
	}
	report := v.explain(node)
	stuck := node.Update.Error != "" || (node.Update.Step != "" && node.Update.Exited.IsZero() && !node.Alive)
	// Output is not in the log, so it can only be shown for the node's latest updater.
	if stuck && h.options.Output != nil && (when == When{} || node.Phase == aggregate.Terminated) {
		report.Output = lastLines(h.options.Output(node.ID))
	}
	return report, nil
}

// Explain explains a node of a state, such as one that [replay.Scan] visits.
func Explain(state *aggregate.State, node *aggregate.Node) Node {
	return viewOf(state).explain(node)
}

// Reason returns the one code that says why a node is there, or why it goes.
func Reason(node *aggregate.Node) string {
	if node.Phase == aggregate.Terminated || (node.Phase.Leaving() && node.Verdict.Reasons == 0) {
		return string(node.Removal.Reason)
	}
	return node.Verdict.Reasons.String()
}

func (v view) explain(node *aggregate.Node) Node {
	report := Node{
		Node: node.Name(), ID: node.ID, Type: node.Type, IP: node.IP(), RayID: node.Life.RayID,
		State: node.Phase.String(), Reason: Reason(node), Also: []string{}, Removal: node.Verdict.Wanted,
		Holders: []events.Holder{}, InUse: node.InUse, LaunchedFor: node.Purpose,
	}
	since := node.ReasonSince
	if node.Phase.Leaving() {
		report.Removal = node.Removal.Reason
	}
	if node.Phase == aggregate.Terminated {
		since = node.Ended
	} else {
		if codes := node.Verdict.Reasons.Codes(); len(codes) > 1 {
			report.Also = codes[1:]
		}
		if node.Verdict.Due != 0 {
			report.Due = v.wallOf(node.Verdict.Due)
		}
		report.Holders = append(report.Holders, holdersOf(node)...)
	}
	if since.IsZero() {
		since = node.Created
	}
	report.Since, report.lasted = since.Wall(), v.age(since)
	if node.Update.InFlight || node.Update.Error != "" || node.Update.Exited.IsZero() {
		report.Step = node.Update.Step
	}
	v.addCost(&report, node)
	v.addEvidence(&report, node)
	for _, holder := range report.Holders {
		report.HeldBy = append(report.HeldBy, describeHolder(holder, v.at))
	}
	report.Summary = v.summarise(report, node)
	report.Details, report.Next = v.particulars(node)
	return report
}

// holdersOf leaves out what the last look-up found on a node that has since gone idle or been lost.
func holdersOf(node *aggregate.Node) []events.Holder {
	return slices.DeleteFunc(slices.Clone(node.Holders), func(h events.Holder) bool {
		return !node.Alive || (node.Activity == events.Idle && h.Kind != events.HolderDriver && !h.Owned)
	})
}

// billedFrom returns when a node began to cost money, or the zero moment.
func billedFrom(node *aggregate.Node) aggregate.Moment {
	if node.Launch.IsZero() {
		return node.Created
	}
	return node.Granted
}

func priceOf(state *aggregate.State, node *aggregate.Node) events.Amount {
	if nodeType := state.Policy().Type(node.Type); nodeType != nil {
		return nodeType.PricePerHour
	}
	return 0
}

func (v view) addCost(report *Node, node *aggregate.Node) {
	from := billedFrom(node)
	if from.IsZero() {
		return
	}
	report.Hours = v.age(from).Hours()
	if node.Phase == aggregate.Terminated {
		report.Hours = node.Ended.Since(from).Hours()
	}
	if nodeType := v.typeOf(node); nodeType.Priced() {
		report.Cost = new(report.Hours * nodeType.PricePerHour.Float())
	}
}

func (v view) addEvidence(report *Node, node *aggregate.Node) {
	type exhibit struct {
		seq  events.Seq
		what string
	}
	origin := "adopted"
	switch {
	case !node.Launch.IsZero():
		origin = "launched for " + describeShares(node.Purpose)
		if node.Replaces != 0 {
			origin += ", to replace " + alias(node.Replaces)
		}
	case node.Instance.ID == "":
		origin = "first seen"
	}
	exhibits := []exhibit{{node.Created.Seq, origin}, {node.Joined.Seq, "joined"}}
	if node.Update.Error != "" {
		exhibits = append(exhibits, exhibit{node.Update.Exited.Seq, "updater failed"})
	} else if report.Step != "" {
		exhibits = append(exhibits, exhibit{node.Update.StepBegan.Seq, "began " + report.Step})
	}
	if len(report.Holders) > 0 {
		what := "holders named"
		if heldByEndedJobs(report.Holders) {
			what = "job ended"
		}
		exhibits = append(exhibits, exhibit{node.HoldersSeq, what})
	}
	if !node.Phase.Leaving() {
		exhibits = append(exhibits, exhibit{node.Lost.Seq, "lost by Ray"}, exhibit{node.ReasonSince.Seq, report.Reason})
	} else if node.Removal.Began != node.Ended {
		exhibits = append(exhibits, exhibit{node.Removal.Began.Seq, "removal for " + string(node.Removal.Reason)})
	}
	exhibits = append(exhibits, exhibit{node.Ended.Seq, "ended"})
	slices.SortStableFunc(exhibits, func(a, b exhibit) int { return int(a.seq) - int(b.seq) })
	for _, each := range exhibits {
		if each.seq > 0 {
			report.Evidence = append(report.Evidence, each.seq)
			report.Trail = append(report.Trail, fmt.Sprintf("@%d %s", each.seq, each.what))
		}
	}
	report.Evidence = slices.Compact(report.Evidence)
}

func (v view) summarise(report Node, node *aggregate.Node) string {
	who := report.Node
	if about := joinParts(", ", report.Type, report.IP); about != "" {
		who += " (" + about + ")"
	}
	billed := words.Span(time.Duration(report.Hours * float64(time.Hour)))
	spent := "up " + billed
	if report.Cost != nil {
		spent = words.Money(*report.Cost) + " so far"
	}
	switch {
	case node.Phase == aggregate.Terminated && billedFrom(node).IsZero():
		return fmt.Sprintf("%s was never granted: %s at %s", who, report.Reason, words.Clock(report.Since))
	case node.Phase == aggregate.Terminated:
		if report.Cost != nil {
			billed += " and " + words.Money(*report.Cost)
		}
		return fmt.Sprintf("%s was removed: %s at %s, after %s", who, report.Reason, words.Clock(report.Since), billed)
	case node.Phase.Leaving() && node.Verdict.Reasons == 0:
		return fmt.Sprintf("%s is being removed: %s, %s", who, report.Reason, spent)
	case billedFrom(node).IsZero():
		spent = "not granted yet"
	}
	return fmt.Sprintf("%s is kept: %s for %s, %s", who, report.Reason, words.Span(report.lasted), spent)
}

func lastLines(output []byte) []string {
	const shown, longest = 8, 200
	lines := strings.FieldsFunc(string(output), func(c rune) bool { return c == '\n' || c == '\r' })
	lines = lines[max(0, len(lines)-shown):]
	for i, line := range lines {
		lines[i] = strings.ToValidUTF8(line[:min(len(line), longest)], "")
	}
	return lines
}

func (n Node) String() string {
	var page words.Page
	page.Line("%s", n.Summary)
	page.Field("held by", n.HeldBy...)
	page.Field("because", n.Details...)
	page.Field("also", strings.Join(n.Also, ", "))
	page.Field("output", n.Output...)
	page.Field("next", n.Next)
	page.Field("log", strings.Join(n.Trail, " · "))
	return page.String()
}
