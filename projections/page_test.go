package projections_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

var pageSeeds = flag.Uint64("page-seeds", 4, "how many random logs of each kind the page is tried on")

// An asker is the command line, beside a page.
type asker struct {
	*testing.T
	history *projections.History
	picture *projections.Picture
}

func (a asker) checkNode(id events.NodeID, got projections.NodeAnswer) projections.Node {
	a.Helper()
	node := must(a.history.Why(a.Context(), fmt.Sprint("node-", id), whenOf(a.picture, got.Stamp)))
	want := projections.NodeAnswer{
		Stamp: got.Stamp, NotKnown: node.NotKnown, Summary: node.Summary, HeldBy: node.HeldBy, Use: node.Use, Price: node.Price,
		Ran: node.Held, Details: node.Details, Also: node.Also, Next: node.Next, Trail: node.Trail,
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		a.Fatalf("the page has\n%+v\nand the command line\n%+v", got, want)
	}
	return node
}

func (a asker) checkWaiting(got projections.WaitingAnswer) projections.Pending {
	a.Helper()
	pending := must(a.history.Pending(a.Context(), whenOf(a.picture, got.Stamp)))
	text := pending.String()
	if got.NotKnown != pending.NotKnown || len(got.Demands)+got.More != len(pending.Demands) {
		a.Fatalf("the page has\n%+v\nand the command line\n%s", got, text)
	}
	for _, demand := range got.Demands {
		for _, line := range append([]string{demand.Summary, demand.Next, demand.Closed}, demand.HeldBy[:min(5, len(demand.HeldBy))]...) {
			if !strings.Contains(text, line) {
				a.Fatalf("at %+v the page has %q, and the command line\n%s", got.Stamp, line, text)
			}
		}
	}
	return pending
}

func TestThePageGivesTheCommandLinesAnswerAtAnyMoment(t *testing.T) {
	inManyLogs(t, func(t *testing.T, log *sim.Log, dice *rand.Rand) {
		page, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
		p := overview.Picture
		a := asker{t, projections.New(projections.Options{Source: log}), p}
		for _, at := range someMoments(p, dice, 25) {
			waiting := must(page.Waiting(t.Context(), at, true))
			pending := a.checkWaiting(waiting)
			if exact := waiting.Stamp == (projections.Stamp{At: at}); exact == p.Repeated(at) || waiting.At > at {
				t.Fatalf("the answer for %d is stamped %+v, and the repeats are %v", at, waiting.Stamp, p.Repeats)
			}
			if waiting.Seq == 0 && notKnownAt(p, at) != pending.NotKnown {
				t.Fatalf("at %d the picture says %q, and the command line %q", at, notKnownAt(p, at), pending.NotKnown)
			}
			checkBands(t, p, at, pending)
			lane := p.Lanes[dice.IntN(len(p.Lanes))]
			why, err := page.Why(t.Context(), lane.ID, at)
			if at < lane.Spells[0][0] {
				if !errors.Is(err, projections.ErrNoSuchNode) {
					t.Fatalf("before its lane, node %d has %+v, %v", lane.ID, why, err)
				}
				continue
			}
			node, drawn := a.checkNode(lane.ID, must(why, err)), ""
			for _, spell := range lane.Spells {
				if spell[0] <= at {
					drawn = p.Looks[spell[1]].Reason
				}
			}
			if lane.End != 0 && at >= lane.End {
				drawn = string(lane.Removal)
			}
			if drawn != node.Reason {
				t.Fatalf("at %d the lane says %q, and the command line %s", at, drawn, node)
			}
		}
	})
}

func checkBands(t *testing.T, p *projections.Picture, at projections.PageTime, pending projections.Pending) {
	bands, work := 0, 0
	for _, wait := range p.Waits {
		if wait.From <= at && at < wait.To {
			bands++
		}
	}
	for _, demand := range pending.Demands {
		if demand.Kind != events.DemandRequest && notKnownAt(p, at) == "" {
			work++
		}
	}
	if bands != work && at < p.End {
		t.Fatalf("at %d there are %d bands for\n%s", at, bands, pending)
	}
}

var ages = regexp.MustCompile(` (has waited|has stood for) \w+:`)

// substance is what waits and why, without for how long.
func substance(answer projections.WaitingAnswer) string {
	lines := []string{answer.NotKnown}
	for _, demand := range answer.Demands {
		lines = append(lines, ages.ReplaceAllString(demand.Summary, ":"))
	}
	return strings.Join(lines, "\n")
}

func TestAReportGivesTheCommandLinesAnswerForTheMomentThatItNames(t *testing.T) {
	inManyLogs(t, func(t *testing.T, log *sim.Log, dice *rand.Rand) {
		history := projections.New(projections.Options{Source: log})
		report := must(history.Report(t.Context(), projections.Range{}, projections.FullPageBudget()))
		page, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
		p := report.Overview.Picture
		if !reflect.DeepEqual(p, overview.Picture) {
			t.Error("the report's picture is not the page's")
		}
		a := asker{t, history, p}
		for _, at := range someMoments(p, dice, 25) {
			carried := slices.IndexFunc(report.Waitings, func(w projections.PhaseAnswer) bool { return w.Phase.From <= at && at < w.Phase.To })
			if carried < 0 && !p.Repeated(at) {
				t.Fatalf("the report has no answer for %d", at)
			}
			if carried >= 0 && !p.Repeated(at) {
				if got, want := substance(report.Waitings[carried].WaitingAnswer), substance(must(page.Waiting(t.Context(), at, false))); got != want {
					t.Fatalf("at %d the report has\n%s\nand the log\n%s", at, got, want)
				}
			}
			a.checkWaiting(report.Waitings[dice.IntN(len(report.Waitings))].WaitingAnswer)
			id := p.Lanes[dice.IntN(len(p.Lanes))].ID
			whys := report.Whys[id]
			a.checkNode(id, whys[min(len(whys)-1, dice.IntN(len(whys)*5/4))])
		}
	})
}

func TestTheFirstScreenIsWhyAndAuditOfItsRange(t *testing.T) {
	inManyLogs(t, func(t *testing.T, log *sim.Log, dice *rand.Rand) {
		_, whole := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
		history := projections.New(projections.Options{Source: log})
		ends := someMoments(whole.Picture, dice, 4)[2:]
		slices.Sort(ends)
		part := projections.Range{
			Since: whenOf(whole.Picture, projections.Stamp{At: ends[0]}), Until: whenOf(whole.Picture, projections.Stamp{At: ends[1]}),
		}
		for _, r := range []projections.Range{{}, part} {
			if _, _, err := history.Resolve(t.Context(), r); err != nil {
				if _, refused := history.OpenPage(t.Context(), r, projections.FullPageBudget()); refused == nil {
					t.Errorf("a page opens, although %v", err)
				}
				continue
			}
			_, overview := pageOf(t, log, r, projections.FullPageBudget())
			checkSummary(t, history, overview)
		}
	})
}

func checkSummary(t *testing.T, history *projections.History, overview *projections.Overview) {
	var named projections.Range
	s, p := overview.Summary, overview.Picture
	for flag := range slices.Chunk(s.Flags, 2) {
		*map[string]*projections.When{"--since": &named.Since, "--until": &named.Until}[flag[0]] = must(projections.ParseWhen(flag[1]))
	}
	for _, bill := range s.Bills {
		audit := must(history.Audit(t.Context(), named, bill.By))
		if !reflect.DeepEqual(bill.Groups, audit.Groups) || !reflect.DeepEqual(s.Total, audit.Total) || len(s.Findings) != len(audit.Findings) {
			t.Fatalf("%v by %s: the page has %+v, and the command line\n%s", s.Flags, bill.By, s, audit)
		}
		for i, found := range s.Findings {
			if want := audit.Findings[i]; found.Summary != want.Summary || found.Open != want.Open || found.At < p.Start || found.At > p.End {
				t.Errorf("finding %d is %+v, want %+v", i, found, want)
			}
		}
		chart := p.Spending[bill.By]
		for layer, rates := range chart.Layers[:len(chart.Layers)-1] {
			area, group := 0.0, bill.Groups[layer]
			for i, rate := range rates {
				from := chart.Start + projections.PageTime(i)*chart.Grain
				area += rate * float64(max(0, min(from+chart.Grain, p.End)-max(from, p.Start))) / 3.6e6
			}
			want := *cmp.Or(group.Cost, new(0.0))
			if s.Total.Cost == nil {
				want = group.Hours - group.UncertainHours
			}
			// A node's type and its users can be learnt a moment late, and rates are rounded.
			if !near(area, want, 0.02+want/100+float64(p.End-p.Start)/3.6e10) {
				t.Errorf("%v by %s: the chart has %g for %s, and the audit %g", s.Flags, bill.By, area, group.Key, want)
			}
		}
	}
}
