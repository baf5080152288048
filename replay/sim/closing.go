package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var _ dispatch.Closer = (*ray)(nil)

// offers returns a raylet's total of a resource as it stands, which for CPUs a resize may have lowered.
func (l *life) offers(name string) events.Amount {
	if name == events.CPU {
		return l.Total.Get(name) - l.withheld
	}
	return l.Total.Get(name)
}

// door is derived from the totals, as on real Ray. So a node that was closed while it was full still looks open.
func (l *life) door() events.Door {
	switch {
	case l.withheld == 0:
		return events.DoorOpen
	case l.offers(events.CPU) > l.inUse.Get(events.CPU):
		return events.DoorAjar
	}
	return events.DoorClosed
}

func (r *ray) closed() []*life {
	return slices.DeleteFunc(slices.Clone(r.lives), func(l *life) bool { return l.dead || l.withheld == 0 })
}

func (r *ray) CloseNode(ctx context.Context, rayID string) error {
	r.beginClose(rayID)
	l, err := r.reachToResize(ctx, rayID)
	if err == nil {
		r.withhold(l, l.Total.Get(events.CPU)-l.inUse.Get(events.CPU))
	}
	return err
}

func (r *ray) Reopen(ctx context.Context, rayID string) error {
	if r.crashed {
		return errors.New("the daemon has crashed")
	}
	r.trace("reopen " + r.nameOf(rayID))
	l, err := r.reachToResize(ctx, rayID)
	if err == nil {
		r.withhold(l, 0)
	}
	if asked := r.find(rayID); asked != nil {
		asked.reopenFailed = err != nil
	}
	return err
}

// Admit has nothing to start, as no simulated work has a node affinity.
func (r *ray) Admit(context.Context, []string) error {
	r.clock.onlyRead()
	return nil
}

func (r *ray) reachToResize(ctx context.Context, rayID string) (*life, error) {
	l, err := r.reachWorker(ctx, rayID)
	switch {
	case err != nil:
		return nil, err
	case r.strikes(cannotResize, "") != nil:
		return nil, fmt.Errorf("the raylet does not know the call: %w", dispatch.ErrCannotResize)
	case r.strikes(resizeFails, l.machine.Type) != nil:
		return nil, errors.New("the raylet did not answer in time")
	}
	return l, nil
}

// withhold lowers a node's CPUs, which outlasts the daemon. CPUs that come free later take work until the node is
// closed again. As on Ray, each change restarts the idle clock.
func (r *ray) withhold(l *life, cpus events.Amount) {
	if l.withheld != cpus {
		l.withheld, l.idleSince = cpus, r.clock.now
		r.noteChange()
		r.touch(l)
		r.schedule()
	}
}
