package sim

import (
	"errors"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// answers are those of the latest reads. Nearly all polls come while nothing happens, and get the same again.
type answers struct {
	view    answer[dispatch.RayView]
	demands answer[[]events.Demand]
	work    answer[dispatch.RayWork]
	listing answer[[]events.Instance]
	// workIsLogged says that the daemon has got the answer about work, and has logged no news since.
	workIsLogged bool
}

// An answer holds until the clock counts another change, or the mere passing of time outdates it.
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

// errNoNews stands for an answer about work in which the daemon, in the same state, has already found nothing to log.
// It keeps what it has after an error, so this spares it the comparison and changes nothing.
var errNoNews = errors.New("nothing has changed")

// isNews reports whether an event says more than that a view was read.
func isNews(event events.Event) bool {
	_, seen := event.(*events.ViewSeen)
	return !seen
}
