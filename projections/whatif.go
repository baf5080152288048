package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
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
	Settings []string `json:"settings"`
	// First is nil if no decision would differ. Estimate is then exactly Real.
	First    *Divergence `json:"first_difference"`
	Real     Figures     `json:"real"`
	Estimate Figures     `json:"estimate"`
}

// WhatIf asks what the log's policies would have done with some settings, each "KEY=VALUE", changed.
//
// The estimate simulates the log's workload twice, under the real policies and under the changed ones,
// and adds the difference to the real figures, so that what the simulation gets wrong mostly cancels.
func (h *History) WhatIf(ctx context.Context, settings []string) (WhatIf, error) {
	change, err := h.changeOf(ctx, settings)
	if err != nil {
		return WhatIf{}, err
	}
	answer := WhatIf{Settings: append([]string{}, settings...)}
	if answer.Real, err = h.figures(ctx); err != nil {
		return WhatIf{}, err
	}
	answer.Estimate = answer.Real
	difference, err := replay.FirstDifference(ctx, h.options.Source, change)
	if err != nil {
		return WhatIf{}, err
	}
	if difference != nil {
		answer.First = divergenceOf(difference)
	} else if !strings.Contains(strings.Join(settings, " "), "price_per_hour") {
		return answer, nil
	}
	scenario, err := sim.Recorded(ctx, h.options.Source)
	if err != nil {
		return WhatIf{}, err
	}
	var simulated [2]Figures
	for i, each := range []*sim.Scenario{scenario, scenario.With(change)} {
		result, err := sim.Run(ctx, each, sim.Options{})
		if err == nil {
			simulated[i], err = New(Options{Source: result.Log}).figures(ctx)
		}
		if err != nil {
			return WhatIf{}, err
		}
	}
	before, after := simulated[0], simulated[1]
	answer.Estimate.Hours = max(0, answer.Real.Hours+after.Hours-before.Hours)
	answer.Estimate.WaitingHours = max(0, answer.Real.WaitingHours+after.WaitingHours-before.WaitingHours)
	if answer.Real.Cost != nil || after.Cost != nil {
		more := money.Dollars(after.Spend) - money.Dollars(before.Spend)
		answer.Estimate.Cost = new(max(0, money.Dollars(answer.Real.Spend)+more))
	}
	answer.Estimate.UnpricedHours = max(0, answer.Real.UnpricedHours+after.UnpricedHours-before.UnpricedHours)
	return answer, nil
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
	if _, err := apply(*latest.Policy()); err != nil {
		return nil, fmt.Errorf("%w %w", ErrBadSetting, err)
	}
	return func(policy events.Policy) events.Policy {
		changed, _ := apply(policy)
		return changed
	}, nil
}

func (h *History) figures(ctx context.Context) (Figures, error) {
	audit, err := h.Audit(ctx, Range{})
	return Figures{Spend: audit.Total, WaitingHours: audit.WaitingHours}, err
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
	return page.String()
}
