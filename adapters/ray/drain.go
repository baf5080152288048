package ray

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// These bound the calls to a frozen raylet, which never answers.
const (
	drainTimeout     = 30 * time.Second
	drainLookTimeout = 10 * time.Second
)

// clockSkew puts an eviction's deadline in the past on the node's own clock too. Only a raylet that is stopped after
// its deadline counts as preempted, and then its tasks keep their retries (tested on Ray 2.54). That does not help a
// task with max_retries=0, a raylet that is killed without SIGTERM, or one that was given a later deadline before.
const clockSkew = time.Minute

// Drain asks Ray to give a node up. Ray would let the head, a driver's node and an owner go,
// so those are refused here.
func (c *Client) Drain(ctx context.Context, request dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	if c.options.Observe {
		return dispatch.DrainAnswer{}, errors.New("an observer drains nothing")
	}
	id, err := nodeID(request.RayID)
	if err != nil {
		return dispatch.DrainAnswer{}, err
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
	node := view.living(id)
	switch {
	case request.Evict || (request.Reclaim && node.Reserved):
		wire.Reason, wire.DeadlineMs = raypb.DrainRequest_PREEMPTION, time.Now().Add(-clockSkew).UnixMilli()
	case node.InUse.Get(events.CPU) > 0:
		// After a resize, Ray would let the node go with its bundles.
		return dispatch.DrainAnswer{Message: "its CPUs are in use"}, nil
	}
	var reply raypb.DrainReply
	if err := view.head.call(ctx, raypb.Drain, wire, &reply); err != nil {
		return dispatch.DrainAnswer{}, err
	}
	return dispatch.DrainAnswer{Accepted: reply.Accepted, Message: shortName(reply.Message)}, nil
}

// Forewarn drains a node with the time at which it will end.
func (c *Client) Forewarn(ctx context.Context, rayID string, deadline time.Time) error {
	id, err := nodeID(rayID)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	view, err := c.current(ctx)
	if err != nil {
		return err
	}
	if refusal := c.refusal(ctx, view, id, true); refusal.Message != "" {
		return errors.New(refusal.Message)
	}
	wire := &raypb.DrainRequest{NodeId: id, Reason: raypb.DrainRequest_PREEMPTION, Message: "tidelog: interrupted"}
	if !deadline.IsZero() {
		wire.DeadlineMs = max(0, deadline.UnixMilli())
	}
	var reply raypb.DrainReply
	if err := view.head.call(ctx, raypb.Drain, wire, &reply); err != nil {
		return err
	}
	if !reply.Accepted {
		return errors.New("the drain was refused: " + shortName(reply.Message))
	}
	return nil
}

// refusal has no message if the drain may be sent.
func (c *Client) refusal(ctx context.Context, view *snapshot, id []byte, evict bool) dispatch.DrainAnswer {
	switch {
	case view.watching:
		return dispatch.DrainAnswer{Message: errWatching.Error()}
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
	// This check comes last, to leave the least time in which a new task could create an actor or object unnoticed.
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

func placesOf(nodes []dispatch.RayNode) map[string]int {
	places := make(map[string]int, len(nodes))
	for i := range nodes {
		places[nodes[i].RayID] = i
	}
	return places
}

// living gives the zero value if the view lacks the node.
func (v *snapshot) living(id []byte) dispatch.RayNode {
	if at, found := v.places()[hex.EncodeToString(id)]; found {
		return v.Nodes[at]
	}
	return dispatch.RayNode{}
}

// node asks the GCS if the view lacks the node, which may be newer.
func (v *snapshot) node(ctx context.Context, id []byte) (events.Life, error) {
	if node := v.living(id); node.RayID != "" {
		return node.Life, nil
	}
	rayID := hex.EncodeToString(id)
	table, err := v.head.nodeTable(ctx, id)
	return events.Life{RayID: rayID, IP: table[rayID].GetIp(), Head: table[rayID].GetHead()}, err
}
