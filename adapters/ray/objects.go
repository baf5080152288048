package ray

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	// A call for a raylet's statistics makes it call each of its workers, so these calls are few and far between.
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

// possibleOwners returns the jobs that can own objects, or nil if they are not all known. Ray records no
// owner with an object's location, but an object ends with its owner, which is a process of a running
// job or a living actor.
func (t *holderTables) possibleOwners(jobs *jobs) map[string]bool {
	actors := &t.tables[actorsTable]
	if actors.trouble != "" {
		return nil
	}
	owners := map[string]bool{}
	for id, job := range jobs.byID {
		if !job.Ended && !isInternal(job) {
			owners[id] = true
		}
	}
	for i := range actors.rows {
		if actor := &actors.rows[i]; !actor.supervises {
			owners[actor.Job] = true
		}
	}
	return owners
}

// likelyOwner is the one possible owner that has workers on the node, since a worker there made the objects.
func likelyOwner(stats *raypb.RayletStats, owners map[string]bool) string {
	local := map[string]bool{}
	for _, worker := range stats.Workers {
		if job := hex.EncodeToString(worker.JobId); owners[job] {
			local[job] = true
		}
	}
	return sole(local)
}

func sole(jobs map[string]bool) string {
	if len(jobs) != 1 {
		return ""
	}
	return slices.Collect(maps.Keys(jobs))[0]
}

// readStores covers the nodes whose object store is in use, and asks those raylets that have waited longest.
func (c *Client) readStores(
	ctx context.Context, view *snapshot, earlier map[string]store, owners map[string]bool,
) map[string]store {
	stores, now, owner := map[string]store{}, c.now(), sole(owners)
	var due []string
	for i := range view.Nodes {
		node := &view.Nodes[i]
		used := node.InUse.Get(events.ObjectStoreMemory)
		if used == 0 || node.Head {
			continue
		}
		s := earlier[node.RayID]
		if size := rounded(int64(used / events.One)); size != s.bytes {
			// The store has changed, so its count and job are out of date. The raylet is asked sooner, but not on
			// every call.
			s = store{bytes: size, asked: s.asked.Add(-rayletInterval / 2)}
		}
		if owner != "" {
			s.job = owner
		}
		stores[node.RayID] = s
		if now.Sub(s.asked) >= rayletInterval {
			due = append(due, node.RayID)
		}
	}
	slices.SortFunc(due, func(a, b string) int { return stores[a].asked.Compare(stores[b].asked) })
	due = due[:min(len(due), maxRaylets)]
	// A node whose raylet does not answer is still named as held by objects.
	for i, answer := range c.askRaylets(ctx, view.head, due, &raypb.RayletStatsRequest{}, rayletTimeout) {
		s, stats := stores[due[i]], answer.stats
		s.asked = now
		if stats != nil {
			s.count = rounded(stats.GetStore().GetPrimaryCopies())
			s.job = cmp.Or(owner, likelyOwner(stats, owners), s.job)
		}
		stores[due[i]] = s
	}
	return stores
}

// rounded keeps two significant digits, so that small changes stay out of the log.
func rounded(n int64) int64 {
	unit := int64(1)
	for n/unit >= 100 {
		unit *= 10
	}
	return (n + unit/2) / unit * unit
}
