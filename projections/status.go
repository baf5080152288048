package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Status is the whole cluster at one moment.
type Status struct {
	Cluster  string `json:"cluster"`
	Provider string `json:"provider"`
	// RayVersion is the head's, if it is known.
	RayVersion events.RayVersion `json:"ray_version,omitempty"`
	At         time.Time         `json:"at"`
	Seq        events.Seq        `json:"seq"`
	Nodes      []Node            `json:"nodes"`
	Demands    []Demand          `json:"demands"`
	Stopped    Stopped           `json:"stopped,omitzero"`
	// Schedules are those in force.
	Schedules []events.Schedule `json:"schedules,omitempty"`
	Unknown
	// Findings are the open ones. Each is also among the Problems or, if it is advisory, the Notes.
	Findings []Finding `json:"findings"`
	// Problems need a person. Notes are worth knowing.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// Status explains every node and every waiting demand.
func (h *History) Status(ctx context.Context, when When) (Status, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return Status{}, err
	}
	// The status is shown even if the history behind it is damaged.
	open, err := h.openFindings(ctx, v)
	if err == nil {
		v.prices, err = h.pricesFor(ctx, v, v.Nodes())
	}
	if err == nil {
		return v.status(open), nil
	}
	if errors.Is(err, events.ErrDamaged) {
		v.damage = cmp.Or(v.damage, err)
	}
	return v.status(v.openFindings(newBook())), ctx.Err()
}

// StatusOf explains a state, such as one that [replay.Scan] visits. It lacks the findings that only history shows.
func StatusOf(state *aggregate.State) Status {
	v := viewOf(state)
	return v.status(v.openFindings(newBook()))
}

func (v view) status(open []Finding) Status {
	pending := v.pending()
	status := Status{
		Cluster: v.Policy().Cluster, Provider: v.Policy().Provider, At: v.at, Seq: v.Now().Seq, Unknown: v.unknown(),
		RayVersion: v.Cluster().RayVersion, Schedules: advice.InForce(v.Policy(), v.Cluster().Schedules),
		Nodes: make([]Node, len(v.Nodes())), Demands: pending.Demands, Problems: []string{}, Notes: []string{},
	}
	for i, node := range v.Nodes() {
		status.Nodes[i] = v.explain(node)
	}
	if v.damage != nil {
		status.problem("%v: restore the file, or run `tidelog stop` and `tidelog repair`", v.damage)
	}
	v.reviewCluster(&status)
	status.addFindings(open)
	v.reviewLaunches(&status)
	v.reviewNodes(&status)
	v.reviewOutdated(&status)
	v.reviewMinimums(&status)
	v.reviewStopped(&status)
	if pending.LowerBound {
		status.note("%s", lowerBoundNote)
	}
	return status
}

func (s Status) String() string {
	const mostProblems = 20
	var page words.Page
	s.writeUnknown(&page)
	page.Line("%s (%s) at %s, @%d: %s", s.Cluster, s.Provider, words.Clock(s.At), s.Seq, s.tally())
	page.Field("PROBLEM", s.Problems[:min(len(s.Problems), mostProblems)]...)
	if more := len(s.Problems) - mostProblems; more > 0 {
		page.Field("", fmt.Sprintf("and %d more; --json lists them all", more))
	}
	page.Field("note", s.Notes...)
	if len(s.Nodes) > 0 {
		rows := [][]string{{"NODE", "TYPE", "IP", "STATE", "REASON", "FOR", "DETAIL"}}
		for _, node := range s.Nodes {
			lasted := words.Span(node.lasted)
			rows = append(rows, []string{node.Node, node.Type, node.IP, node.State, node.Reason, lasted, node.glance()})
		}
		page.Line("")
		page.Table("", rows)
	}
	if len(s.Demands) > 0 {
		rows := [][]string{{"DEMAND", "REASON", "FOR"}}
		for _, demand := range s.Demands {
			rows = append(rows, []string{demand.label, string(demand.Reason), words.Span(demand.waited)})
		}
		page.Line("")
		page.Table("", rows)
	}
	return page.String()
}

func (s Status) tally() string {
	counts := map[string]int{}
	for _, node := range s.Nodes {
		counts[node.Reason]++
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	if len(parts) == 0 {
		return "no nodes"
	}
	return fmt.Sprintf("%s (%s)", words.Count(len(s.Nodes), "node"), strings.Join(parts, ", "))
}

// glance is the one thing worth seeing about a node in a table.
func (n Node) glance() string {
	const longest = 90
	lines := slices.Concat(n.HeldBy, n.Details)
	if len(lines) == 0 || n.Reason == "head" {
		return ""
	}
	switch {
	case n.Reason == events.KeepInterrupted.String() && len(n.Details) > 0:
		lines = n.Details
	case n.Closed != nil && len(n.HeldBy) > 0:
		lines[0] = "closed; " + lines[0]
	}
	if text := []rune(lines[0]); len(text) > longest {
		return string(text[:longest]) + "…"
	}
	return lines[0]
}
