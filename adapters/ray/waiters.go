package ray

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	// Each call for waiting tasks makes the GCS go through all that it has, and brings at most queueSample of them.
	queueSample, queueCalls = 500, 4
	// A queue that is longer than one sample is read this seldom, or sooner if a new shape waits.
	longQueueInterval, newShapeInterval = 30 * time.Second, 5 * time.Second
)

// queue is the last reading of more waiting tasks than one call brings.
type queue struct {
	rows    []row
	read    time.Time
	demands map[events.DemandKey]bool
}

func (*Client) readWaitingActors(ctx context.Context, view *snapshot) (rows []row, count int, err error) {
	for _, state := range []int32{raypb.ActorPending, raypb.ActorRestarting} {
		var reply raypb.ActorsReply
		request := &raypb.ActorsRequest{Limit: maxRows, Filter: inState(state)}
		if err := view.head.call(ctx, raypb.GetActors, request, &reply); err != nil {
			return nil, 0, err
		}
		for _, actor := range reply.Actors {
			// One whose constructor runs has a node already.
			if state == raypb.ActorRestarting || !isSet(actor.GetProcess().GetWorkerId()) {
				r := actorRow(actor)
				r.shape = shapeFor(actor.Needs, actor.Selector)
				rows = append(rows, r)
			}
		}
		count = max(count, len(reply.Actors))
	}
	return rows, count, nil
}

// readWaitingTasks samples the queue. So that one job's flood of tasks does not hide the others, each further call
// excludes the commonest jobs, and the last call the commonest task names. Ray 2.37 and 2.39 have no such filters.
func (c *Client) readWaitingTasks(ctx context.Context, view *snapshot) (rows []row, count int, err error) {
	q, demands, news := &c.holders.queue, map[events.DemandKey]bool{}, false
	for _, demand := range view.Demands {
		key := demand.Key()
		demands[key], news = true, news || (demand.Kind == events.DemandTasks && !q.demands[key])
	}
	if age := c.now().Sub(q.read); age < newShapeInterval || (age < longQueueInterval && !news) {
		return q.rows, 0, nil
	}
	s := sampler{head: view.head, jobs: map[string]int{}, names: map[string]int{}}
	more, err := s.take(ctx, nil, nil)
	if err != nil || !more {
		*q = queue{}
		return s.rows, 0, err
	}
	for calls := 2; more && err == nil && calls < queueCalls; calls++ {
		more, err = s.take(ctx, s.jobs, nil)
	}
	if err == nil {
		_, err = s.take(ctx, nil, s.names)
	}
	if err == nil {
		*q = queue{rows: s.rows, read: c.now(), demands: demands}
	}
	return s.rows, 0, err
}

type sampler struct {
	head        *head
	rows        []row
	jobs, names map[string]int
}

// take adds one sample of waiting tasks, excluding the commonest of these jobs and names, and reports whether there are
// more.
func (s *sampler) take(ctx context.Context, jobs, names map[string]int) (more bool, err error) {
	filter := tasksIn("PENDING_NODE_ASSIGNMENT")
	for _, job := range flooding(jobs) {
		filter.Jobs = append(filter.Jobs, &raypb.TasksRequest_JobIs{Negated: true, JobId: []byte(job)})
	}
	for _, name := range flooding(names) {
		filter.Names = append(filter.Names, &raypb.TasksRequest_NameIs{Negated: true, Name: []byte(name)})
	}
	var reply raypb.TasksReply
	err = s.head.call(ctx, raypb.GetTasks, &raypb.TasksRequest{Limit: queueSample, Filter: filter}, &reply)
	taken := make(map[string]bool, len(s.rows))
	for i := range s.rows {
		taken[s.rows[i].self] = true
	}
	for _, task := range reply.Tasks {
		info := task.GetInfo()
		s.jobs[string(task.JobId)]++
		s.names[string(info.GetName())]++
		if info != nil && info.Kind == raypb.NormalTask && !taken[string(task.Id)] {
			r := taskRow(task)
			r.shape = shapeFor(info.Needs, info.Selector)
			s.rows = append(s.rows, r)
		}
	}
	return len(reply.Tasks) >= queueSample, err
}

// flooding picks what fills a good part of a sample. Anything rarer may have tasks of other shapes further back.
func flooding(counts map[string]int) []string {
	rare := func(key string) bool { return counts[key] < queueSample/10 }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), rare)
}

func shapeFor(needs []*raypb.Need, pairs []*raypb.Pair) events.Shape {
	return selecting(resourcesOf(needs), labelsOf(pairs))
}

// selecting makes a shape with a selector as users write it.
func selecting(resources events.Resources, labels map[string]string) events.Shape {
	shape := events.Shape{Resources: resources}
	var selector events.Selector
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		selector = append(selector, events.ParseTerm(key, labels[key]))
	}
	if len(selector) > 0 {
		shape.Selectors = []events.Selector{selector}
	}
	return shape
}

// demandKeys lists those under which Ray may show a waiting row, the likeliest first.
func (r *row) demandKeys() []events.DemandKey {
	if r.Kind == events.HolderPlacementGroup {
		return []events.DemandKey{events.Demand{Kind: events.DemandGroup, Group: r.ID}.Key()}
	}
	keys := []events.DemandKey{events.Demand{Shape: r.shape}.Key()}
	if r.Kind == events.HolderActor && r.shape.Resources.Get(events.CPU) == 0 {
		// An actor that names no CPUs needs a free one to start, and then keeps none.
		starting := r.shape
		starting.Resources = starting.Resources.With(events.CPU, events.One)
		keys = append(keys, events.Demand{Shape: starting}.Key())
	}
	return keys
}

// waitersOf gives each demand the rows that wait for just what it asks.
func waitersOf(demands []events.Demand, rows iter.Seq[*row], whose *attribution) map[events.DemandKey][]events.Holder {
	counts := make(map[events.DemandKey]int, len(demands))
	for _, demand := range demands {
		counts[demand.Key()] += demand.Count
	}
	matched, strays := tally{}, tally{}
	for r := range rows {
		if r.node != "" {
			continue
		}
		keys := r.demandKeys()
		if at := slices.IndexFunc(keys, func(key events.DemandKey) bool { return counts[key] > 0 }); at >= 0 {
			matched.add(string(keys[at]), whose.holder(r))
		} else if r.Kind != events.HolderPlacementGroup {
			strays.add(r.shape.Resources.String(), whose.holder(r))
		}
	}
	exact, likely := shortlistsOf(matched), shortlistsOf(strays)
	waiters := map[events.DemandKey][]events.Holder{}
	for _, demand := range demands {
		key := demand.Key()
		list := exact[string(key)]
		if list == nil && demand.Kind == events.DemandTasks {
			// Ray's tables and its demand do not always show the same selector.
			list = likely[demand.Shape.Resources.String()]
		}
		if len(list) == 0 {
			continue
		}
		if len(list) == 1 && demand.Kind == events.DemandTasks {
			// The demand counts them all, where the rows may be a sample.
			list = slices.Clone(list)
			list[0].Count = counts[key]
		}
		waiters[key] = list
	}
	return waiters
}

func shortlistsOf(waiters tally) map[string][]events.Holder {
	lists := make(map[string][]events.Holder, len(waiters))
	for place, found := range waiters {
		lists[place] = oneOfEachJob(slices.Collect(maps.Values(found)))
	}
	return lists
}

// oneOfEachJob sorts waiters and cuts them down, keeping as many jobs as it can.
func oneOfEachJob(waiters []events.Holder) []events.Holder {
	slices.SortFunc(waiters, compareHolders)
	var firsts, others []events.Holder
	seen := map[[2]string]bool{}
	for _, waiter := range waiters {
		if whose := [2]string{waiter.Job, waiter.App}; seen[whose] {
			others = append(others, waiter)
		} else {
			firsts, seen[whose] = append(firsts, waiter), true
		}
	}
	waiters = append(firsts, others...)[:min(len(waiters), max(maxHolders, len(firsts)), maxWithAccelerators)]
	slices.SortFunc(waiters, compareHolders)
	return waiters
}
