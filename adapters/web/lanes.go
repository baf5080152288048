package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// A look is how a node is drawn. Its tone picks the colour and the pattern.
type look struct {
	State  string `json:"state"`
	Reason string `json:"reason"`
	Tone   string `json:"tone"`
}

func lookOf(node *aggregate.Node) look {
	const trouble = events.KeepTerminationFailing | events.KeepRecovering | events.KeepStaleView |
		events.KeepDrainRefused | events.KeepLivenessOff
	tone := "held"
	switch first := node.Verdict.Reasons.First(); {
	case first.Has(trouble):
		tone = "trouble"
	case node.Phase.Leaving() || first == events.KeepInterrupted:
		tone = "leaving"
	case first.Has(events.KeepHead | events.KeepUnmanaged):
		tone = "fixed"
	case first.Has(events.KeepStarting|events.KeepUpdating) || node.Phase.Starting():
		tone = "starting"
	case first == events.KeepBusy && projections.OnlyLeftovers(node):
		tone = "leftover"
	case first.Has(events.KeepWork):
		tone = "busy"
	case first == events.KeepIdleTimeoutNotReached:
		tone = "idle"
	}
	state := node.Phase.String()
	if node.Phase == aggregate.Running && node.Door != events.DoorOpen {
		state = "closed"
	}
	return look{State: state, Reason: projections.Reason(node), Tone: tone}
}

// A spell is a time in Unix milliseconds, and the index of the look that holds from then on.
type spell [2]int64

// A lane is one node's tenure.
type lane struct {
	ID     events.NodeID `json:"id"`
	Name   string        `json:"name"`
	Type   string        `json:"type"`
	IP     string        `json:"ip,omitempty"`
	Spells []spell       `json:"spells"`
	// End is zero while the node lives.
	End     int64                `json:"end,omitempty"`
	Removal events.RemovalReason `json:"removal,omitempty"`

	// total and inUse are what the node adds to the chart at present.
	total, inUse events.Resources
}

// until returns when a spell ends, given the time that living nodes have reached.
func (l *lane) until(index int, now int64) int64 {
	if index+1 < len(l.Spells) {
		return l.Spells[index+1][0]
	}
	return cmp.Or(l.End, now)
}

// coarsen joins each run of spells shorter than grain under the look that lasted longest in it.
// Long spells and the last one keep their exact times.
func (l *lane) coarsen(grain int64) {
	var kept []spell
	add := func(s spell) {
		if len(kept) == 0 || kept[len(kept)-1][1] != s[1] {
			kept = append(kept, s)
		}
	}
	last := len(l.Spells) - 1
	short := func(i int) bool { return i < last && l.Spells[i+1][0]-l.Spells[i][0] < grain }
	lasted := map[int64]int64{}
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
	looks   []look
	indexOf map[look]int64
	spells  int
	// grain is the length below which spells have been joined, and dropped counts the lanes left out.
	grain   int64
	dropped int
}

func (ls *lanes) sorted() []*lane {
	return slices.SortedFunc(maps.Values(ls.byID), func(a, b *lane) int { return cmp.Compare(a.ID, b.ID) })
}

// enter puts a lane into a look from now on.
func (ls *lanes) enter(l *lane, next look, now int64) {
	index, known := ls.indexOf[next]
	if !known {
		index = int64(len(ls.looks))
		ls.indexOf[next], ls.looks = index, append(ls.looks, next)
	}
	ls.spells -= len(l.Spells)
	if last := len(l.Spells) - 1; last >= 0 && l.Spells[last][0] == now {
		l.Spells = l.Spells[:last]
	}
	if last := len(l.Spells) - 1; last < 0 || l.Spells[last][1] != index {
		l.Spells = append(l.Spells, spell{now, index})
	}
	ls.spells += len(l.Spells)
}

func (ls *lanes) remove(l *lane) {
	ls.spells -= len(l.Spells)
	delete(ls.byID, l.ID)
}

// trim gets back well within the budget once it is passed, so that it is seldom needed.
// Living nodes always stay; of the others, the shortest-lived go first.
func (ls *lanes) trim(limit budget, living int, span int64) {
	if len(ls.byID)-living > limit.endedLanes {
		ended := slices.DeleteFunc(ls.sorted(), func(l *lane) bool { return l.End == 0 })
		lifetime := func(l *lane) int64 { return l.End - l.Spells[0][0] }
		slices.SortStableFunc(ended, func(a, b *lane) int { return cmp.Compare(lifetime(a), lifetime(b)) })
		for _, l := range ended[:max(0, len(ended)-limit.endedLanes*3/4)] {
			ls.remove(l)
			ls.dropped++
		}
	}
	// Coarsening can leave two spells in every lane, so the budget must allow more or the loop would not end.
	most := max(limit.spells, 3*len(ls.byID))
	if ls.spells <= most {
		return
	}
	for grain := max(ls.grain, 1000); ; grain *= 2 {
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
