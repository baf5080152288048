package findings

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// absences finds the long times in which workers were certainly paid for, and no daemon could remove them.
func (f *finder) absences() {
	found, longest, lengths := f.blank(daemonDown), time.Duration(0), map[int64]time.Duration{}
	for _, id := range f.ledger.IDs() {
		account := f.ledger.Nodes[id]
		for _, stretch := range account.Stretches {
			charge, start := f.ledger.Charge(account, stretch), time.UnixMilli(stretch.StartMS)
			if !account.Worker || !stretch.Unseen || charge.Uncertain || charge.Length < 30*time.Minute {
				continue
			}
			found.spent.Add(charge)
			found.stretch(start, start.Add(stretch.Length))
			found.ids, lengths[stretch.StartMS] = append(found.ids, id), stretch.Length
			if stretch.Length > longest {
				longest, found.inside = stretch.Length, start.Add(stretch.Length/2).Truncate(time.Second)
			}
		}
	}
	if len(found.ids) == 0 || f.notes.Watched {
		return
	}
	absent, all := words.Span(longest), time.Duration(0)
	for _, length := range lengths {
		all += length
	}
	if len(lengths) > 1 {
		absent = fmt.Sprintf("%s in all (%d times, the longest %s)", words.Span(all), len(lengths), absent)
	}
	found.Summary = fmt.Sprintf("no daemon was at work for %s, while workers were on the bill", absent)
	found.Cause = "it was down, or could not write its log; what the workers did meanwhile is not known"
	found.Cure = "run it with --detach or under systemd, which restart it; alert on TidelogDown and TidelogCannotAppend"
	found.Evidence = []events.Seq{f.state.Cluster().Started.Seq}
	f.found = append(f.found, found)
}
