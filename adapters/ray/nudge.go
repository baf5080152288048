package ray

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

const (
	// nudgeLasts covers a raylet's next look at its queue, which comes every second, and the work's way to
	// another node.
	nudgeLasts      = 3 * time.Second
	giveBackTimeout = 5 * time.Second
)

// Nudge frees work that is stuck in a raylet's queue. Ray adds up the free fractions of a node's GPUs, so with 0.3 and
// 0.4 free it queues an actor there that needs 0.5. Reserving the fractions for a moment makes the raylet pass it on.
// Real Ray has been tested with GPUs only.
//
// It prepares bundles and cancels them again, as the GCS does for a group that it fails to place.
func (c *Client) Nudge(ctx context.Context, rayID string, nudge events.Nudge) (held bool, err error) {
	raylet, err := c.rayletToNudge(ctx, rayID)
	if raylet == nil || err != nil {
		return nudge.Undo && err != nil, err
	}
	defer raylet.conn.Close()
	if nudge.Undo {
		err := giveBack(ctx, raylet, nudge, nudge.Pieces)
		return err != nil, err
	}
	// Cancelling is tried first, so that nothing is reserved on a raylet that would refuse to release it.
	if err := giveBack(ctx, raylet, nudge, 1); err != nil {
		return false, err
	}
	asked, reply := 0, &raypb.BundleReply{Prepared: true}
	for ; asked < nudge.Pieces && reply.Prepared && err == nil; asked++ {
		request := &raypb.BundleRequest{Bundles: []*raypb.BundleRequest_Bundle{piece(nudge, asked)}}
		err = raylet.call(ctx, raypb.PrepareBundle, request, reply)
	}
	if err == nil {
		// The bundles are given back below, whether or not the pause was cut short.
		_ = retry.Sleep(ctx, nudgeLasts)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	// A request that got no answer may arrive after its cancellation.
	err = errors.Join(err, giveBack(ctx, raylet, nudge, asked))
	return err != nil, err
}

// rayletToNudge returns nil for a node that is dead.
func (c *Client) rayletToNudge(ctx context.Context, rayID string) (*head, error) {
	view, err := c.inCharge(ctx)
	if err != nil {
		return nil, err
	}
	return c.rayletOf(ctx, view.head, rayID)
}

// giveBack cancels the first pieces. A raylet ignores the cancellation of one that it does not hold.
func giveBack(ctx context.Context, raylet *head, nudge events.Nudge, pieces int) error {
	for i := range pieces {
		bundle := piece(nudge, i)
		request := &raypb.CancelRequest{
			Bundle: bundle, Group: bundle.Id.Group, Bundles: []*raypb.BundleRequest_Bundle{bundle},
		}
		if err := raylet.call(ctx, raypb.CancelBundle, request, &raypb.Empty{}); err != nil {
			return err
		}
	}
	return nil
}

// piece is the only bundle of a group of its own. Its id follows from its size, as a raylet must be given back
// exactly what it holds under an id.
func piece(nudge events.Nudge, position int) *raypb.BundleRequest_Bundle {
	id := sha256.Sum256(fmt.Appendf(nil, "tidelog nudge %s %d %d", nudge.Resource, nudge.Piece, position))
	return &raypb.BundleRequest_Bundle{
		Id:        &raypb.BundleRequest_Id{Group: id[:raypb.GroupIDSize]},
		Resources: map[string]float64{nudge.Resource: roundsDownTo(nudge.Piece)},
	}
}

// roundsDownTo gives an amount as a raylet must be told it. Ray rounds down, and the nearest float may lie just below.
func roundsDownTo(amount events.Amount) float64 { return (float64(amount) + 0.5) / float64(events.One) }
