package packing

import "slices"

const (
	// Up to fewWorks works look for room by trying each node. More use indexes.
	fewWorks = 128
	// Up to mostWeighed works are all compared for each place on a node. With more, only the best of each family is.
	mostWeighed = 1000
)

func (m *model) many() bool { return len(m.Works) > fewWorks }

// A backlog is the works of one phase while they are being placed. Nothing may be taken off a bin meanwhile.
type backlog struct {
	*attempt
	// list has those that were still to do when last asked. A long backlog is ranked, and keeps some that are done.
	list []int
	// The rest is only for a long one. onTrial has, by work, the bin that took it last, which may yet be thrown away.
	shelves map[shelfKey][]shelf
	member  []bool
	onTrial []*bin
	filling *bin
	// anyWork is any of the works, which all draw on one ledger.
	anyWork   int
	shortlist shortlist
}

// newBacklog leaves out the works that are done, and those that nothing could hold.
func (a *attempt) newBacklog(works []int) *backlog {
	l := &backlog{attempt: a, list: slices.Clone(works)}
	if l.isDone() || len(l.list) <= mostWeighed {
		return l
	}
	l.shelves, l.member, l.onTrial = map[shelfKey][]shelf{}, make([]bool, len(a.works)), make([]*bin, len(a.works))
	for _, w := range l.list {
		l.member[w] = true
	}
	a.findFamilies()
	l.anyWork = l.list[0]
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
	if b.node < 0 && l.offers[b.offer].spared {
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
