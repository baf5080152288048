package ray

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// deadlines has the deadline of each draining node, whoever drained it. Like the raylet, it keeps the first one.
type deadlines struct {
	byID map[string]int64
	// failing says that the last call failed, so the next one waits for surveyInterval.
	failing bool
}

// fill gives draining nodes their deadlines, in the view that first shows them draining.
func (d *deadlines) fill(ctx context.Context, h *head, nodes []dispatch.RayNode, retry bool) (err error) {
	unknown := func(node dispatch.RayNode) bool {
		_, known := d.byID[node.RayID]
		return node.Activity == events.Draining && !known
	}
	if (retry || !d.failing) && slices.ContainsFunc(nodes, unknown) {
		err = d.read(ctx, h)
		d.failing = err != nil || slices.ContainsFunc(nodes, unknown)
	}
	for i := range nodes {
		if nodes[i].Activity == events.Draining {
			nodes[i].DrainDeadlineMS = d.byID[nodes[i].RayID]
		}
	}
	return err
}

func (d *deadlines) read(ctx context.Context, h *head) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	var reply raypb.DrainingReply
	if err := h.call(ctx, raypb.GetDraining, &raypb.Empty{}, &reply); err != nil {
		return err
	}
	byID := make(map[string]int64, len(reply.Drains))
	for _, drain := range reply.Drains {
		id := hex.EncodeToString(drain.NodeId)
		first, known := d.byID[id]
		if !known {
			first = max(0, drain.DeadlineMs)
		}
		byID[id] = first
	}
	d.byID = byID
	return nil
}
