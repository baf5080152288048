package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

func (r Report) String() string {
	var page words.Page
	history := fmt.Sprintf("%s of history from %s", words.Span(r.length), words.Clock(r.Since))
	switch r.Verdict {
	case verdictTooShort:
		page.Line("Too short to tell: there is %s.", history)
		page.Line("tune needs at least %s, and a week shows much more.", words.Span(leastLength))
		return page.String()
	case verdictTooLittleWork:
		page.Line("Too little work to tell: there is %s, with %s.", history, words.Count(r.Tasks, "task"))
		page.Line("tune needs workers and at least %d tasks. `tidelog audit` shows what idle nodes cost.", leastTasks)
		return page.String()
	}
	page.Line("Tried %s on %s, with about %s.",
		words.Count(len(r.Candidates)-1, "change"), history, words.Count(r.Tasks, "task"))
	page.Line("")
	page.Table("", r.table())
	paragraph(&page, r.leftOut()...)
	r.Check.Warn(&page)
	paragraph(&page, r.rule(), r.conclusion())
	if r.Recommended != nil {
		config := "cluster file"
		if r.kube {
			config = "RayCluster"
		}
		paragraph(&page, "Merge this into the "+config+":")
		page.Line("")
		for _, line := range r.Paste {
			page.Line("  %s", line)
		}
	}
	paragraph(&page, r.Notes...)
	return page.String()
}

// paragraph adds sentences after an empty line, each wrapped by itself.
func paragraph(page *words.Page, sentences ...string) {
	const width = 110
	if strings.Join(sentences, "") == "" {
		return
	}
	page.Line("")
	for _, sentence := range sentences {
		line := ""
		for word := range strings.FieldsSeq(sentence) {
			if line != "" && len(line)+len(word) >= width {
				page.Line("%s", line)
				line = ""
			}
			line = words.Join(" ", line, word)
		}
		page.Line("%s", line)
	}
}

func (r Report) spendOf(c Candidate) float64 {
	if r.RankedBy == "cost" {
		return money.Dollars(c.Spend)
	}
	return c.Hours
}

func (r Report) recommends(c Candidate) bool {
	return r.Recommended != nil && c.Settings.String() == r.Recommended.Settings.String()
}

// trade returns today's settings, the recommended ones, and each that waits clearly less than all cheaper ones.
func (r Report) trade() (shown []Candidate) {
	const clearly = 0.85
	all := slices.Clone(r.Candidates)
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Compare(r.spendOf(a), r.spendOf(b)) })
	least := -1.0
	for _, c := range all {
		better := !c.Unsafe && (least < 0 || c.MeanWait < min(clearly*least, least-0.1))
		if better || len(c.Settings) == 0 || r.recommends(c) {
			shown = append(shown, c)
		}
		if better || (least >= 0 && c.MeanWait < least && (len(c.Settings) == 0 || r.recommends(c))) {
			least = c.MeanWait
		}
	}
	return shown
}

func (r Report) table() [][]string {
	now := r.Candidates[0]
	rows := [][]string{{"", "NODE-HOURS", "COST", "CHANGE", "MEAN WAIT", "SETTINGS"}}
	for _, c := range r.trade() {
		mark, cost, change := "", "-", percent(r.spendOf(c)/r.spendOf(now)-1)
		switch {
		case len(c.Settings) == 0:
			mark, change = "now", ""
		case r.recommends(c):
			mark = "best"
		}
		if c.Cost != nil {
			cost = words.Money(*c.Cost)
		}
		settings := cmp.Or(c.Settings.String(), "as they are")
		rows = append(rows, []string{mark, fmt.Sprintf("%.2f", c.Hours), cost, change, seconds(c.MeanWait), settings})
	}
	if now.Cost == nil {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	return rows
}

func seconds(wait float64) string {
	if wait < 59.95 {
		return fmt.Sprintf("%.1fs", wait)
	}
	return words.Span(time.Duration(wait * float64(time.Second)))
}

func (r Report) leftOut() (lines []string) {
	now := r.Candidates[0]
	if left := money.LeftOut(now.Spend); now.Cost != nil && left != "" {
		lines = append(lines, "Today's cost is "+left+".")
	}
	if r.RankedBy != "cost" {
		lines = append(lines, "Settings are compared by node-hours. To compare them by money, give every type of "+
			"worker a price_per_hour.")
	}
	return lines
}

func (r Report) rule() string {
	limit := "--max-wait sets another limit"
	if !r.limited {
		limit = fmt.Sprintf("today's plus %.0f%%, or plus %ds if that is more; %s",
			100*moreWaitShare, moreWaitSeconds, limit)
	}
	return fmt.Sprintf("The rule: the cheapest settings that end no work, leave none unserved, and keep the mean wait "+
		"within %s (%s).", seconds(r.MaxWait), limit)
}

func (r Report) conclusion() string {
	now := r.Candidates[0]
	switch r.Verdict {
	case verdictKeep:
		return fmt.Sprintf("Nothing is worth changing: no such settings save %.0f%% or more.", 100*leastSaving)
	case verdictUnsure:
		return fmt.Sprintf("Nothing is recommended: the best saving may be an error, as the simulation of the logged "+
			"settings is off by %.0f%%.", 100*r.Check.spendMiss())
	case verdictOutOfReach:
		return "Nothing is recommended: no settings that were tried wait that little. `tidelog why` says what work " +
			"waited for."
	}
	best := *r.Recommended
	verb, more := "saved", r.spendOf(now)-r.spendOf(best)
	if more < 0 {
		verb, more = "added", -more
	}
	amount := fmt.Sprintf("%.2f node-hours", more)
	if r.RankedBy == "cost" {
		amount = words.Money(more)
	}
	return fmt.Sprintf("Recommended: %s. It would have %s about %s (%.0f%%), with a mean wait of %s instead of %s.",
		best.Settings, verb, amount, 100*more/r.spendOf(now), seconds(best.MeanWait), seconds(now.MeanWait))
}
