// Package tune tries other settings on the work that a log shows, and picks among them.
package tune

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay/sim"
)

// Books are the real figures of a stretch of history.
type Books struct {
	Total money.Spend
	// Workers is the part of it that a simulation has too: the workers' time while a daemon watched.
	Workers money.Spend
	// Waited adds up the waits of all work, in seconds.
	Waited float64
}

// BooksOf sums up a ledger.
func BooksOf(ledger money.Ledger) Books {
	var total, workers money.Sum
	for _, account := range ledger.Nodes {
		for spell, charge := range ledger.Charges(account) {
			total.Add(charge)
			if account.Worker && spell.Standing.Reason != money.Unobserved {
				workers.Add(charge)
			}
		}
	}
	return Books{Total: total.Spend(), Workers: workers.Spend(), Waited: ledger.Waited / 1000}
}

// A Run is the mean of some trials of the same settings.
type Run []sim.Trial

func (r Run) mean(of func(sim.Trial) float64) (mean float64) {
	for _, trial := range r {
		mean += of(trial) / float64(len(r))
	}
	return mean
}

func sum(byType map[string]float64) (total float64) {
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		total += byType[name]
	}
	return total
}

func hoursOf(t sim.Trial) float64    { return sum(t.Hours) }
func costOf(t sim.Trial) float64     { return sum(t.Cost) }
func unpricedOf(t sim.Trial) float64 { return t.UnpricedHours }
func waitedOf(t sim.Trial) float64   { return t.Waited }

// Estimate returns the figures under other settings. logged is a simulation of the settings that the log had, and
// other one of those. Their difference is added to the real figures, so that what both get wrong cancels.
func (b Books) Estimate(logged, other Run) (spend money.Spend, waited float64) {
	moved := func(total, workers float64, of func(sim.Trial) float64) float64 {
		before, change := logged.mean(of), other.mean(of)-logged.mean(of)
		if change < 0 && before > workers {
			// A simulation that has more than the log must not save more than there was.
			change *= workers / before
		}
		return max(0, total+change)
	}
	spend = b.Total
	spend.Hours = moved(spend.Hours, b.Workers.Hours, hoursOf)
	spend.UnpricedHours = moved(spend.UnpricedHours, b.Workers.UnpricedHours, unpricedOf)
	if spend.Cost != nil || other.mean(costOf) > 0 {
		spend.Cost = new(moved(money.Dollars(spend), money.Dollars(b.Workers), costOf))
	}
	return spend, moved(b.Waited, b.Waited, waitedOf)
}

// Check compares a log with a simulation of its own settings. Each miss is a share of what the log shows, and is
// negative where the simulation has less.
type Check struct {
	Trusted bool    `json:"trusted"`
	Hours   float64 `json:"hours_miss"`
	Cost    float64 `json:"cost_miss"`
	Waited  float64 `json:"waited_miss"`
	// Doubts are the reasons why it is not trusted, in words.
	Doubts []string `json:"doubts,omitempty"`
}

// Check says how well a simulation of the logged settings repeats the log, and what the log cannot show of a change.
func (b Books) Check(logged Run, recording *sim.Recording, change func(events.Policy) events.Policy) Check {
	const spendTolerance, waitTolerance, slightWait = 0.05, 0.25, 2 * time.Second
	miss := func(real float64, of func(sim.Trial) float64) float64 {
		if real == 0 {
			return min(1, math.Ceil(logged.mean(of)))
		}
		return logged.mean(of)/real - 1
	}
	c := Check{
		Hours: miss(b.Workers.Hours, hoursOf), Cost: miss(money.Dollars(b.Workers), costOf),
		Waited: miss(b.Waited, waitedOf),
	}
	slight := math.Abs(logged.mean(waitedOf)-b.Waited) <= slightWait.Seconds()*float64(recording.Tasks)
	if c.spendMiss() > spendTolerance || !slight && math.Abs(c.Waited) > waitTolerance {
		c.Doubts = append(c.Doubts, c.misses())
	}
	if recording.Reopens(change) {
		c.Doubts = append(c.Doubts, "A log made under consolidate cannot show whether work is SPREAD. "+
			"If it is, switching consolidate off costs much more than this.")
	}
	if len(recording.Scarce) > 0 {
		c.Doubts = append(c.Doubts, "Launches of "+words.Some(recording.Scarce, 3)+" were refused for capacity or "+
			"quota, and the log cannot show how many nodes the provider would have granted at other times.")
	}
	if recording.LongTail {
		c.Doubts = append(c.Doubts, "A few tasks ran far longer than others of the same function and job, and the log "+
			"does not show which. The saving may be smaller.")
	}
	c.Trusted = len(c.Doubts) == 0
	return c
}

func (c Check) spendMiss() float64 { return max(math.Abs(c.Hours), math.Abs(c.Cost)) }

// Warn adds a paragraph on why estimates cannot be trusted, if they cannot.
func (c Check) Warn(page *words.Page) {
	if !c.Trusted {
		paragraph(page, "Do not rely on these estimates. "+strings.Join(c.Doubts, " "))
	}
}

func (c Check) misses() string {
	cost := ""
	if c.Cost != 0 {
		cost = percent(c.Cost) + " in cost"
	}
	misses := words.Join(", ", percent(c.Hours)+" in workers' hours", cost, percent(c.Waited)+" in waiting")
	return "With no setting changed, the simulation misses what the log shows: " +
		misses + ". It has no failed nodes, pins or pauses, and places work by chance."
}

func percent(share float64) string { return fmt.Sprintf("%+d%%", int(math.Round(100*share))) }
