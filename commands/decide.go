package commands

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/explain"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/gate"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/launch"
	"github.com/tidelog/tidelog/commands/internal/planner"
	"github.com/tidelog/tidelog/commands/internal/room"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// PolicyVersion names these rules. It goes up whenever the same state could give another decision,
// or the same events another state.
const PolicyVersion = 2

// Decision is the outcome of one step.
type Decision struct {
	// Events are the commands, then the verdicts that changed.
	Events []events.Event
	// Wake is the log time by which to decide again even if nothing happens, or zero.
	Wake time.Duration
	// Settling says that the next view of Ray matters even if it shows no change.
	Settling bool
	// Missing says that the next listing matters even if it shows no change.
	Missing bool
	// Closed says that some node is kept closed.
	Closed bool
}

// Decide runs the rules on a state, which it does not change.
func Decide(state *aggregate.State) Decision {
	decision, _ := decide(state)
	return decision
}

// decide runs the stages in order, and also returns what each of them found.
func decide(state *aggregate.State) (Decision, *explain.Stages) {
	f := fleet.New(state)
	fitness := health.Assess(f)
	queue := demand.Read(f, fitness.Types)
	proposals := rules.Propose(f)

	going := gate.Foresee(f, proposals)
	plan := planner.Make(planner.Input{
		Fleet: f, Types: fitness.Types, Queue: queue, Room: room.Count(f, going), Going: going, Proposals: proposals,
	})
	granted := gate.Pass(f, plan.Proposals, plan.Needed)
	space := room.Count(f, granted.Going)
	launches := launch.Start(launch.Input{
		Fleet: f, Types: fitness.Types, Queue: queue, Plan: plan, Going: granted.Going, Room: space,
		Position: len(granted.Commands),
	})
	expiries, warnings := gate.Expire(f, rules.Expiries(f))

	stages := &explain.Stages{
		Fleet: f, Types: fitness.Types, Queue: queue, Plan: plan, Gate: granted, Room: space, Launches: launches,
	}
	decided := slices.Concat(
		granted.Commands, launches.Commands, gate.Sweep(f), expiries, queue.Nudges(), stages.Infeasible(),
		warnings, fitness.Outcomes, queue.Shortfalls, queue.JudgeFits(plan.Hosts, plan.Loads),
		stages.Nodes(), stages.Demands(), stages.Headroom(), stages.Advice(),
	)
	settling := granted.NeedsView || queue.Settling()
	return Decision{
		Events: decided, Wake: f.Wake(), Settling: settling, Missing: f.NeedsListing, Closed: granted.KeepsClosed,
	}, stages
}
