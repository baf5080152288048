// Package picture folds a log into what the page draws: a lane for each node, the levels of each resource, marks,
// waits and spend, all along one axis of time. It keeps within a budget, however long the log is.
package picture

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// A Budget bounds what is kept of a history.
type Budget struct {
	EndedLanes, Spells, Points, Marks, Waits, Blinds, Phases int
}

// FullBudget is as much as a browser draws without delay. Beyond it the shortest lanes, waits and blinds are left out,
// short spells and close marks are joined, and points keep only the peak of each period.
var FullBudget = Budget{
	EndedLanes: 20_000, Spells: 250_000, Points: 3000, Marks: 2000, Waits: 2000, Blinds: 2000, Phases: 20_000,
}

// A Picture is a stretch of history, as it is drawn.
type Picture struct {
	Start  Time    `json:"start"`
	End    Time    `json:"end"`
	Clocks []Clock `json:"clocks"`
	// Repeats are the periods that only a commit's number can name, as the wall clock was set back.
	Repeats []Period `json:"repeats"`
	Blinds  []Blind  `json:"blinds"`
	Series  []Series `json:"series"`
	Marks   []Mark   `json:"marks"`
	Looks   []Look   `json:"looks"`
	Lanes   []Lane   `json:"lanes"`
	Waits   []Wait   `json:"waits"`
	// Waited is the time in which any work was seen to wait, and Unseen the time of all Blinds, kept or not.
	Waited Time `json:"waited"`
	Unseen Time `json:"unseen"`
	// Grain is the length below which the states of a lane have been joined, or zero.
	Grain   Time    `json:"grain"`
	Dropped Dropped `json:"dropped"`
}

// Dropped counts what the budget had no room for. The shortest of each kind go first.
type Dropped struct {
	Lanes  int `json:"lanes"`
	Waits  int `json:"waits"`
	Blinds int `json:"blinds"`
}

// A Blind is a period in which the cluster's state is not known.
type Blind struct {
	Period
	Why string `json:"why"`
}

// Repeated reports whether the wall clock showed a time more than once.
func (p Picture) Repeated(t Time) bool {
	return slices.ContainsFunc(p.Repeats, func(period Period) bool { return period.From <= t && t < period.To })
}

// Lane returns that of a node, or nil.
func (p Picture) Lane(id events.NodeID) *Lane {
	byID := func(l Lane, id events.NodeID) int { return cmp.Compare(l.ID, id) }
	at, found := slices.BinarySearchFunc(p.Lanes, id, byID)
	if !found {
		return nil
	}
	return &p.Lanes[at]
}

// JustBefore returns the last whole second before a time or, if a node changed in between, the last millisecond.
func (p Picture) JustBefore(id events.NodeID, t Time) Time {
	whole := (t - 1) / Second * Second
	changed := func(s Spell) bool { return whole < s[0] && s[0] < t }
	if lane := p.Lane(id); lane != nil && slices.ContainsFunc(lane.Spells, changed) {
		return t - 1
	}
	return whole
}

type lasting interface{ length() Time }

// keepLongest cuts a list that has outgrown its budget well back, so that this is seldom needed. It keeps the order,
// and returns how many it has dropped.
func keepLongest[T lasting](list *[]T, most int) int {
	all := *list
	if len(all) <= most {
		return 0
	}
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(all[b].length(), all[a].length()) })
	order = order[:most*3/4]
	slices.Sort(order)
	*list = make([]T, len(order))
	for i, kept := range order {
		(*list)[i] = all[kept]
	}
	return len(all) - len(order)
}
