package ray

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	// maxLooks bounds the idle nodes that one call of Work inspects.
	maxLooks     = 64
	lookInterval = 5 * time.Second
)

// inspection is what one look at a node found.
type inspection struct {
	// tasks is the number that its living workers have run.
	tasks int64
	owned []events.Holder
	err   error
	// rest is how long Work should wait before it looks again.
	rest          time.Duration
	clockWasWrong bool
}

// lookAtIdlers inspects the idle nodes that are due. The caller holds c.holders.turn.
func (c *Client) lookAtIdlers(ctx context.Context, view *snapshot) {
	wanted := view.idlers.wanted(maxLooks)
	if len(wanted) == 0 {
		return
	}
	view.exits.listen(view.head)
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	found := c.inspect(ctx, view, wanted, rayletTimeout)
	failed := slices.IndexFunc(found, func(each inspection) bool { return each.err != nil })
	if failed < 0 {
		c.holders.failedLooks = 0
		return
	}
	// A worker that is just exiting fails one look.
	c.holders.failedLooks++
	if c.holders.failedLooks == 2 {
		c.options.Warn("what an idle node owns cannot be read, so `why` may not name it: " + found[failed].err.Error())
	}
}

// inspect looks at nodes afresh, and records the outcome for those that are idle.
func (c *Client) inspect(ctx context.Context, view *snapshot, rayIDs []string, timeout time.Duration) []inspection {
	serial, began := view.idlers.beginLook()
	answers := c.askRaylets(ctx, view.head, rayIDs, &raypb.RayletStatsRequest{WithReferences: true}, timeout)
	elsewhere := elsewhere{
		actors:     sync.OnceValues(func() (tally, error) { return c.ownedActors.read(ctx, view.head) }),
		references: sync.OnceValues(func() (references, error) { return c.references.read(ctx, view.head) }),
	}
	found := make([]inspection, len(rayIDs))
	for i, rayID := range rayIDs {
		found[i] = inspectNode(rayID, answers[i], elsewhere)
		found[i].clockWasWrong = view.idlers.record(rayID, found[i], serial, began)
	}
	return found
}

func inspectNode(rayID string, answer rayletAnswer, elsewhere elsewhere) inspection {
	workers, err := answer.whole()
	if err != nil {
		return inspection{err: err, rest: rayletInterval}
	}
	// A driver keeps its node by itself.
	workers = slices.DeleteFunc(workers, func(worker *raypb.RayletStats_Worker) bool {
		return worker.Kind == raypb.DriverKind
	})
	found := inspection{rest: lookInterval}
	for _, worker := range workers {
		found.tasks += int64(worker.ExecutedTasks)
	}
	found.owned, found.err = ownedBy(rayID, workers, elsewhere)
	if found.err != nil || slices.ContainsFunc(workers, mayBeSoleHolder) {
		found.rest = rayletInterval
	}
	return found
}
