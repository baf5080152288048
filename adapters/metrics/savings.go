package metrics

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// savings is the part of a census about the settings that cut the bill.
type savings struct {
	closed, interrupted, warnings int
	prices                        []price
	pricesFailing                 bool
	caps                          []projections.Cap
	// schedules says of each whether it is in force.
	schedules []bool
}

type price struct {
	nodeType, source string
	perHour          float64
}

func countSavings(state *aggregate.State) savings {
	policy, cluster := state.Policy(), state.Cluster()
	s := savings{
		warnings: len(state.Expiries()), caps: projections.CapsOf(state),
		pricesFailing: cluster.PriceProblem != events.Problem{},
	}
	for _, node := range state.Nodes() {
		if node.Door != events.DoorOpen {
			s.closed++
		}
		if node.Interruption != nil {
			s.interrupted++
		}
	}
	sources := projections.PriceSources(policy)
	for _, t := range policy.Types {
		if t.Priced() {
			s.prices = append(s.prices, price{t.Name, sources[t.Name], t.PricePerHour.Float()})
		}
	}
	for i := range policy.Schedules {
		s.schedules = append(s.schedules, slices.Contains(cluster.Schedules, i))
	}
	return s
}

func (s savings) collect(out gauges) {
	out.named("tidelog_closed_nodes", "Nodes that are closed to new work.")(float64(s.closed))
	out.named("tidelog_interrupted_nodes", "Nodes whose end has been announced.")(float64(s.interrupted))
	out.named("tidelog_expiry_warnings", "Leftovers and requests that are due to expire.")(float64(s.warnings))
	out.named("tidelog_price_lookup_failing", "1 if the latest look-up of prices failed.")(oneIf(s.pricesFailing))
	perHour := out.named("tidelog_price_per_hour", "The price of one host, and where it is from.", "NodeType", "source")
	for _, each := range s.prices {
		perHour(each.perHour, each.nodeType, each.source)
	}
	limit := out.named("tidelog_cap", "max_cost_per_hour, or an entry of max_resources.", "setting", "resource")
	used := out.named("tidelog_cap_used", "What the workers take of that cap.", "setting", "resource")
	for _, each := range s.caps {
		setting := "max_resources"
		if each.Resource == "" {
			setting = "max_cost_per_hour"
		}
		limit(each.Limit, setting, each.Resource)
		used(each.Used, setting, each.Resource)
	}
	inForce := out.named("tidelog_schedule_in_force", "1 while a schedule is. The first entry is 1.", "entry")
	for i, active := range s.schedules {
		inForce(oneIf(active), strconv.Itoa(i+1))
	}
}

// savingCounters count what those settings have done.
type savingCounters struct{ doors, notices, expiries *prometheus.CounterVec }

func newSavingCounters() savingCounters {
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		made := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			made.WithLabelValues(value)
		}
		return made
	}
	return savingCounters{
		doors: counter("tidelog_closings_total", "Nodes that were closed or reopened, and such calls that failed.",
			"event", "closed", "reopened", "failed"),
		notices: counter("tidelog_interruptions_total", "Notices of a node's end.",
			"notice", string(events.NoticeSpot), string(events.NoticeDisruption), string(events.NoticeDrain)),
		expiries: counter("tidelog_expiries_total", "Tries to end leftovers or a request, by outcome.",
			"outcome", "ended", "spared", "failed"),
	}
}

func (c savingCounters) count(event events.Event, state *aggregate.State) {
	switch e := event.(type) {
	case *events.Close:
		if !e.Again {
			c.doors.WithLabelValues("closed").Inc()
		}
	case *events.Reopen:
		if node := state.Node(e.Node); node != nil && node.Resize.Tries == 1 {
			c.doors.WithLabelValues("reopened").Inc()
		}
	case *events.Resized:
		if e.Error != "" {
			c.doors.WithLabelValues("failed").Inc()
		}
	case *events.Interrupted:
		c.notices.WithLabelValues(labelValue(string(e.Notice))).Inc()
	case *events.Expired:
		outcome := "ended"
		if e.Error != "" {
			outcome = "failed"
		} else if e.InUse != "" {
			outcome = "spared"
		}
		c.expiries.WithLabelValues(outcome).Inc()
	}
}
