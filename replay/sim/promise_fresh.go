package sim

import "time"

const (
	// longestDelay is how long after its decision a call may begin.
	longestDelay = 5 * time.Second
	// How long after a read began its view is fresh. Log time counts whole milliseconds, which may add two.
	rayFreshFor     = 15*time.Second + 2*time.Millisecond
	listingFreshFor = time.Minute + 2*time.Millisecond
)

// views is what the daemon that runs now has been served.
type views struct {
	ray, listing reading
	// wrong says that the latest good view was of the wrong Ray.
	wrong bool
	// shownUpTo is when the latest good view of the right Ray began.
	shownUpTo time.Duration
}

// A reading is the latest call for a view that has ended.
type reading struct {
	began time.Duration
	good  bool
}

func (v *views) noteRay(began time.Duration, wrong bool, err error) {
	v.ray = reading{began: began, good: err == nil}
	if err != nil {
		return
	}
	v.wrong = wrong
	if !wrong {
		v.shownUpTo = began
	}
}

func (w *world) checkAge(what string, d *decision) {
	switch age := w.clock.now - d.at; {
	case age > longestDelay:
		w.breach(callsAreFresh, "%q began %s after it was decided", what, age.Truncate(time.Millisecond))
	case d.failed:
		w.breach(callsAreFresh, "%q began although an append of its commit had failed", what)
	}
}

// checkViews takes the views behind the decision, as later ones have not been acted on.
func (w *world) checkViews(what string, d *decision) {
	ray, listing, now := d.views.ray, d.views.listing, w.clock.now
	switch {
	case !ray.good || now-ray.began > rayFreshFor:
		w.breach(callsAreFresh, "%q began on a stale view of Ray", what)
	case !listing.good || now-listing.began > listingFreshFor:
		w.breach(callsAreFresh, "%q began on a stale view of the cloud", what)
	case d.views.wrong:
		w.breach(workIsSafe, "%q was decided beside the wrong Ray", what)
	}
}
