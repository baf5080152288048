package ray

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// drainTimeout ends the wait for a frozen raylet, which never answers.
const drainTimeout = 30 * time.Second

// Drain asks Ray to give a node up. Ray would let the head and a driver's node go, so those are refused here.
func (c *Client) Drain(ctx context.Context, request dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	if c.options.Observe {
		return dispatch.DrainAnswer{}, errors.New("an observer drains nothing")
	}
	id, err := hex.DecodeString(request.RayID)
	if err != nil || len(id) != raypb.NodeIDSize {
		// An id of any other length aborts the GCS.
		return dispatch.DrainAnswer{}, fmt.Errorf("%q is not a Ray node id", request.RayID)
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	view, err := c.current(ctx)
	if err != nil {
		return dispatch.DrainAnswer{}, err
	}
	if refusal, err := c.refusal(ctx, view, id, request.Evict); refusal != "" || err != nil {
		return dispatch.DrainAnswer{Message: refusal}, err
	}
	wire := &raypb.DrainRequest{NodeId: id, Reason: raypb.DrainRequest_IDLE, Message: printable(request.Message)}
	if request.Evict {
		wire.Reason = raypb.DrainRequest_PREEMPTION
	}
	var reply raypb.DrainReply
	if err := view.head.call(ctx, raypb.Drain, wire, &reply); err != nil {
		return dispatch.DrainAnswer{}, err
	}
	return dispatch.DrainAnswer{Accepted: reply.Accepted, Message: shortName(reply.Message)}, nil
}

func (c *Client) refusal(ctx context.Context, view *snapshot, id []byte, evict bool) (string, error) {
	const isHead = "it is the head"
	if view.Rival != "" {
		return "the cluster belongs to " + view.Rival, nil
	}
	rayID := hex.EncodeToString(id)
	at := slices.IndexFunc(view.Nodes, func(node dispatch.RayNode) bool { return node.RayID == rayID })
	var ip string
	if at >= 0 {
		if ip = view.Nodes[at].IP; view.Nodes[at].Head {
			return isHead, nil
		}
	} else {
		// The node may be newer than the view.
		table, err := view.head.nodeTable(ctx, id)
		if err != nil {
			return "", err
		}
		if ip = table[rayID].GetIp(); table[rayID].GetHead() {
			return isHead, nil
		}
	}
	if evict {
		return "", nil
	}
	jobs, err := c.jobs.read(ctx, view.head)
	if err != nil {
		return "", fmt.Errorf("cannot tell whether a driver runs on the node: %w", err)
	}
	if drivers := jobs.driversOn(rayID, ip); len(drivers) > 0 {
		return fmt.Sprintf("the driver of job %x runs on it", drivers[0].Id), nil
	}
	return "", nil
}
