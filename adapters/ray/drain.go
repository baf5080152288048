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
	"github.com/tidelog/tidelog/events"
)

// These end the waits for a frozen raylet, which never answers.
const (
	drainTimeout     = 30 * time.Second
	drainLookTimeout = 10 * time.Second
)

// Drain asks Ray to give a node up. Ray would let the head, a driver's node and an owner go,
// so those are refused here.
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
	if refusal := c.refusal(ctx, view, id, request.Evict); refusal.Message != "" {
		return refusal, nil
	}
	wire := &raypb.DrainRequest{NodeId: id, Reason: raypb.DrainRequest_IDLE, Message: printable(request.Message)}
	// The latest view may be later than the one behind the decision.
	reserved := func(node dispatch.RayNode) bool { return node.RayID == request.RayID && node.Reserved }
	if request.Evict || (request.Reclaim && slices.ContainsFunc(view.Nodes, reserved)) {
		wire.Reason = raypb.DrainRequest_PREEMPTION
	}
	var reply raypb.DrainReply
	if err := view.head.call(ctx, raypb.Drain, wire, &reply); err != nil {
		return dispatch.DrainAnswer{}, err
	}
	return dispatch.DrainAnswer{Accepted: reply.Accepted, Message: shortName(reply.Message)}, nil
}

// refusal has no message if the drain may be sent.
func (c *Client) refusal(ctx context.Context, view *snapshot, id []byte, evict bool) dispatch.DrainAnswer {
	switch {
	case view.watching:
		return dispatch.DrainAnswer{Message: "tidelog only watches this cluster"}
	case view.Rival != "":
		return dispatch.DrainAnswer{Message: "the cluster belongs to " + view.Rival}
	}
	node, err := view.node(ctx, id)
	switch {
	case err != nil:
		return unchecked("whether it is the head", err)
	case node.Head:
		return dispatch.DrainAnswer{Message: "it is the head"}
	case evict:
		return dispatch.DrainAnswer{}
	}
	jobs, err := c.jobs.read(ctx, view.head)
	if err != nil {
		return unchecked("whether a driver runs on the node", err)
	}
	if drivers := jobs.driversOn(node.RayID, node.IP); len(drivers) > 0 {
		return dispatch.DrainAnswer{Message: fmt.Sprintf("the driver of job %x runs on it", drivers[0].Id)}
	}
	// This comes last, so that a task has the least time to make the node an owner unseen.
	found := c.inspect(ctx, view, []string{node.RayID}, drainLookTimeout)[0]
	switch {
	case found.err != nil:
		return unchecked("what the node owns on other nodes", found.err)
	case len(found.owned) > 0:
		answer := dispatch.DrainAnswer{Message: "it owns actors or objects that are in use on other nodes"}
		for _, holder := range found.owned {
			answer.Owned = append(answer.Owned, c.holders.lastAttribution(jobs).untraced(holder))
		}
		return answer
	case found.clockWasWrong:
		return dispatch.DrainAnswer{Message: "it has run a task more recently than its idle time said"}
	}
	return dispatch.DrainAnswer{}
}

func unchecked(what string, cause error) dispatch.DrainAnswer {
	message := fmt.Sprintf("cannot tell %s: %s", what, shortName([]byte(cause.Error())))
	return dispatch.DrainAnswer{Unchecked: true, Message: message}
}

// node asks the GCS if the view lacks the node, which may be newer.
func (v *snapshot) node(ctx context.Context, id []byte) (events.Life, error) {
	rayID := hex.EncodeToString(id)
	if at := slices.IndexFunc(v.Nodes, func(node dispatch.RayNode) bool { return node.RayID == rayID }); at >= 0 {
		return v.Nodes[at].Life, nil
	}
	table, err := v.head.nodeTable(ctx, id)
	return events.Life{RayID: rayID, IP: table[rayID].GetIp(), Head: table[rayID].GetHead()}, err
}
