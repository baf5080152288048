package money

import (
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// The rows for time that no job is charged for.
const (
	idleRow         = "(idle)"
	unattributedRow = "(unattributed)"
	NotObserved     = "(unobserved)"
)

// A User is whom node time is charged to. One of the fields is set.
type User struct {
	Job    JobRef
	App    string
	Nobody string
}

// A Stake is a user's part of a node. Those of one node add up to 1.
type Stake struct {
	User User
	Part float64
}

func userOf(state *aggregate.State, holder events.Holder) User {
	switch app := work.App(holder); {
	case app != "":
		return User{App: app}
	case holder.Job == "":
		return User{Nobody: unattributedRow}
	}
	return User{Job: refOf(state, holder.Job)}
}

var allIdle, allUnattributed = []Stake{{User{Nobody: idleRow}, 1}}, []Stake{{User{Nobody: unattributedRow}, 1}}

func sameStakes(a, b []Stake) bool { return len(a) == len(b) && (&a[0] == &b[0] || slices.Equal(a, b)) }

// Stakes divides a worker among those who keep it, by what they reserve. The head is there anyway, so its users pay for
// just what they reserve. The result is never empty, and must not be changed.
//
// A holder's weight is the largest share of any resource that it reserves. If none reserves anything, they pay equally.
// Holders are polled, so a short task may be missed: the shares are estimates, and the total is not.
func Stakes(state *aggregate.State, node *aggregate.Node) []Stake {
	if !node.Alive || node.Verdict.Reasons.Has(events.KeepStaleView) {
		return allUnattributed
	}
	holders := work.On(node)
	switch {
	case len(holders) > 0:
		return stakesOf(state, node, holders)
	case node.Activity == events.Idle && state.RoleOf(node) != events.RoleHead:
		return allIdle
	}
	return allUnattributed
}

func stakesOf(state *aggregate.State, node *aggregate.Node, holders []events.Holder) []Stake {
	head := state.RoleOf(node) == events.RoleHead
	reserves := func(h events.Holder) float64 { return work.Fullness(work.Reserved(h), node.Life.Total) }
	equally := !head && !slices.ContainsFunc(holders, func(h events.Holder) bool { return reserves(h) > 0 })
	// Serve's proxy follows the replicas, so it is no user beside them.
	if equally && len(holders) > 1 {
		holders = slices.DeleteFunc(holders, func(h events.Holder) bool { return work.App(h) == events.ServeItself })
	}
	var stakes []Stake
	var all float64
	add := func(user User, part float64) {
		at := slices.IndexFunc(stakes, func(s Stake) bool { return s.User == user })
		if at < 0 {
			at, stakes = len(stakes), append(stakes, Stake{User: user})
		}
		stakes[at].Part += part
		all += part
	}
	for _, holder := range holders {
		if equally {
			add(userOf(state, holder), 1)
		} else {
			add(userOf(state, holder), reserves(holder))
		}
	}
	if all == 0 || (head && all < 1) {
		add(User{Nobody: unattributedRow}, 1-all)
	}
	for i := range stakes {
		stakes[i].Part /= all
	}
	return stakes
}
