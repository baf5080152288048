package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	// A poll waits this many times as long as it took, so Ray spends 4% of its time on views and under 1% on holders.
	rayPauseFactor, holdersPauseFactor = 24, 120
	// Listings come early while nodes start, but only after a pause of this many times their length.
	listPauseFactor = 4
	// longestRayPause keeps the view fresh even where that costs more.
	longestRayPause                           = 8 * time.Second
	shortestHoldersPause, longestHoldersPause = time.Second, 2 * time.Minute
	startingListInterval                      = time.Second
	// dormantRayInterval is the least time between views while nothing runs that could ask for a node.
	dormantRayInterval      = 250 * time.Millisecond
	rayTimeout, listTimeout = 10 * time.Second, 45 * time.Second
	// A view that shows no change is logged this often, so that silence is evidence too.
	raySeenEvery, providerSeenEvery = 10 * time.Second, 30 * time.Second
)

// A poller reads one view again and again.
type poller struct {
	busy bool
	// next is the log time of the next read, and rested the earliest that it may be brought forward to.
	next, rested time.Duration
	failures     int
	// failure is the message of the latest read that failed.
	failure string
	// took has the lengths of the last few reads.
	took [3]time.Duration
	// unlogged is a good read that the log does not have yet. It goes with the next commit.
	unlogged *sighting
	// era goes up to discard the reads that are under way.
	era int
}

type sighting struct {
	at    time.Duration
	nodes int
}

func (p *poller) distrust() { p.era, p.unlogged, p.next = p.era+1, nil, 0 }

// cost records a read's length and returns the least of the last few, as a single slow read mostly means that this
// process was held up.
func (p *poller) cost(took time.Duration) time.Duration {
	p.took = [3]time.Duration{took, p.took[0], p.took[1]}
	return slices.Min(p.took[:])
}

// startPolls starts what is due, and returns the log time at which the loop must next look.
func (l *Loop) startPolls() time.Duration {
	now := l.now()
	next := now + time.Second
	poll := func(p *poller, wanted bool, read func()) {
		switch {
		case p.busy || !wanted:
		case now >= p.next:
			p.busy = true
			read()
		default:
			next = min(next, p.next)
		}
	}
	cluster := l.state.Cluster()
	poll(&l.ray, now >= l.notRunBackoff.until, l.pollRay)
	poll(&l.provider, l.options.Provider != nil, l.pollProvider)
	poll(&l.holders, cluster.Ray.Seen, l.pollHolders)
	poll(&l.reporting.poller, cluster.Ray.Seen && l.mayReport(), l.report)
	poll(&l.admitting, cluster.Ray.Seen && l.decision.Closed, l.admit)
	pricer, priced := l.options.Provider.(Pricer)
	poll(&l.prices, priced, func() { l.pollPrices(pricer) })
	if now < l.notRunBackoff.until {
		next = min(next, l.notRunBackoff.until)
	}
	if l.decision.Wake != 0 {
		next = min(next, l.decision.Wake)
	}
	return l.expireCalls(now, next)
}

// read runs one poll of a view. On success it calls observe with the log times at which the call began and ended.
func read[T any](
	l *Loop, p *poller, view events.View, timeout time.Duration,
	get func(context.Context) (T, error), observe func(result T, began, ended time.Duration) int,
) {
	began, era := l.now(), p.era
	l.start(timeout, func(ctx context.Context) func() {
		result, err := get(ctx)
		ended := l.now()
		if err != nil {
			problem := l.problemOf(ctx, err)
			return func() { l.readFailed(p, view, problem) }
		}
		return func() {
			p.busy, p.failures = false, 0
			if era == p.era {
				p.unlogged = &sighting{at: began, nodes: observe(result, began, ended)}
			}
		}
	})
}

func (l *Loop) readFailed(p *poller, view events.View, problem events.Problem) {
	first, longest := time.Second, 30*time.Second
	if view == events.ViewRay {
		first, longest = 200*time.Millisecond, 2*time.Second
	}
	p.busy, p.unlogged = false, nil
	p.failures++
	p.next = l.now() + fleet.Backoff(p.failures, first, longest, l.state.Epoch())
	// Messages often differ from call to call by a request id, so a new one is logged only once it has come twice in a
	// row.
	logged := l.state.Cluster().View(view).Problem
	settled := problem.Message == p.failure && problem.Message != logged.Message
	p.failure = problem.Message
	if p.failures == 1 || settled || logged.Class != problem.Class || logged.Code != problem.Code {
		l.journal.Note(&events.ViewFailed{View: view, Problem: problem})
	}
}

// viewRay counts a view without a head as failed: the head is still starting, and a worker that joins now can upset it.
func (l *Loop) viewRay(ctx context.Context) (RayView, error) {
	view, err := l.options.Ray.View(ctx)
	if err == nil && !slices.ContainsFunc(view.Nodes, func(node RayNode) bool { return node.Head }) {
		err = &events.Problem{
			Class: events.ProblemUnknown, Code: "NoHead", Message: "Ray answers, but its head node is not up",
		}
	}
	return view, err
}

func (l *Loop) pollRay() {
	read(l, &l.ray, events.ViewRay, rayTimeout, l.viewRay, func(view RayView, began, ended time.Duration) int {
		l.observer.Ray(view, began, ended)
		l.ray.rested = ended + min(longestRayPause, rayPauseFactor*l.ray.cost(ended-began))
		l.ray.next = max(began+l.options.RayInterval, l.ray.rested)
		if later := began + dormantRayInterval; later > l.ray.next && l.dormant(view) {
			l.ray.next = later
		}
		return len(view.Nodes)
	})
}

// dormant reports whether no job runs, nothing waits, and every node is up and idle.
func (l *Loop) dormant(view RayView) bool {
	_, knowsJobs := l.options.Ray.(Bookkeeper)
	runs := func(job events.Job) bool { return !job.Ended }
	stirs := func(n *aggregate.Node) bool { return n.Phase != aggregate.Running || n.Activity != events.Idle }
	return knowsJobs && len(view.Demands) == 0 &&
		!slices.ContainsFunc(l.state.Jobs(), runs) && !slices.ContainsFunc(l.state.Nodes(), stirs)
}

func (l *Loop) pollProvider() {
	starting := func(n *aggregate.Node) bool { return n.Phase.Starting() && n.Troubled.IsZero() }
	observe := func(listing []events.Instance, began, ended time.Duration) int {
		l.observer.Listing(listing, began)
		l.provider.next = ended + min(l.state.Policy().ListInterval, providerSeenEvery)
		l.provider.rested = ended + max(startingListInterval, listPauseFactor*(ended-began))
		if slices.ContainsFunc(l.state.Nodes(), starting) {
			l.provider.next = min(l.provider.next, l.provider.rested)
		}
		return len(listing)
	}
	read(l, &l.provider, events.ViewProvider, listTimeout, l.options.Provider.List, observe)
}

func (l *Loop) pollHolders() {
	began := l.now()
	l.start(3*rayTimeout, func(ctx context.Context) func() {
		note, err := l.readHolders(ctx)
		ended := l.now()
		return func() {
			pause := max(shortestHoldersPause, 2*l.options.RayInterval, holdersPauseFactor*l.holders.cost(ended-began))
			l.holders.busy, l.holders.next = false, ended+min(pause, longestHoldersPause)
			// After an error the logged holders stay. That is safe, as a drain checks for drivers and owners itself.
			if err == nil {
				note()
			}
		}
	})
}

// readHolders returns the function that notes its answer, for the loop's goroutine to call.
func (l *Loop) readHolders(ctx context.Context) (note func(), err error) {
	if bookkeeper, ok := l.options.Ray.(Bookkeeper); ok {
		work, err := bookkeeper.Work(ctx)
		return func() { l.observer.Work(work) }, err
	}
	holders, err := l.options.Ray.Holders(ctx)
	return func() { l.observer.Holders(holders) }, err
}

// noteViews adds the good reads that are not logged yet, if the step has other facts or they matter by
// themselves. It reports whether the step has any fact.
func (l *Loop) noteViews() bool {
	now, cluster := l.state.Now().Time, l.state.Cluster()
	matters := func(p *poller, logged aggregate.ViewState, every time.Duration, awaited bool) bool {
		// Waiting for the next read would leave the log silent for too long.
		return p.unlogged != nil && (awaited || !logged.Seen || max(now, p.next)-logged.SeenAt > every)
	}
	if len(l.journal.Noted()) == 0 && !matters(&l.ray, cluster.Ray, raySeenEvery, l.decision.Settling) &&
		!matters(&l.provider, cluster.Provider, providerSeenEvery, l.decision.Missing) {
		return false
	}
	note := func(p *poller, view events.View) {
		if p.unlogged != nil {
			age := max(0, now-p.unlogged.at).Truncate(time.Millisecond)
			l.journal.Note(&events.ViewSeen{View: view, Age: age, Nodes: p.unlogged.nodes})
			p.unlogged = nil
		}
	}
	note(&l.ray, events.ViewRay)
	note(&l.provider, events.ViewProvider)
	return true
}
