package sim

import (
	"cmp"
	"time"

	"github.com/tidelog/tidelog/events"
)

// beginOnLife makes the checks that closing a raylet and forewarning it share. The machine is nil if it has ended.
func (w *world) beginOnLife(verb, rayID string) call {
	c := call{verb: verb}
	if l := w.ray.find(rayID); l != nil && !l.dead {
		c.machine = l.machine
	}
	if rayID == w.ray.head.RayID || (c.machine != nil && c.machine.Role == events.RoleUnmanaged) {
		w.breach(workIsSafe, "a call to %s was for a node that is no worker", verb)
	}
	w.begin(&c, w.watch.nodeOfLife[rayID], w.ray.nameOf(rayID), "")
	if c.machine != nil && verb == closeCall && c.held == byPause && w.dismissedWithin(c.machine) {
		// A pause delays the eviction but not the closing, as work that it let in would be evicted later.
		return c
	}
	if c.machine != nil && c.held != "" {
		w.breach(workIsSafe, "the call to %s %s began while %s", verb, c.machine.ID, c.held)
	}
	return c
}

// beginClose checks that a node is closed only if the user asked for that, as closing fails the tasks that are pinned
// to it.
func (w *world) beginClose(rayID string) {
	c := w.beginOnLife(closeCall, rayID)
	if c.machine != nil && !c.policy.Consolidate && !w.dismissedWithin(c.machine) {
		w.breach(workIsSafe, "%s was closed without consolidate or remove --within", c.machine.ID)
	}
}

func (w *world) beginForewarn(rayID string, deadline time.Time) {
	switch m := w.beginOnLife(forewarnCall, rayID).machine; {
	case m == nil:
	case m.Notice == "":
		w.breach(workIsSafe, "%s was forewarned, and has no notice", m.ID)
	case deadline.UnixMilli() != m.DeadlineMS:
		w.breach(workIsSafe, "%s was forewarned of %s, which is not its deadline", m.ID, deadline.UTC())
	}
}

// beginExpire checks the end of a job's leftovers or, with no job, of the request.
func (w *world) beginExpire(id string, unused time.Duration) {
	what := "expire " + cmp.Or(id, "the request")
	w.trace(what)
	order := w.watch.expiries[id]
	if order.decision == nil {
		w.breach(callsAreFresh, "%q has no command in the log", what)
		return
	}
	w.checkAge(what, order.decision)
	w.checkViews(what, order.decision)
	expiry := order.policy.LeakExpiry
	if id == "" {
		expiry = order.policy.RequestExpiry
	}
	warned, wasWarned := w.watch.warnings[id]
	switch {
	case expiry == nil:
		w.breach(workIsSafe, "%q began with no expiry set", what)
	case !wasWarned || order.at-warned < *expiry-time.Millisecond || unused < *expiry:
		w.breach(workIsSafe, "%q began less than %s after a warning", what, *expiry)
	case order.held != "":
		w.breach(workIsSafe, "%q began while %s", what, order.held)
	}
}

// holdOnLeftovers returns the hold that is certain to be on what a job has left, or "".
func (w *world) holdOnLeftovers(id string, at time.Duration) string {
	held := w.watch.interventions.holding(0, at)
	for _, j := range w.ray.jobs {
		for _, t := range j.running {
			if j.leftBy(w, id) && at-t.began > holdersSeenWithin {
				held = cmp.Or(held, w.watch.interventions.holding(t.life.machine.node(), at))
			}
		}
	}
	return held
}

// holdersSeenWithin is how long the daemon may take to learn what runs on a node.
const holdersSeenWithin = 15 * time.Second
