package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// narrateClosing is for the events that keep new work off a node, or let it back on.
func narrateClosing(node *aggregate.Node, event events.Event) (text string, routine bool) {
	// A call that keeps failing is told of once.
	repeated, notice := node.Resize.Error != "", cmp.Or(node.Interruption, &aggregate.Interruption{})
	switch e := event.(type) {
	case *events.Close:
		if e.Again {
			return "closing the CPUs that are still free", true
		}
		return "closing to new work, " + closedAs(e.Reason), false
	case *events.Reopen:
		if e.Needed {
			return "reopening, as it is needed", repeated && node.Closing == nil
		}
		return "reopening, as nothing keeps it closed any more", node.Closing == nil && node.Resize.Tries > 0
	case *events.Resized:
		return narrateResized(node, e)
	case *events.Interrupted:
		return "interrupted: " + describeNotice(e.Notice, e.DeadlineMS), false
	case *events.Forewarn:
		return "telling Ray of its end, so that it gets no new work", notice.Warnings > 0
	case *events.Forewarned:
		if e.Error == "" {
			return "Ray has been told of its end", true
		}
		return "Ray could not be told of its end: " + e.Error, notice.Error == e.Error
	}
	return "", true
}

func narrateResized(node *aggregate.Node, outcome *events.Resized) (text string, routine bool) {
	done := "reopened"
	if node.Closing != nil {
		done = "closed"
	}
	switch {
	case outcome.Unsupported:
		return "it could not be closed, and no other node will be: " + outcome.Error, false
	case outcome.Error != "":
		return fmt.Sprintf("it could not be %s: %s", done, outcome.Error), outcome.Error == node.Resize.Error
	}
	return done, node.Resize.Error == ""
}

func (v view) narrateWarning(warning *events.ExpiryWarning) string {
	what, setting := advice.Expiring(v.State, warning.Job)
	if warning.Withdrawn {
		return what + " no longer expires"
	}
	return fmt.Sprintf("warning: %s ends %s %s", setting, what, v.in(v.Now().Time+warning.In))
}

func (v view) narrateExpiry(event events.Event) (text string, routine bool) {
	switch e := event.(type) {
	case *events.ExpiryWarning:
		// The withdrawal of a warning is routine once the expiry has been carried out.
		standing := cmp.Or(v.Expiry(e.Job), &aggregate.Expiry{})
		ended := standing.Tries > 0 && standing.Outcome.Error == "" && standing.Outcome.InUse == ""
		return v.narrateWarning(e), e.Withdrawn && ended
	case *events.Expire:
		what, setting := advice.Expiring(v.State, e.Job)
		return fmt.Sprintf("ending %s, by %s", what, setting), v.Expiry(e.Job) != nil && v.Expiry(e.Job).Tries > 0
	case *events.Expired:
		return v.narrateExpired(e), false
	}
	return "", true
}

func (v view) narrateExpired(outcome *events.Expired) string {
	what, _ := advice.Expiring(v.State, outcome.Job)
	var names, parts []string
	for _, holder := range outcome.Ended {
		names = append(names, work.Name(holder))
	}
	if len(names) > 0 {
		parts = append(parts, "ended "+words.Some(names, 5))
	}
	if outcome.InUse != "" {
		parts = append(parts, "spared what is in use: "+outcome.InUse)
	}
	if outcome.Error != "" {
		parts = append(parts, "failed: "+outcome.Error)
	}
	otherwise := "nothing was left to end"
	if outcome.Job == "" {
		otherwise = "dropped"
	}
	return fmt.Sprintf("expiry of %s: %s", what, cmp.Or(strings.Join(parts, "; "), otherwise))
}

// narratePrices treats small moves of a spot price as routine, so that `timeline` leaves them out.
func (v view) narratePrices(seen *events.PricesSeen) (text string, routine bool) {
	const smallMove = 0.1
	cluster := v.Cluster()
	var prices []string
	routine = seen.Problem.Code == cluster.PriceProblem.Code && seen.Problem.Class == cluster.PriceProblem.Class
	for _, price := range seen.Prices {
		now := price.PerHour.Float()
		prices = append(prices, fmt.Sprintf("%s %s %s", price.Type, words.Price(now), advice.Market(price.Market)))
		routine = routine && slices.ContainsFunc(cluster.Prices, func(old events.Price) bool {
			was := old.PerHour.Float()
			return old.Type == price.Type && now >= was*(1-smallMove) && now <= was*(1+smallMove)
		})
	}
	if len(prices) > 0 {
		text = "hourly prices looked up: " + words.Some(prices, 8)
	}
	if seen.Problem != (events.Problem{}) {
		text = words.Join("; ", text, "a look-up of prices failed: "+advice.Problem(seen.Problem))
	}
	return cmp.Or(text, "prices can be looked up again"), routine
}

// narrateSchedules says "is in force" and not "began" after a config edit, as an edit resets the schedules without an
// event.
func (v view) narrateSchedules(active []int) string {
	var parts []string
	began := "began"
	if v.Cluster().Configured.Seq == v.Now().Seq {
		began = "is in force"
	}
	for i, schedule := range v.Policy().Schedules {
		was, is := slices.Contains(v.Cluster().Schedules, i), slices.Contains(active, i)
		if is && !was {
			parts = append(parts, fmt.Sprintf("the schedule %s %s: %s", schedule, began, schedule.Changes()))
		} else if was && !is {
			parts = append(parts, fmt.Sprintf("the schedule %s ended", schedule))
		}
	}
	return cmp.Or(strings.Join(parts, "; "), "the schedules in force stay the same")
}

// narrateHeadroom treats a change in how much is missing as routine.
func (v view) narrateHeadroom(short []events.Share) (text string, routine bool) {
	if len(short) == 0 {
		return "all headroom is there or on its way", false
	}
	return "no room can be had for headroom of " + advice.Headroom(short), len(v.Cluster().HeadroomShort) > 0
}
