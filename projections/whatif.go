package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/tune"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// ErrBadSetting is wrapped when a what-if names a setting or a value that does not exist.
var ErrBadSetting = errors.New("--set")

// Figures are what a policy costs, in node time and in the waiting of work.
type Figures struct {
	Spend
	WaitingHours float64 `json:"waiting_hours"`
}

// Divergence is the first decision that another policy would have made otherwise.
type Divergence struct {
	Seq  events.Seq `json:"seq"`
	Time time.Time  `json:"time"`
	// Real and Instead are the commands, in words, that only one of the two policies gives.
	Real    []string `json:"real"`
	Instead []string `json:"instead"`
}

// WhatIf compares a log with what another policy would have made of it.
type WhatIf struct {
	Settings []string  `json:"settings"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	// First is nil if no decision would differ. Estimate is then exactly Real.
	First    *Divergence `json:"first_difference"`
	Real     Figures     `json:"real"`
	Estimate Figures     `json:"estimate"`
	// Check says how well the simulation repeats the log. It is nil if none was needed.
	Check *tune.Check `json:"check,omitempty"`
}

// WhatIf asks what would have happened if some settings, each "KEY=VALUE", had been changed at a moment. It starts from
// the nodes and the work that stood then.
//
// The first differing decision is exact. For the estimate, the log's workload is simulated under the real policies and
// under the changed ones, and the difference is added to the real figures, so that the simulation's errors mostly
// cancel. progress may be nil, and is called by one goroutine at a time.
func (h *History) WhatIf(
	ctx context.Context, since When, settings []string, progress func(done, total uint64),
) (WhatIf, error) {
	whole := progressFunc(progress)
	change, err := h.changeOf(ctx, settings)
	if err != nil {
		return WhatIf{}, err
	}
	past, err := h.pastSince(ctx, since, whole.between(0, 15))
	if err != nil {
		return WhatIf{}, err
	}
	answer := WhatIf{Settings: append([]string{}, settings...), Since: past.since, Until: past.until}
	answer.Real = figuresOf(past.books.Total, past.books.Waited)
	answer.Estimate = answer.Real
	difference, err := replay.FirstDifference(ctx, h.reading(past, whole.between(15, 30)), change)
	if err != nil {
		return WhatIf{}, err
	}
	if difference != nil {
		answer.First = divergenceOf(difference)
	} else if !strings.Contains(strings.Join(settings, " "), "price_per_hour") {
		return answer, nil
	}
	recording, err := sim.Recorded(ctx, h.reading(past, whole.between(30, 45)), past.from, past.to)
	if err != nil {
		return WhatIf{}, err
	}
	logged, changed, err := tune.Compare(ctx, recording, change, whole.between(45, 100))
	if err != nil {
		return WhatIf{}, err
	}
	answer.Estimate = figuresOf(past.books.Estimate(logged, changed))
	answer.Check = new(past.books.Check(logged, recording, change))
	return answer, nil
}

func figuresOf(spend Spend, waited float64) Figures {
	return Figures{Spend: spend, WaitingHours: waited / time.Hour.Seconds()}
}

// A past is the history from some moment to where the log ended when the query began.
type past struct {
	from, to     events.Seq
	since, until time.Time
	books        tune.Books
}

func (h *History) pastSince(ctx context.Context, since When, progress progressFunc) (past, error) {
	from, to, err := h.Resolve(ctx, Range{Since: since})
	if err != nil {
		return past{}, err
	}
	options := h.options
	options.Progress = progress
	r, err := New(options).review(ctx, Range{Since: since, Until: When{seq: to}})
	if err != nil {
		return past{}, err
	}
	return past{from: from, to: to, since: r.since, until: r.until, books: tune.BooksOf(r.Ledger)}, nil
}

// reading returns the records of a past as a source that reports its progress.
func (h *History) reading(p past, progress progressFunc) events.Source {
	return progressSource{narrowed{h.options.Source, p.from, p.to}, progress}
}

// narrowed is a source with closer bounds. A fold still reads back to the checkpoint before them.
type narrowed struct {
	events.Source
	from, to events.Seq
}

func (n narrowed) Bounds(context.Context) (first, last events.Seq, err error) {
	return n.from, n.to, nil
}

// changeOf checks settings against the latest policy. In earlier ones, those of a type that is absent are passed over.
func (h *History) changeOf(ctx context.Context, settings []string) (func(events.Policy) events.Policy, error) {
	latest, err := h.viewAt(ctx, When{})
	if err != nil {
		return nil, err
	}
	apply := func(policy events.Policy) (events.Policy, error) {
		var first error
		for _, setting := range settings {
			at := strings.LastIndexByte(setting, '=')
			if at < 0 {
				return policy, fmt.Errorf("%q: write KEY=VALUE", setting)
			}
			first = cmp.Or(first, policy.Set(setting[:at], setting[at+1:]))
		}
		return policy, first
	}
	changed, err := apply(*latest.Written())
	if err == nil {
		err = latest.newFault(changed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w %w", ErrBadSetting, err)
	}
	return func(policy events.Policy) events.Policy {
		changed, _ := apply(policy)
		return changed
	}, nil
}

// newFault returns the error for which a config with the changed policy would be refused, unless the logged policy has
// the same error.
func (v view) newFault(changed events.Policy) error {
	review := func(written *events.Policy) error {
		priced := written.WithPrices(v.Cluster().Prices)
		_, fault := priced.Review(events.Surroundings{LooksUp: written.Provider == "aws", UncheckedLimits: true})
		return fault
	}
	fault, before := review(&changed), review(v.Written())
	if fault != nil && before != nil && fault.Error() == before.Error() {
		return nil
	}
	return fault
}

func divergenceOf(difference *replay.Difference) *Divergence {
	state := difference.State
	describe := func(commands []events.Event) []string {
		lines := []string{}
		for _, command := range commands {
			text, _ := Narrate(state, command)
			if node := state.Node(NodeOf(command)); node != nil {
				text = node.Name() + " " + text
			}
			lines = append(lines, text)
		}
		return lines
	}
	return &Divergence{
		Seq: difference.Seq, Time: state.Now().Wall(),
		Real: describe(difference.Real), Instead: describe(difference.Other),
	}
}

func (w WhatIf) String() string {
	const mostCommands = 5
	var page words.Page
	with := "With " + cmp.Or(strings.Join(w.Settings, " and "), "no change")
	if w.First == nil {
		page.Line("%s, every decision is the same.", with)
	} else {
		page.Line("%s, the first decision to differ is at %s (@%d).", with, words.Clock(w.First.Time), w.First.Seq)
		for i, lines := range [][]string{w.First.Real, w.First.Instead} {
			if len(lines) > mostCommands {
				lines = append(lines[:mostCommands:mostCommands], fmt.Sprintf("and %d more", len(lines)-mostCommands))
			} else if len(lines) == 0 {
				lines = []string{"nothing"}
			}
			page.Field([]string{"real", "instead"}[i], lines...)
		}
	}
	rows := [][]string{{"", "REAL", "ESTIMATE"}, {"node-hours", cells(w.Real.Spend)[0], cells(w.Estimate.Spend)[0]}}
	if w.Estimate.Cost != nil {
		rows = append(rows, []string{"cost", cells(w.Real.Spend)[1], cells(w.Estimate.Spend)[1]})
		if before, after := w.Real.UnpricedHours, w.Estimate.UnpricedHours; before+after > 0 {
			rows = append(rows, []string{"unpriced hours", fmt.Sprintf("%.2f", before), fmt.Sprintf("%.2f", after)})
		}
	}
	page.Line("")
	rows = append(rows, []string{
		"hours that work waited",
		fmt.Sprintf("%.2f", w.Real.WaitingHours), fmt.Sprintf("%.2f", w.Estimate.WaitingHours),
	})
	page.Table("", rows)
	if w.Check != nil {
		w.Check.Warn(&page)
	}
	return page.String()
}
