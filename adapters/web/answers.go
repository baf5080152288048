package web

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/projections"
)

// why is the part of an explanation that the page shows. It has no place for an updater's output,
// which may hold secrets.
type why struct {
	At       int64    `json:"at"`
	NotKnown string   `json:"not_known,omitempty"`
	Summary  string   `json:"summary"`
	Use      string   `json:"use,omitempty"`
	Price    string   `json:"price,omitempty"`
	HeldBy   []string `json:"held_by,omitempty"`
	Details  []string `json:"details,omitempty"`
	Also     []string `json:"also,omitempty"`
	Next     string   `json:"next,omitempty"`
	Trail    []string `json:"trail,omitempty"`
}

func whyOf(node projections.Node, at int64) why {
	return why{
		At: at, NotKnown: node.NotKnown, Summary: node.Summary, Use: node.Use, HeldBy: node.HeldBy,
		Price: node.Price, Details: node.Details, Also: node.Also, Next: node.Next, Trail: node.Trail,
	}
}

// waiting has the largest demands, and counts the others.
type waiting struct {
	At         int64                `json:"at"`
	NotKnown   string               `json:"not_known,omitempty"`
	Demands    []projections.Demand `json:"demands"`
	More       int                  `json:"more"`
	LowerBound bool                 `json:"lower_bound"`
}

func waitingOf(pending projections.Pending) waiting {
	const most = 20
	slices.SortStableFunc(pending.Demands, func(a, b projections.Demand) int { return cmp.Compare(b.Count, a.Count) })
	shown := min(most, len(pending.Demands))
	return waiting{
		At: pending.At.UnixMilli(), NotKnown: pending.NotKnown, Demands: slices.Clone(pending.Demands[:shown]),
		More: len(pending.Demands) - shown, LowerBound: pending.LowerBound,
	}
}

// offenders is the total of an audit, and its first findings.
type offenders struct {
	Total    projections.Spend `json:"total"`
	Findings []offender        `json:"findings"`
	More     int               `json:"more"`
}

type offender struct {
	projections.Finding
	Count int `json:"count"`
}

func offendersOf(audit projections.Audit) offenders {
	const mostFindings, mostNodes = 10, 3
	top := offenders{Total: audit.Total, Findings: []offender{}, More: max(0, len(audit.Findings)-mostFindings)}
	for _, found := range audit.Findings[:len(audit.Findings)-top.More] {
		count := len(found.Nodes)
		found.Nodes = found.Nodes[:min(count, mostNodes)]
		top.Findings = append(top.Findings, offender{Finding: found, Count: count})
	}
	return top
}
