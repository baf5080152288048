package ray

import (
	"context"
	"encoding/hex"
	"maps"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// maxChoices is the most nodes asked for by id. For more, the whole table costs about the same.
	maxChoices = 2000
	// describeTimeout bounds how long a view waits for details that it can do without.
	describeTimeout = 3 * time.Second
)

var deathOf = map[raypb.NodeInfo_Death_Reason]events.Death{
	raypb.NodeInfo_Death_EXPECTED:   events.DeathExpected,
	raypb.NodeInfo_Death_UNEXPECTED: events.DeathUnexpected,
	raypb.NodeInfo_Death_PREEMPTED:  events.DeathPreempted,
	raypb.NodeInfo_Death_IDLE_DRAIN: events.DeathIdleDrain,
}

// describe reads start times and causes of death in the view that first shows the change, so that the
// log gets them with the join or the loss. After a failure it asks again only if retry is set.
func (c *nodeCache) describe(ctx context.Context, h *head, nodes []dispatch.RayNode, retry bool) error {
	if len(c.undescribed) == 0 || (!c.unasked && !retry) {
		return nil
	}
	c.unasked = false
	var ids [][]byte
	if len(c.undescribed) <= maxChoices {
		for r := range c.undescribed {
			ids = append(ids, r.id[:])
		}
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	table, err := h.nodeTable(ctx, ids...)
	if err != nil {
		return err
	}
	deaths := map[string]events.Death{}
	maps.Copy(deaths, c.deaths)
	for r := range c.undescribed {
		info := table[r.life.RayID]
		r.life.StartedMS = max(0, int64(info.GetStartedMs()))
		r.takeLabels(info.GetLabels())
		if death := deathOf[info.GetDeath().GetReason()]; r.dead && death != "" {
			deaths[r.life.RayID] = death
		}
	}
	for i := range nodes {
		if info := table[nodes[i].RayID]; info != nil {
			nodes[i].Life = c.records[[raypb.NodeIDSize]byte(info.Id)].life
		}
	}
	c.deaths = deaths
	clear(c.undescribed)
	return nil
}

// takeLabels is for an older Ray, which has a node's labels only in the node table.
func (r *record) takeLabels(labels map[string]string) {
	delete(labels, nodeIDLabel)
	delete(labels, olderNodeIDLabel)
	if r.life.Labels == nil && len(labels) > 0 {
		r.life.Labels = labels
	}
}

// nodeTable reads the given nodes, or with no ids all of them, and returns them by id in hex.
func (h *head) nodeTable(ctx context.Context, ids ...[]byte) (map[string]*raypb.NodeInfo, error) {
	request, reply := &raypb.NodesRequest{}, &raypb.NodesReply{}
	for _, id := range ids {
		request.Choices = append(request.Choices, &raypb.NodesRequest_Choice{Id: id})
	}
	if len(ids) == 1 {
		request.Only = request.Choices[0]
	}
	if err := h.call(ctx, raypb.GetNodes, request, reply); err != nil {
		return nil, err
	}
	table := make(map[string]*raypb.NodeInfo, len(reply.Nodes))
	for _, info := range reply.Nodes {
		table[hex.EncodeToString(info.Id)] = info
	}
	return table, nil
}
