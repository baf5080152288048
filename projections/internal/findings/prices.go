package findings

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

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
		s.Summary = "prices cannot be looked up, so plans and reports have none for " + words.Some(unpriced, mostListed)
		s.Patience = 0
	}
	if problem.Fix == "" {
		s.Cure = "mend that, or set price_per_hour under provider.tidelog.node_types.TYPE"
	}
	r.add(tag(pricesUnknown, ""), s)
}

// unpriced adds the sign of a type without a price under a cost cap. It waits for a look-up that may be under way, and
// is advisory until something needs the type.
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
		s.Cause, s.CauseKey = "none is written, and the look-up failed: "+problem.Error(), problem.Code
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
