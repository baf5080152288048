package ray

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// closedMark is a resource that a node has while tidelog keeps it closed. Its amount is the node's CPUs when open.
	// It is set in the same call as the CPUs, so the raylet itself holds all that a new daemon needs to know.
	closedMark = "tidelog_closed_cpus"
	// resizeTimeout is for a read and a write together.
	resizeTimeout = 5 * time.Second
)

// resized has resource totals of a raylet, by name.
type resized = map[string]float64

// CloseNode lowers a node's CPUs to those in use. Running work goes on, and work that needs no CPU, or runs in a bundle
// that is there already, still starts. A task with a hard node affinity for more CPUs than are in use fails as
// unschedulable.
func (c *Client) CloseNode(ctx context.Context, rayID string) error {
	view, err := c.inCharge(ctx)
	if err != nil {
		return err
	}
	return c.resize(ctx, view.head, rayID, func(totals resized) ([]resized, error) {
		switch {
		case totals[headResource] > 0:
			return nil, errors.New("it is the head")
		case openCPUs(totals) == 0:
			return nil, errors.New("it has no CPUs, so it cannot be closed")
		}
		return []resized{{events.CPU: 0, closedMark: openCPUs(totals)}}, nil
	})
}

// Reopen gives a node the CPUs that it had when tidelog closed it. It leaves any other node as it is.
func (c *Client) Reopen(ctx context.Context, rayID string) error {
	view, err := c.current(ctx)
	if err != nil {
		return err
	}
	if view.watching {
		return errWatching
	}
	return c.resize(ctx, view.head, rayID, func(totals resized) ([]resized, error) {
		if totals[closedMark] == 0 {
			return nil, nil
		}
		return []resized{{events.CPU: openCPUs(totals), closedMark: 0}}, nil
	})
}

// Admit starts the tasks that wait in closed nodes' own queues, by giving each node its CPUs back for an instant. A
// raylet serves its queue as part of a resize, while the other nodes learn of free CPUs only every 100 ms.
func (c *Client) Admit(ctx context.Context, rayIDs []string) error {
	const atOnce = 8
	view, err := c.inCharge(ctx)
	if err != nil {
		return err
	}
	reopenAndClose := func(totals resized) ([]resized, error) {
		if totals[closedMark] == 0 || totals[events.CPU] == 0 {
			return nil, nil
		}
		return []resized{{events.CPU: openCPUs(totals)}, {events.CPU: 0, closedMark: openCPUs(totals)}}, nil
	}
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	for _, rayID := range rayIDs {
		calls.Go(func() error { return c.resize(ctx, view.head, rayID, reopenAndClose) })
	}
	return calls.Wait()
}

// openCPUs allows for someone else having enlarged the node while it was closed.
func openCPUs(totals map[string]float64) float64 {
	cpus := events.AmountOf(max(totals[events.CPU], totals[closedMark]))
	if cpus <= 0 {
		return 0
	}
	return roundsDownTo(cpus)
}

// resize reads a raylet's totals and sets, in turn, those that change returns. A dead node is no error.
func (c *Client) resize(
	ctx context.Context, h *head, rayID string, change func(totals resized) ([]resized, error),
) error {
	if !h.dialect.Has(raypb.Resize) {
		return dispatch.ErrCannotResize
	}
	done, err := c.resizing.take(ctx, rayID)
	if err != nil {
		return err
	}
	defer done()
	raylet, err := c.rayletOf(ctx, h, rayID)
	if raylet == nil || err != nil {
		return err
	}
	defer raylet.conn.Close()
	ctx, cancel := context.WithTimeout(ctx, resizeTimeout)
	defer cancel()
	var reply raypb.ResizeReply
	err = raylet.call(ctx, raypb.Resize, &raypb.ResizeRequest{}, &reply)
	if errors.Is(err, errUnknownCall) {
		return dispatch.ErrCannotResize
	} else if err != nil {
		return err
	}
	wanted, err := change(reply.Totals)
	if wanted == nil || err != nil {
		return err
	}
	// A write that was abandoned could still arrive, after the reopening that an orderly stop sends next.
	deadline, _ := ctx.Deadline()
	write, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	for _, totals := range wanted {
		if err := raylet.call(write, raypb.Resize, &raypb.ResizeRequest{Totals: totals}, &reply); err != nil {
			return err
		}
	}
	return nil
}

// turns lets one caller at a time act on each node.
type turns struct{ taken sync.Map }

func (t *turns) take(ctx context.Context, rayID string) (done func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := t.taken.LoadOrStore(rayID, mine)
		if !taken {
			return func() {
				t.taken.Delete(rayID)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
