package packing

import (
	"cmp"
	"slices"
)

// A shelf is the works of one family that some nodes accept, by rank. Its sieve holds each need negated.
type shelf struct {
	works []int
	sieve *sieve
}

// A shelfKey has either a row, or a filter whose own works are meant. If open is set, it encodes which offers are
// below their limits, and the shelves have only the works that are entitled to accelerators.
type shelfKey struct {
	general *row
	own     *filter
	open    string
}

func (l *backlog) shelvesFor(key shelfKey) []shelf {
	shelves, known := l.shelves[key]
	if known {
		return shelves
	}
	source := l.list
	if key.own != nil {
		byRank := func(x, y int) int { return cmp.Compare(l.works[x].rank, l.works[y].rank) }
		source = slices.SortedFunc(slices.Values(key.own.own), byRank)
	}
	works := slices.DeleteFunc(slices.Clone(source), func(w int) bool {
		return !l.member[w] || (key.own == nil && !key.general.accepts[w]) || (key.open != "" && !l.entitled(w))
	})
	for len(works) > 0 {
		size := 1
		for size < len(works) && l.works[works[size]].family == l.works[works[0]].family {
			size++
		}
		shelves, works = append(shelves, l.newShelf(works[:size])), works[size:]
	}
	l.shelves[key] = shelves
	return shelves
}

func (l *backlog) newShelf(works []int) shelf {
	negated := make(vector, 0, len(works)*len(l.dims))
	for _, w := range works {
		for _, amount := range l.works[w].need {
			negated = append(negated, -amount)
		}
	}
	return shelf{works, l.newSieve(len(works), func(position int) (vector, marks) {
		if w := works[position]; l.todo[w] > 0 || l.onTrial[w] == l.filling {
			return l.ofNode(negated, position), allMarks
		}
		return nil, 0
	})}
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

// A cursor is at -1 before its first move.
type cursor struct {
	*shelf
	at int
}

func (l *backlog) newShortlist(b *bin, onlyEntitled bool) *shortlist {
	s := &l.shortlist
	s.backlog, s.bin, s.cursors, s.most = l, b, s.cursors[:0], s.most[:0]
	for _, amount := range b.ledger(&l.works[l.anyWork]) {
		s.most = append(s.most, -amount)
	}
	l.filling = b
	var open []byte
	for offer := 0; onlyEntitled && offer < len(l.offers); offer++ {
		open = append(open, byte(min(1, l.openWithin(offer, unbounded, 0))))
	}
	s.addCursors(l.shelvesFor(shelfKey{general: b.filter.general, open: string(open)}))
	if len(b.filter.own) > 0 {
		s.addCursors(l.shelvesFor(shelfKey{own: b.filter, open: string(open)}))
	}
	return s
}

func (s *shortlist) addCursors(shelves []shelf) {
	for i := range shelves {
		s.cursors = append(s.cursors, cursor{&shelves[i], -1})
	}
}

// renew returns the works that the cursors point to, once each has moved on to one that fits.
func (s *shortlist) renew() []int {
	for d, amount := range s.bin.ledger(&s.works[s.anyWork]) {
		s.most[d] = max(s.most[d], -amount)
	}
	s.candidates = s.candidates[:0]
	if w := &s.works[s.anyWork]; w.Spread && s.hasOfGroup(s.bin, w.Group) {
		return nil
	}
	open := s.cursors[:0]
	for _, c := range s.cursors {
		if s.advance(&c) {
			open, s.candidates = append(open, c), append(s.candidates, c.works[c.at])
		}
	}
	s.cursors = open
	return s.candidates
}

func (s *shortlist) advance(c *cursor) (found bool) {
	for c.at < len(c.works) {
		if c.at >= 0 && s.takes(c.works[c.at]) {
			return true
		}
		c.at = c.sieve.find(&want{first: c.at + 1, end: len(c.works), least: s.most, marks: allMarks})
	}
	return false
}

func (s *shortlist) takes(index int) bool {
	if s.todo[index] == 0 || s.fits(s.bin, index) {
		return s.todo[index] > 0
	}
	// Where a new node's single devices are too full for one work, they are so for all larger ones.
	if w := &s.works[index]; w.device >= 0 && s.bin.node < 0 && s.deviceRoom(s.bin, w) == 0 {
		s.most[w.device] = max(s.most[w.device], 1-w.need[w.device])
	}
	return false
}
