package projections

import (
	"slices"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/projections/internal/advice"
)

func (v view) compareClosings(before, after commands.Preview) (closed, reopened []Effect) {
	closed, reopened = []Effect{}, []Effect{}
	// The rules learn that Ray cannot resize only by trying, so their closings would not happen.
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

func (p Preview) closingLines(anyway bool) (lines []previewLine) {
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
