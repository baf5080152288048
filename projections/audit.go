package projections

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// The kinds of waste.
const (
	wasteEndedJob   = "held_by_ended_job"
	wasteObjects    = "held_by_objects"
	wasteRequest    = "held_by_request_resources"
	wasteNeverUsed  = "never_used"
	wasteThrash     = "thrash"
	wasteIdleResets = "idle_clock_resets"
)

// thrashWindow is how soon after a needless removal a launch of the same type counts as thrash.
const thrashWindow = 10 * time.Minute

// Spend is an amount of node time, and what it cost.
type Spend struct {
	Hours float64 `json:"hours"`
	// Cost covers the hours of the types that have a price. It is nil if none has.
	Cost *float64 `json:"cost,omitempty"`
}

func (s *Spend) add(each spell) {
	s.Hours += each.Length.Hours()
	if price := each.Standing.Price; price > 0 {
		s.Cost = new(s.money() + each.Length.Hours()*price.Float())
	}
}

func (s Spend) money() float64 { return *cmp.Or(s.Cost, new(0.0)) }

func bySpend(a, b Spend) int {
	return cmp.Or(cmp.Compare(b.money(), a.money()), cmp.Compare(b.Hours, a.Hours))
}

// Usage is the time that nodes of one type were kept for one reason. The reason "removing" covers the
// time from the decision to remove a node to its end.
type Usage struct {
	Reason string `json:"reason"`
	Type   string `json:"type"`
	Spend
}

// Waste is time that was probably paid for nothing. Each hour counts as at most one kind.
type Waste struct {
	// Kind is held_by_ended_job, held_by_objects, held_by_request_resources, idle_clock_resets, never_used or thrash.
	Kind string `json:"kind"`
	Type string `json:"type"`
	// Cause is what was to blame, and Cure what to do about it.
	Cause string   `json:"cause"`
	Cure  string   `json:"cure"`
	Nodes []string `json:"nodes"`
	Spend
}

// Audit says where the node-hours and the money of a stretch of history went.
type Audit struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Trimmed says that the log has lost its beginning, so nothing before Since can be counted.
	Trimmed bool `json:"trimmed,omitempty"`
	// Usage adds up to Total, and Waste is a part of it. Both are sorted, largest first.
	Total Spend   `json:"total"`
	Usage []Usage `json:"usage"`
	Waste []Waste `json:"waste"`
	// WaitingHours adds up the time that each task, actor and placement group waited.
	WaitingHours float64 `json:"waiting_hours"`
}

// Audit accounts for a range of history.
func (h *History) Audit(ctx context.Context, r Range) (Audit, error) {
	from, to, err := h.Resolve(ctx, r)
	if err != nil {
		return Audit{}, err
	}
	books, err := h.ledgerOf(ctx, from, to)
	if err != nil {
		return Audit{}, err
	}
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return Audit{}, err
	}
	audit := books.audit()
	audit.Trimmed = from == span.First.Seq && span.First.Base > 1
	for seq, wall := range map[*events.Seq]*time.Time{&from: &audit.Since, &to: &audit.Until} {
		header, err := replay.HeaderAt(ctx, h.options.Source, *seq)
		if err != nil {
			return Audit{}, err
		}
		*wall = header.Wall()
	}
	return audit, nil
}

func (l ledger) audit() Audit {
	audit := Audit{Usage: []Usage{}, Waste: []Waste{}, WaitingHours: l.Waited / float64(time.Hour.Milliseconds())}
	usage, waste := map[[2]string]int{}, map[[3]string]int{}
	ids := slices.Sorted(maps.Keys(l.Nodes))
	thrashed := l.thrashed(ids)
	for _, id := range ids {
		node := l.Nodes[id]
		// The order of spells depends on how the history was cut into chapters, and sums of floats on their order.
		slices.SortFunc(node.Spells, func(a, b spell) int {
			x, y := a.Standing, b.Standing
			return cmp.Or(
				cmp.Compare(x.Reason, y.Reason), cmp.Compare(x.Price, y.Price),
				cmp.Compare(x.Waste, y.Waste), cmp.Compare(x.Culprit, y.Culprit),
			)
		})
		for _, each := range node.Spells {
			audit.Total.add(each)
			blank := Usage{Reason: each.Standing.Reason, Type: node.Type}
			row(&audit.Usage, usage, [2]string{each.Standing.Reason, node.Type}, blank).add(each)
			if kind, cause := wasteOf(node, each.Standing, thrashed[id]); kind != "" {
				blank := Waste{Kind: kind, Type: node.Type, Cause: cause, Cure: cures[kind]}
				found := row(&audit.Waste, waste, [3]string{kind, node.Type, cause}, blank)
				found.add(each)
				if len(found.Nodes) == 0 || found.Nodes[len(found.Nodes)-1] != node.Name {
					found.Nodes = append(found.Nodes, node.Name)
				}
			}
		}
	}
	slices.SortStableFunc(audit.Usage, func(a, b Usage) int { return bySpend(a.Spend, b.Spend) })
	slices.SortStableFunc(audit.Waste, func(a, b Waste) int { return bySpend(a.Spend, b.Spend) })
	return audit
}

// row returns the row with a key, adding blank as that row if there is none.
func row[K comparable, T any](rows *[]T, index map[K]int, key K, blank T) *T {
	at, known := index[key]
	if !known {
		at, index[key], *rows = len(*rows), len(*rows), append(*rows, blank)
	}
	return &(*rows)[at]
}

var cures = map[string]string{
	wasteEndedJob:   "kill the actor or remove the group, or `tidelog remove NODE --force`",
	wasteObjects:    "drop the references, or keep such objects on a node that stays anyway",
	wasteRequest:    "clear it with ray.autoscaler.sdk.request_resources(bundles=[])",
	wasteIdleResets: "look for a periodic task or health check that touches every node",
	wasteNeverUsed:  "`tidelog why NODE` says what it was launched for and how it ended",
	wasteThrash:     "raise the idle timeout; `tidelog replay --set idle_timeout_minutes=N` estimates the effect",
}

func wasteOf(node *account, s standing, thrashed bool) (kind, cause string) {
	starting := s.Reason == events.KeepStarting.String()
	switch {
	case s.Waste == wasteIdleResets:
		return s.Waste, "Ray's idle clock kept restarting with nothing running"
	case s.Waste != "":
		return s.Waste, s.Culprit
	case node.Worker && !node.Worked && node.Launched && (!node.Ended.IsZero() || !starting):
		return wasteNeverUsed, joinParts(", and went as ", "never ran anything", string(node.Removal))
	case thrashed && starting:
		return wasteThrash, "booted again within 10m of a node of the type being removed as unneeded"
	}
	return "", ""
}

// thrashed pairs each launch with a needless removal of the same type shortly before it, if there is one.
func (l ledger) thrashed(ids []events.NodeID) map[events.NodeID]bool {
	removed := map[string][]*account{}
	for _, id := range ids {
		node := l.Nodes[id]
		if !node.Ended.IsZero() && (node.Removal == events.RemovedIdle || node.Removal == events.RemovedNotNeeded) {
			removed[node.Type] = append(removed[node.Type], node)
		}
	}
	for _, nodes := range removed {
		slices.SortStableFunc(nodes, func(a, b *account) int { return cmp.Compare(a.Ended.Seq, b.Ended.Seq) })
	}
	thrashed := map[events.NodeID]bool{}
	for _, id := range ids {
		node := l.Nodes[id]
		queue := removed[node.Type]
		for len(queue) > 0 && node.Began.Since(queue[0].Ended) > thrashWindow {
			queue = queue[1:]
		}
		if node.Launched && len(queue) > 0 && queue[0].Ended.Seq <= node.Began.Seq {
			thrashed[id], queue = true, queue[1:]
		}
		removed[node.Type] = queue
	}
	return thrashed
}
