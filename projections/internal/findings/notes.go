package findings

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/bynode"
	"github.com/tidelog/tidelog/projections/internal/money"
)

// Signs are read every readEvery. One that is missing for less than longestGap counts as unbroken.
const readEvery, longestGap = time.Minute, 3 * time.Minute

// Notes are what a stretch of history showed. The notes of adjoining stretches add up.
type Notes struct {
	Episodes map[money.Tag]*episode
	Fates    map[events.NodeID]fate
	Spares   map[events.NodeID]*spares
	// Watched says that tidelog only observed for some of the time. Advised is how long it would have launched nodes.
	Watched bool
	Advised time.Duration
}

// NewNotes returns empty notes.
func NewNotes() Notes {
	return Notes{
		Episodes: map[money.Tag]*episode{}, Fates: map[events.NodeID]fate{}, Spares: map[events.NodeID]*spares{},
	}
}

// An episode is all the times that one sign showed.
type episode struct {
	Runs []run
}

// A run is one unbroken time. Its sign is the latest, with the lists and the worst figures of the earlier ones.
type run struct {
	Sign        sign
	First, Last aggregate.Moment
	// Before is how long it had held at First.
	Before time.Duration
}

func (r run) length() time.Duration { return r.Before + r.Last.Since(r.First) }

func (r run) memorable() bool { return r.length() >= max(r.Sign.Patience, r.Sign.Memorable) }

func (e *episode) add(next run) {
	last, allowed := len(e.Runs)-1, longestGap
	if next.Sign.Code == workWaits {
		// The state dates a wait exactly, and a queue that moves now and then is healthy.
		allowed = 0
	}
	if last < 0 || next.First.Since(e.Runs[last].Last)-next.Before > allowed {
		// The first run may continue one of the stretch before.
		if last > 0 && !e.Runs[last].memorable() {
			e.Runs = e.Runs[:last]
		}
		e.Runs = append(e.Runs, next)
		return
	}
	earlier, s := e.Runs[last], &next.Sign
	next.Before = max(earlier.Before, next.Before-next.First.Since(earlier.First))
	next.First = earlier.First
	s.Nodes, s.Jobs = union(earlier.Sign.Nodes, s.Nodes...), union(earlier.Sign.Jobs, s.Jobs...)
	s.Apps, s.Covers = union(earlier.Sign.Apps, s.Apps...), union(earlier.Sign.Covers, s.Covers...)
	s.Patience, s.Memorable = min(s.Patience, earlier.Sign.Patience), min(s.Memorable, earlier.Sign.Memorable)
	if earlier.Sign.Blocked > s.Blocked {
		s.Blocks, s.Blocked = earlier.Sign.Blocks, earlier.Sign.Blocked
	}
	e.Runs[last] = next
}

func (n *Notes) episode(t money.Tag) *episode {
	if n.Episodes[t] == nil {
		n.Episodes[t] = &episode{}
	}
	return n.Episodes[t]
}

// Append adds the notes of the stretch that follows, which it takes over.
func (n *Notes) Append(next Notes) {
	n.Watched, n.Advised = n.Watched || next.Watched, n.Advised+next.Advised
	for id, each := range next.Fates {
		n.Fates[id] = each
	}
	for id, later := range next.Spares {
		n.addSpares(id, later)
	}
	for t, later := range next.Episodes {
		for _, each := range later.Runs {
			n.episode(t).add(each)
		}
	}
}

func (n *Notes) read(state *aggregate.State) map[money.Tag]*sign {
	signs := readSigns(state)
	for t, s := range signs {
		n.episode(t).add(run{Sign: *s, First: state.Now(), Last: state.Now(), Before: s.Lasted})
	}
	return signs
}

// A Recorder takes notes while commits are folded.
type Recorder struct {
	// into gets the spare times at once. All else is kept in own until the end.
	into *Notes
	own  Notes

	read, now aggregate.Moment
	advising  bool
	gauge     *gauge
}

// NewRecorder returns one that is not open yet.
func NewRecorder() *Recorder { return &Recorder{gauge: &gauge{nodes: bynode.New[nodeUse]()}} }

// Open starts adding to some notes, and forgets all earlier commits.
func (r *Recorder) Open(into *Notes) {
	*r = Recorder{into: into, own: NewNotes(), gauge: r.gauge}
	r.gauge.open(into)
}

// Close completes the notes up to the latest commit.
func (r *Recorder) Close() {
	r.gauge.close()
	r.into.Append(r.own)
}

// After takes in a commit that has just been folded, and the nodes that it named or ended.
func (r *Recorder) After(state *aggregate.State, commit events.Commit, touched []*aggregate.Node) {
	for _, node := range touched {
		if node.Phase == aggregate.Terminated && wasBilledWorker(state, node) {
			r.own.Fates[node.ID] = fateOf(state, node)
		}
		r.gauge.follow(state, node)
	}
	r.gauge.peak()
	now, watches := state.Now(), state.Policy().ReadOnly
	if passed := now.Since(r.now); r.advising && passed <= money.Silence {
		r.own.Advised += passed
	}
	r.now, r.own.Watched = now, r.own.Watched || watches
	advised := func(t *aggregate.TypeState) bool { return t.Advice > 0 }
	r.advising = watches && slices.ContainsFunc(state.Types(), advised)
	// The verdicts of a step may still be to come.
	if !commit.More && (r.read.IsZero() || now.Since(r.read) >= readEvery) {
		r.own.read(state)
		r.gauge.read(state, r.read)
		r.read = now
	}
}

func wasBilledWorker(state *aggregate.State, node *aggregate.Node) bool {
	return state.RoleOf(node) == events.RoleWorker && node.MergedInto == 0 && !money.BilledFrom(node).IsZero()
}
