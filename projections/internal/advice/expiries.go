package advice

import (
	"fmt"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Expiring names what an expiry ends, and the setting behind it.
func Expiring(state *aggregate.State, job string) (what, setting string) {
	if job == "" {
		return "request_resources", "request_expiry_s"
	}
	return "what " + work.DescribeJob(state.Job(job)) + " left behind", "leak_expiry_s"
}

// Expiry describes an expiry that has been announced: when it is due, or why it has not happened.
func Expiry(state *aggregate.State, expiry *aggregate.Expiry) string {
	what, setting := Expiring(state, expiry.Job)
	switch left := expiry.Warned.Time + expiry.In - state.Now().Time; {
	case expiry.Outcome.Error != "":
		return fmt.Sprintf("%s cannot end %s: %s", setting, what, expiry.Outcome.Error)
	case expiry.Outcome.InUse != "":
		return fmt.Sprintf("%s has spared %s, and looks again later: %s", setting, what, expiry.Outcome.InUse)
	case left > 0:
		return fmt.Sprintf("%s ends %s at %s", setting, what, words.Clock(state.Now().Wall().Add(left)))
	case expiry.Tries == 0:
		return fmt.Sprintf("%s ends %s as soon as no pin, pause or stale view holds that back", setting, what)
	}
	return fmt.Sprintf("%s is ending %s", setting, what)
}
