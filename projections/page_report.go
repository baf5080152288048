package projections

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/picture"
	"github.com/tidelog/tidelog/replay"
)

// A report cannot ask the log, so it carries answers: about this many for nodes, and about this many demands.
const mostNodeAnswers, mostDemandAnswers = 40_000, 20_000

// Report is a page with answers to go with it, each for the moment of its stamp. They are in order of time.
type Report struct {
	Overview *Overview                      `json:"overview"`
	Whys     map[events.NodeID][]NodeAnswer `json:"whys"`
	Waitings []PhaseAnswer                  `json:"waitings"`
}

// PhaseAnswer is an answer, and the period around it in which the same work waited for the same reasons.
type PhaseAnswer struct {
	WaitingAnswer
	Phase picture.Period `json:"phase"`
}

// ReportRanges returns a range with its times fixed, and the longer one that a report on it has to read.
func (h *History) ReportRanges(ctx context.Context, r Range) (fixed, read Range, err error) {
	span, fixed, err := h.fixRange(ctx, r)
	if err != nil {
		return r, r, err
	}
	_, to, err := h.Resolve(ctx, fixed)
	if err == nil && to < span.Last.Seq {
		to, err = h.settledAfter(ctx, span, to)
	}
	read = Range{Since: fixed.Since, Until: AtSeq(to)}
	// A live log reaches the present, but a copy of it ends with its last record.
	for _, end := range []*When{&fixed.Since, &fixed.Until} {
		if h.options.Live && end.wallIn(span).After(span.Last.Wall()) {
			*end = AtSeq(span.Last.Seq)
		}
	}
	return fixed, read, err
}

// Report is for a range that begins with the log, or with a [History.Cut] of it. It looks no further back.
func (h *History) Report(ctx context.Context, period Range, budget PageBudget) (*Report, error) {
	page := &Page{history: h, budget: budget, reading: reading{asked: period}}
	if err := page.begin(ctx); err != nil {
		return nil, err
	}
	overview, err := page.Overview(ctx, "")
	if err != nil {
		return nil, err
	}
	r := &reporter{
		Report: &Report{Overview: overview, Whys: map[events.NodeID][]NodeAnswer{}}, page: page,
		first: page.axis.Steady(0).First.Seq,
		open:  slices.Concat(nodeQuestions(overview), waitingQuestions(page.shown, page.recorder.Phases())),
	}
	for i := range r.open {
		r.open[i].at = max(r.open[i].at, page.shown.Start)
	}
	slices.SortStableFunc(r.open, func(a, b question) int { return cmp.Compare(a.at, b.at) })
	options := replay.ScanOptions{From: r.first, To: page.recorder.Last().Seq, Visit: r.visit}
	if _, err := replay.Scan(ctx, h.options.Source, options); err != nil {
		return nil, err
	}
	r.answerBefore(page.shown.End+1, page.frame.Next)
	return r.Report, nil
}

// A question is about a node or, without one, about what waits in a phase.
type question struct {
	at    PageTime
	node  events.NodeID
	phase picture.Period
}

// nodeQuestions asks about each node at the moments that findings link to, and divides the budget among the lanes.
func nodeQuestions(overview *Overview) (all []question) {
	const fewest, most = 3, 500
	p := overview.Picture
	share := min(max(mostNodeAnswers/max(1, len(p.Lanes)), fewest), most)
	for _, found := range overview.Summary.Findings {
		for _, seen := range found.Sightings {
			all = append(all, question{at: seen.At, node: seen.Node})
		}
	}
	all = all[:min(len(all), mostNodeAnswers)]
	for i := range p.Lanes {
		for _, at := range momentsOf(&p.Lanes[i], share, p.End) {
			all = append(all, question{at: at, node: p.Lanes[i].ID})
		}
	}
	return all
}

// momentsOf picks a lane's end, the middles of its longest spells, the times at which its holders came, and the starts
// of its spells. It spends what is left at even steps.
func momentsOf(lane *picture.Lane, share int, now PageTime) []PageTime {
	spells := make([]picture.Period, len(lane.Spells))
	for i := range spells {
		spells[i] = lane.Spell(i, now)
	}
	life := picture.Period{From: spells[0].From, To: cmp.Or(lane.End, now)}
	slices.SortStableFunc(spells, func(a, b picture.Period) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	times := []PageTime{life.To}
	for _, spell := range spells {
		times = append(times, spell.Middle())
	}
	times = append(times, slices.Sorted(maps.Values(lane.Holders))...)
	for _, spell := range spells {
		times = append(times, spell.From)
	}
	times = times[:min(len(times), share)]
	return append(times, multiplesIn(life, stepFor(life.To-life.From, share-len(times)))...)
}

// stepFor returns a round step, of which at most count fit into a length.
func stepFor(length PageTime, count int) PageTime {
	const finest = 10 * picture.Second
	if count <= 0 {
		return 0
	}
	return (length/PageTime(count)/finest + 1) * finest
}

// multiplesIn gives none for a step of zero.
func multiplesIn(period picture.Period, step PageTime) (times []PageTime) {
	if step == 0 {
		return nil
	}
	for at := (period.From/step + 1) * step; at < period.To; at += step {
		times = append(times, at)
	}
	return times
}

// waitingQuestions asks at the start of the longest phases, and at the middles of the waits in them. It spends what is
// left at even steps through those in which anything waits.
func waitingQuestions(p picture.Picture, phases []picture.Phase) (all []question) {
	const fewest = 200
	all = append(all, question{at: p.End, phase: picture.Period{From: p.End, To: p.End + 1}})
	phases = slices.Clone(phases)
	slices.SortStableFunc(phases, func(a, b picture.Phase) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	left, toFill := mostDemandAnswers, PageTime(0)
	for i, phase := range phases {
		if left < phase.Weight && i >= fewest {
			phases = phases[:i]
			break
		}
		left -= phase.Weight
		all = append(all, question{at: phase.From, phase: phase.Period})
		if phase.Weight > 1 {
			toFill += (phase.To - phase.From) * PageTime(phase.Weight)
		}
	}
	step := stepFor(toFill, left/2)
	for _, phase := range phases {
		if phase.Weight > 1 {
			for _, at := range multiplesIn(phase.Period, step) {
				all = append(all, question{at: at, phase: phase.Period})
			}
		}
	}
	slices.SortFunc(phases, func(a, b picture.Phase) int { return cmp.Compare(a.From, b.From) })
	askAt := func(at PageTime) {
		i := sort.Search(len(phases), func(i int) bool { return phases[i].To > at })
		if i < len(phases) && phases[i].From <= at && left >= 2*phases[i].Weight {
			left -= 2 * phases[i].Weight
			all = append(all, question{at: at, phase: phases[i].Period})
		}
	}
	// Where the clock was set back, only commits can be named, so a phase that begins between two would get no answer.
	for _, repeat := range p.Repeats {
		askAt(repeat.To)
	}
	for _, wait := range p.Waits {
		askAt(wait.At)
	}
	return all
}

// A reporter folds the log again, and answers each question from the commit in force at its time.
type reporter struct {
	*Report
	page  *Page
	first events.Seq
	open  []question
	state *aggregate.State
	last  events.Header
}

func (r *reporter) visit(state *aggregate.State, commit events.Commit) error {
	if r.state != nil {
		until := r.page.axis.TimeOf(commit.Header)
		if state != r.state {
			// The command line has no answer in a hole.
			r.answerBefore(min(until, r.page.axis.TimeOf(r.last)+1), commit.Header)
			r.open = slices.DeleteFunc(r.open, func(q question) bool { return q.at < until })
		}
		r.answerBefore(until, commit.Header)
	}
	r.state, r.last = state, commit.Header
	state.Fold(commit)
	return nil
}

func (r *reporter) answerBefore(until PageTime, next events.Header) {
	now := r.page.axis.TimeOf(r.last)
	for ; len(r.open) > 0 && r.open[0].at < until; r.open = r.open[1:] {
		asked, stamp := r.open[0], Stamp{At: r.open[0].at}
		// A later commit that the report does not have may share the wall time of its last.
		if r.page.shown.Repeated(asked.at) || next.WallMS == r.last.WallMS {
			stamp = Stamp{At: now, Seq: r.last.Seq}
		}
		v := viewAfter(r.state, r.last, next, time.Duration(stamp.At-now)*time.Millisecond)
		if asked.node != 0 {
			r.answerNode(v, asked.node, stamp)
		} else if stamp.At >= asked.phase.From || asked.at == r.page.shown.End {
			r.answerWaiting(v, asked.phase, stamp)
		}
	}
}

func (r *reporter) answerWaiting(v view, phase picture.Period, stamp Stamp) {
	if last := len(r.Waitings) - 1; last < 0 || r.Waitings[last].Stamp != stamp {
		r.Waitings = append(r.Waitings, PhaseAnswer{waitingAnswerOf(v.pending(), stamp, false), phase})
	}
}

func (r *reporter) answerNode(v view, id events.NodeID, stamp Stamp) {
	node, earlier := v.Node(id), r.Whys[id]
	if node == nil || (len(earlier) > 0 && earlier[len(earlier)-1].Stamp == stamp) {
		return
	}
	// The ledger is as of the report's end. So it can price a node that may have gone only if that has ended, or is
	// asked about at the end.
	ledger := r.page.ledger
	if node.Phase == aggregate.Terminated {
		v = viewOf(v.State)
	} else if mayHaveGone(node) && r.last.Seq < r.page.recorder.Last().Seq {
		return
	}
	v.prices = ledger.Prices
	spend, held := v.spendOn(node), []string(nil)
	if mayHaveGone(node) && !money.BilledFrom(node).IsZero() {
		spend, held = v.settleBy(ledger, r.first, node)
	}
	r.Whys[id] = append(earlier, nodeAnswerOf(v.answer(node, spend, held), stamp))
}
