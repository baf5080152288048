package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Spend is an amount of node time, and what it cost.
type Spend = money.Spend

// Waste is time that was probably paid for nothing.
type Waste = findings.Waste

// Usage is the time that nodes of one type were kept for one reason. The reason "removing" covers the
// time from the decision to remove a node to its end, and "unobserved" the time in which no daemon watched.
type Usage struct {
	Reason string `json:"reason"`
	Type   string `json:"type"`
	Spend
}

// Audit says where the node-hours and the money of a stretch of history went.
type Audit struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Trimmed says that the log has lost its beginning, so nothing before Since can be counted.
	Trimmed bool `json:"trimmed,omitempty"`
	Unknown
	// Usage adds up to Total, and so do Groups. Waste is a part of it. All but days are sorted, largest first.
	Total  Spend   `json:"total"`
	Usage  []Usage `json:"usage"`
	By     string  `json:"by,omitempty"`
	Groups []Group `json:"groups,omitzero"`
	Waste  []Waste `json:"waste"`
	// PriceSources has "written", "on_demand" or "spot" for each type with a price at the end of the range.
	PriceSources map[string]string `json:"price_sources,omitempty"`
	// Findings are those of [History.Diagnose].
	Findings []Finding `json:"findings"`
	// WaitingHours adds up the time that each task, actor and placement group waited.
	WaitingHours float64 `json:"waiting_hours"`
}

// Audit accounts for a range of history. Unless by is "", it also groups the total by "job", "app", "type", "day" or a
// key of the jobs' metadata.
func (h *History) Audit(ctx context.Context, r Range, by string) (Audit, error) {
	b, err := h.review(ctx, r)
	if err != nil {
		return Audit{}, err
	}
	audit := Audit{
		Since: b.since, Until: b.until, Trimmed: b.trimmed, Unknown: b.end.unknown(), By: by,
		WaitingHours: b.Ledger.Waited / float64(time.Hour.Milliseconds()),
		Findings:     findings.Find(b.end.State, b.Ledger, b.Notes),
	}
	audit.PriceSources = PriceSources(b.end.Policy())
	audit.Total, audit.Usage = usageOf(b.Ledger)
	audit.Waste = findings.Wastes(b.Ledger, b.Notes, audit.Findings)
	if by != "" {
		audit.Groups, err = groupsOf(b.Ledger, by, b.end.Policy())
	}
	return audit, err
}

// PriceSources says where the price of each type that has one is from: "written", "on_demand" or "spot".
func PriceSources(policy *events.Policy) map[string]string {
	sources := map[string]string{}
	for i := range policy.Types {
		if t := &policy.Types[i]; t.Priced() {
			sources[t.Name] = priceSource(t)
		}
	}
	return sources
}

// Cap is max_cost_per_hour, or one entry of max_resources, with what the workers take of it.
type Cap = work.Cap

// CapsOf returns the caps in force in a state.
func CapsOf(state *aggregate.State) []Cap { return work.CapsOf(state) }

func usageOf(ledger money.Ledger) (Spend, []Usage) {
	var total money.Sum
	sums := money.Sums[[2]string]{}
	for _, account := range ledger.Nodes {
		for spell, charge := range ledger.Charges(account) {
			total.Add(charge)
			sums.Add([2]string{spell.Standing.Reason, account.Type}, charge)
		}
	}
	rows := []Usage{}
	for key, sum := range sums {
		if spend := sum.Spend(); spend.Hours > 0 {
			rows = append(rows, Usage{Reason: key[0], Type: key[1], Spend: spend})
		}
	}
	slices.SortFunc(rows, func(a, b Usage) int {
		return cmp.Or(money.Dearest(a.Spend, b.Spend),
			strings.Compare(a.Reason, b.Reason), strings.Compare(a.Type, b.Type))
	})
	return total.Spend(), rows
}
