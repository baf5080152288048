package projections

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

func (v view) compareDoors(before, after commands.Preview) (closed, reopened []Effect) {
	closed, reopened = []Effect{}, []Effect{}
	// The rules find that out only by trying.
	if advice.CannotResize(v.State) != "" {
		return closed, reopened
	}
	for _, closing := range after.Closings {
		fate := commands.Fate{Node: closing.Node, Reason: closing.Reason, When: commands.AtOnce}
		closed = append(closed, v.effectOf(fate, slices.Contains(before.Closings, closing)))
	}
	for _, id := range after.Reopenings {
		fate := commands.Fate{Node: id, When: commands.AtOnce}
		reopened = append(reopened, v.effectOf(fate, slices.Contains(before.Reopenings, id)))
	}
	return closed, reopened
}

func (p Preview) doorLines(anyway bool) (lines []previewLine) {
	for _, effect := range p.Close {
		if effect.Anyway == anyway {
			text := ofType(effect.Type) + "no new work from now on, " + closedAs(effect.Reason)
			lines = append(lines, previewLine{verb: "close", node: effect.Node, text: text, heldBy: effect.HeldBy})
		}
	}
	for _, effect := range p.Reopen {
		if effect.Anyway == anyway {
			text := ofType(effect.Type) + "it takes work again"
			lines = append(lines, previewLine{verb: "reopen", node: effect.Node, text: text})
		}
	}
	return lines
}

// previewSettings says which schedules and prices the preview has applied to a file's policy.
func (v view) previewSettings(policy *events.Policy) (notes []string) {
	active := policy.SchedulesAt(v.Now().Wall())
	for i, schedule := range policy.Schedules {
		if slices.Contains(active, i) {
			notes = append(notes, fmt.Sprintf("the schedule %s is in force, and sets %s", schedule, schedule.Changes()))
		} else {
			notes = append(notes, fmt.Sprintf("the schedule %s is not in force, and is not previewed", schedule))
		}
	}
	scheduled := policy.During(active)
	priced := scheduled.WithPrices(v.Cluster().Prices)
	var unpriced []string
	for i, t := range priced.Types {
		if t.MaxWorkers > 0 && work.NeedsPrice(&priced, &priced.Types[i]) {
			unpriced = append(unpriced, t.Name)
		}
	}
	if len(unpriced) > 0 {
		notes = append(notes, fmt.Sprintf("no price is known for %s as the file has it, so under max_cost_per_hour "+
			"the preview launches none; the daemon looks prices up after the edit", words.Some(unpriced, 5)))
	}
	if why := advice.CannotResize(v.State); why != "" && priced.Consolidate {
		notes = append(notes, "consolidate closes no node: "+why)
	}
	return notes
}
