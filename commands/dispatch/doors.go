package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	resizeTimeout = 10 * time.Second
	// stopTimeout bounds each of the waits that reopening adds to a stop.
	stopTimeout = 3 * time.Second
	// The pause between two calls of Admit is admitPauseFactor times as long as one takes, within these bounds.
	shortestAdmitPause, longestAdmitPause = 2 * time.Second, 30 * time.Second
	admitPauseFactor                      = 24
)

func (l *Loop) resize(id events.NodeID, command string, call func(Closer, context.Context, string) error, p permit) {
	rayID, notRun := l.state.Node(id).Life.RayID, []events.NotRun{{Command: command, Node: id}}
	l.startChecked(p, resizeTimeout, notRun, func(ctx context.Context) func() {
		l.resizing.Add(1)
		defer l.resizing.Add(-1)
		err := ErrCannotResize
		if closer, able := l.options.Ray.(Closer); able && !l.stopping.Load() {
			err = call(closer, ctx, rayID)
		}
		fact := &events.Resized{Node: id, Error: l.textOf(ctx, err), Unsupported: errors.Is(err, ErrCannotResize)}
		return func() {
			l.journal.Note(fact)
			l.ray.next = min(l.ray.next, l.ray.rested)
		}
	})
}

// admit lets the tasks start that wait on closed nodes by node affinity. It opens and closes no node, so it is not
// logged.
func (l *Loop) admit() {
	var rayIDs []string
	for _, node := range l.state.Nodes() {
		if node.Closing != nil && node.InUse.Get(events.CPU) > 0 && !node.Phase.Leaving() {
			rayIDs = append(rayIDs, node.Life.RayID)
		}
	}
	p, began := &l.admitting, l.now()
	closer, able := l.options.Ray.(Closer)
	if !able || len(rayIDs) == 0 {
		p.busy, p.next = false, began+shortestAdmitPause
		return
	}
	l.start(longestAdmitPause, func(ctx context.Context) func() {
		l.resizing.Add(1)
		defer l.resizing.Add(-1)
		if l.checkLease() == nil && !l.stopping.Load() {
			// The next call makes up for one that fails, and a call that keeps failing shows in the view.
			_ = closer.Admit(ctx, rayIDs)
		}
		ended := l.now()
		return func() {
			pause := max(shortestAdmitPause, admitPauseFactor*p.cost(ended-began))
			p.busy, p.next = false, ended+min(pause, longestAdmitPause)
		}
	})
}

// closedLives returns the Ray ids of the nodes that are closed, or may be.
func (l *Loop) closedLives() (rayIDs []string) {
	cluster := l.state.Cluster()
	for _, node := range l.state.Nodes() {
		leftClosed := node.Door != events.DoorOpen && cluster.Rival == "" && cluster.OwnRayID == cluster.RayID
		if node.Alive && (node.Closing != nil || node.Resize.InFlight || leftClosed) {
			rayIDs = append(rayIDs, node.Life.RayID)
		}
	}
	return rayIDs
}

// reopenAll reopens nodes when the daemon stops, as nothing else would give them work again. It does so even if the
// stop could not be logged. The next daemon reopens any for which that fails.
func (l *Loop) reopenAll(rayIDs []string) {
	closer, able := l.options.Ray.(Closer)
	if !able || len(rayIDs) == 0 || l.state.Policy().ReadOnly || l.checkLease() != nil {
		return
	}
	// A closing that is under way must not land after the reopening. No result is taken in any more.
	l.stopping.Store(true)
	l.awaitResizes()
	for _, rayID := range rayIDs {
		l.resizing.Add(1)
		l.start(resizeTimeout, func(ctx context.Context) func() {
			defer l.resizing.Add(-1)
			_ = closer.Reopen(ctx, rayID)
			return func() {}
		})
	}
	l.awaitResizes()
}

func (l *Loop) awaitResizes() {
	until := l.clock.Now().Monotonic + stopTimeout
	for l.resizing.Load() > 0 && l.clock.Now().Monotonic < until {
		l.clock.Wait(context.Background(), l.wake, until)
	}
}
