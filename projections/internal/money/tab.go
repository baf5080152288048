package money

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A tab buffers a node's latest time, all at one price, before it is added to the node's account. A busy node switches
// between a few standings all the time, and looking each up in the account would take most of an audit.
type tab struct {
	account *Account
	// spells are in the order of their first parts, and the unused ones have no standing.
	spells             [3]tabSpell
	idle, unattributed time.Duration
	startMS            int64
	length             time.Duration
	under              events.Seq
}

type tabSpell struct {
	standing    *Standing
	length      time.Duration
	first, last events.Seq
	times       int
}

// A mark is a moment in whole milliseconds. Moments are rounded and not lengths, so that the parts of any time add up.
type mark struct {
	seq    events.Seq
	time   time.Duration
	wallMS int64
}

func markOf(moment aggregate.Moment) mark {
	return mark{moment.Seq, moment.Since(aggregate.Moment{}).Truncate(time.Millisecond), moment.WallMS}
}

// add enters the time between two moments. Equal standings must be the same pointer.
func (t *tab) add(standing *Standing, stakes []Stake, from, to mark) {
	length := to.time - from.time
	if length <= 0 {
		return
	}
	spell := t.spellOf(standing)
	if spell == nil || standing.Under != t.under || !adjoins(t.startMS, t.length, from.wallMS) {
		t.settle()
		t.startMS, t.under, spell = from.wallMS, standing.Under, &t.spells[0]
	}
	if spell.standing == nil {
		spell.standing, spell.first = standing, from.seq
	}
	spell.length, spell.last, spell.times = spell.length+length, to.seq, spell.times+1
	t.length += length
	switch &stakes[0] {
	case &allIdle[0]:
		t.idle += length
	case &allUnattributed[0]:
		t.unattributed += length
	default:
		t.share(stakes, length)
	}
}

// spellOf returns a standing's spell, or else an unused one, or else nil.
func (t *tab) spellOf(standing *Standing) *tabSpell {
	for i := range t.spells {
		if spell := &t.spells[i]; spell.standing == standing || spell.standing == nil {
			return spell
		}
	}
	return nil
}

func (t *tab) share(stakes []Stake, length time.Duration) {
	var part float64
	var shared time.Duration
	for i, stake := range stakes {
		part += stake.Part
		upTo := min(length, time.Duration(part*float64(length)).Truncate(time.Millisecond))
		if i == len(stakes)-1 {
			upTo = length
		}
		t.account.addShare(Share{User: stake.User, Under: t.under, Length: upTo - shared})
		shared = upTo
	}
}

// settle moves all to the account.
func (t *tab) settle() {
	if t.length == 0 {
		return
	}
	for _, s := range t.spells {
		if s.standing != nil {
			t.account.addSpell(Spell{
				Standing: *s.standing, Length: s.length, First: s.first, Last: s.last, Times: s.times,
			})
		}
	}
	if t.idle > 0 {
		t.share(allIdle, t.idle)
	}
	if t.unattributed > 0 {
		t.share(allUnattributed, t.unattributed)
	}
	t.account.addStretch(Stretch{StartMS: t.startMS, Length: t.length, Under: t.under})
	*t = tab{account: t.account}
}
