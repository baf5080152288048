package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A tape is what a log shows of nodes and queues over time. Its times are log times since the origin.
type tape struct {
	origin aggregate.Moment
	now    time.Duration
	// skew is how far the wall clock has got ahead of that, as of the story's latest jump.
	skew time.Duration
	// story has the config edits, requests and jumps of the clock.
	story                          []entry
	requested                      []work
	watched, sawRequest, sawClosed bool

	tracks  []*track
	byNode  map[events.NodeID]*track
	queues  []*queueTrack
	open    map[events.DemandKey]*queueTrack
	classes map[classKey]*workClass
	// unserved is what waited and did not run.
	unserved []*departure
	// shapes counts how often each anonymous class was seen as a demand or a holder.
	shapes map[*workClass]int

	machineNotes
}

// A track is the history of one node while Ray saw it.
type track struct {
	node   *aggregate.Node
	worker bool
	// boot is how long it took to start, or 0 if that is not known.
	boot     time.Duration
	total    events.Resources
	labels   events.Labels
	nodeType string
	// stood says that it was up at the start, and place is then its position among such nodes.
	stood    bool
	place    int
	samples  []useSample
	listings []holderList
	// idleSince is the log time from which Ray last counted it idle.
	idleSince time.Duration
	alive     bool
}

// A useSample is how a node stood from some time on.
type useSample struct {
	at  time.Duration
	use events.Resources
	// open says that it took work, and blip that something ran which was too short for any view to show it.
	busy, open, blip bool
}

// A holderList is what held a node when Ray's tables were read, which is later than the views of the same work.
type holderList struct {
	at     time.Duration
	counts tally
}

// A queueTrack is one unbroken wait of a demand.
type queueTrack struct {
	demand events.Demand
	counts []queueCount
	// waiters are the classes that were listed as waiting in it.
	waiters []*workClass
}

type queueCount struct {
	at    time.Duration
	count int
}

func newTape() *tape {
	return &tape{
		byNode: map[events.NodeID]*track{}, open: map[events.DemandKey]*queueTrack{},
		classes: map[classKey]*workClass{}, shapes: map[*workClass]int{}, machineNotes: newMachineNotes(),
	}
}

func (t *tape) visit(state *aggregate.State, commit events.Commit) error {
	first := t.origin.IsZero()
	state.Fold(commit)
	if first {
		t.origin = state.Now()
		t.noteEarlierRefusals(state)
	}
	t.now = max(t.now, state.Now().Time-t.origin.Time)
	t.followWallClock(state.Now())
	policy, demand, everyNode := first, first, first
	for _, event := range commit.Events {
		switch e := event.(type) {
		case *events.ConfigChanged, *events.PricesSeen:
			policy = true
		case *events.DemandChanged, *events.WaitersChanged:
			demand = true
		case *events.RayClusterChanged:
			demand, everyNode = true, true
		default:
			t.noteLaunch(e, t.now)
		}
	}
	if policy {
		written := state.Written().WithPrices(state.Cluster().Prices)
		t.story, t.watched = append(t.story, entry{At: span(t.now), policy: &written}), t.watched || written.ReadOnly
	}
	seq := state.Now().Seq
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != seq {
			break
		}
		t.readNode(state, node)
	}
	for _, node := range state.Nodes() {
		changed := node.HeartbeatSeq == seq || node.HoldersSeq == seq || node.Joined.Seq == seq || node.Lost.Seq == seq
		if everyNode || changed || t.now < settleTime {
			t.readNode(state, node)
		}
	}
	if demand {
		t.readRequest(state)
		t.readQueues(state)
	}
	return nil
}

// followWallClock makes the scenario's clock jump over gaps as the real one did, so that schedules turn as they did.
func (t *tape) followWallClock(now aggregate.Moment) {
	const tolerance = 5 * time.Second
	jump := now.Wall().Sub(t.origin.Wall()) - t.now - t.skew
	if jump.Abs() > tolerance {
		t.skew += jump
		t.story = append(t.story, entry{At: span(t.now), Fault: &fault{Kind: clockJumps, By: span(jump)}})
	}
}

func (t *tape) readNode(state *aggregate.State, node *aggregate.Node) {
	alive, n := node.Alive && node.Phase != aggregate.Terminated, t.byNode[node.ID]
	if n == nil {
		if alive && len(node.Life.Total.With(events.Memory, 0).With(events.ObjectStoreMemory, 0)) > 0 {
			n = t.addTrack(state, node)
		}
	}
	if n == nil {
		return
	}
	n.alive, t.sawClosed = alive, t.sawClosed || node.Door != events.DoorOpen
	if alive && (node.HoldersSeq == state.Now().Seq || len(n.samples) == 0) {
		n.listings = append(n.listings, holderList{at: t.now, counts: t.tallyOf(node.Holders)})
	}
	t.readUse(n, node)
	if node.Phase == aggregate.Terminated {
		delete(t.byNode, node.ID)
	}
}

func (t *tape) readUse(n *track, node *aggregate.Node) {
	next := useSample{at: t.now}
	if n.alive {
		next.use = withoutPins(node.InUse.With(events.ObjectStoreMemory, 0))
		next.busy = len(next.use) > 0 || (node.Activity == events.Busy && node.HeartbeatSeq != 0)
		next.open = node.Door == events.DoorOpen && node.Activity != events.Draining
	}
	var last useSample
	if len(n.samples) > 0 {
		last = n.samples[len(n.samples)-1]
	}
	if n.alive && node.Activity == events.Idle {
		// Ray's idle clock dates the end of work better than the view does. A resize restarts it too.
		const resizeShows = 15 * time.Second
		rested := node.IdleSince - t.origin.Time
		resized := node.Resize.At > 0 && (node.IdleSince-node.Resize.At).Abs() < resizeShows
		restarted := !last.busy && last.open && next.open && node.IdleSince > n.idleSince+time.Second && !resized
		if (last.busy || restarted) && rested > last.at {
			next.at, next.blip = min(t.now, rested), restarted
		}
		n.idleSince = node.IdleSince
	}
	same := next.busy == last.busy && next.open == last.open && slices.Equal(next.use, last.use)
	if len(n.samples) == 0 || next.blip || !same {
		n.samples = append(n.samples, next)
	}
}

func (t *tape) readRequest(state *aggregate.State) {
	var requested []work
	for _, waiting := range state.Demands() {
		if demand := waiting.Demand; demand.Kind == events.DemandRequest {
			requested = append(requested, work{
				Resources: demand.Shape.Resources, selectors: demand.Shape.Selectors, Count: demand.Count,
				form: demand.Form,
			})
		}
	}
	same := func(a, b work) bool {
		return a.Count == b.Count && a.form == b.form && a.shape().String() == b.shape().String()
	}
	if !slices.EqualFunc(requested, t.requested, same) {
		t.sawRequest = true
		t.requested, t.story = requested, append(t.story, entry{At: span(t.now), Request: &requested})
	}
}

func (t *tape) readQueues(state *aggregate.State) {
	for key, q := range t.open {
		if state.Demand(key) == nil {
			q.counts = append(q.counts, queueCount{at: t.now})
			delete(t.open, key)
		}
	}
	for _, waiting := range state.Demands() {
		if waiting.Demand.Kind == events.DemandRequest {
			continue
		}
		q := t.open[waiting.Key]
		if q == nil {
			q = &queueTrack{demand: waiting.Demand}
			t.open[waiting.Key], t.queues = q, append(t.queues, q)
			for _, shape := range q.shapes() {
				t.shapes[t.anonymous(shape.Resources)]++
			}
		}
		count := min(waiting.Demand.Count, mostWork)
		if len(q.counts) == 0 || q.counts[len(q.counts)-1].count != count {
			q.counts = append(q.counts, queueCount{at: t.now, count: count})
		}
		for _, waiter := range waiting.Waiters {
			if s, _ := t.classOf(waiter); !slices.Contains(q.waiters, s) {
				q.waiters = append(q.waiters, s)
			}
		}
	}
}

// shapes returns that of the tasks, or those of a group's bundles.
func (q *queueTrack) shapes() []events.Shape {
	if q.demand.Kind == events.DemandGroup {
		return q.demand.Bundles
	}
	return []events.Shape{q.demand.Shape}
}
