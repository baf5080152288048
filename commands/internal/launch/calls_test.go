package launch

import (
	"strings"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/events"
)

func TestPurposesAreBoundedAndCoverEveryNode(t *testing.T) {
	waiting := &aggregate.Waiting{Key: events.DemandKey(strings.Repeat("x", 250<<10))}
	l := &launcher{Input: Input{Queue: &demand.Queue{Works: []demand.Work{{Of: &demand.Demand{Waiting: waiting}}}}}}
	cohorts := make([]planner.Cohort, 1000)
	for i := range cohorts {
		cohorts[i].Nodes, cohorts[i].Loads = 1, []packing.Load{{Count: i + 1}}
	}
	purposes, left := l.purposes(cohorts, len(cohorts))
	nodes := 0
	for _, purpose := range purposes {
		nodes += purpose.Nodes
	}
	if size := len(purposes) * len(waiting.Key); size > largestPurposes || nodes != len(cohorts) || len(left) > 0 {
		t.Errorf("%d bytes describe %d nodes, and %d cohorts are left", size, nodes, len(left))
	}
}
