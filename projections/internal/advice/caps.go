package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

func settingOf(c work.Cap) string {
	if c.Resource == "" {
		return "max_cost_per_hour"
	}
	return "max_resources." + c.Resource
}

// Cap gives a cap with its figures, as in "max_cost_per_hour is $10.00 (workers take $8.00, and this $5.00 more)".
func Cap(c work.Cap) string {
	figure := func(amount float64) string {
		switch c.Resource {
		case "":
			return words.Money(amount)
		case events.Memory, events.ObjectStoreMemory:
			return words.Bytes(int64(amount))
		}
		return events.AmountOf(amount).String()
	}
	taken := fmt.Sprintf("workers take %s, and this %s more", figure(c.Used), figure(c.Needed))
	switch {
	case c.Unpriced != "":
		taken = "what is left of it is not known, as workers of type " + c.Unpriced + " have no price"
	case c.Used == 0:
		taken = "this takes " + figure(c.Needed)
	}
	return fmt.Sprintf("%s is %s (%s)", settingOf(c), figure(c.Limit), taken)
}

// GivePrice is the cure for a type whose price is not known.
func GivePrice(state *aggregate.State, nodeType string) string {
	cure := "set `price_per_hour` under provider.tidelog.node_types." + nodeType
	if state.Policy().Provider == "kuberay" {
		cure = "set " + OfType(nodeType, "price_per_hour") + " in the tidelog/settings annotation"
	}
	if problem := state.Cluster().PriceProblem; problem.Class == events.ProblemDenied && problem.Fix != "" {
		cure += "; or, to have it looked up, " + problem.Fix
	}
	return cure
}

// Market names where a looked-up price is from.
func Market(market events.Market) string {
	if market == events.OnDemand {
		return "on-demand"
	}
	return string(market)
}

// Scheduler returns the last of a policy's schedules that has one of some settings, or nil.
func Scheduler(policy *events.Policy, keys ...string) *events.Schedule {
	for i, schedule := range slices.Backward(policy.Schedules) {
		if slices.ContainsFunc(schedule.Set, func(s events.Setting) bool { return slices.Contains(keys, s.Key) }) {
			return &policy.Schedules[i]
		}
	}
	return nil
}

// SetBy returns the schedule that gives a setting its value now, or nil.
func SetBy(state *aggregate.State, key string) *events.Schedule {
	return Scheduler(&events.Policy{Schedules: InForce(state.Policy(), state.Cluster().Schedules)}, key)
}

// InForce returns the schedules at some positions.
func InForce(policy *events.Policy, active []int) (schedules []events.Schedule) {
	for i, schedule := range policy.Schedules {
		if slices.Contains(active, i) {
			schedules = append(schedules, schedule)
		}
	}
	return schedules
}

// BySchedule follows a setting's value with the schedule that gives it, if one does.
func BySchedule(state *aggregate.State, key string) string {
	if schedule := SetBy(state, key); schedule != nil {
		return ", by the schedule " + schedule.String()
	}
	return ""
}

// Headroom lists shares of it, as in "2 x {GPU: 1}".
func Headroom(shares []events.Share) string {
	var shapes []string
	for _, share := range shares {
		shape := strings.TrimPrefix(string(share.Demand), string(events.DemandHeadroom)+" ")
		shapes = append(shapes, fmt.Sprintf("%d x %s", share.Count, shape))
	}
	return words.Some(shapes, 3)
}
