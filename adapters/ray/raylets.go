package ray

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// rayletAnswer has neither stats nor an error for a node that is dead, or that Ray does not know.
type rayletAnswer struct {
	stats *raypb.RayletStats
	err   error
}

// whole fails unless the raylet heard from each of its workers.
func (a rayletAnswer) whole() ([]*raypb.RayletStats_Worker, error) {
	workers := a.stats.GetWorkers()
	if slices.ContainsFunc(workers, func(worker *raypb.RayletStats_Worker) bool { return len(worker.Id) == 0 }) {
		return nil, errors.New("a worker process did not answer its raylet")
	}
	return workers, a.err
}

// askRaylets asks all of the nodes at once, and answers in their order.
func (c *Client) askRaylets(
	ctx context.Context, h *head, rayIDs []string, request *raypb.RayletStatsRequest, timeout time.Duration,
) []rayletAnswer {
	if len(rayIDs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ids, answers := make([][]byte, len(rayIDs)), make([]rayletAnswer, len(rayIDs))
	for i, id := range rayIDs {
		ids[i], _ = hex.DecodeString(id)
	}
	table, err := h.nodeTable(ctx, ids...)
	var calls sync.WaitGroup
	for i, id := range rayIDs {
		answers[i].err = err
		if info := table[id]; info != nil && !info.Dead {
			calls.Go(func() { answers[i] = c.askRaylet(ctx, h, info, request) })
		}
	}
	calls.Wait()
	return answers
}

func (c *Client) askRaylet(
	ctx context.Context, h *head, node *raypb.NodeInfo, request *raypb.RayletStatsRequest,
) rayletAnswer {
	raylet, err := c.openRaylet(h, node)
	if err != nil {
		return rayletAnswer{err: err}
	}
	defer raylet.conn.Close()
	var stats raypb.RayletStats
	if err := raylet.call(ctx, raypb.GetRayletStats, request, &stats); err != nil {
		return rayletAnswer{err: err}
	}
	return rayletAnswer{stats: &stats}
}

// nodeID checks an id's length, as any other aborts the GCS.
func nodeID(rayID string) ([]byte, error) {
	id, err := hex.DecodeString(rayID)
	if err != nil || len(id) != raypb.NodeIDSize {
		return nil, fmt.Errorf("%q is not a Ray node id", rayID)
	}
	return id, nil
}

// rayletOf is openRaylet by a node's id. It returns nil for a node that is dead.
func (c *Client) rayletOf(ctx context.Context, h *head, rayID string) (*head, error) {
	id, err := nodeID(rayID)
	if err != nil {
		return nil, err
	}
	table, err := h.nodeTable(ctx, id)
	switch node := table[rayID]; {
	case err != nil:
		return nil, err
	case node == nil:
		return nil, errors.New("the head does not know the node")
	case node.Dead:
		return nil, nil
	default:
		return c.openRaylet(h, node)
	}
}

// openRaylet returns a raylet of the head's cluster. The caller closes its connection.
func (c *Client) openRaylet(h *head, node *raypb.NodeInfo) (*head, error) {
	address := net.JoinHostPort(node.Ip, strconv.Itoa(int(node.Port)))
	conn, err := c.connect(address)
	// Every node of a cluster has the head's version of Ray.
	return &head{
		conn: conn, address: address, token: h.token, secure: h.secure, raylet: true,
		dialect: h.dialect, failures: h.failures,
	}, err
}
