package ray

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

const (
	// maxCalls bounds the calls that are read of one actor. For one with more, its worker's count decides.
	maxCalls     = 1000
	usageTimeout = 10 * time.Second
	// countsKept is how many expiries a count is kept for, after the last look at its actor.
	countsKept = 3
)

// usage finds out whether leftovers have been used since a time. Ray's task table tells when, but it lags, forgets, and
// can be switched off. The workers know for certain how many tasks they have run, and whether they run one now. Use
// that Ray does not see, such as a server in one of an actor's threads, does not count.
type usage struct {
	head   *head
	tables *census
	unused time.Duration
	// since is on the wall clock, as the table's times are.
	since time.Time
	// workers has those on the leftovers' nodes by their id.
	workers   map[string]*raypb.RayletStats_Worker
	elsewhere elsewhere
	// quietFor says for how long a worker's count of tasks is known to have stood still.
	quietFor func(*raypb.RayletStats_Worker) time.Duration
}

// spareUsed fails if anything that it asks does not answer.
func (c *Client) spareUsed(
	ctx context.Context, view *snapshot, tables *census, leftovers []*leftover, unused time.Duration,
) error {
	u := &usage{
		head: view.head, tables: tables, unused: unused, since: time.Now().Add(-unused),
		elsewhere: elsewhere{
			references: sync.OnceValues(func() (references, error) { return c.references.read(ctx, view.head) }),
		},
		quietFor: func(worker *raypb.RayletStats_Worker) time.Duration {
			return c.taskCounts.quietFor(worker, c.now(), countsKept*max(unused, time.Hour))
		},
	}
	if err := u.readTaskTable(ctx, leftovers); err != nil {
		return err
	}
	// The workers are asked last, to leave the least time in which a call could begin unnoticed.
	var err error
	u.workers, err = c.workersAround(ctx, view.head, leftovers)
	if err != nil {
		return err
	}
	for _, each := range leftovers {
		if each.actor != nil && each.spared == "" {
			each.spared = u.ofActor(each)
		}
	}
	u.spareOccupiedGroups(leftovers)
	return nil
}

// readTaskTable spares what the table shows to be in use, and counts each actor's calls.
func (u *usage) readTaskTable(ctx context.Context, leftovers []*leftover) error {
	groups := groupsByID(leftovers)
	for _, each := range leftovers {
		if each.actor == nil || each.spared != "" {
			continue
		}
		id := each.actor.Id
		filter := &raypb.TasksRequest_Filter{Actors: []*raypb.TasksRequest_ActorIs{{ActorId: id}}, ActorId: id}
		var reply raypb.TasksReply
		request := &raypb.TasksRequest{Limit: maxCalls, Filter: filter}
		if err := u.head.call(ctx, raypb.GetTasks, request, &reply); err != nil {
			return err
		}
		for _, task := range reply.Tasks {
			if task.GetInfo().GetKind() == raypb.ActorTask {
				each.calls++
				u.spareFor(task, each)
			}
		}
	}
	if len(groups) == 0 {
		return nil
	}
	// The table cannot be asked for a group's tasks. With a limit, it gives its newest.
	var reply raypb.TasksReply
	request := &raypb.TasksRequest{Limit: maxRows, Filter: &raypb.TasksRequest_Filter{NoDrivers: true}}
	err := u.head.call(ctx, raypb.GetTasks, request, &reply)
	for _, task := range reply.Tasks {
		if group := groups[groupIn(task.GetInfo().GetNeeds())]; group != nil {
			u.spareFor(task, group)
		}
	}
	return err
}

// spareFor spares a leftover if its task is recent, or if a running job waits for the leftover to start.
func (u *usage) spareFor(task *raypb.Task, l *leftover) {
	var latest int64
	for _, entered := range task.GetProgress().GetEnteredNs() {
		latest = max(latest, entered)
	}
	// An actor's call carries the actor's job. The id of the task that made the call ends with the caller's.
	parent := task.GetInfo().GetParentId()
	caller := hex.EncodeToString(parent[max(0, len(parent)-raypb.JobIDSize):])
	switch job := u.tables.jobs.byID[caller]; {
	case time.Unix(0, latest).After(u.since):
		l.spared = "has been used lately"
	case l.waits() && job != nil && !job.Ended:
		l.spared = "is awaited by job " + caller
	}
}

func (l *leftover) waits() bool {
	if l.actor != nil {
		return l.actor.State != raypb.ActorAlive
	}
	return slices.ContainsFunc(l.group.Bundles, func(bundle *raypb.Group_Bundle) bool { return !isSet(bundle.NodeId) })
}

func (c *Client) workersAround(
	ctx context.Context, h *head, leftovers []*leftover,
) (map[string]*raypb.RayletStats_Worker, error) {
	nodes := map[string]bool{}
	for _, each := range leftovers {
		ids := [][]byte{each.actor.GetProcess().GetNodeId()}
		for _, bundle := range each.group.GetBundles() {
			ids = append(ids, bundle.NodeId)
		}
		for _, id := range ids {
			if isSet(id) && each.spared == "" {
				nodes[hex.EncodeToString(id)] = true
			}
		}
	}
	byID, request := map[string]*raypb.RayletStats_Worker{}, &raypb.RayletStatsRequest{WithReferences: true}
	for _, answer := range c.askRaylets(ctx, h, slices.Collect(maps.Keys(nodes)), request, usageTimeout) {
		workers, err := answer.whole()
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether they are in use: %w", err)
		}
		for _, worker := range workers {
			byID[string(worker.Id)] = worker
		}
	}
	return byID, nil
}

// ofActor says what an actor's own worker shows of its use.
func (u *usage) ofActor(l *leftover) string {
	process := l.actor.GetProcess()
	worker := u.workers[string(process.GetWorkerId())]
	switch {
	case worker == nil && l.waits():
		return ""
	case worker == nil:
		return "was not found on its node"
	case worker.RunningTasks > 0 || l.waits():
		return "is running a call"
	// The creation of an actor is a task too.
	case int64(worker.PendingTasks) > worker.OwnedActors:
		return "has tasks of its own"
	case objectsInUse(hex.EncodeToString(process.NodeId), worker, u.elsewhere) > 0:
		return "owns objects that others hold"
	// The first task was its constructor.
	case int(worker.ExecutedTasks)-1 > l.calls && u.quietFor(worker) < u.unused:
		return "may have been used lately: Ray's task table lacks some of its calls"
	}
	return ""
}

// spareOccupiedGroups spares the groups that hold work other than the leftovers.
func (u *usage) spareOccupiedGroups(leftovers []*leftover) {
	groups, ours := groupsByID(leftovers), map[*raypb.Actor]bool{}
	for _, each := range leftovers {
		ours[each.actor] = true
	}
	for _, actor := range u.tables.actors {
		if group := groups[groupIn(actor.Needs)]; group != nil && !ours[actor] {
			group.spared = "holds an actor of job " + actorRow(actor).Job
		}
	}
	for _, worker := range u.workers {
		for _, held := range worker.Resources {
			if group := groups[string(groupIDIn(held.Name))]; group != nil && worker.RunningTasks > 0 {
				group.spared = "runs a task of job " + hex.EncodeToString(worker.JobId)
			}
		}
	}
}

func groupsByID(leftovers []*leftover) map[string]*leftover {
	groups := map[string]*leftover{}
	for _, each := range leftovers {
		if each.group != nil {
			groups[each.holder.ID] = each
		}
	}
	return groups
}

// groupIn gives the id, in hex, of the group in which work with these needs runs, or "".
func groupIn(needs []*raypb.Need) string {
	for _, need := range needs {
		if id := groupIDIn(need.Name); id != nil {
			return string(id)
		}
	}
	return ""
}

// taskCounts remembers how many tasks some workers had run, by their id.
type taskCounts struct {
	mu   sync.Mutex
	byID map[string]taskCount
	// pruned is when the forgotten counts were last deleted.
	pruned time.Time
}

type taskCount struct {
	tasks         int32
	since, forget time.Time
}

func (t *taskCounts) quietFor(worker *raypb.RayletStats_Worker, now time.Time, keep time.Duration) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	count, known := t.byID[string(worker.Id)]
	if !known || count.tasks != worker.ExecutedTasks {
		count = taskCount{tasks: worker.ExecutedTasks, since: now}
	}
	count.forget = now.Add(keep)
	if now.Sub(t.pruned) >= time.Minute {
		maps.DeleteFunc(t.byID, func(_ string, each taskCount) bool { return now.After(each.forget) })
		t.pruned = now
	}
	t.byID[string(worker.Id)] = count
	return now.Sub(count.since)
}
