package projections

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// reasonRemoving accounts for the time between the decision to remove a node and its end.
const reasonRemoving = "removing"

// A ledger is how nodes spent a stretch of history. The ledgers of adjoining stretches add up exactly.
type ledger struct {
	_     struct{} `cbor:",toarray"`
	Nodes map[events.NodeID]*account
	// Waited is the time that tasks and placement groups spent waiting, in milliseconds, all added up.
	Waited float64
}

// An account is one node's part of a ledger, with how the node stood at the end.
type account struct {
	_                struct{} `cbor:",toarray"`
	Name, Type       string
	Began, Ended     aggregate.Moment
	Launched, Worked bool
	Worker           bool
	Removal          events.RemovalReason
	Spells           []spell
}

// A spell is all the time that a node spent in one standing.
type spell struct {
	_        struct{} `cbor:",toarray"`
	Standing standing
	Length   time.Duration
}

// A standing is what the audit tells time apart by.
type standing struct {
	_      struct{} `cbor:",toarray"`
	Reason string
	Price  events.Amount
	// Waste is the kind of waste that the time is, if any, and Culprit what causes it.
	Waste, Culprit string
}

func (a *account) add(s spell) {
	if at := slices.IndexFunc(a.Spells, func(other spell) bool { return other.Standing == s.Standing }); at >= 0 {
		a.Spells[at].Length += s.Length
	} else if s.Length > 0 {
		a.Spells = append(a.Spells, s)
	}
}

// append adds the ledger of the stretch that follows, which it takes over.
func (l *ledger) append(next ledger) {
	l.Waited += next.Waited
	for id, later := range next.Nodes {
		if earlier := l.Nodes[id]; earlier != nil {
			for _, s := range later.Spells {
				earlier.add(s)
			}
			later.Spells = earlier.Spells
		}
		l.Nodes[id] = later
	}
}

// A meter keeps a ledger while commits are folded. It looks only at the nodes that each commit names.
type meter struct {
	ledger ledger
	ended  []tenure
	state  *aggregate.State
	open   map[events.NodeID]*opening
	// now is the time of the latest commit, gaps included, and waiting how much waited after it.
	now     time.Duration
	waiting int
}

type opening struct {
	node     *aggregate.Node
	standing standing
	since    time.Duration
}

func newMeter() *meter {
	return &meter{ledger: ledger{Nodes: map[events.NodeID]*account{}}, open: map[events.NodeID]*opening{}}
}

// after takes in a commit that has just been folded.
func (m *meter) after(state *aggregate.State, commit events.Commit) {
	if state != m.state {
		// This is the first commit, or the first after a hole, about whose time nothing is known.
		m.close()
		m.state, m.waiting = state, 0
	}
	now := state.Now().Since(aggregate.Moment{})
	m.ledger.Waited += float64(m.waiting) * float64((now - m.now).Milliseconds())
	m.now = now
	everyone := len(m.open) == 0
	for _, event := range commit.Events {
		if node := state.Node(NodeOf(event)); node != nil {
			m.review(node)
		} else if _, changed := event.(*events.ConfigChanged); changed {
			everyone = true
		}
	}
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != state.Now().Seq {
			break
		}
		m.review(node)
		if node.MergedInto == 0 {
			m.ended = append(m.ended, tenureOf(node))
		}
	}
	if everyone {
		for _, node := range state.Nodes() {
			m.review(node)
		}
	}
	m.waiting = 0
	for _, waiting := range state.Demands() {
		if waiting.Demand.Kind != events.DemandRequest {
			m.waiting += waiting.Demand.Count
		}
	}
}

// review starts a new spell for a node if its standing has changed.
func (m *meter) review(node *aggregate.Node) {
	open := m.open[node.ID]
	if node.Phase == aggregate.Terminated || billedFrom(node).IsZero() {
		if open != nil {
			m.book(open, true)
			delete(m.open, node.ID)
		}
		return
	}
	if now := standingOf(m.state, node); open == nil {
		m.open[node.ID] = &opening{node: node, standing: now, since: m.now}
	} else if now != open.standing {
		m.book(open, false)
		open.standing, open.since = now, m.now
	}
}

// book ends a spell. The last one of a node also records how the node stands.
func (m *meter) book(open *opening, last bool) {
	node, entry := open.node, m.ledger.Nodes[open.node.ID]
	if entry == nil {
		entry = &account{}
		m.ledger.Nodes[node.ID] = entry
	}
	entry.add(spell{Standing: open.standing, Length: m.now - open.since})
	if last {
		entry.Name, entry.Type, entry.Began, entry.Ended = node.Name(), node.Type, node.Created, node.Ended
		entry.Launched, entry.Worked, entry.Removal = !node.Launch.IsZero(), node.Worked, node.Removal.Reason
		entry.Worker = m.state.RoleOf(node) == events.RoleWorker && node.MergedInto == 0
	}
}

// close books the open spells up to the latest commit.
func (m *meter) close() {
	for id, open := range m.open {
		m.book(open, true)
		delete(m.open, id)
	}
}

func standingOf(state *aggregate.State, node *aggregate.Node) standing {
	const suspiciousResets = 2
	s := standing{Reason: node.Verdict.Reasons.String(), Price: priceOf(state, node)}
	switch first := node.Verdict.Reasons.First(); {
	case first == 0:
		s.Reason = reasonRemoving
	case first == events.KeepBusy && heldByEndedJobs(node.Holders):
		holder := node.Holders[0]
		holder.JobEndedMS = 0
		s.Waste, s.Culprit = wasteEndedJob, describeHolder(holder, time.Time{})
	case first == events.KeepBusy && heldByObjects(node.Holders):
		s.Waste, s.Culprit = wasteObjects, describeHolder(node.Holders[0], time.Time{})
	case first == events.KeepRequestedResources:
		s.Waste = wasteRequest
		for _, share := range node.Verdict.Shares {
			if waiting := state.Demand(share.Demand); waiting != nil && waiting.Demand.Kind == events.DemandRequest {
				made := waiting.Since.Wall().UTC().Format(time.RFC3339)
				s.Culprit = "request_resources for " + waiting.Demand.Shape.String() + ", made at " + made
			}
		}
	case first == events.KeepIdleTimeoutNotReached && node.IdleResets >= suspiciousResets:
		s.Waste = wasteIdleResets
	}
	return s
}
