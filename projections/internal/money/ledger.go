package money

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// The reasons for node time besides the keep reasons.
const (
	removing   = "removing"
	Unobserved = "unobserved"
)

// A Ledger is how nodes and jobs spent a stretch of history. The ledgers of adjoining stretches add up exactly.
type Ledger struct {
	Nodes  map[events.NodeID]*Account
	Prices Prices
	Jobs   map[JobRef]*JobRecord
	// Waited is the time that tasks and placement groups spent waiting, in milliseconds, all added up.
	Waited float64
}

// NewLedger returns an empty ledger.
func NewLedger() Ledger {
	return Ledger{Nodes: map[events.NodeID]*Account{}, Jobs: map[JobRef]*JobRecord{}}
}

// An Account is one node's part of a ledger, with how the node stood at the end.
type Account struct {
	Name, Type       string
	Began, Ended     aggregate.Moment
	Launched, Worked bool
	Worker           bool
	Removal          events.RemovalReason
	// Gone is when it was found to have ended by itself, and EndedMS when the provider says that it did.
	Gone    aggregate.Moment
	EndedMS int64

	// Spells, Shares and the seen Stretches each add up to all of its observed time.
	Spells    []Spell
	Shares    []Share
	Stretches []Stretch
}

// A Tag marks time as part of a pattern. The ledger only keeps it.
type Tag struct {
	Code, Subject string
}

// A Standing is what the audit tells time apart by. Under is a commit at which its price was in force.
type Standing struct {
	Reason string
	Tag    Tag
	Under  events.Seq
}

// A Spell is all the time that a node spent in one standing, which lay between two commits.
type Spell struct {
	Standing    Standing
	Length      time.Duration
	First, Last events.Seq
	// Times counts its parts.
	Times int
}

// A Share is some of a node's time that one user is charged for.
type Share struct {
	User   User
	Under  events.Seq
	Length time.Duration
}

// A Stretch is unbroken time at one price.
type Stretch struct {
	StartMS int64
	Length  time.Duration
	Under   events.Seq
	// Unseen says that no daemon watched. Fresh is then [aggregate.Moment.Fresh] at its end, by which Charge tells
	// whether the node had gone meanwhile.
	Unseen bool
	Fresh  time.Duration
}

func (l *Ledger) account(id events.NodeID) *Account {
	account := l.Nodes[id]
	if account == nil {
		account = &Account{}
		l.Nodes[id] = account
	}
	return account
}

func (a *Account) addSpell(s Spell) {
	if s.Length <= 0 {
		return
	}
	for i := len(a.Spells) - 1; i >= 0; i-- {
		if earlier := &a.Spells[i]; earlier.Standing == s.Standing {
			earlier.Length, earlier.Times, earlier.Last = earlier.Length+s.Length, earlier.Times+s.Times, s.Last
			return
		}
	}
	a.Spells = append(a.Spells, s)
}

// addShare searches only the latest shares, as an old node has had many users. So one user may have several shares.
func (a *Account) addShare(s Share) {
	const latest = 32
	for i := len(a.Shares) - 1; i >= max(0, len(a.Shares)-latest); i-- {
		if earlier := &a.Shares[i]; earlier.User == s.User && earlier.Under == s.Under {
			earlier.Length += s.Length
			return
		}
	}
	a.Shares = append(a.Shares, s)
}

// adjoins reports whether a wall time is at the end of some time that began at another.
func adjoins(startMS int64, length time.Duration, nextMS int64) bool {
	// drift allows for the wall clock running a little faster or slower than log time.
	const drift = time.Second
	return (time.Duration(nextMS-startMS)*time.Millisecond - length).Abs() <= drift
}

func (a *Account) addStretch(s Stretch) {
	if last := len(a.Stretches) - 1; last >= 0 && !s.Unseen {
		before := &a.Stretches[last]
		if !before.Unseen && before.Under == s.Under && adjoins(before.StartMS, before.Length, s.StartMS) {
			before.Length += s.Length
			return
		}
	}
	if s.Length > 0 {
		a.Stretches = append(a.Stretches, s)
	}
}

// Append adds the ledger of the stretch that follows, which it takes over.
func (l *Ledger) Append(next Ledger) {
	l.Waited += next.Waited
	l.Prices = l.Prices.Then(next.Prices)
	for id, later := range next.Nodes {
		if earlier := l.Nodes[id]; earlier != nil {
			for _, spell := range later.Spells {
				earlier.addSpell(spell)
			}
			for _, stretch := range later.Stretches {
				earlier.addStretch(stretch)
			}
			for _, share := range later.Shares {
				earlier.addShare(share)
			}
			later.Spells, later.Stretches, later.Shares = earlier.Spells, earlier.Stretches, earlier.Shares
		}
		l.Nodes[id] = later
	}
	for ref, later := range next.Jobs {
		l.job(ref).append(later)
	}
}

// StartAt drops the unobserved time before a wall time, as a range may begin in the middle of it.
func (l *Ledger) StartAt(start time.Time) {
	for _, account := range l.Nodes {
		for i := range account.Stretches {
			s := &account.Stretches[i]
			if early := start.Sub(time.UnixMilli(s.StartMS)); s.Unseen && early > 0 {
				s.StartMS, s.Length = start.UnixMilli(), max(0, s.Length-early)
			}
		}
	}
}

// EndAt adds the unobserved time up to a wall time. next is the ledger of what follows, and tells how that ended.
func (l *Ledger) EndAt(end time.Time, next Ledger) {
	for id, later := range next.Nodes {
		account := l.Nodes[id]
		if account == nil || len(later.Stretches) == 0 || !later.Stretches[0].Unseen {
			continue
		}
		s := later.Stretches[0]
		s.Length = min(s.Length, end.Sub(time.UnixMilli(s.StartMS)))
		account.addStretch(s)
		account.Gone, account.EndedMS = later.Gone, later.EndedMS
	}
}

// IDs returns those of the nodes, in order.
func (l Ledger) IDs() []events.NodeID { return slices.Sorted(maps.Keys(l.Nodes)) }

// Charges yields all of an account's time by spell. Unobserved time comes as spells of that reason.
func (l Ledger) Charges(a *Account) iter.Seq2[Spell, Charge] {
	return func(yield func(Spell, Charge) bool) {
		for _, spell := range a.Spells {
			if !yield(spell, l.Prices.Charge(a.Type, spell.Standing.Under, spell.Length)) {
				return
			}
		}
		for _, stretch := range a.Stretches {
			if stretch.Unseen && !yield(Spell{Standing: Standing{Reason: Unobserved}}, l.Charge(a, stretch)) {
				return
			}
		}
	}
}

// Total adds all of an account's time to a sum.
func (l Ledger) Total(a *Account, sum *Sum) {
	for _, charge := range l.Charges(a) {
		sum.Add(charge)
	}
}

// Charge prices a stretch. Unobserved time is billed in full if the node was still there afterwards, and up to its end
// if the provider reports that. If it ended at an unknown time, the charge is uncertain.
func (l Ledger) Charge(a *Account, s Stretch) Charge {
	// A node that is found gone within firstLook of fresh views is taken to have gone while no daemon watched.
	const firstLook = 5 * time.Second
	charge := l.Prices.Charge(a.Type, s.Under, s.Length)
	switch {
	case !s.Unseen:
	case a.EndedMS != 0:
		charge.Length = max(0, min(s.Length, time.UnixMilli(a.EndedMS).Sub(time.UnixMilli(s.StartMS))))
	case !a.Gone.IsZero() && a.Gone.Fresh-s.Fresh <= firstLook:
		charge.Uncertain = true
	}
	return charge
}

// ByDay adds an account's time to the local days on which it passed.
func (l Ledger) ByDay(a *Account, days Sums[string]) {
	for _, stretch := range a.Stretches {
		charge, start := l.Charge(a, stretch), time.UnixMilli(stretch.StartMS)
		for end := start.Add(charge.Length); start.Before(end); start = start.Add(charge.Length) {
			year, month, day := start.Date()
			midnight := time.Date(year, month, day+1, 0, 0, 0, 0, time.Local)
			if !midnight.After(start) {
				// The clocks skip midnight, and the day begins an hour later.
				midnight = midnight.Add(time.Hour)
			}
			charge.Length = min(end.Sub(start), midnight.Sub(start))
			days.Add(start.Format(time.DateOnly), charge)
		}
	}
}

// ByUser yields all of an account's time by whom it is charged to.
func (l Ledger) ByUser(a *Account) iter.Seq2[User, Charge] {
	return func(yield func(User, Charge) bool) {
		for _, share := range a.Shares {
			if !yield(share.User, l.Prices.Charge(a.Type, share.Under, share.Length)) {
				return
			}
		}
		for _, stretch := range a.Stretches {
			if stretch.Unseen && !yield(User{Nobody: NotObserved}, l.Charge(a, stretch)) {
				return
			}
		}
	}
}
