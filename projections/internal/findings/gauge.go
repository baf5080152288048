package findings

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/bynode"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// A gauge finds the nodes that consolidate would have closed. It follows the CPUs in use between two readings too, as a
// peak in between would have reopened a node.
type gauge struct {
	notes *Notes
	nodes *bynode.Table[nodeUse]
	types map[string]*typeUse
	// readings counts them, from 1.
	readings int
	// followed and found are scratch space for a reading.
	followed, found []*nodeUse
}

type nodeUse struct {
	node           *aggregate.Node
	of             *typeUse
	cpus, released events.Amount
	emptied        bool
	// spareAt is the latest reading at which it was spare. unnoted is that spare time, which is not in the notes yet.
	spareAt int
	unnoted spare
}

type typeUse struct {
	name       string
	cpus, peak events.Amount
	// running are its workers, during a reading.
	running []*nodeUse
}

func (g *gauge) open(notes *Notes) {
	g.notes, g.types, g.readings = notes, map[string]*typeUse{}, 1
}

func (g *gauge) typeOf(node *aggregate.Node) *typeUse {
	use := g.types[node.Type]
	if use == nil {
		use = &typeUse{name: node.Type}
		g.types[node.Type] = use
	}
	return use
}

// follow returns nil for a node that is not gauged from now on.
func (g *gauge) follow(state *aggregate.State, node *aggregate.Node) *nodeUse {
	use := g.nodes.Get(node.ID)
	if use == nil && (!node.Alive || state.RoleOf(node) != events.RoleWorker) {
		return nil
	}
	if use == nil {
		use = g.nodes.Add(node.ID)
		use.of = g.typeOf(node)
	}
	use.node = node
	if !node.Alive || node.Phase == aggregate.Terminated {
		use.of.cpus -= use.cpus
		g.note(use)
		g.nodes.Delete(node.ID)
		return nil
	}
	cpus := node.InUse.Get(events.CPU)
	use.of.cpus += cpus - use.cpus
	use.cpus, use.released = cpus, use.released+max(0, use.cpus-cpus)
	use.emptied = use.emptied || node.Activity == events.Idle
	return use
}

// peak is called once a commit's nodes have all been followed, so that a task that moves does not count twice.
func (g *gauge) peak() {
	for _, use := range g.types {
		use.peak = max(use.peak, use.cpus)
	}
}

// read finds the nodes that have been spare since the last reading, and starts afresh.
func (g *gauge) read(state *aggregate.State, since aggregate.Moment) {
	g.readings++
	g.followed = g.followed[:0]
	for _, node := range state.Nodes() {
		use := g.follow(state, node)
		if use == nil {
			continue
		}
		g.followed = append(g.followed, use)
		if node.Phase == aggregate.Running && state.RoleOf(node) == events.RoleWorker {
			of := use.of
			if of.name != node.Type {
				of = g.typeOf(node)
			}
			of.running = append(of.running, use)
		}
	}
	g.peak()
	now := state.Now()
	watched := !since.IsZero() && now.Since(since) <= longestGap && now.Gaps == since.Gaps
	for name, of := range g.types {
		t := state.Policy().Type(name)
		if t != nil && len(of.running) > 0 && watched && !state.Policy().Consolidate && state.Fresh() {
			g.extend(state, t, since, g.sparesAmong(state, t, of.running))
		}
	}
	for _, use := range g.followed {
		use.released, use.emptied = 0, false
	}
	for _, use := range g.types {
		use.peak, use.running = use.cpus, use.running[:0]
	}
}

// extend adds the time since the last reading to that in which some nodes have been spare.
func (g *gauge) extend(state *aggregate.State, t *events.NodeType, since aggregate.Moment, uses []*nodeUse) {
	now := state.Now()
	next := spare{Type: t.Name, First: since, Last: now, Timeout: state.Policy().IdleTimeoutOf(t)}
	seconds := now.Since(since).Seconds()
	for _, use := range uses {
		next.Peak, next.Released, next.Emptied = use.cpus.Float(), use.released.Float(), aggregate.Moment{}
		next.Used = next.Peak * seconds
		if use.emptied {
			next.Emptied = now
		}
		if use.spareAt == 0 || !use.unnoted.join(&next) {
			g.note(use)
			use.unnoted = next
		}
		use.spareAt = g.readings
	}
}

func (g *gauge) note(use *nodeUse) {
	if use.spareAt > 0 {
		g.notes.addSpare(use.node.ID, &use.unnoted)
	}
}

func (g *gauge) close() {
	for use := range g.nodes.Values {
		g.note(use)
	}
	g.nodes.Clear()
}

// sparesAmong returns the workers of a type that run only tasks, were under half full when they became spare, and whose
// work fits on the others at the minute's peak, beside the headroom. It counts only room of the same type, which the
// same work is sure to fit.
func (g *gauge) sparesAmong(state *aggregate.State, t *events.NodeType, uses []*nodeUse) []*nodeUse {
	var total, inUse tally
	for _, use := range uses {
		total.add(use.node.Life.Total)
		inUse.add(use.node.InUse)
	}
	peak := uses[0].of.peak
	needed := inUse.With(events.ObjectStoreMemory, 0).With(events.CPU, peak).Plus(headroomOn(state, uses[0].node))
	// The last node with a CPU is never spare.
	needed = needed.With(events.CPU, max(1, needed.Get(events.CPU)))
	found := g.found[:0]
	for _, wasSpare := range []bool{true, false} {
		for _, use := range slices.Backward(uses) {
			if (use.spareAt == g.readings-1) != wasSpare || len(uses)-len(found) <= t.MinWorkers {
				continue
			}
			node := use.node
			if !total.coversWithout(needed, node.Life.Total) {
				continue
			}
			if (wasSpare || work.Fullness(node.InUse, node.Life.Total) < 0.5) && couldEmpty(node) {
				total.take(node.Life.Total)
				found = append(found, use)
			}
		}
	}
	g.found = found
	return found
}

// couldEmpty reports whether only tasks keep a node, which end by themselves.
func couldEmpty(node *aggregate.Node) bool {
	const stays = events.KeepPinned | events.KeepDriver | events.KeepOwner | events.KeepPlanned | events.KeepInterrupted
	lasting := func(h events.Holder) bool { return h.Kind != events.HolderTask }
	return !node.Verdict.Reasons.Has(stays) && node.Instance.Replica == "" && node.Life.Total.Get(events.CPU) > 0 &&
		!slices.ContainsFunc(work.On(node), lasting)
}
