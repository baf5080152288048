package findings

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// forgettable is the Memorable of a sign that is of no interest once it is over.
const forgettable = time.Duration(math.MaxInt64)

// readSettings finds the settings that cannot have their effect.
func (r *reading) readSettings() {
	if why := advice.CannotResize(r.State); why != "" && r.Policy().Consolidate {
		r.add(tag(cannotResize, ""), sign{
			Summary: "consolidate is set, but no node can be closed, so nodes go only once they are idle",
			Cause:   why, Cure: "use a later Ray, or take consolidate out of the settings", Advisory: true,
		}).cite(r.Cluster().Configured)
	}
	r.readPrices()
	r.readHeadroom()
}

func (r *reading) readPrices() {
	policy, problem := r.Policy(), r.Cluster().PriceProblem
	var unpriced []string
	barred := false
	for i := range policy.Types {
		t := &policy.Types[i]
		if !t.Priced() && (t.MaxWorkers > 0 || t.Name == policy.HeadType) {
			unpriced = append(unpriced, t.Name)
		}
		if work.NeedsPrice(policy, t) && (t.MaxWorkers > 0 || work.CapsOf(r.State)[0].Unpriced == t.Name) {
			r.unpriced(t)
			barred = true
		}
	}
	if problem == (events.Problem{}) || barred {
		return
	}
	s := sign{
		Summary: "prices cannot be looked up, so the last ones stay in force",
		Cause:   problem.Error(), Cure: problem.Fix, Advisory: true, Patience: 3 * time.Hour,
	}
	if len(unpriced) > 0 {
		s.Summary = "prices cannot be looked up, so plans and reports have none for " + words.Some(unpriced, again)
		s.Patience = 0
	}
	if problem.Fix == "" {
		s.Cure = "mend that, or set price_per_hour under provider.tidelog.node_types.TYPE"
	}
	r.add(tag(pricesUnknown, ""), s)
}

// unpriced leaves time for a look-up that may be under way. It needs a person once something needs the type.
func (r *reading) unpriced(t *events.NodeType) {
	s := sign{
		Summary: fmt.Sprintf("type %s is not launched, as max_cost_per_hour is set and its price is not known", t.Name),
		Cause:   "none is written, and none has been looked up", Cure: advice.GivePrice(r.State, t.Name),
		Lasted: r.age(r.Cluster().Configured), Patience: standstill, Advisory: t.MinWorkers == 0,
	}
	if work.CapsOf(r.State)[0].Unpriced == t.Name {
		s.Summary = "nothing is launched, as max_cost_per_hour is set and type " + t.Name + " has workers and no price"
		s.Advisory = false
	}
	if problem := r.Cluster().PriceProblem; problem != (events.Problem{}) {
		s.Cause, s.Like = "none is written, and the look-up failed: "+problem.Error(), problem.Code
	}
	r.add(tag(typeUnpriced, t.Name), s).cite(r.Cluster().Configured)
}

// missingPrice returns the sign of a type that would serve a demand if it had a price, or nil.
func (r *reading) missingPrice(waiting *aggregate.Waiting) *sign {
	for _, verdict := range waiting.Verdict.Types {
		if s := r.signs[tag(typeUnpriced, verdict.Type)]; s != nil && verdict.Reason == events.TypeMaxCost {
			s.Advisory = false
			return s
		}
	}
	return nil
}

// readExpiries tells of each in the finding on what it ends, where there is one.
func (r *reading) readExpiries() {
	for i := range r.Expiries() {
		expiry := &r.Expiries()[i]
		held, text := r.signs[tag(heldByRequest, "")], advice.Expiry(r.State, expiry)
		what, setting := advice.Expiring(r.State, expiry.Job)
		s := sign{Lasted: r.age(expiry.Warned)}
		if expiry.Job != "" {
			held, s.Jobs = r.signs[leakTag(r.State, expiry.Job)], []string{work.JobName(r.Job(expiry.Job))}
		}
		told := held != nil && held.Lasted >= held.Patience
		if told {
			held.Cure += ". " + text
		}
		switch {
		case expiry.Outcome.Error != "" && expiry.Tries > 1:
			s.Summary, s.Cause, s.Like = setting+" cannot end "+what, expiry.Outcome.Error, expiry.Outcome.Error
			s.Cure, s.Lasted = "mend that, and tidelog's next try succeeds within an hour; or end it by hand", 0
			r.add(tag(expiryFails, expiry.Job), s).cite(expiry.Warned)
		case !told && expiry.Outcome.InUse == "":
			s.Summary, s.Advisory, s.Memorable = text, true, forgettable
			s.Cause = fmt.Sprintf("%s is %s, and the warning was logged at %s",
				setting, words.Span(expiry.In), words.Clock(expiry.Warned.Wall()))
			s.Cure = "none is needed. To keep it, run a driver, or `tidelog pause --removals`"
			if expiry.Job != "" {
				s.Cure = "none is needed. To keep it, pin a node that it is on, or `tidelog pause --removals`"
			}
			r.add(tag(expiryDue, expiry.Job), s).cite(expiry.Warned)
		}
	}
}

// The subjects of node_stuck for a node whose CPUs cannot be changed.
const stuckClosed, stuckOpen = "closed", "open"

// tagOfDoor gives the zero tag unless the calls that close or reopen a node keep failing, or have no effect.
func tagOfDoor(state *aggregate.State, node *aggregate.Node) money.Tag {
	const manyTries = 10
	failing := node.Resize.Error != "" && node.Resize.Tries >= again
	switch {
	case node.DoorIsAsMeant(), !state.Cluster().Stopped.IsZero():
	case node.Closing == nil && (failing || node.Resize.Tries >= manyTries):
		return tag(nodeStuck, stuckClosed)
	case node.Closing != nil && failing:
		return tag(nodeStuck, stuckOpen)
	}
	return money.Tag{}
}

func (s *sign) wordStuckDoor(subject string, nodes []*aggregate.Node) {
	s.Cause = cmp.Or(nodes[0].Resize.Error, "its raylet accepts the call, and Ray does not show its CPUs")
	s.Cure, s.Lasted = "let the head reach the node's raylet, and tidelog's next try succeeds", 0
	if subject == stuckOpen {
		s.Summary, s.Advisory = some(nodes)+" cannot be closed to new work", true
		return
	}
	s.Summary = some(nodes) + " cannot be reopened, and is paid for without taking work"
	s.Cure += "; or run " + advice.Command("remove", nodes[0]) + ", and another is launched if it is needed"
}

// headroomOn returns the headroom that nodes like one may be holding.
func headroomOn(state *aggregate.State, node *aggregate.Node) (room events.Resources) {
	for _, each := range state.Policy().Headroom {
		if node.Life.Total.Covers(each.Resources) {
			room = room.Plus(each.Resources.Times(each.Count))
		}
	}
	return room
}
