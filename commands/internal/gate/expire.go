package gate

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

const (
	// expiriesAtOnce is low because each call reads Ray's tables.
	expiriesAtOnce = 2
	// The waits before an expiry that has not taken effect is tried again.
	firstExpiryRetry, longestExpiryRetry = 30 * time.Second, time.Hour
)

// Expire warns of each expiry, and carries it out once the warning has stood for its whole time. A changed setting or a
// new use starts the warning again. A pause of removals holds all expiries, and a pin those of the jobs that have left
// something on that node.
func Expire(f *fleet.Fleet, proposed []rules.Expiry) (commands, warnings []events.Event) {
	if !f.Fresh {
		return nil, nil
	}
	if f.Doubt != 0 {
		proposed = nil
	}
	calls, stands := expiriesAtOnce, map[string]bool{}
	for _, warning := range f.State.Expiries() {
		if warning.InFlight {
			calls--
		}
	}
	for _, each := range proposed {
		stands[each.Job] = true
		switch warning := f.State.Expiry(each.Job); {
		case warning == nil || warning.In != each.After || each.Renewed:
			warnings = append(warnings, &events.ExpiryWarning{Job: each.Job, In: each.After})
			f.WakeAt(f.Now.Time + each.After)
		case isDue(f, warning) && !each.Pinned && !f.RemovalsPaused && calls > 0:
			calls--
			commands = append(commands, &events.Expire{Job: each.Job})
		}
	}
	for _, warning := range f.State.Expiries() {
		if !stands[warning.Job] {
			warnings = append(warnings, &events.ExpiryWarning{Job: warning.Job, Withdrawn: true})
		}
	}
	return commands, warnings
}

func isDue(f *fleet.Fleet, warning *aggregate.Expiry) bool {
	pause := fleet.Doubled(firstExpiryRetry, warning.Tries-1, longestExpiryRetry)
	if warning.Outcome.InUse != "" {
		pause = max(pause, warning.In)
	}
	return !warning.InFlight && f.Overdue(warning.Warned, warning.In) &&
		(warning.Tries == 0 || f.Reached(warning.Tried+pause))
}
