package sim

import (
	"errors"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// answers caches the results of the latest reads. Nearly all polls come while nothing happens, and get the same result
// again.
type answers struct {
	view    answer[dispatch.RayView]
	demands answer[[]events.Demand]
	work    answer[dispatch.RayWork]
	listing answer[[]events.Instance]
	// workIsLogged says that the daemon has got the answer about work, and has logged no news since.
	workIsLogged bool
}

// An answer is valid until the clock counts another change, or until its time runs out.
type answer[T any] struct {
	value   T
	changes int
	until   time.Duration
}

func (a *answer[T]) holds(c *clock) bool { return a.changes == c.changes && c.now < a.until }

// get returns the answer, which read gives anew if need be, together with the time until which it holds.
func (a *answer[T]) get(c *clock, read func() (T, time.Duration)) T {
	if !a.holds(c) {
		a.value, a.until = read()
		a.changes = c.changes
	}
	return a.value
}

// errNoNews replaces an answer about work that the daemon has already seen. After an error the daemon keeps what it
// has, so this only saves it the comparison.
var errNoNews = errors.New("nothing has changed")

// isNews reports whether an event says more than that a view was read.
func isNews(event events.Event) bool {
	_, seen := event.(*events.ViewSeen)
	return !seen
}
