package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	// A raylet that is asked asks each of its workers in turn, so few are asked, and seldom.
	maxRaylets     = 16
	rayletInterval = 30 * time.Second
	rayletTimeout  = 2 * time.Second
)

// store is what is known of the objects on one node.
type store struct {
	// bytes comes from the view, and is known for every node. The count needs the node's raylet.
	bytes, count int64
	job          string
	asked        time.Time
}

func (s store) holder() events.Holder {
	holder := events.Holder{Kind: events.HolderObjects, Job: s.job, Count: int(s.count)}
	// Ray shows one byte in use for objects that have all been spilled to disk.
	if s.bytes > 1 {
		holder.Bytes = s.bytes
	}
	return holder
}

// soleOwner names the job that owns every object, if only one can. Ray records no owner with an object's
// location, but an object ends with its owner, which is a process of a running job or a living actor.
func (t *holderTables) soleOwner(jobs *jobs) string {
	owners, last := map[string]bool{}, ""
	for id, job := range jobs.byID {
		if !job.Ended && !bytes.HasPrefix(job.GetSettings().GetNamespace(), []byte("_ray_internal_dashboard")) {
			owners[id], last = true, id
		}
	}
	for i := range t.tables {
		for _, holders := range t.tables[i].rows {
			for holder := range holders {
				if holder.Kind == events.HolderActor {
					owners[holder.Job], last = true, holder.Job
				}
			}
		}
	}
	// With the actors unknown, one of another job may be the owner.
	if len(owners) != 1 || t.tables[0].trouble != "" {
		return ""
	}
	return last
}

// readStores covers the nodes whose object store is in use, and asks those raylets that have waited longest.
func (c *Client) readStores(ctx context.Context, view *snapshot, earlier map[string]store, owner string) map[string]store {
	stores, now := map[string]store{}, c.now()
	var due []string
	for i := range view.Nodes {
		node := &view.Nodes[i]
		used := node.InUse.Get(events.ObjectStoreMemory)
		if used == 0 {
			continue
		}
		s := earlier[node.RayID]
		if size := rounded(int64(used / events.One)); size != s.bytes {
			// What was known is of other objects. The raylet's turn comes sooner, yet not on every call.
			s = store{bytes: size, asked: s.asked.Add(-rayletInterval / 2)}
		}
		if owner != "" {
			s.job = owner
		}
		if stores[node.RayID] = s; now.Sub(s.asked) >= rayletInterval {
			due = append(due, node.RayID)
		}
	}
	slices.SortFunc(due, func(a, b string) int { return stores[a].asked.Compare(stores[b].asked) })
	due = due[:min(len(due), maxRaylets)]
	for i, count := range c.countObjects(ctx, view.head, due) {
		s := stores[due[i]]
		if s.asked = now; count >= 0 {
			s.count = rounded(count)
		}
		stores[due[i]] = s
	}
	return stores
}

// countObjects gives -1 for a raylet that does not answer. Its node is still named as held by objects.
func (c *Client) countObjects(ctx context.Context, h *head, rayIDs []string) []int64 {
	if len(rayIDs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rayletTimeout)
	defer cancel()
	ids, counts := make([][]byte, len(rayIDs)), make([]int64, len(rayIDs))
	for i, id := range rayIDs {
		ids[i], _ = hex.DecodeString(id)
		counts[i] = -1
	}
	table, _ := h.nodeTable(ctx, ids...)
	var calls sync.WaitGroup
	for i, id := range rayIDs {
		if info := table[id]; info != nil {
			calls.Go(func() { counts[i] = c.askRaylet(ctx, h, net.JoinHostPort(info.Ip, strconv.Itoa(int(info.Port)))) })
		}
	}
	calls.Wait()
	return counts
}

func (c *Client) askRaylet(ctx context.Context, h *head, address string) int64 {
	conn, err := c.connect(address)
	if err != nil {
		return -1
	}
	defer conn.Close()
	var stats raypb.RayletStats
	raylet := head{conn: conn, address: address, token: h.token, secure: h.secure}
	if raylet.call(ctx, raypb.GetRayletStats, &raypb.Empty{}, &stats) != nil {
		return -1
	}
	return stats.GetStore().GetPrimaryCopies()
}

// rounded keeps two significant digits, so that small changes stay out of the log.
func rounded(n int64) int64 {
	unit := int64(1)
	for n/unit >= 100 {
		unit *= 10
	}
	return (n + unit/2) / unit * unit
}
