package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// A previewLine is one thing that would happen, and who is on the node.
type previewLine struct {
	verb, node, text string
	heldBy           []string
}

func (p Preview) String() string {
	var page words.Page
	page.Line("%s (%s) as of %s, @%d", p.Cluster, p.Provider, words.Clock(p.At), p.Seq)
	changes := make([]string, len(p.Changes))
	for i, change := range p.Changes {
		changes[i] = change.String()
	}
	page.Field("edit", changes...)
	page.Field("note", p.Notes...)
	page.Line("")
	switch lines := p.lines(false); {
	case len(lines) > 0:
		writePreviewLines(&page, lines)
	case len(p.Changes) == 0:
		page.Line("No change: the file decides as the config in force does.")
	default:
		page.Line("No node is launched, updated or removed for this edit.")
	}
	if lines := p.lines(true); len(lines) > 0 {
		page.Line("")
		page.Line("With or without an edit:")
		writePreviewLines(&page, lines)
	}
	if len(p.Waiting) > 0 {
		page.Line("")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Waiting)) {
		page.Line("%-10s %s: %s", "demand", cmp.Or(p.groups[key], string(key)), p.Waiting[key])
	}
	return page.String()
}

func writePreviewLines(page *words.Page, lines []previewLine) {
	for _, line := range lines {
		page.Line("%-10s %s%s", line.verb, line.node, line.text)
		for _, holder := range line.heldBy {
			page.Line("%-10s   held by %s", "", holder)
		}
	}
}

// lines returns either what the edit brings about, or what happens anyway.
func (p Preview) lines(anyway bool) (lines []previewLine) {
	addCounts := func(verb, after string, counts map[string]int, unedited func(string) int) {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			count := max(0, min(counts[name], unedited(name)))
			if !anyway {
				count = counts[name] - count
			}
			if count > 0 {
				lines = append(lines, previewLine{verb: verb, text: p.Describe(name, count) + after})
			}
		}
	}
	pace := ", as upscaling_speed and the type's back-off allow"
	if p.launchesPaused {
		pace = ", once launches are resumed"
	}
	addCounts("launch", "", p.Launch, func(name string) int { return p.LaunchAnyway[name] })
	addCounts("later", pace, p.Deferred, func(name string) int { return p.LaunchAnyway[name] - p.Launch[name] })
	addCounts("later", ", in the place of nodes that go later", p.Replacements,
		func(name string) int { return p.replacedAnyway[name] })
	var nodes []previewLine
	for _, effect := range slices.Concat(p.Terminate, p.TerminateLater, p.Update) {
		if effect.Anyway == anyway {
			nodes = append(nodes, effect.line())
		}
	}
	for i := 0; i < len(p.Spared) && !anyway; i++ {
		effect := p.Spared[i]
		fate := "it no longer goes as " + string(effect.Reason)
		if effect.Mode != "" {
			fate = "it no longer needs an update"
		}
		nodes = append(nodes, previewLine{verb: "spare", node: effect.Node, text: ofType(effect.Type) + fate})
	}
	return slices.Concat(lines, abridged(nodes), abridged(p.closingLines(anyway)), p.sweepLines(anyway))
}

// abridged names only the first few of the nodes that fare alike and that nothing holds, so that the others stand out.
func abridged(nodes []previewLine) (lines []previewLine) {
	const mostAlike = 10
	type fate struct{ verb, text string }
	// rest has the position of the line that counts the others.
	counts, rest := map[fate]int{}, map[fate]int{}
	for _, line := range nodes {
		alike := fate{line.verb, line.text}
		if len(line.heldBy) == 0 {
			counts[alike]++
		}
		more := counts[alike] - mostAlike
		if len(line.heldBy) > 0 || more <= 0 {
			lines = append(lines, line)
			continue
		}
		if more == 1 {
			rest[alike], lines = len(lines), append(lines, line)
		} else {
			lines[rest[alike]].node = fmt.Sprintf("%d more", more)
		}
	}
	return lines
}

func ofType(name string) string {
	if name == "" {
		return ": "
	}
	return " (" + name + "): "
}

const whilePaused = "not while removals are paused"

func (e Effect) line() previewLine {
	verb, what := "update", "set-up runs again and Ray keeps running"
	switch {
	case e.Reason != "":
		verb, what = "terminate", string(e.Reason)
	case e.Mode == events.UpdateSync:
		what = "files are copied and Ray keeps running"
	case e.RestartsRay:
		what = "set-up runs again and Ray restarts"
	}
	when := map[commands.Timing]string{
		commands.AtOnce:           "now",
		commands.AsBudgetAllows:   "as removal_budget_percent allows",
		commands.AfterIdleTimeout: "at " + words.Clock(e.Due) + " if it stays idle",
		commands.OnceReady:        "once its start or update is over",
		commands.OnceIdle:         "once it is idle",
		commands.AfterGrace:       "once it is idle, or else at " + words.Clock(e.Due),
		commands.OnceResumed:      whilePaused,
		commands.OnceUnpinned:     "not while it is pinned",
	}[e.When]
	switch {
	case e.EndsWork && (e.When == commands.OnceResumed || e.When == commands.OnceUnpinned):
		when += "; then its grace can END ITS WORK"
	case e.EndsWork:
		when += ", which ENDS ITS WORK"
	}
	return previewLine{verb: verb, node: e.Node, text: ofType(e.Type) + what + ", " + when, heldBy: e.HeldBy}
}
