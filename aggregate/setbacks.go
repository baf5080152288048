package aggregate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Youth is how long a life must last for its node to have served. One that ends sooner counts against its type.
const Youth = 10 * time.Minute

// A life that ends after Youth but within shortLife counts too, once that has happened in shortLivesCount rounds in a
// row.
const shortLife, shortLivesCount = time.Hour, 3

// ShortLives counts a type's lives in a row that lasted between [Youth] and shortLife, while no node of the type lived
// twice as long.
type ShortLives struct {
	// Rounds counts the deaths, with those of nodes that lived at the same time as one. At is the latest.
	Rounds int    `cbor:"1,keyasint,omitempty"`
	At     Moment `cbor:"2,keyasint,omitzero"`
}

// Setback is a node type's current run of failures.
type Setback struct {
	// Failures counts rounds: nodes that were asked for together fail as one. Since is the first, and At the latest.
	Failures int            `cbor:"1,keyasint,omitempty"`
	Since    Moment         `cbor:"7,keyasint,omitzero"`
	At       Moment         `cbor:"2,keyasint,omitzero"`
	Problem  events.Problem `cbor:"3,keyasint,omitzero"`
	// Launch is the one that failed last.
	Launch events.UUID `cbor:"4,keyasint,omitzero"`
	// Subnets counts those that had no capacity in this round, under policy version 1.
	Subnets int `cbor:"6,keyasint,omitempty"`
	// OnlyWhole says that only launches of all or nothing were refused, so a smaller one may be granted.
	OnlyWhole bool `cbor:"8,keyasint,omitempty"`
	// Asked is the size of the latest launch that was refused.
	Asked int `cbor:"13,keyasint,omitempty"`

	// AfterGrant says that instances were granted and then failed. A grant does not end such a run: only a node that
	// serves does.
	AfterGrant bool `cbor:"5,keyasint,omitempty"`
	// Wasted counts the rounds in which granted instances failed. The latest had its first failure at Round, and its
	// last at WastedAt.
	Round    events.Seq `cbor:"12,keyasint,omitempty"`
	Wasted   int        `cbor:"9,keyasint,omitempty"`
	WastedAt Moment     `cbor:"10,keyasint,omitzero"`
	// Lasted is the longest life that counted against the type, or zero if no node got as far as joining.
	Lasted time.Duration `cbor:"11,keyasint,omitempty"`
}

// add counts a failure of something that was asked for at a moment.
func (b *Setback) add(now, askedAt Moment, launch events.UUID, problem events.Problem) {
	if b.Failures == 0 {
		b.Since = now
	}
	if b.Failures == 0 || askedAt.Seq > b.At.Seq {
		b.Failures++
	}
	b.At, b.Launch, b.Problem, b.Subnets = now, launch, problem, 0
}

func (s *State) refused(launch *Launch) {
	state, command := s.typeState(launch.Command.Type), &launch.Command
	if len(command.Hosts) > 0 {
		state.HostSetback.add(s.is.Now, launch.Began, command.ID, launch.Problem)
		return
	}
	// Capacity differs by subnet, so the others are asked for the full size first.
	if launch.Problem.Class != events.ProblemCapacity && s.narrow(state, command, launch.Problem) {
		return
	}
	problem, complete := s.refusedInSubnet(state, launch)
	if !complete || s.narrow(state, command, problem) {
		return
	}
	setback := &state.Setback
	setback.OnlyWhole = command.Whole && isShortage(problem.Class) && (setback.Failures == 0 || setback.OnlyWhole)
	setback.Asked = command.Count
	setback.add(s.is.Now, launch.Began, command.ID, problem)
}

func isShortage(class events.ProblemClass) bool {
	return class == events.ProblemCapacity || class == events.ProblemQuota
}

func (s *State) outcome(node *Node, failure events.RemovalReason) {
	if failure != "" {
		s.failedToStart(node, failure)
	} else {
		s.typeState(node.Type).Setback = Setback{}
	}
}

func (s *State) failedToStart(node *Node, reason events.RemovalReason) {
	if node.Blamed {
		return
	}
	node.Blamed = true
	problem := node.Instance.Problem
	if launch := s.Launch(node.Launch); launch != nil && node.Instance.ID == "" {
		problem = launch.Problem
	}
	if obstacle, found := s.Obstacle(node); found && reason != events.RemovedStartTimeout {
		problem = cmp.Or(problem, obstacle)
	}
	switch {
	case node.Update.Error != "":
		problem = events.Problem{Class: events.ProblemConfig, Code: string(reason), Message: node.Update.Error}
	case problem == events.Problem{}:
		message := node.Name() + " got no further than " + node.Phase.String()
		if node.Update.InFlight && node.Update.Step != "" {
			message += ", in step " + node.Update.Step
		}
		if s.choiceOf(node.Type, node.Subnet) != nil {
			message += ", in subnet " + node.Subnet
		}
		problem = events.Problem{Class: events.ProblemUnknown, Code: string(reason), Message: message}
	}
	if !s.failedInSubnet(node, problem) {
		s.wasted(node, node.Created, problem)
	}
}

// died notes the end of a life that tidelog did not ask for. The age of an adopted node's first life is not known.
func (s *State) died(node *Node, cause string) {
	ageKnown := !node.Launch.IsZero() || !node.Revived.IsZero()
	if s.firstPolicy || !ageKnown || node.Phase != Running || node.CutOff || s.RoleOf(node) != events.RoleWorker {
		return
	}
	// A single drain by someone else is maintenance. Only repeated ones count against the type.
	drainedBefore := func(other *Node) bool {
		return other.Type == node.Type && other.wasDrained() && other.Interruption.At.Seq < node.LifeBegan().Seq
	}
	if node.wasDrained() && !slices.ContainsFunc(s.is.Ended, drainedBefore) {
		return
	}
	age := s.is.Now.Time - node.LifeBegan().Time
	young := age < Youth
	node.YoungDeaths++
	if !young {
		node.YoungDeaths, node.DiedInARun = 0, false
	}
	if !young && !s.livedShort(node, age) {
		return
	}
	setback := s.wasted(node, node.LifeBegan(), events.Problem{
		Class: events.ProblemUnknown, Code: "died_young",
		Message: fmt.Sprintf("%s was lost %s after it joined (%s)", node.Name(), age.Round(time.Second), cause),
	})
	node.DiedInARun = young && setback.Wasted > 1
	if young && setback.Lasted >= Youth {
		setback.Lasted = 0
	}
	setback.Lasted = max(setback.Lasted, age, time.Millisecond)
}

// livedShort notes a death after a node's youth, and reports whether its type's nodes keep ending so.
func (s *State) livedShort(node *Node, age time.Duration) bool {
	run := &s.typeState(node.Type).ShortLives
	born := s.is.Now.Time - 2*age
	outlived := func(other *Node) bool {
		return other.Type == node.Type && other.Alive && other.LifeBegan().Time <= born
	}
	older, _ := slices.BinarySearchFunc(s.is.Nodes, born+1, func(other *Node, at time.Duration) int {
		return cmp.Compare(other.Created.Time, at)
	})
	switch {
	case age >= shortLife || slices.ContainsFunc(s.is.Nodes[:older], outlived):
		*run = ShortLives{}
	case node.LifeBegan().Seq > run.At.Seq:
		*run = ShortLives{Rounds: run.Rounds + 1, At: s.is.Now}
	}
	return run.Rounds >= shortLivesCount
}

// wasted counts against its type a node that failed to start or died young.
func (s *State) wasted(node *Node, askedAt Moment, problem events.Problem) *Setback {
	setback := &s.typeState(node.Type).Setback
	failures := setback.Failures
	if !setback.AfterGrant && isShortage(setback.Problem.Class) {
		// Earlier refusals for capacity or quota do not lengthen this back-off, as the failed node gives both back.
		failures = 0
	}
	setback.add(s.is.Now, askedAt, node.Launch, problem)
	// Nodes asked for after a round's first failure belong to the next round. Counting from its last failure
	// would put overlapping lives in one round for ever.
	if setback.Wasted == 0 || askedAt.Seq > setback.Round {
		setback.Wasted, setback.Round = setback.Wasted+1, s.is.Now.Seq
		if !s.firstPolicy {
			setback.Failures = failures + 1
		}
	}
	setback.AfterGrant, setback.WastedAt, setback.OnlyWhole = true, s.is.Now, false
	return setback
}

// granted ends a run of refusals.
func (s *State) granted(launch *Launch) {
	state := s.typeState(launch.Command.Type)
	if len(launch.Command.Hosts) > 0 {
		state.HostSetback = Setback{}
	}
	state.grantedInSubnet(launch)
	state.widen(launch)
	setback := &state.Setback
	refusedGroup := func(w *Waiting) bool {
		return w.Demand.Kind == events.DemandGroup && w.Since.Seq <= setback.At.Seq
	}
	// Getting fewer nodes does not show that the provider can grant the whole of a group that it has refused.
	fewer := !launch.Command.Whole || launch.Command.Count < setback.Asked
	tooSmall := setback.OnlyWhole && fewer && slices.ContainsFunc(s.is.Demands, refusedGroup)
	if !setback.AfterGrant && !tooSmall && launch.Began.Seq >= setback.At.Seq {
		*setback = Setback{}
	}
}

// freed ends a back-off for lack of capacity or quota, as a node of the type has just ended and given some back.
func (s *State) freed(name string) {
	if at, found := s.findType(name); found {
		if setback := &s.is.Types[at].Setback; !setback.AfterGrant && isShortage(setback.Problem.Class) {
			*setback = Setback{}
		}
	}
}

// leftAfterWork ends a run of failures if a later node has done its work and gone idle, however soon.
func (s *State) leftAfterWork(node *Node) {
	at, found := s.findType(node.Type)
	unneeded := node.Removal.Reason == events.RemovedIdle || node.Removal.Reason == events.RemovedConsolidated
	if !found || s.firstPolicy || !node.Worked || !unneeded {
		return
	}
	s.is.Types[at].ShortLives = ShortLives{}
	if setback := &s.is.Types[at].Setback; setback.AfterGrant && node.LifeBegan().Seq > setback.At.Seq {
		*setback = Setback{}
	}
}

// clearOnJoin is how a run of failures ends in a commit of policy version 1.
func (s *State) clearOnJoin(node *Node) {
	if at, found := s.findType(node.Type); found && !node.Launch.IsZero() {
		if setback := &s.is.Types[at].Setback; setback.AfterGrant || node.Created.Seq > setback.At.Seq {
			*setback = Setback{Subnets: setback.Subnets}
		}
	}
}
