package packing

import (
	"cmp"
	"slices"
)

// fewWorks is how many works are all weighed against each other for each place on a node. Of more, only a shortlist is.
const fewWorks = 128

func (m *model) many() bool { return len(m.Works) > fewWorks }

// A backlog is the works of one phase while they are being placed. Nothing may be taken off a bin meanwhile.
type backlog struct {
	*attempt
	// list has those that were still to do when last asked. A backlog of many is ranked, and keeps some that are done.
	list []int
	// The rest is only for many. onTrial has, by work, the bin that took it last, which may yet be thrown away.
	shelves map[shelfKey]*shelf
	member  []bool
	onTrial []*bin
	filling *bin
	// kindOf is any of the works, which all draw on one ledger.
	kindOf    int
	shortlist shortlist
}

// A shelf is the works of a backlog that some nodes accept, by rank.
type shelf struct {
	works []int
	// ends are the positions at which its families end. The sieve holds each need negated.
	ends  []int
	sieve *sieve
}

// A shelfKey has either a row or a welcome, which stands for its own works. With open, which spells the offers that
// are below their limits, the shelf has only the works that are entitled to accelerators.
type shelfKey struct {
	general *row
	own     *welcome
	open    string
}

// newBacklog leaves out the works that are done, and those that nothing could hold.
func (a *attempt) newBacklog(works []int) *backlog {
	l := &backlog{attempt: a, list: slices.Clone(works)}
	if l.isDone() || len(l.list) <= fewWorks {
		return l
	}
	l.shelves, l.member, l.onTrial = map[shelfKey]*shelf{}, make([]bool, len(a.works)), make([]*bin, len(a.works))
	for _, w := range l.list {
		l.member[w] = true
	}
	a.findFamilies()
	l.kindOf = l.list[0]
	l.list = slices.DeleteFunc(slices.Clone(a.ranked), func(w int) bool { return !l.member[w] })
	return l
}

func (l *backlog) isDone() bool {
	done := func(w int) bool { return l.todo[w] == 0 || l.works[w].hopeless }
	if l.shelves == nil {
		l.list = slices.DeleteFunc(l.list, done)
	}
	for len(l.list) > 0 && done(l.list[0]) {
		l.list = l.list[1:]
	}
	return len(l.list) == 0
}

// fill loads one bin with as much of the works as it takes, and lowers todo to match.
func (l *backlog) fill(b *bin) {
	if b.node < 0 && l.offers[b.kind].spared {
		// Plain work gets only what is left over, or it would crowd the rest onto further accelerator nodes.
		l.fillWith(b, true)
	}
	l.fillWith(b, false)
}

// fillFirst is fill for a part of the backlog, on an empty bin.
func (l *backlog) fillFirst(b *bin, works []int) {
	(&backlog{attempt: l.attempt, list: works}).fill(b)
	for i := 0; l.shelves != nil && i < len(b.loads); i++ {
		l.onTrial[b.loads[i].Work] = b
	}
}

func (l *backlog) fillWith(b *bin, onlyEntitled bool) {
	if l.shelves == nil {
		candidates := append(l.candidates[:0], l.list...)
		l.fillFrom(b, slices.DeleteFunc(candidates, func(w int) bool { return onlyEntitled && !l.entitled(w) }))
		return
	}
	for list := l.newShortlist(b, onlyEntitled); ; {
		candidates := list.renew()
		if len(candidates) == 0 {
			return
		}
		l.onTrial[l.addMostUrgent(b, candidates)] = b
	}
}

// anyFit returns a work that is still to do and fits on a bin, or -1.
func (l *backlog) anyFit(b *bin) int {
	works := l.list
	if l.shelves != nil {
		works = l.newShortlist(b, false).renew()
	}
	for _, w := range works {
		if l.todo[w] > 0 && l.fits(b, w) {
			return w
		}
	}
	return -1
}

func (l *backlog) shelf(key shelfKey) *shelf {
	if known := l.shelves[key]; known != nil {
		return known
	}
	s, all, source := &shelf{}, l.works, l.list
	if key.own != nil {
		source = slices.SortedFunc(slices.Values(key.own.own), func(x, y int) int {
			return cmp.Compare(all[x].rank, all[y].rank)
		})
	}
	for _, w := range source {
		if l.member[w] && (key.own != nil || key.general.accepts[w]) && (key.open == "" || l.entitled(w)) {
			s.works = append(s.works, w)
		}
	}
	for i, w := range s.works {
		if i+1 == len(s.works) || all[s.works[i+1]].family != all[w].family {
			s.ends = append(s.ends, i+1)
		}
	}
	s.sieve = l.newSieve(len(s.works), func(position int) (vector, marks) {
		if w := s.works[position]; l.todo[w] > 0 || l.onTrial[w] == l.filling {
			return all[w].negated, allMarks
		}
		return nil, 0
	})
	l.shelves[key] = s
	return s
}

// A shortlist has, of each family, the first work that fits on a bin. The bin only gets fuller, so each cursor only
// moves on.
type shortlist struct {
	*backlog
	bin     *bin
	cursors []cursor
	// most is the largest need that may still fit, negated.
	most vector
}

type cursor struct {
	*shelf
	at, end int
}

func (l *backlog) newShortlist(b *bin, onlyEntitled bool) *shortlist {
	s := &l.shortlist
	s.backlog, s.bin, s.cursors, s.most = l, b, s.cursors[:0], s.most[:0]
	for _, amount := range b.ledger(&l.works[l.kindOf]) {
		s.most = append(s.most, -amount)
	}
	l.filling = b
	var open []byte
	for kind := 0; onlyEntitled && kind < len(l.offers); kind++ {
		open = append(open, byte(min(1, l.openWithin(kind, unbounded, 0))))
	}
	s.addCursors(l.shelf(shelfKey{general: b.welcome.general, open: string(open)}))
	if len(b.welcome.own) > 0 {
		s.addCursors(l.shelf(shelfKey{own: b.welcome, open: string(open)}))
	}
	return s
}

func (s *shortlist) addCursors(on *shelf) {
	at := on.sieve.find(&want{end: len(on.works), least: s.most, marks: allMarks})
	for _, end := range on.ends {
		if at < end {
			s.cursors, at = append(s.cursors, cursor{on, at, end}), end
		}
	}
}

// renew returns the works that the cursors point to, once each has moved on to one that fits.
func (s *shortlist) renew() []int {
	for d, amount := range s.bin.ledger(&s.works[s.kindOf]) {
		s.most[d] = max(s.most[d], -amount)
	}
	s.candidates = s.candidates[:0]
	for i := range s.cursors {
		if c := &s.cursors[i]; s.advance(c) {
			s.candidates = append(s.candidates, c.works[c.at])
		}
	}
	return s.candidates
}

func (s *shortlist) advance(c *cursor) (found bool) {
	for c.at < c.end {
		index := c.works[c.at]
		if s.todo[index] > 0 && s.fits(s.bin, index) {
			return true
		}
		// Where single devices are too full for one work, they are so for all larger ones.
		w := &s.works[index]
		if w.device >= 0 && s.bin.node < 0 && s.todo[index] > 0 && s.deviceRoom(s.bin, w) == 0 {
			s.most[w.device] = max(s.most[w.device], 1-w.need[w.device])
		}
		c.at = c.sieve.find(&want{first: c.at + 1, end: c.end, least: s.most, marks: allMarks})
	}
	return false
}
