package web

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/projections"
)

// why is the part of an explanation that the page shows. It has no place for an updater's output,
// which may hold secrets.
type why struct {
	At      int64    `json:"at"`
	Summary string   `json:"summary"`
	HeldBy  []string `json:"held_by,omitempty"`
	Details []string `json:"details,omitempty"`
	Also    []string `json:"also,omitempty"`
	Next    string   `json:"next,omitempty"`
	Trail   []string `json:"trail,omitempty"`
}

func whyOf(node projections.Node, at int64) why {
	return why{
		At: at, Summary: node.Summary, HeldBy: node.HeldBy, Details: node.Details,
		Also: node.Also, Next: node.Next, Trail: node.Trail,
	}
}

// waiting has the largest demands, and counts the others.
type waiting struct {
	At         int64                `json:"at"`
	Demands    []projections.Demand `json:"demands"`
	More       int                  `json:"more"`
	LowerBound bool                 `json:"lower_bound"`
}

func waitingOf(pending projections.Pending) waiting {
	const most = 20
	slices.SortStableFunc(pending.Demands, func(a, b projections.Demand) int { return cmp.Compare(b.Count, a.Count) })
	shown := min(most, len(pending.Demands))
	return waiting{
		At: pending.At.UnixMilli(), Demands: slices.Clone(pending.Demands[:shown]),
		More: len(pending.Demands) - shown, LowerBound: pending.LowerBound,
	}
}

// offenders is the top of an audit.
type offenders struct {
	Total projections.Spend `json:"total"`
	Waste []offender        `json:"waste"`
	More  int               `json:"more"`
}

type offender struct {
	projections.Waste
	Count int `json:"count"`
}

func offendersOf(audit projections.Audit) offenders {
	const mostWaste, mostNodes = 10, 3
	top := offenders{Total: audit.Total, Waste: []offender{}, More: max(0, len(audit.Waste)-mostWaste)}
	for _, waste := range audit.Waste[:len(audit.Waste)-top.More] {
		count := len(waste.Nodes)
		waste.Nodes = waste.Nodes[:min(count, mostNodes)]
		top.Waste = append(top.Waste, offender{Waste: waste, Count: count})
	}
	return top
}
