package ray

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	maxHolders = 8
	// tableTimeout keeps one slow table from using up the time of the others.
	tableTimeout = 5 * time.Second
	// keepRowsFor is how long a table's last answer stands in for it while it cannot be read.
	keepRowsFor = time.Minute
)

var kindOrder = []events.HolderKind{
	events.HolderDriver, events.HolderActor, events.HolderPlacementGroup, events.HolderTask, events.HolderObjects,
}

// holderTables is what Holders remembers of one cluster between calls.
type holderTables struct {
	turn        *semaphore.Weighted
	clusterID   string
	tables      [len(tableReaders)]table
	stores      map[string]store
	jobsFailing bool
	// looksFailing says that the last round of looks at idle nodes had a failure.
	looksFailing bool
}

type table struct {
	rows    tally
	read    time.Time
	trouble string
}

// alike has holders by all that they say except their count.
type alike map[string]events.Holder

func (a alike) add(holder events.Holder, count int) {
	key := fmt.Sprintf("%#v", holder)
	holder.Count = a[key].Count + count
	a[key] = holder
}

// tally counts alike holders, by their node's id in hex.
type tally map[string]alike

func (t tally) add(nodeID []byte, holder events.Holder) {
	id := hex.EncodeToString(nodeID)
	if t[id] == nil {
		t[id] = alike{}
	}
	t[id].add(holder, 1)
}

// Holders says what holds each living node. It fails if the jobs cannot be read, since a driver must not
// be missed. Trouble with any other table goes to Warn, and leaves the rest of the answer whole.
func (c *Client) Holders(ctx context.Context) (map[string][]events.Holder, error) {
	t := &c.holders
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.turn.Release(1)
	view, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	if t.clusterID != view.ClusterID {
		t.clusterID, t.tables, t.stores = view.ClusterID, [len(tableReaders)]table{}, nil
	}
	jobs, err := c.jobs.read(ctx, view.head)
	if err != nil {
		if !t.jobsFailing {
			c.options.Warn("Ray's jobs cannot be read, so holders are out of date and idle nodes are kept: " +
				err.Error())
		}
		t.jobsFailing = true
		return nil, err
	}
	t.jobsFailing = false
	anyBusy := slices.ContainsFunc(view.Nodes, func(node dispatch.RayNode) bool { return node.Activity != events.Idle })
	for i := range t.tables {
		if anyBusy {
			c.readTable(ctx, view.head, &t.tables[i], tableReaders[i])
		} else {
			t.tables[i].rows = nil
		}
	}
	t.stores = c.readStores(ctx, view, t.stores, t.possibleOwners(jobs))
	c.lookAtIdlers(ctx, view)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	result, owned := map[string][]events.Holder{}, view.idlers.owned()
	for i := range view.Nodes {
		node := &view.Nodes[i]
		if holders := t.holdersOf(node, jobs, owned[node.RayID]); len(holders) > 0 {
			result[node.RayID] = holders
		}
	}
	return result, nil
}

func (c *Client) readTable(ctx context.Context, h *head, t *table, reader tableReader) {
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	rows, trouble := tally{}, ""
	count, err := reader.read(ctx, h, rows)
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

func (t *holderTables) holdersOf(node *dispatch.RayNode, jobs *jobs, owned []events.Holder) []events.Holder {
	var holders []events.Holder
	for _, job := range jobs.driversOn(node.RayID, node.IP) {
		holders = append(holders, events.Holder{
			Kind: events.HolderDriver, Name: strconv.FormatInt(job.Pid, 10), Job: hex.EncodeToString(job.Id),
		})
	}
	// Ray's idle signal decides. The task table in particular lags, and can miss a task's end for good.
	if node.Activity == events.Idle {
		for _, holder := range owned {
			holders = append(holders, jobs.withEnd(holder))
		}
	} else {
		for i := range t.tables {
			for _, holder := range t.tables[i].rows[node.RayID] {
				holders = append(holders, jobs.withEnd(holder))
			}
		}
		if store, found := t.stores[node.RayID]; found {
			holders = append(holders, jobs.withEnd(store.holder()))
		}
	}
	slices.SortFunc(holders, compareHolders)
	return shortlist(holders)
}

// compareHolders ignores counts, which change. Within a kind, what an ended job left behind comes first.
func compareHolders(a, b events.Holder) int {
	return cmp.Or(
		cmp.Compare(slices.Index(kindOrder, a.Kind), slices.Index(kindOrder, b.Kind)),
		trueFirst(a.JobEnded, b.JobEnded), trueFirst(a.Detached, b.Detached),
		strings.Compare(a.Job, b.Job), strings.Compare(a.Class, b.Class), strings.Compare(a.Name, b.Name),
	)
}

// shortlist cuts sorted holders down to maxHolders, always from the most numerous kind, so that no kind is hidden.
func shortlist(holders []events.Holder) []events.Holder {
	if len(holders) <= maxHolders {
		return holders
	}
	have, room := map[events.HolderKind]int{}, map[events.HolderKind]int{}
	for _, holder := range holders {
		have[holder.Kind]++
	}
	for turn, left := 0, maxHolders; left > 0; turn++ {
		if kind := kindOrder[turn%len(kindOrder)]; room[kind] < have[kind] {
			room[kind]++
			left--
		}
	}
	kept := make([]events.Holder, 0, maxHolders)
	for _, holder := range holders {
		if room[holder.Kind] > 0 {
			room[holder.Kind]--
			kept = append(kept, holder)
		}
	}
	return kept
}
