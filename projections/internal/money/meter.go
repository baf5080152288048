package money

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/bynode"
)

// Silence is well above the longest time between two commits of a running daemon. A longer gap counts as unobserved.
const Silence = time.Minute

// A Meter keeps a ledger while commits are folded. It looks only at the nodes that each commit names.
type Meter struct {
	// into gets the nodes' time at once. All else is kept in own until the end.
	into *Ledger
	own  Ledger

	tag   func(*aggregate.State, *aggregate.Node) Tag
	state *aggregate.State
	open  *bynode.Table[opening]
	refs  map[string]JobRef
	// standings interns them, so that they compare as pointers. lately is a small cache in front of it.
	standings map[Standing]*Standing
	lately    [16]*Standing
	// under is a commit at which the present prices were in force.
	under events.Seq
	// now is the moment of the latest commit. waiting counts all that waited after it, and queue has that of jobs.
	now     aggregate.Moment
	mark    mark
	waiting int
	queue   []queued
}

// An opening is a node's time that is not in its account yet. The standing and the stakes have held since a moment.
type opening struct {
	standing *Standing
	stakes   []Stake
	since    mark
	tab      tab
	node     *aggregate.Node
}

// NewMeter returns a meter that marks each node's time with what tag says of it.
func NewMeter(tag func(*aggregate.State, *aggregate.Node) Tag) *Meter {
	return &Meter{tag: tag, open: bynode.New[opening]()}
}

// Open starts adding to a ledger, and forgets all earlier commits.
func (m *Meter) Open(into *Ledger) {
	*m = Meter{
		into: into, own: NewLedger(), tag: m.tag,
		open: m.open, refs: map[string]JobRef{}, standings: map[Standing]*Standing{},
	}
}

// After takes in a commit that has just been folded, and the nodes that it named or ended.
func (m *Meter) After(state *aggregate.State, commit events.Commit, touched []*aggregate.Node) {
	everyone := state != m.state
	if everyone {
		// This is the first commit, or the first after a hole, about whose time nothing is known.
		m.finishAll()
		m.state = state
		m.moveTo(state.Now())
		for _, job := range state.Jobs() {
			m.noteJob(job)
		}
	}
	m.advance(state.Now())
	for _, event := range commit.Events {
		everyone = everyone || Reprices(event)
		if e, ok := event.(*events.JobsChanged); ok {
			for _, job := range e.Set {
				m.noteJob(job)
			}
			for _, id := range e.Gone {
				m.dropJob(id)
			}
		}
	}
	if everyone {
		m.own.Prices = m.own.Prices.Then(PricesOf(state))
		touched = slices.Concat(touched, state.Nodes())
	}
	m.under = PricedSince(state).Seq
	for _, node := range touched {
		m.review(node)
	}
	m.readQueue()
}

// advance moves on to a commit's moment.
func (m *Meter) advance(now aggregate.Moment) {
	length := now.Since(m.now)
	if now.Gaps == m.now.Gaps && length <= Silence {
		m.bookQueue(now)
		m.moveTo(now)
		return
	}
	for open := range m.open.Values {
		m.settle(open).addStretch(Stretch{
			StartMS: m.now.WallMS, Length: markOf(now).time - m.mark.time, Under: open.standing.Under,
			Unseen: true, Fresh: now.Fresh,
		})
		open.since = markOf(now)
	}
	m.moveTo(now)
}

func (m *Meter) moveTo(now aggregate.Moment) { m.now, m.mark = now, markOf(now) }

// review starts a new spell for a node if its standing or its users have changed.
func (m *Meter) review(node *aggregate.Node) {
	open := m.open.Get(node.ID)
	if node.Phase == aggregate.Terminated || (open == nil && BilledFrom(node).IsZero()) {
		if open != nil {
			m.finish(open)
			m.open.Delete(node.ID)
		}
		return
	}
	m.noteHolders(node)
	standing, stakes := m.standingOf(node), Stakes(m.state, node)
	switch {
	case open == nil:
		open = m.open.Add(node.ID)
		open.node, open.tab.account = node, m.into.account(node.ID)
		open.standing, open.stakes, open.since = standing, stakes, m.mark
	case standing != open.standing || !sameStakes(stakes, open.stakes):
		m.book(open)
		open.standing, open.stakes = standing, stakes
	}
}

func (m *Meter) standingOf(node *aggregate.Node) *Standing {
	s := Standing{Reason: node.Verdict.Reasons.String(), Tag: m.tag(m.state, node), Under: m.under}
	if s.Reason == "" {
		s.Reason = removing
	}
	known := &m.lately[(len(s.Reason)+len(s.Tag.Code)+len(s.Tag.Subject))%len(m.lately)]
	if *known == nil || **known != s {
		if m.standings[s] == nil {
			m.standings[s] = new(s)
		}
		*known = m.standings[s]
	}
	return *known
}

// book puts a node's time up to the latest commit on its tab.
func (m *Meter) book(open *opening) {
	open.tab.add(open.standing, open.stakes, open.since, m.mark)
	open.since = m.mark
}

// settle returns a node's account, with all of its time up to the latest commit.
func (m *Meter) settle(open *opening) *Account {
	m.book(open)
	open.tab.settle()
	return open.tab.account
}

// finish books a node's last spell, and records how the node stands.
func (m *Meter) finish(open *opening) {
	node, account := open.node, m.settle(open)
	account.Name, account.Type, account.Began, account.Ended = node.Name(), node.Type, node.Created, node.Ended
	account.Launched, account.Worked, account.Removal = !node.Launch.IsZero(), node.Worked, node.Removal.Reason
	account.Worker = m.state.RoleOf(node) == events.RoleWorker && node.MergedInto == 0
	account.Gone, account.EndedMS = node.Missing, node.Instance.EndedMS
	ended := node.Instance.State == events.InstanceGone || node.Instance.State == events.InstanceFailed
	switch {
	case !account.Gone.IsZero():
	case node.Instance.ID == "":
		account.Gone = node.Lost
	case ended && !node.Lost.IsZero():
		account.Gone = node.Lost
	case ended:
		account.Gone = node.Ended
	}
}

// Close completes the ledger up to the latest commit.
func (m *Meter) Close() {
	m.finishAll()
	m.into.Append(m.own)
}

func (m *Meter) finishAll() {
	for open := range m.open.Values {
		m.finish(open)
	}
	m.open.Clear()
}
