package ray

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// tableTimeout keeps one slow table from using up the time of the others.
	tableTimeout = 5 * time.Second
	// keepRowsFor is how long a table's last answer stands in for it while it cannot be read.
	keepRowsFor = time.Minute
)

// holderTables is what Holders remembers of one cluster between calls.
type holderTables struct {
	turn        *semaphore.Weighted
	clusterID   string
	tables      [tableCount]table
	stores      map[string]store
	queue       queue
	submissions submissions
	// serving comes from the latest attribution. Drains read it without holding turn.
	serving     atomic.Pointer[map[string]string]
	jobsFailing bool
	// failedLooks counts the consecutive rounds in which inspecting an idle node failed.
	failedLooks int
}

type table struct {
	rows    []row
	read    time.Time
	trouble string
}

// alike groups the holders that differ only in their count.
type alike map[likeness]events.Holder

type likeness struct {
	kind                                            events.HolderKind
	name, class, job, namespace, id, app, resources string
	detached, ended                                 bool
}

func (a alike) add(h events.Holder, count int) {
	key := likeness{
		h.Kind, h.Name, h.Class, h.Job, h.Namespace, h.ID, h.App, h.Resources.String(), h.Detached, h.JobEnded,
	}
	h.Count = a[key].Count + count
	a[key] = h
}

// tally counts alike holders by their place, which is a node's id in hex or a demand's key.
type tally map[string]alike

func (t tally) add(place string, holder events.Holder) {
	if t[place] == nil {
		t[place] = alike{}
	}
	t[place].add(holder, holder.Count)
}

// Holders says what holds each living node.
func (c *Client) Holders(ctx context.Context) (map[string][]events.Holder, error) {
	work, err := c.Work(ctx)
	return work.Holders, err
}

// Work lists holders, waiters and jobs. It fails if the jobs cannot be read, since a driver must not
// be missed. Trouble with any other table goes to Warn, and leaves the rest of the answer whole.
func (c *Client) Work(ctx context.Context) (dispatch.RayWork, error) {
	t := &c.holders
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return dispatch.RayWork{}, err
	}
	defer t.turn.Release(1)
	view, err := c.current(ctx)
	if err != nil {
		return dispatch.RayWork{}, err
	}
	if t.clusterID != view.ClusterID {
		t.clusterID, t.tables, t.stores = view.ClusterID, [tableCount]table{}, nil
		t.queue, t.submissions = queue{}, submissions{}
	}
	jobs, err := c.jobs.read(ctx, view.head)
	if err != nil {
		if !t.jobsFailing {
			c.options.Warn("Ray's jobs cannot be read, so holders are out of date and idle nodes are kept: " +
				err.Error())
		}
		t.jobsFailing = true
		return dispatch.RayWork{}, err
	}
	t.jobsFailing = false
	for i, reader := range tableReaders {
		if reader.wanted(view) {
			c.readTable(ctx, view, &t.tables[i], reader)
		} else {
			t.tables[i].rows = nil
		}
	}
	if t.namesNewJob(jobs) {
		if later, err := c.jobs.read(ctx, view.head); err == nil {
			jobs = later
		}
	}
	c.readSubmissions(ctx, view.head, jobs)
	t.stores = c.readStores(ctx, view, t.stores, t.possibleOwners(jobs))
	c.lookAtIdlers(ctx, view)
	if err := ctx.Err(); err != nil {
		return dispatch.RayWork{}, err
	}
	return t.work(view, jobs), nil
}

func (c *Client) readTable(ctx context.Context, view *snapshot, t *table, reader tableReader) {
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	trouble := ""
	rows, count, err := reader.read(c, ctx, view)
	switch {
	case err != nil:
		trouble = fmt.Sprintf("Ray's %s cannot be read, so `why` may not name them: %v", reader.name, err)
		if c.now().Sub(t.read) > keepRowsFor {
			t.rows = nil
		}
	case count >= maxRows:
		trouble = fmt.Sprintf("only %d of Ray's %s are read, so `why` may not name them all", maxRows, reader.name)
		fallthrough
	default:
		t.rows, t.read = rows, c.now()
	}
	if trouble != "" && trouble != t.trouble {
		c.options.Warn(trouble)
	}
	t.trouble = trouble
}

// rows yields those of all tables.
func (t *holderTables) rows(yield func(*row) bool) {
	for i := range t.tables {
		for j := range t.tables[i].rows {
			if !yield(&t.tables[i].rows[j]) {
				return
			}
		}
	}
}

// namesNewJob reports whether a row is of a job that began after the jobs were read.
func (t *holderTables) namesNewJob(jobs *jobs) bool {
	for r := range t.rows {
		if r.supervises && !jobs.served || !r.supervises && jobs.byID[r.Job] == nil {
			return true
		}
	}
	return false
}

func (t *holderTables) work(view *snapshot, jobs *jobs) dispatch.RayWork {
	whose := attribute(t.rows, jobs, t.submissions.byID)
	t.serving.Store(&whose.serving)
	work := dispatch.RayWork{
		ClusterID: view.ClusterID, Holders: map[string][]events.Holder{}, Jobs: jobs.ofUsers(),
		Waiters: waitersOf(view.Demands, t.rows, whose),
	}
	work.Jobs = slices.AppendSeq(work.Jobs, maps.Values(t.submissions.byID))
	placed, owned := tally{}, view.idlers.owned()
	for r := range t.rows {
		// The task table lags, and a constructor must not count what its actor reserves once more.
		if actor := whose.byID[r.constructs]; r.node != "" && (actor == nil || actor.node == "") {
			placed.add(r.node, whose.holder(r))
		}
	}
	for i := range view.Nodes {
		node := &view.Nodes[i]
		var holders []events.Holder
		for _, job := range jobs.driversOn(node.RayID, node.IP) {
			holders = append(holders, events.Holder{
				Kind: events.HolderDriver, Name: strconv.FormatInt(job.Pid, 10), Job: hex.EncodeToString(job.Id),
			})
		}
		// Ray's idle signal decides. The task table in particular lags, and can miss a task's end for good.
		if node.Activity == events.Idle {
			for _, holder := range owned[node.RayID] {
				holders = append(holders, whose.untraced(holder))
			}
		} else {
			holders = slices.AppendSeq(holders, maps.Values(placed[node.RayID]))
			if store, found := t.stores[node.RayID]; found {
				holders = append(holders, whose.untraced(store.holder()))
			}
		}
		if node.Head {
			// The head's many drivers must not crowd out the holders that reserve resources.
			holders = slices.DeleteFunc(holders, func(h events.Holder) bool { return len(h.Resources) == 0 })
		}
		if len(holders) > 0 {
			work.Holders[node.RayID] = shortlist(holders, node.Total)
		}
	}
	return work
}
