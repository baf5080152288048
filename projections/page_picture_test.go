package projections_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

const stuckNodes, stories = "../cmd/tidelog/incidents/stuck-nodes.yaml", "../adapters/web/testdata/"

func overviewOf(t *testing.T, path string) (*projections.Page, *projections.Overview) {
	return pageOf(t, logOfFile(t, path), projections.Range{}, projections.FullPageBudget())
}

// The picture looks only at the nodes that a commit names. This looks at all of them.
func TestTheLanesAndTheChartAgreeWithTheState(t *testing.T) {
	inManyLogs(t, func(t *testing.T, log *sim.Log, dice *rand.Rand) {
		_, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
		p := overview.Picture
		for _, at := range someMoments(p, dice, 20) {
			if p.Repeated(at) {
				continue
			}
			history := projections.New(projections.Options{Source: log})
			_, seq, err := history.Resolve(t.Context(), projections.Range{Until: whenOf(p, projections.Stamp{At: at})})
			checkPicture(t, p, at, must(replay.StateAt(t.Context(), log, must(seq, err))))
		}
	})
}

func checkPicture(t *testing.T, p *projections.Picture, at projections.PageTime, state *aggregate.State) {
	var total, inUse events.Resources
	for _, node := range state.Nodes() {
		if node.Alive {
			total, inUse = total.Plus(node.Life.Total), inUse.Plus(node.InUse)
		}
	}
	for _, lane := range p.Lanes {
		node := state.Node(lane.ID)
		if drawn := lane.Spells[0][0] <= at && (lane.End == 0 || at < lane.End); drawn != (node != nil && node.Phase != aggregate.Terminated) {
			t.Fatalf("at %d node %d is %+v, and its lane %+v", at, lane.ID, node, lane)
		}
	}
	for _, s := range p.Series {
		point := s.Points[0]
		for _, later := range s.Points {
			if later[0] <= float64(at) {
				point = later
			}
		}
		if s.Grain == 0 && (!near(point[1], total.Get(s.Name).Float(), 1e-6) || !near(point[2], inUse.Get(s.Name).Float(), 1e-6)) {
			t.Fatalf("at %d, %s is charted as %v, but %s of %s is in use", at, s.Name, point, inUse, total)
		}
	}
}

func TestARefusedLaunchIsAMarkAndNoLane(t *testing.T) {
	log := logOfFile(t, stories+"launches.yaml")
	_, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	machines := 0
	err := projections.New(projections.Options{Source: log}).Entries(t.Context(), projections.Filter{}, func(e projections.Entry) error {
		if strings.HasPrefix(e.Text, "granted") || strings.HasPrefix(e.Text, "adopted") {
			machines++
		}
		return nil
	})
	if err != nil || len(overview.Picture.Lanes) != machines {
		t.Errorf("%d lanes for %d machines (%v)", len(overview.Picture.Lanes), machines, err)
	}
	kinds := map[string]int{}
	for _, mark := range overview.Picture.Marks {
		kinds[string(mark.Kind)]++
	}
	if kinds["failure"] != 8 || kinds["launch"] < 8 || kinds["change"] == 0 {
		t.Errorf("the marks are %v", kinds)
	}
	for _, mark := range overview.Picture.Marks {
		if mark.Kind == "launch" {
			_, asked := pageOf(t, log, projections.Range{Until: projections.AtSeq(mark.Seq)}, projections.FullPageBudget())
			if len(asked.Picture.Lanes) != 1 {
				t.Errorf("before the first answer, the lanes are %+v", asked.Picture.Lanes)
			}
			break
		}
	}
}

func TestAFindingLeadsToAMomentAtWhichItHeld(t *testing.T) {
	for path, wants := range map[string][]string{
		stories + "two-holders.yaml": {"actor Second", "actor First"},
		stories + "hosts.yaml":       {"actor Old", "actor New"},
		stories + "daemon-down.yaml": {"no daemon was at work"},
		stories + "rayd.yaml":        {"termination_failing"},
		stuckNodes:                   {"was removed: not_needed", "actor Cache"},
	} {
		page, overview := overviewOf(t, path)
		for i, want := range wants {
			seen := overview.Summary.Findings[i].Sightings[0]
			if why := must(page.Why(t.Context(), seen.Node, seen.At)); !strings.Contains(fmt.Sprint(why), want) {
				t.Errorf("%s: finding %d leads to %+v, want %q", path, i, why, want)
			}
		}
	}
}

func TestEachNodeOfAFindingLeadsToItsOwnMoment(t *testing.T) {
	page, overview := pageOf(t, logOfStory(t, `{settings: {idle_timeout_minutes: 30}, node_types: {w: {resources: {CPU: 1}, max_workers: 2}}, story: [
		{at: 0s, submit: {name: Brief, kind: actor, job: one, resources: {CPU: 1}, job_ends: 2m}},
		{at: 0s, submit: {name: Lasting, kind: actor, job: one, resources: {CPU: 1}, job_ends: 2m}},
		{at: 10m, finish: Brief}, {at: 20m}]}`), projections.Range{}, projections.FullPageBudget())
	var holders []string
	for _, seen := range overview.Summary.Findings[0].Sightings {
		holders = append(holders, must(page.Why(t.Context(), seen.Node, seen.At)).HeldBy...)
	}
	if all := fmt.Sprint(holders); !strings.Contains(all, "Brief") || !strings.Contains(all, "Lasting") {
		t.Errorf("the links lead to %s", all)
	}
}

func TestTheSummaryHasTeamsJobsAndTheDearestResource(t *testing.T) {
	log := logOfFile(t, stories+"teams.yaml")
	_, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	s := overview.Summary
	if s.Dearest != events.GPU || len(s.Bills) != 3 || s.Bills[1].By != "team" || s.Bills[1].Groups[0].Key != "vision" || len(s.Jobs) != 5 {
		t.Fatalf("got %+v", s)
	}
	for _, got := range s.Jobs {
		want := must(projections.New(projections.Options{Source: log}).WhyJob(t.Context(), got.Name, projections.When{}))
		if !reflect.DeepEqual(got.Spend, want.Spend) || got.WaitedS != want.WaitedS || len(got.Nodes) != len(want.Nodes) ||
			!strings.Contains(want.String(), got.Ran) || got.Unseen || got.To-got.From < 15*60_000 {
			t.Errorf("the page has %+v, and the command line\n%s", got, want)
		}
	}
	for price, want := range map[string]string{", price_per_hour: 0.1": events.CPU, ", price_per_hour: 9": events.GPU, "": events.GPU} {
		log := logOfStory(t, `{node_types: {c: {resources: {CPU: 4}, min_workers: 1, price_per_hour: 1}, g: {resources: {CPU: 4, GPU: 1}, min_workers: 1`+price+`}}, story: [{at: 2m}]}`)
		if _, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget()); overview.Summary.Dearest != want {
			t.Errorf("with %q the chart opens on %s", price, overview.Summary.Dearest)
		}
	}
}

func TestABudgetKeepsPeaksTotalsAndTheStuckNode(t *testing.T) {
	log := logOfFile(t, stuckNodes)
	_, full := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	page, cut := pageOf(t, log, projections.Range{}, projections.PageBudget{EndedLanes: 8, Spells: 40, Points: 4, Marks: 3, Waits: 0, Blinds: 1, Phases: 4})
	small := cut.Picture
	if len(small.Lanes) > 9 || small.Dropped.Lanes != len(full.Picture.Lanes)-len(small.Lanes) || len(small.Marks) > 3 || small.Grain == 0 ||
		small.Dropped.Waits != len(full.Picture.Waits) || small.Waited != full.Picture.Waited {
		t.Errorf("got %+v", small)
	}
	for _, p := range []*projections.Picture{full.Picture, small, must(page.Detail(t.Context(), small.Start, small.Start+60_000))} {
		peak := 0.0
		for _, s := range p.Series {
			for _, point := range s.Points {
				peak = max(peak, point[3])
			}
		}
		if peak != 481 {
			t.Errorf("demand peaks at %v, want 481", peak)
		}
	}
	if stuck := small.Lane(cut.Summary.Findings[1].Sightings[0].Node); stuck == nil || stuck.Concern < 2000 {
		t.Errorf("the stuck node's lane is %+v", stuck)
	}
}

func TestAPartKeepsTheTimesOfTheWhole(t *testing.T) {
	page, overview := overviewOf(t, stories+"rayd.yaml")
	whole := overview.Picture
	part := must(page.Detail(t.Context(), whole.End-19*60_000-30_000, whole.End))
	late := whole.Lanes[len(whole.Lanes)-1]
	if len(whole.Clocks) != 2 || len(part.Lanes) != 3 || part.Lanes[2].Spells[0] != late.Spells[0] || part.Lanes[2].End != late.End {
		t.Errorf("after the jump in %v, the part has %+v, and the whole %+v", whole.Clocks, part.Lanes, late)
	}
}

func TestTheCommandLineDoesNotKnowTheFirstMinuteOfAnOutage(t *testing.T) {
	history := projections.New(projections.Options{Source: logOfFile(t, stories+"daemon-down.yaml")})
	for at, known := range map[string]bool{"2026-03-02 02:02:50": true, "2026-03-02 02:03:30": false} {
		if pending := must(history.Pending(t.Context(), must(projections.ParseWhen(at)))); (pending.NotKnown == "") != known {
			t.Errorf("at %s: %s", at, pending)
		}
	}
}

// growing is a log of which only the records up to last have been written, and which can be out of reach.
type growing struct {
	log  atomic.Pointer[sim.Log]
	last atomic.Uint64
	away atomic.Bool
}

var errAway = errors.New("the daemon does not answer")

func (g *growing) Bounds(context.Context) (first, last events.Seq, err error) {
	if g.away.Load() {
		return 0, 0, errAway
	}
	return min(1, events.Seq(g.last.Load())), events.Seq(g.last.Load()), nil
}

func (g *growing) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return g.log.Load().Read(ctx, from, to)
}

func TestALivePageFollowsItsLogThroughAnOutageAndAReplacement(t *testing.T) {
	log, source := logOfFile(t, stuckNodes), &growing{}
	source.log.Store(log)
	history := projections.New(projections.Options{Source: source, Live: true})
	page := must(history.OpenPage(t.Context(), projections.Range{}, projections.FullPageBudget()))
	latest := func() *projections.Overview { return must(page.Overview(t.Context(), "")) }
	if empty := latest(); empty.Picture != nil || !empty.Live {
		t.Fatalf("an empty log gives %+v", empty)
	}
	for _, last := range []int{1, 40, 41, len(log.Records)} {
		source.last.Store(uint64(last))
		latest()
	}
	_, atOnce := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	followed := latest().Picture
	if !reflect.DeepEqual(followed.Lanes, atOnce.Picture.Lanes) || !reflect.DeepEqual(followed.Series, atOnce.Picture.Series) {
		t.Error("following gives another picture than reading at once")
	}
	if why := notKnownAt(followed, followed.End); !strings.Contains(why, "the daemon was stopped") || followed.End-atOnce.Picture.End < 86_400_000 {
		t.Errorf("the present is at %d, and %q", followed.End, why)
	}

	source.away.Store(true)
	if away := latest(); away.Problem != errAway.Error() || len(away.Picture.Lanes) != 31 ||
		!strings.Contains(notKnownAt(away.Picture, away.Picture.End), "cannot be read") {
		t.Errorf("out of reach, the page has %q and %v", away.Problem, away.Picture.Blinds)
	}
	source.away.Store(false)

	for _, name := range []string{"teams", "midnight"} {
		other := logOfFile(t, stories+name+".yaml")
		source.log.Store(other)
		source.last.Store(uint64(len(other.Records)))
		_, want := pageOf(t, other, projections.Range{}, projections.FullPageBudget())
		if got := latest(); got.Problem != "" || got.Log != want.Log || !slices.Equal(got.Picture.Marks, want.Picture.Marks) {
			t.Errorf("with %s in its place, the page has %+v", name, got)
		}
	}
}

func TestAJobOfANewHeadInheritsNothingAndNoneIsSeenToWaitWithoutRay(t *testing.T) {
	log := logOfStory(t, `{node_types: {w: {resources: {CPU: 1}, max_workers: 1, boot: 10s}}, story: [
		{at: 0s, submit: {name: Leak, kind: actor, job: leak, resources: {CPU: 1}, job_ends: 1m}},
		{at: 2m, submit: {name: late, job: work, resources: {CPU: 1}}},
		{at: 3m, fault: {kind: ray_down, for: 10m}}, {at: 14m, fault: {kind: head_restarts}}, {at: 15m}]}`)
	_, overview := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	// The simulated Ray lists its jobs again on the new head, but their leftovers went with the old.
	waited, left := 0.0, 0
	for _, job := range overview.Summary.Jobs {
		waited, left = max(waited, job.WaitedS), left+len(job.LeftBehind)
	}
	if left != 1 || !near(waited, 120, 15) {
		t.Errorf("got %+v", overview.Summary.Jobs)
	}
}

func TestLostRecordsAreATimeThatIsNotKnown(t *testing.T) {
	log := logOfFile(t, stuckNodes)
	const good = 250
	resumed := must(log.Records[good-1].Header()).Wall().Add(time.Hour)
	log.Records = append(slices.Clip(log.Records[:good]), nil)
	log.Records = append(log.Records, must(replay.Reseed(t.Context(), log, replay.ReseedOptions{
		Good: good, Next: good + 2, Now: resumed, Repaired: events.Repaired{From: good + 1, To: good + 1},
	}))...)
	history := projections.New(projections.Options{Source: log})
	report := must(history.Report(t.Context(), projections.Range{}, projections.FullPageBudget()))
	p := report.Overview.Picture
	inHole := p.End - 30*60_000
	if why := notKnownAt(p, inHole); !strings.Contains(why, "were lost") || len(p.Lanes) != 31 {
		t.Errorf("%d lanes, and in the hole %q", len(p.Lanes), why)
	}
	a := asker{t, history, p}
	for _, carried := range report.Waitings {
		a.checkWaiting(carried.WaitingAnswer)
	}
	page, _ := pageOf(t, log, projections.Range{}, projections.FullPageBudget())
	if answer, err := page.Waiting(t.Context(), inHole, false); err == nil {
		t.Errorf("in the hole the page answers %+v", answer)
	}
	if part, err := page.Detail(t.Context(), inHole, inHole+60_000); err != nil || notKnownAt(part, inHole) == "" {
		t.Errorf("a part in the hole gives %v", err)
	}
}

func TestAReportCanBeginAfterTheLastRecordOfALiveLog(t *testing.T) {
	log := logOfFile(t, stories+"midnight.yaml")
	live := projections.New(projections.Options{Source: log, Live: true})
	fixed, _, err := live.ReportRanges(t.Context(), projections.Range{Since: must(projections.ParseWhen("1ms"))})
	if err != nil {
		t.Fatal(err)
	}
	report, err := projections.New(projections.Options{Source: log}).Report(t.Context(), fixed, projections.FullPageBudget())
	if err != nil || len(report.Overview.Picture.Lanes) != 1 {
		t.Errorf("a copy of the log gives %+v, %v", report, err)
	}
}
