package money

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Silence is well above the time within which a daemon at work logs something.
const Silence = time.Minute

// A Meter keeps a ledger while commits are folded. It looks only at the nodes that each commit names.
type Meter struct {
	Ledger Ledger

	tag   func(*aggregate.State, *aggregate.Node) Tag
	state *aggregate.State
	open  map[events.NodeID]*opening
	refs  map[string]JobRef
	// now is the moment of the latest commit. waiting counts all that waited after it, and queue has that of jobs.
	now     aggregate.Moment
	waiting int
	queue   []queued
}

// An opening is a node's time that is not booked yet.
type opening struct {
	node     *aggregate.Node
	standing Standing
	stakes   []Stake
	since    aggregate.Moment
}

// NewMeter returns a meter that marks each node's time with what tag says of it.
func NewMeter(tag func(*aggregate.State, *aggregate.Node) Tag) *Meter {
	return &Meter{Ledger: NewLedger(), tag: tag, open: map[events.NodeID]*opening{}, refs: map[string]JobRef{}}
}

// After takes in a commit that has just been folded, and the nodes that it named or ended.
func (m *Meter) After(state *aggregate.State, commit events.Commit, touched []*aggregate.Node) {
	everyone := state != m.state
	if everyone {
		// This is the first commit, or the first after a hole, about whose time nothing is known.
		m.Close()
		m.state, m.now = state, state.Now()
		for _, job := range state.Jobs() {
			m.noteJob(job)
		}
	}
	m.advance(state.Now())
	for _, event := range commit.Events {
		switch e := event.(type) {
		case *events.ConfigChanged, *events.RayClusterChanged, *events.PricesSeen, *events.SchedulesTurned:
			everyone = true
		case *events.JobsChanged:
			for _, job := range e.Set {
				m.noteJob(job)
			}
			for _, id := range e.Gone {
				m.dropJob(id)
			}
		}
	}
	if everyone {
		m.Ledger.Prices = m.Ledger.Prices.Then(PricesOf(state))
		touched = slices.Concat(touched, state.Nodes())
	}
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
		m.now = now
		return
	}
	for _, open := range m.open {
		m.book(open).addStretch(Stretch{
			StartMS: m.now.WallMS, Length: wholeMS(now) - wholeMS(m.now), Under: open.standing.Under,
			Unseen: true, Fresh: now.Fresh,
		})
		open.since = now
	}
	m.now = now
}

// wholeMS rounds moments and not lengths, so that the parts of any time add up exactly.
func wholeMS(moment aggregate.Moment) time.Duration {
	return moment.Since(aggregate.Moment{}).Truncate(time.Millisecond)
}

// review starts a new spell for a node if its standing or its users have changed.
func (m *Meter) review(node *aggregate.Node) {
	open := m.open[node.ID]
	if node.Phase == aggregate.Terminated || BilledFrom(node).IsZero() {
		if open != nil {
			m.finish(open)
		}
		return
	}
	m.noteHolders(node)
	standing := Standing{Reason: node.Verdict.Reasons.String(), Tag: m.tag(m.state, node)}
	if standing.Reason == "" {
		standing.Reason = Removing
	}
	standing.Under = PricedSince(m.state).Seq
	stakes := Stakes(m.state, node)
	switch {
	case open == nil:
		m.open[node.ID] = &opening{node: node, standing: standing, stakes: stakes, since: m.now}
	case standing != open.standing || !slices.Equal(stakes, open.stakes):
		m.book(open)
		open.standing, open.stakes = standing, stakes
	}
}

// book enters a node's time up to the latest commit.
func (m *Meter) book(open *opening) *Account {
	account := m.Ledger.Nodes[open.node.ID]
	if account == nil {
		account = &Account{}
		m.Ledger.Nodes[open.node.ID] = account
	}
	length, under := wholeMS(m.now)-wholeMS(open.since), open.standing.Under
	account.addSpell(Spell{Standing: open.standing, Length: length, First: open.since.Seq, Last: m.now.Seq, Times: 1})
	account.addStretch(Stretch{StartMS: open.since.WallMS, Length: length, Under: under})
	var part float64
	var shared time.Duration
	for i, stake := range open.stakes {
		part += stake.Part
		upTo := min(length, time.Duration(part*float64(length)).Truncate(time.Millisecond))
		if i == len(open.stakes)-1 {
			upTo = length
		}
		if length > 0 {
			account.addShare(Share{User: stake.User, Under: under, Length: upTo - shared})
		}
		shared = upTo
	}
	open.since = m.now
	return account
}

// finish books a node's last spell, and records how the node stands.
func (m *Meter) finish(open *opening) {
	node, account := open.node, m.book(open)
	delete(m.open, node.ID)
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

// Close books the open spells up to the latest commit.
func (m *Meter) Close() {
	for _, open := range m.open {
		m.finish(open)
	}
}
