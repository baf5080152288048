package dispatch

import (
	"context"
	"time"

	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

const expiryTimeout = time.Minute

func (l *Loop) expire(job string, p permit) {
	unused, notRun := l.state.Expiry(job).In, []events.NotRun{{Command: "expire", Job: job}}
	l.startChecked(p, expiryTimeout, notRun, func(ctx context.Context) func() {
		fact := &events.Expired{Job: job}
		var err error
		switch expirer, able := l.options.Ray.(Expirer); {
		case !able:
			return l.noting(&events.Expired{Job: job, Error: "nothing can be ended in this Ray"})
		case job == "":
			fact.InUse, err = expirer.DropRequest(ctx, unused)
		default:
			fact.Ended, fact.InUse, err = expirer.EndLeftovers(ctx, job, unused)
		}
		fact.Ended, fact.InUse, fact.Error = observe.BoundedHolders(fact.Ended), l.clean(fact.InUse), l.textOf(ctx, err)
		return l.noting(fact)
	})
}
