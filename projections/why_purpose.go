package projections

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// describePurpose gives what a node was launched for. A replica's hosts came for what any of them is to hold.
func (v view) describePurpose(node *aggregate.Node) string {
	if len(node.Purpose) > 0 || node.Instance.Replica == "" {
		return describeShares(node.Purpose)
	}
	for _, host := range slices.Concat(v.Nodes(), v.Ended()) {
		if host.Instance.Replica == node.Instance.Replica && len(host.Purpose) > 0 {
			return fmt.Sprintf("%s, with its replica's host %s", describeShares(host.Purpose), host.Name())
		}
	}
	return describeShares(nil)
}

func describeShares(shares []events.Share) string {
	if len(shares) == 0 {
		return "min_workers"
	}
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = describeShare(share)
	}
	return strings.Join(parts, ", ")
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

func (v view) describePlanned() (detail, next string) {
	waits := func(w *aggregate.Waiting) bool { return w.Demand.Kind == events.DemandTasks }
	if !slices.ContainsFunc(v.Demands(), waits) {
		return "the work on interrupted nodes is planned for it", "it stays while that work runs there"
	}
	return "waiting tasks or actors are planned for it", "it stays while they wait; `tidelog why --pending` lists them"
}
