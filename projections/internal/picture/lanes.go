package picture

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// A Spell is a time, and the index of the look that holds from then on.
type Spell [2]Time

// A Lane is the tenure of one machine. A launch that was never granted has none.
type Lane struct {
	ID     events.NodeID `json:"id"`
	Name   string        `json:"name"`
	Type   string        `json:"type"`
	IP     string        `json:"ip,omitempty"`
	Spells []Spell       `json:"spells"`
	// End is zero while the node lives.
	End     Time                 `json:"end,omitempty"`
	Removal events.RemovalReason `json:"removal,omitempty"`
	// Holders has the names of the actors, tasks and groups that it ran, each with when it first did.
	Holders map[string]Time `json:"holders,omitempty"`
	// Concern orders "Stuck first". It is the lane's time weighted by tone, rounded to ten seconds so that tiny
	// differences do not reorder lanes.
	Concern int `json:"concern,omitempty"`
}

// Spell returns the period of one spell, given the time that living nodes have reached.
func (l *Lane) Spell(index int, now Time) Period {
	if index+1 < len(l.Spells) {
		return Period{l.Spells[index][0], l.Spells[index+1][0]}
	}
	return Period{l.Spells[index][0], cmp.Or(l.End, now)}
}

// lane is a Lane that is being recorded.
type lane struct {
	Lane
	granted bool
	// reviewed is the latest commit after which it was brought up to date, and holdersSeq that of the holders then.
	reviewed, holdersSeq events.Seq
	// total and inUse are what the node adds to the chart at present, and payers what it adds to the bill.
	total, inUse events.Resources
	payers       []payer
}

func (l *lane) noteHolders(node *aggregate.Node, now Time) {
	const most = 100
	if node.HoldersSeq == l.holdersSeq {
		return
	}
	l.holdersSeq = node.HoldersSeq
	for _, holder := range node.Holders {
		if holder.Kind == events.HolderObjects || len(l.Holders) >= most {
			continue
		}
		holder.Count = 1
		name := work.Name(holder)
		if app := work.App(holder); app != "" {
			name = "Serve app " + app + " " + holder.Class
		}
		if l.Holders == nil {
			l.Holders = map[string]Time{}
		}
		l.Holders[name] = cmp.Or(l.Holders[name], now)
	}
}

// coarsen joins each run of spells shorter than grain under the look that lasted longest in it.
// Long spells and the last one keep their exact times.
func (l *Lane) coarsen(grain Time) {
	var kept []Spell
	add := func(s Spell) {
		if len(kept) == 0 || kept[len(kept)-1][1] != s[1] {
			kept = append(kept, s)
		}
	}
	last := len(l.Spells) - 1
	short := func(i int) bool { return i < last && l.Spells[i+1][0]-l.Spells[i][0] < grain }
	lasted := map[Time]Time{}
	for i := 0; i <= last; {
		joined := l.Spells[i]
		if !short(i) {
			add(joined)
			i++
			continue
		}
		for clear(lasted); short(i) && l.Spells[i][0]-joined[0] < grain; i++ {
			index := l.Spells[i][1]
			lasted[index] += l.Spells[i+1][0] - l.Spells[i][0]
			if lasted[index] > lasted[joined[1]] {
				joined[1] = index
			}
		}
		add(joined)
	}
	l.Spells = kept
}

// lanes holds every node's spells within a budget.
type lanes struct {
	byID    map[events.NodeID]*lane
	looks   []Look
	indexOf map[Look]Time
	spells  int
	// grain is the length below which spells have been joined, and dropped counts the lanes left out.
	grain   Time
	dropped int
}

func (ls *lanes) sorted() []*lane {
	return slices.SortedFunc(maps.Values(ls.byID), func(a, b *lane) int { return cmp.Compare(a.ID, b.ID) })
}

// copies returns the lanes of the machines so far.
func (ls *lanes) copies(now Time) []Lane {
	copies := make([]Lane, 0, len(ls.byID))
	for _, l := range ls.sorted() {
		if !l.granted {
			continue
		}
		next, concern := l.Lane, 0.0
		next.Spells, next.Holders = slices.Clone(l.Spells), maps.Clone(l.Holders)
		for i, spell := range l.Spells {
			concern += float64(l.Spell(i, now).length()) * concerns[ls.looks[spell[1]].Tone]
		}
		next.Concern = int(math.Round(concern / float64(10*Second)))
		copies = append(copies, next)
	}
	return copies
}

// enter puts a lane into a look from now on.
func (ls *lanes) enter(l *lane, next Look, now Time) {
	index, known := ls.indexOf[next]
	if !known {
		index = Time(len(ls.looks))
		ls.indexOf[next], ls.looks = index, append(ls.looks, next)
	}
	ls.spells -= len(l.Spells)
	if last := len(l.Spells) - 1; last >= 0 && l.Spells[last][0] == now {
		l.Spells = l.Spells[:last]
	}
	if last := len(l.Spells) - 1; last < 0 || l.Spells[last][1] != index {
		l.Spells = append(l.Spells, Spell{now, index})
	}
	ls.spells += len(l.Spells)
}

func (ls *lanes) remove(l *lane) {
	ls.spells -= len(l.Spells)
	delete(ls.byID, l.ID)
}

// trim cuts the lanes to well within the budget once they exceed it, so that it is seldom needed. Living nodes always
// stay. Of the others, the shortest-lived go first.
func (ls *lanes) trim(limit Budget, living int, span Time) {
	if len(ls.byID)-living > limit.EndedLanes {
		ended := slices.DeleteFunc(ls.sorted(), func(l *lane) bool { return l.End == 0 })
		lifetime := func(l *lane) Time { return l.End - l.Spells[0][0] }
		slices.SortStableFunc(ended, func(a, b *lane) int { return cmp.Compare(lifetime(a), lifetime(b)) })
		for _, l := range ended[:max(0, len(ended)-limit.EndedLanes*3/4)] {
			ls.remove(l)
			ls.dropped++
		}
	}
	// Coarsening can leave two spells in every lane, so the budget must allow more or the loop would not end.
	most := max(limit.Spells, 3*len(ls.byID))
	if ls.spells <= most {
		return
	}
	for grain := max(ls.grain, Second); ; grain *= 2 {
		ls.grain, ls.spells = grain, 0
		for _, l := range ls.byID {
			l.coarsen(grain)
			ls.spells += len(l.Spells)
		}
		if ls.spells <= most*3/4 || grain > span {
			return
		}
	}
}
