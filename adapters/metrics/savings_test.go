package metrics

import (
	"errors"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func TestClosingsNoticesPricesCapsAndSchedulesAreShown(t *testing.T) {
	d := running(t)
	policy := *d.state.Policy()
	err := errors.Join(policy.Set("max_resources", "{GPU: 8}"), policy.Set("schedules", "{zone: UTC, set: {max_cost_per_hour: 9}}"))
	if err != nil {
		t.Fatal(err)
	}
	d.step(time.Second, &events.ConfigChanged{Policy: policy}, &events.SchedulesTurned{Active: []int{0}},
		&events.PricesSeen{Prices: []events.Price{{Type: "gpu", PerHour: 2 * events.One, Market: events.Spot}}},
		granted(2, events.InstanceRunning), joined(2), granted(3, events.InstanceRunning), joined(3),
		&events.Close{Node: 2}, &events.Close{Node: 2, Again: true}, &events.Heartbeat{Node: 2, Activity: events.Busy, Door: events.DoorClosed},
		&events.Interrupted{Node: 3, Notice: events.NoticeSpot}, &events.ExpiryWarning{Job: "01", In: time.Hour}, &events.Expired{Job: "01", Error: "no"})
	d.shows(`tidelog_closed_nodes 1`, `tidelog_closings_total{event="closed"} 1`, `tidelog_interrupted_nodes 1`,
		`tidelog_interruptions_total{notice="spot"} 1`, `tidelog_expiry_warnings 1`, `tidelog_expiries_total{outcome="failed"} 1`,
		`tidelog_price_per_hour{NodeType="gpu",source="spot"} 2`, `tidelog_spend_per_hour{NodeType="gpu"} 4`,
		`tidelog_cap{resource="",setting="max_cost_per_hour"} 9`, `tidelog_cap_used{resource="GPU",setting="max_resources"} 1`,
		`tidelog_schedule_in_force{entry="1"} 1`, `tidelog_kept_nodes{reason="headroom"} 0`)
	d.step(time.Second, &events.Reopen{Node: 2})
	d.step(time.Second, &events.Resized{Node: 2, Error: "no"}, &events.Reopen{Node: 2})
	d.shows(`tidelog_closings_total{event="reopened"} 1`, `tidelog_closings_total{event="failed"} 1`)
}
