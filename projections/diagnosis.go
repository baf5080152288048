package projections

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// Finding is one cause of lost money or waiting work, with all its symptoms and its cure.
type Finding = findings.Finding

// FindingCodes lists the codes that findings have.
func FindingCodes() []string { return findings.Codes() }

// Diagnosis says what is or went wrong in a stretch of history.
type Diagnosis struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Unknown
	// Findings has the open ones first, and then the worst.
	Findings []Finding `json:"findings"`
	// Observed is set where tidelog only watched.
	Observed *findings.Observed `json:"observed,omitempty"`
	// Guess says what tidelog assumed for want of a config.
	Guess string `json:"guess,omitempty"`
}

// Diagnose finds what went wrong in a range. A finding is open if it goes on at the range's end.
func (h *History) Diagnose(ctx context.Context, r Range) (Diagnosis, error) {
	b, err := h.review(ctx, r)
	if err != nil {
		return Diagnosis{}, err
	}
	return Diagnosis{
		Since: b.since, Until: b.until, Unknown: b.end.unknown(), Guess: advice.Guess(b.end.Policy()),
		Findings: findings.Find(b.end.State, b.Ledger, b.Notes), Observed: findings.Compare(b.Ledger, b.Notes),
	}, nil
}

// OpenFindings returns those that go on at a moment. It reads only the hours before it, so their figures cover no more.
func (h *History) OpenFindings(ctx context.Context, when When) ([]Finding, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return nil, err
	}
	return h.openFindings(ctx, v)
}

func (h *History) openFindings(ctx context.Context, v view) ([]Finding, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return nil, err
	}
	from, to := span.First, max(v.Now().Seq, span.First.Seq)
	if start := v.Now().Wall().Add(-findings.LookBack); start.After(from.Wall()) {
		from, err = replay.Seek(ctx, h.options.Source, span, start)
		if err != nil {
			return nil, err
		}
	}
	// A chapter that is read from its start can come from the cache.
	b, _, err := h.bookOf(ctx, min(to, max(span.First.Seq, from.Base)), to)
	if err != nil {
		return nil, err
	}
	return v.openFindings(b), nil
}

func (v view) openFindings(b book) []Finding {
	return slices.DeleteFunc(findings.Find(v.State, b.Ledger, b.Notes), func(f Finding) bool { return !f.Open })
}

func (d Diagnosis) String() string {
	var page words.Page
	open := len(slices.DeleteFunc(slices.Clone(d.Findings), func(f Finding) bool { return !f.Open }))
	period := fmt.Sprintf("from %s to %s", words.Clock(d.Since), words.Clock(d.Until))
	d.writeUnknown(&page)
	if len(d.Findings) == 0 {
		page.Line("No findings %s.", period)
	} else {
		page.Line("%s, %d open, %s", words.Count(len(d.Findings), "finding"), open, period)
	}
	writeFindings(&page, d.Findings)
	if d.Observed != nil {
		writeObserved(&page, *d.Observed)
	}
	if d.Guess != "" {
		page.Field("note", d.Guess)
	}
	return page.String()
}

func writeObserved(page *words.Page, o findings.Observed) {
	if o.RemovedSooner.Count+o.NeverUsed.Count+o.Kept == 0 && o.LaunchAdvisedHours == 0 {
		page.Line("tidelog only watched, and would have done nothing sooner or otherwise.")
		return
	}
	page.Line("")
	page.Line("tidelog only watched. Had it been in charge:")
	if o.RemovedSooner.Count > 0 {
		page.Field("sooner", fmt.Sprintf("it would have removed %s earlier, saving %s",
			words.Count(o.RemovedSooner.Count, "node"), money.Words(o.RemovedSooner.Spend)))
	}
	if o.LaunchAdvisedHours > 0 {
		waited := time.Duration(o.LaunchAdvisedHours * float64(time.Hour))
		page.Field("launch", "for "+words.Span(waited)+" it would have had nodes on the way")
	}
	if o.NeverUsed.Count > 0 {
		page.Field("unused", fmt.Sprintf("%s came and went without work, for %s",
			words.Count(o.NeverUsed.Count, "node"), money.Words(o.NeverUsed.Spend)))
	}
	if o.Kept > 0 {
		page.Field("kept", fmt.Sprintf("it had a use for %s that went as idle", words.Count(o.Kept, "node")))
	}
}

func writeFindings(page *words.Page, all []Finding) {
	const most, mostNames = 10, 3
	for i, f := range all[:min(len(all), most)] {
		state, when := "over", words.Clock(f.From)+" to "+words.Clock(f.To)
		if f.Open {
			state, when = "open", "since "+words.Clock(f.From)
		}
		page.Line("")
		page.Line("%d. %s (%s): %s", i+1, f.Code, state, f.Summary)
		page.Field("cause", f.Cause)
		page.Field("cure", f.Cure)
		if f.Hours > 0 {
			page.Field("cost", money.Words(f.Spend))
		}
		page.Field("when", when)
		page.Field("nodes", words.Some(f.Nodes, mostNames))
		page.Field("jobs", words.Some(f.Jobs, mostNames))
		page.Field("apps", words.Some(f.Apps, mostNames))
		var evidence []string
		for _, seq := range f.Evidence {
			evidence = append(evidence, fmt.Sprintf("@%d", seq))
		}
		page.Field("log", strings.Join(evidence, " "))
	}
	if more := len(all) - most; more > 0 {
		page.Line("")
		page.Line("and %d more; --json lists them all", more)
	}
}
