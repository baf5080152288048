package findings

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// A spare is an unbroken time in which a node was open, and the others of its type had room for all that it ran.
type spare struct {
	_           struct{} `cbor:",toarray"`
	Type        string
	First, Last aggregate.Moment
	Timeout     time.Duration
	// Emptied is when it was first seen to run nothing, or zero.
	Emptied aggregate.Moment
	// Used is its CPU-seconds, Released the CPUs that its tasks gave back, and Peak the most that they had.
	Used, Released, Peak float64
}

// addSpare joins a time to the one before it, if no reading lies between them.
func (n *Notes) addSpare(id events.NodeID, next spare) {
	spares := n.Spares[id]
	last := len(spares) - 1
	if last < 0 || next.First.Since(spares[last].Last) >= readEvery || next.First.Gaps != spares[last].Last.Gaps {
		// The first may continue one of the stretch before.
		if last > 0 && spares[last].Last.Since(spares[last].First) <= spares[last].Timeout {
			spares = spares[:last]
		}
		n.Spares[id] = append(spares, next)
		return
	}
	earlier := &spares[last]
	if earlier.Emptied.IsZero() {
		earlier.Emptied = next.Emptied
	}
	earlier.Last, earlier.Peak = next.Last, max(earlier.Peak, next.Peak)
	earlier.Used, earlier.Released = earlier.Used+next.Used, earlier.Released+next.Released
}

// A gauge follows the CPUs in use between two readings, as a peak in between would have reopened a node.
type gauge struct {
	nodes map[events.NodeID]*nodeUse
	types map[string]*typeUse
}

type nodeUse struct {
	of             *typeUse
	cpus, released events.Amount
	emptied        bool
	// spare says that it was at the last reading.
	spare bool
}

type typeUse struct{ cpus, peak events.Amount }

func newGauge() gauge {
	return gauge{nodes: map[events.NodeID]*nodeUse{}, types: map[string]*typeUse{}}
}

func (g gauge) follow(state *aggregate.State, node *aggregate.Node) {
	use := g.nodes[node.ID]
	if use == nil && (!node.Alive || state.RoleOf(node) != events.RoleWorker) {
		return
	}
	if use == nil {
		if g.types[node.Type] == nil {
			g.types[node.Type] = &typeUse{}
		}
		use = &nodeUse{of: g.types[node.Type]}
		g.nodes[node.ID] = use
	}
	cpus := node.InUse.Get(events.CPU)
	if !node.Alive || node.Phase == aggregate.Terminated {
		cpus = 0
		delete(g.nodes, node.ID)
	}
	use.of.cpus += cpus - use.cpus
	use.cpus, use.released = cpus, use.released+max(0, use.cpus-cpus)
	use.emptied = use.emptied || node.Activity == events.Idle
}

// peak is called once a commit's nodes have all been followed, so that a task that moves does not count twice.
func (g gauge) peak() {
	for _, use := range g.types {
		use.peak = max(use.peak, use.cpus)
	}
}

// read notes the nodes that have been spare since the last reading, and starts afresh.
func (g gauge) read(state *aggregate.State, since aggregate.Moment, notes *Notes) {
	byType := map[string][]*aggregate.Node{}
	for _, node := range state.Nodes() {
		g.follow(state, node)
		if state.RoleOf(node) == events.RoleWorker && node.Alive && node.Phase == aggregate.Running {
			byType[node.Type] = append(byType[node.Type], node)
		}
	}
	g.peak()
	now, found := state.Now(), map[events.NodeID]bool{}
	watched := !since.IsZero() && now.Since(since) <= blink && now.Gaps == since.Gaps
	for name, nodes := range byType {
		t := state.Policy().Type(name)
		if t == nil || !watched || state.Policy().Consolidate || !state.Fresh() {
			continue
		}
		for _, node := range g.sparesAmong(state, t, nodes) {
			use := g.nodes[node.ID]
			next := spare{
				Type: name, First: since, Last: now, Timeout: state.Policy().IdleTimeoutOf(t), Peak: use.cpus.Float(),
				Used: use.cpus.Float() * now.Since(since).Seconds(), Released: use.released.Float(),
			}
			if use.emptied {
				next.Emptied = now
			}
			notes.addSpare(node.ID, next)
			found[node.ID] = true
		}
	}
	for id, use := range g.nodes {
		use.spare, use.released, use.emptied = found[id], 0, false
	}
	for _, use := range g.types {
		use.peak = use.cpus
	}
}

// sparesAmong counts only on room of the same type, which the same work is sure to fit.
func (g gauge) sparesAmong(state *aggregate.State, t *events.NodeType, nodes []*aggregate.Node) []*aggregate.Node {
	// Adding up all resources is dear, and most minutes of a large cluster are settled by its CPUs alone.
	peak, cpus, smallest := g.nodes[nodes[0].ID].of.peak, events.Amount(0), events.MaxAmount
	for _, node := range nodes {
		own := node.Life.Total.Get(events.CPU)
		cpus, smallest = min(events.MaxAmount, cpus+own), min(smallest, own)
	}
	if len(nodes) <= max(1, t.MinWorkers) || cpus-smallest < peak {
		return nil
	}
	var spares []*aggregate.Node
	var total, inUse events.Resources
	for _, node := range nodes {
		total, inUse = total.Plus(node.Life.Total), inUse.Plus(node.InUse)
	}
	inUse = inUse.With(events.ObjectStoreMemory, 0).With(events.CPU, peak)
	inUse = inUse.Plus(headroomOn(state, nodes[0]))
	for _, wasSpare := range []bool{true, false} {
		for _, node := range slices.Backward(nodes) {
			cpusLeft := total.Get(events.CPU) - node.Life.Total.Get(events.CPU)
			if g.nodes[node.ID].spare != wasSpare || len(nodes)-len(spares) <= t.MinWorkers || cpusLeft < max(1, peak) {
				continue
			}
			underUsed := wasSpare || work.Fullness(node.InUse, node.Life.Total) < 0.5
			if rest := total.Minus(node.Life.Total); underUsed && rest.Covers(inUse) && couldEmpty(node) {
				total, spares = rest, append(spares, node)
			}
		}
	}
	return spares
}

// couldEmpty reports whether only tasks keep a node, which end by themselves.
func couldEmpty(node *aggregate.Node) bool {
	const stays = events.KeepPinned | events.KeepDriver | events.KeepOwner | events.KeepPlanned | events.KeepInterrupted
	lasting := func(h events.Holder) bool { return h.Kind != events.HolderTask }
	return !node.Verdict.Reasons.Has(stays) && node.Instance.Replica == "" && node.Life.Total.Get(events.CPU) > 0 &&
		!slices.ContainsFunc(work.On(node), lasting)
}
