package sim

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// Recorded returns a scenario that has the nodes, boot times, workload and config edits that a log shows.
//
// A log has amounts in use and counts of waiting work, not tasks, so the tasks are inferred: each rise
// in use starts one, matched to the longest-waiting demand that fits, and each fall ends the oldest.
// Faults are left out.
func Recorded(ctx context.Context, source events.Source) (*Scenario, error) {
	span, err := replay.SpanOf(ctx, source)
	if err != nil {
		return nil, err
	}
	r := &recorder{
		Scenario: &Scenario{
			name: "recorded", start: span.First.Wall(), kinds: map[string]machineKind{}, pooledGPUs: true,
		},
		queues: map[events.DemandKey]*queue{}, running: map[events.NodeID][]*piece{},
		boots: map[string][]time.Duration{},
	}
	whole := replay.ScanOptions{From: span.First.Seq, To: span.Last.Seq, Visit: r.visit}
	position, err := replay.Scan(ctx, source, whole)
	if err != nil {
		return nil, err
	}
	r.finish(position.State)
	return r.Scenario, nil
}

// With returns the scenario with each of its policies changed.
func (s *Scenario) With(change func(events.Policy) events.Policy) *Scenario {
	changed := *s
	changed.policy, changed.story = change(s.policy), slices.Clone(s.story)
	for i, c := range changed.story {
		if c.policy != nil {
			changed.story[i].policy = new(change(*c.policy))
		}
	}
	return &changed
}

// placedWithin is how long after a demand stops waiting its use may show.
const placedWithin = 3 * time.Second

type recorder struct {
	*Scenario
	origin aggregate.Moment
	now    time.Duration
	queues map[events.DemandKey]*queue
	// order has the queues in a fixed order.
	order   []*queue
	running map[events.NodeID][]*piece
	pieces  []*piece
	boots   map[string][]time.Duration
	// requested is the latest request_resources.
	requested []work
}

// A piece is some alike inferred tasks.
// Its times count from the origin; started and ended are negative until they happen.
type piece struct {
	work
	submitted, started, ended time.Duration
	// left is when it stopped waiting.
	left time.Duration
	// bundle says that it only stands for a part of a group.
	bundle bool
}

// A queue is the copies of one shape that wait, oldest first, and those that have just stopped waiting.
type queue struct {
	demand        events.Demand
	waiting, left []*piece
	count         int
}

func (r *recorder) visit(state *aggregate.State, commit events.Commit) error {
	first := r.origin.IsZero()
	state.Fold(commit)
	if first {
		r.origin = state.Now()
	}
	r.now = state.Now().Since(r.origin)
	demandChanged := slices.ContainsFunc(commit.Events, is[*events.DemandChanged])
	headChanged := slices.ContainsFunc(commit.Events, is[*events.RayClusterChanged])
	if first || demandChanged || headChanged {
		r.readDemand(state)
	}
	if first || slices.ContainsFunc(commit.Events, is[*events.ConfigChanged]) {
		r.story = append(r.story, chapter{At: span(r.now), policy: new(*state.Policy())})
	}
	for _, node := range state.Nodes() {
		seq := state.Now().Seq
		if first || node.HeartbeatSeq == seq || node.Joined.Seq == seq || node.Lost.Seq == seq {
			r.readNode(state, node, first)
		}
	}
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != state.Now().Seq {
			break
		}
		r.readUse(state, node)
	}
	r.settleLeft()
	return nil
}

func is[T any](event events.Event) bool {
	_, ok := event.(T)
	return ok
}

func (r *recorder) readNode(state *aggregate.State, node *aggregate.Node, first bool) {
	if state.RoleOf(node) != events.RoleWorker {
		return
	}
	if kind := r.kinds[node.Type]; node.Alive && (first || node.Joined.Seq == state.Now().Seq) {
		// Workers that are there in the first minute were there before.
		if first || (node.Launch.IsZero() && r.now < time.Minute) {
			kind.running++
		} else if !node.Launch.IsZero() {
			r.boots[node.Type] = append(r.boots[node.Type], node.Joined.Since(node.Created))
		}
		kind.resources, kind.labels = node.Life.Total, node.Life.Labels
		r.kinds[node.Type] = kind
	}
	r.readUse(state, node)
}

func (r *recorder) newPiece(w work) *piece {
	p := &piece{work: w, submitted: r.now, started: -1, ended: -1}
	r.pieces = append(r.pieces, p)
	return p
}

// split takes count copies off the front of a list of pieces.
func (r *recorder) split(pieces []*piece, count int) (taken, rest []*piece) {
	for len(pieces) > 0 && count > 0 {
		p := pieces[0]
		if p.Count > count && p.Kind != events.HolderPlacementGroup {
			part := r.newPiece(p.work)
			*part = *p
			part.Count, p.Count = count, p.Count-count
			return append(taken, part), pieces
		}
		taken, pieces, count = append(taken, p), pieces[1:], count-p.Count
	}
	return taken, pieces
}

func (r *recorder) readDemand(state *aggregate.State) {
	var requested []work
	for _, waiting := range state.Demands() {
		demand := waiting.Demand
		if demand.Kind == events.DemandRequest {
			requested = append(requested, work{
				Resources: demand.Shape.Resources, selectors: demand.Shape.Selectors, Count: demand.Count,
				form: demand.Form,
			})
		} else if r.queues[waiting.Key] == nil {
			r.queues[waiting.Key] = &queue{demand: demand}
			r.order = append(r.order, r.queues[waiting.Key])
		}
	}
	same := func(a, b work) bool {
		return a.Count == b.Count && a.form == b.form && a.shape().String() == b.shape().String()
	}
	if !slices.EqualFunc(requested, r.requested, same) {
		r.requested, r.story = requested, append(r.story, chapter{At: span(r.now), Request: &requested})
	}
	for _, q := range r.order {
		count := 0
		if waiting := state.Demand(q.demand.Key()); waiting != nil {
			count = min(waiting.Demand.Count, mostWork)
		}
		if count > q.count {
			q.waiting = append(q.waiting, r.newPiece(workOf(q.demand, count-q.count)))
		} else if count < q.count {
			var left []*piece
			left, q.waiting = r.split(q.waiting, q.count-count)
			for _, p := range left {
				p.left = r.now
			}
			q.left = append(q.left, left...)
		}
		q.count = count
	}
}

// workOf takes a group for copies of its first bundle.
func workOf(demand events.Demand, count int) work {
	if demand.Kind == events.DemandGroup && len(demand.Bundles) > 0 {
		first := demand.Bundles[0]
		return work{
			Kind: events.HolderPlacementGroup, Strategy: demand.Strategy, Count: len(demand.Bundles),
			Resources: first.Resources, selectors: first.Selectors,
		}
	}
	return work{Resources: demand.Shape.Resources, selectors: demand.Shape.Selectors, Count: count}
}

// readUse ends and starts pieces on a node until they add up to what is in use.
func (r *recorder) readUse(state *aggregate.State, node *aggregate.Node) {
	var kept []*piece
	busy := node.Alive && node.Activity != events.Idle
	spare := node.InUse.With(events.ObjectStoreMemory, 0)
	for _, p := range slices.Backward(r.running[node.ID]) {
		if busy && spare.Covers(p.Resources) && (p.Kind != events.HolderObjects || len(spare) == 0) {
			kept, spare = append(kept, p), spare.Minus(p.Resources)
		} else {
			p.ended = r.now
		}
	}
	slices.Reverse(kept)
	for _, q := range r.order {
		for busy && len(q.left) > 0 && len(q.left[0].Resources) > 0 && spare.Covers(q.left[0].Resources) {
			p := r.takeLeft(q)
			kept, spare = append(kept, p), spare.Minus(p.Resources)
		}
	}
	// Work that never waited went where Ray chose, which decides how many nodes it keeps awake.
	place := sync.OnceValue(func() (older int) {
		for _, other := range state.Nodes() {
			if other.ID < node.ID && other.Alive && !other.Life.Head {
				older++
			}
		}
		return older
	})
	switch {
	case busy && len(spare) > 0:
		// What never waited is cut into whole CPUs where it can be, so that it packs as tasks do.
		unit, cpus := spare, int(spare.Get(events.CPU)/events.One)
		if len(spare) > 1 || cpus == 0 || spare.Get(events.CPU)%events.One != 0 {
			cpus = 1
		} else {
			unit = spare.With(events.CPU, events.One)
		}
		for range min(cpus, mostNodes) {
			kept = append(kept, r.newPiece(work{Resources: unit, Count: 1, place: place()}))
			kept[len(kept)-1].started = r.now
		}
	case busy && len(kept) == 0 && node.HeartbeatSeq != 0:
		kept = append(kept, r.newPiece(work{Kind: events.HolderObjects, Count: 1, place: place()}))
		kept[0].started = r.now
	}
	r.running[node.ID] = kept
	if len(kept) == 0 {
		delete(r.running, node.ID)
	}
}

// takeLeft starts one copy that has stopped waiting. A group starts with its first bundle, and runs as long as that.
func (r *recorder) takeLeft(q *queue) *piece {
	if p := q.left[0]; p.Kind == events.HolderPlacementGroup {
		q.left, p.started = q.left[1:], r.now
		if p.Count > 1 {
			// Its other bundles must not be taken for work of their own.
			rest := &piece{work: work{Resources: p.Resources, Count: p.Count - 1}, left: r.now, bundle: true}
			q.left = slices.Insert(q.left, 0, rest)
		}
		return p
	}
	var taken []*piece
	taken, q.left = r.split(q.left, 1)
	taken[0].started = r.now
	return taken[0]
}

// settleLeft deals with the copies that stopped waiting while no use rose. On a full cluster each took
// the place of one that ended, and any beyond that were withdrawn.
func (r *recorder) settleLeft() {
	for _, q := range r.order {
		if len(q.left) == 0 || r.now-q.left[0].left < placedWithin {
			continue
		}
		var slots []**piece
		for _, pieces := range r.running {
			for i, p := range pieces {
				isTask := p.Kind == "" && !p.bundle
				if isTask && slices.Equal(p.Resources, q.left[0].Resources) && p.started < q.left[0].left {
					slots = append(slots, &pieces[i])
				}
			}
		}
		slices.SortFunc(slots, func(a, b **piece) int {
			return cmp.Or(cmp.Compare((*a).started, (*b).started), cmp.Compare((*a).submitted, (*b).submitted))
		})
		for len(q.left) > 0 && r.now-q.left[0].left >= placedWithin {
			if len(slots) == 0 || q.left[0].Kind != "" || q.left[0].bundle {
				q.left = q.left[1:]
				continue
			}
			p := r.takeLeft(q)
			p.started, (*slots[0]).ended = p.left, p.left
			*slots[0], slots = p, slots[1:]
		}
	}
	r.order = slices.DeleteFunc(r.order, func(q *queue) bool {
		done := q.count == 0 && len(q.left) == 0
		if done {
			delete(r.queues, q.demand.Key())
		}
		return done
	})
}

func (r *recorder) finish(state *aggregate.State) {
	for _, p := range r.pieces {
		switch {
		case p.bundle:
			continue
		case p.started < 0 && p.left > 0:
			p.Runs, p.patience = span(time.Second), max(time.Millisecond, p.left-p.submitted)
		case p.ended >= 0:
			p.Runs = span(max(time.Millisecond, p.ended-p.started))
		}
		r.story = append(r.story, chapter{At: span(p.submitted), Submit: &p.work})
	}
	for _, c := range r.story {
		if c.policy != nil {
			r.takeCharge(c.policy, state)
		}
	}
	r.policy = *r.story[slices.IndexFunc(r.story, func(c chapter) bool { return c.policy != nil })].policy
	r.story = append(r.story, chapter{At: span(r.now)})
	slices.SortStableFunc(r.story, func(a, b chapter) int { return cmp.Compare(a.At, b.At) })
	r.pace()
}

// takeCharge makes a policy one that the simulation can run, and fills in what the log never showed of its types.
func (r *recorder) takeCharge(policy *events.Policy, state *aggregate.State) {
	policy.Types = slices.Clone(policy.Types)
	if policy.ReadOnly && len(policy.Types) == 0 {
		for _, known := range state.Types() {
			policy.Types = append(policy.Types, events.NodeType{
				Name: known.Name, Resources: known.Learnt, MaxWorkers: mostNodes,
			})
		}
	}
	policy.ReadOnly, policy.Updaters, policy.MaxWorkers = false, false, min(policy.MaxWorkers, mostNodes)
	for _, t := range policy.Types {
		kind := r.kinds[t.Name]
		if kind.resources == nil {
			kind.resources, kind.labels = t.Resources, t.Labels
		}
		kind.boot = time.Minute
		if len(r.boots[t.Name]) > 0 {
			kind.boot = slices.Sorted(slices.Values(r.boots[t.Name]))[len(r.boots[t.Name])/2]
		}
		r.kinds[t.Name] = kind
	}
}
