package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

func (v view) addCostFacts(report *Node, node *aggregate.Node) {
	if closing := node.Closing; closing != nil {
		report.Closed = &Closing{Reason: closing.Reason, Since: closing.Since.Wall()}
	}
	if notice := node.Interruption; notice != nil {
		report.Interruption = &Interruption{Notice: notice.Notice, Since: notice.At.Wall()}
		if notice.DeadlineMS != 0 {
			report.Interruption.Deadline = time.UnixMilli(notice.DeadlineMS)
		}
	}
	t := v.typeOf(node)
	if !t.Priced() || node.Phase == aggregate.Terminated {
		return
	}
	report.PricePerHour, report.PriceSource = &t.PricePerHour, priceSource(t)
	if t.PriceSource != "" {
		report.Price = fmt.Sprintf("%s an hour, the %s price that was looked up",
			words.Price(t.PricePerHour.Float()), words.Join(" ", t.InstanceType, advice.Market(t.PriceSource)))
	}
	if t.HostsPerWorker() > 1 {
		whole := v.Written().During(v.Cluster().Schedules)
		report.Price = fmt.Sprintf("%s an hour, as one of the %d hosts of a slice whose price_per_hour is %s",
			words.Price(t.PricePerHour.Float()), t.Hosts, whole.Type(t.Name).PricePerHour)
	}
}

const writtenPrice = "written"

func priceSource(t *events.NodeType) string {
	if t.PriceSource == "" {
		return writtenPrice
	}
	return string(t.PriceSource)
}

func (v view) describeHeadroom(node *aggregate.Node) (detail, next string) {
	var shapes []string
	copies := 0
	for _, each := range v.Policy().Headroom {
		if node.Joined.IsZero() || node.Life.Total.Covers(each.Resources) {
			shapes, copies = append(shapes, fmt.Sprintf("%d x %s", each.Count, each.Resources)), copies+each.Count
		}
	}
	// The log does not say how many copies are planned for which node.
	detail = "it has some of the room that headroom keeps free"
	if copies == 1 && !node.Joined.IsZero() {
		detail = "headroom keeps room free"
	}
	detail = words.Join(" for ", detail, words.Some(shapes, 3))
	return detail + advice.BySchedule(v.State, "headroom"), v.lower("headroom", "headroom")
}

// lower says how to release a node that a setting keeps.
func (v view) lower(key, name string) string {
	if advice.SetBy(v.State, key) != nil {
		return "it stays until that schedule ends; lower " + name + " there to release it"
	}
	return "lower " + name + " to release it"
}

// describeExpiries tells of the warnings that concern what keeps a node.
func (v view) describeExpiries(node *aggregate.Node) (details []string) {
	for i, expiry := range v.Expiries() {
		left := func(h events.Holder) bool { return h.Leftover() && h.Job == expiry.Job }
		requested := expiry.Job == "" && node.Verdict.Reasons.Has(events.KeepRequestedResources)
		if requested || slices.ContainsFunc(work.On(node), left) {
			details = append(details, advice.Expiry(v.State, &v.Expiries()[i]))
		}
	}
	return details
}
