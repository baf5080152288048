package projections

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
	"github.com/tidelog/tidelog/replay"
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
	// InUse is the part of Total that is reserved.
	InUse events.Resources `json:"in_use"`
	Total events.Resources `json:"total"`
	// Held has, once it is gone, the jobs and applications that it ran.
	Held []string `json:"held,omitempty"`
	// LaunchedFor is the demand that it was planned to hold.
	LaunchedFor []events.Share `json:"launched_for,omitempty"`
	// Spend is its time on the bill, each hour at the price that was in force.
	Spend
	Unknown
	// PricePerHour is that of one host of its type now. PriceSource is "written", "on_demand" or "spot".
	PricePerHour *events.Amount `json:"price_per_hour,omitempty"`
	PriceSource  string         `json:"price_source,omitempty"`
	Closed       *Closing       `json:"closed,omitempty"`
	Interruption *Interruption  `json:"interruption,omitempty"`
	// Due is its next deadline.
	Due time.Time `json:"due,omitzero"`
	// Step is the updater's current or failed step, and Output the last lines that it printed.
	Step   string   `json:"step,omitempty"`
	Output []string `json:"output,omitempty"`
	// Evidence lists the commits that prove all this.
	Evidence []events.Seq `json:"evidence"`

	// The explanation in words: the answer, what holds the node and is in use, the particulars, what releases it,
	// and the evidence.
	Summary string   `json:"summary"`
	HeldBy  []string `json:"held_by,omitempty"`
	Use     string   `json:"use,omitempty"`
	Price   string   `json:"price,omitempty"`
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
	// The node is explained even if the history is damaged, and only its prices are then missing.
	v.prices, _ = h.pricesFor(ctx, v, []*aggregate.Node{node})
	spend, held := v.spendOn(node), []string(nil)
	if mayHaveGone(node) {
		spend, held, _ = h.settle(ctx, v, node)
	}
	h.recallStandIn(ctx, node)
	if err := ctx.Err(); err != nil {
		return Node{}, err
	}
	report := v.answer(node, spend, held)
	stuck := node.Update.Error != "" || (node.Update.Step != "" && node.Update.Exited.IsZero() && !node.Alive)
	// Output is not in the log, so it can only be shown for the node's latest updater.
	if stuck && h.options.Output != nil && (when == When{} || node.Phase == aggregate.Terminated) {
		report.Output = lastLines(h.options.Output(node.ID))
	}
	return report, nil
}

func mayHaveGone(node *aggregate.Node) bool {
	return node.Phase == aggregate.Terminated || !node.Missing.IsZero()
}

// answer is all that `why` says of a node, but for its updater's output.
func (v view) answer(node *aggregate.Node, spend Spend, held []string) Node {
	report := v.explainAt(node, spend)
	if node.Phase == aggregate.Terminated {
		report.Held = held
	} else {
		report.Unknown = v.unknown()
	}
	return report
}

// recallStandIn finds out which unavailable type a node was launched in place of. A checkpoint of format 1 does not
// keep that, so it is read from the launch.
func (h *History) recallStandIn(ctx context.Context, node *aggregate.Node) {
	header, err := replay.HeaderAt(ctx, h.options.Source, node.Created.Seq)
	if err != nil || header.PolicyVersion != 1 || node.Instead != nil || len(node.Purpose) == 0 {
		return
	}
	then, err := replay.StateAt(ctx, h.options.Source, node.Created.Seq)
	if err == nil && then.Node(node.ID) != nil {
		node.Instead = then.Node(node.ID).Instead
	}
}

// Explain explains a node of a state, such as one that [replay.Scan] visits.
func Explain(state *aggregate.State, node *aggregate.Node) Node {
	return viewOf(state).explain(node)
}

// reasonOf returns the one code that says why a node is there, or why it goes.
func reasonOf(node *aggregate.Node) string {
	if node.Phase == aggregate.Terminated || (node.Phase.Leaving() && node.Verdict.Reasons == 0) {
		return string(node.Removal.Reason)
	}
	return node.Verdict.Reasons.String()
}

func (v view) explain(node *aggregate.Node) Node { return v.explainAt(node, v.spendOn(node)) }

func (v view) explainAt(node *aggregate.Node, spend Spend) Node {
	report := Node{
		Node: node.Name(), ID: node.ID, Type: node.Type, IP: node.IP(), RayID: node.Life.RayID,
		State: node.Phase.String(), Reason: reasonOf(node), Also: []string{}, Removal: node.Verdict.Wanted,
		Holders: []events.Holder{}, InUse: node.InUse, Total: node.Life.Total, LaunchedFor: node.Purpose, Spend: spend,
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
		report.Holders = append(report.Holders, work.On(node)...)
	}
	if since.IsZero() {
		since = node.Created
	}
	report.Since, report.lasted = since.Wall(), v.age(since)
	if node.Update.InFlight || node.Update.Error != "" || node.Update.Exited.IsZero() {
		report.Step = node.Update.Step
	}
	v.addEvidence(&report, node)
	v.addCostFacts(&report, node)
	for _, holder := range report.Holders {
		report.HeldBy = append(report.HeldBy, work.Describe(v.State, holder, v.at))
	}
	if node.Alive {
		report.Use = report.use()
	}
	report.Summary = v.summarise(report, node)
	report.Details, report.Next = v.particulars(node)
	return report
}

func (v view) addEvidence(report *Node, node *aggregate.Node) {
	type exhibit struct {
		seq  events.Seq
		what string
	}
	origin := "adopted"
	switch {
	case !node.Launch.IsZero():
		origin = "launched for " + v.describePurpose(node)
		if node.Replaces != 0 && len(node.Purpose) == 0 {
			origin = "launched to replace " + alias(node.Replaces)
		} else if node.Replaces != 0 {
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
	if node.Closing != nil {
		exhibits = append(exhibits, exhibit{node.Closing.Since.Seq, "closed"})
	}
	if node.Interruption != nil {
		exhibits = append(exhibits, exhibit{node.Interruption.At.Seq, "notice"})
	}
	if len(report.Holders) > 0 {
		what := "holders named"
		if work.OnlyLeftovers(report.Holders) {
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
	if about := words.Join(", ", report.Type, report.IP); about != "" {
		who += " (" + about + ")"
	}
	billed := words.Span(time.Duration(report.Hours * float64(time.Hour)))
	spent := "up " + billed
	if report.Cost != nil {
		spent = words.Money(*report.Cost) + " so far" + leftOut(report.Spend)
	}
	switch {
	case node.Phase == aggregate.Terminated && money.BilledFrom(node).IsZero():
		return fmt.Sprintf("%s was never granted: %s at %s", who, report.Reason, words.Clock(report.Since))
	case node.Phase == aggregate.Terminated:
		if report.Cost != nil {
			billed += " and " + words.Money(*report.Cost)
		}
		billed += leftOut(report.Spend)
		return fmt.Sprintf("%s was removed: %s at %s, after %s", who, report.Reason, words.Clock(report.Since), billed)
	case node.Phase.Leaving() && node.Verdict.Reasons == 0:
		return fmt.Sprintf("%s is being removed: %s, %s", who, report.Reason, spent)
	case money.BilledFrom(node).IsZero():
		spent = "not granted yet"
	}
	return fmt.Sprintf("%s is kept: %s for %s, %s", who, report.Reason, words.Span(report.lasted), spent)
}

// leftOut names the hours that a node's cost lacks. A node with no price at all shows no cost.
func leftOut(spend Spend) string {
	if spend.Cost == nil {
		spend.UnpricedHours = 0
	}
	if text := money.LeftOut(spend); text != "" {
		return " (" + text + ")"
	}
	return ""
}

// use says what is in use of all that a node has.
func (n Node) use() string {
	var parts []string
	for _, has := range n.Total {
		used := n.InUse.Get(has.Name)
		switch {
		case has.Name == events.Memory || has.Name == events.ObjectStoreMemory:
			if used > 0 {
				parts = append(parts, fmt.Sprintf("%s of %s %s",
					words.Bytes(int64(used.Float())), words.Bytes(int64(has.Amount.Float())), has.Name))
			}
		case !strings.HasPrefix(has.Name, "accelerator_type:"):
			parts = append(parts, fmt.Sprintf("%s of %s %s", used, has.Amount, has.Name))
		}
	}
	return strings.Join(parts, ", ")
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
	n.writeUnknown(&page)
	page.Line("%s", n.Summary)
	page.Field("held by", n.HeldBy...)
	page.Field("in use", n.Use)
	page.Field("price", n.Price)
	page.Field("it ran", words.Some(n.Held, 5))
	page.Field("because", n.Details...)
	page.Field("also", strings.Join(n.Also, ", "))
	page.Field("output", n.Output...)
	page.Field("next", n.Next)
	page.Field("log", strings.Join(n.Trail, " · "))
	return page.String()
}
