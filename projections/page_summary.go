package projections

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/picture"
	"github.com/tidelog/tidelog/replay"
)

// Summary is what `why` and `audit` say of a page's range, with the places on the page that show it.
type Summary struct {
	picture.Period
	// Flags name the range to the command line.
	Flags    []string      `json:"flags"`
	NotKnown string        `json:"not_known,omitempty"`
	Total    Spend         `json:"total"`
	Waste    []Waste       `json:"waste"`
	Bills    []pageBill    `json:"bills"`
	Findings []pageFinding `json:"findings"`
	// Jobs has the dearest, and MoreJobs counts the others.
	Jobs     []pageJob `json:"jobs"`
	MoreJobs int       `json:"more_jobs"`
	// Leading has the resource that each node type is bought for, and Dearest is the one whose nodes cost most.
	Leading map[string]string `json:"leading"`
	Dearest string            `json:"dearest"`
}

// A pageBill is the total by one of the groupings of an audit.
type pageBill struct {
	By     string  `json:"by"`
	Groups []Group `json:"groups"`
}

type pageFinding struct {
	Finding
	// Key stays the same while a live finding goes on.
	Key    string         `json:"key"`
	Period picture.Period `json:"period"`
	// At is a time at which the finding held. Sightings has each of its nodes, with a time at which that node showed
	// it.
	At        PageTime   `json:"at"`
	Sightings []sighting `json:"sightings"`
}

type sighting struct {
	Node events.NodeID `json:"node"`
	At   PageTime      `json:"at"`
}

type pageJob struct {
	// Period is when it had nodes or, if it had none, the moment at which it was first seen.
	picture.Period
	Name     string        `json:"name"`
	ID       string        `json:"id"`
	Metadata events.Labels `json:"metadata,omitempty"`
	// Ran words its start and end, which are by Ray's clock. Unseen says that some of that time is not known.
	Ran     string  `json:"ran"`
	Unseen  bool    `json:"unseen,omitempty"`
	WaitedS float64 `json:"waited_s"`
	Spend
	Nodes      []events.NodeID `json:"nodes"`
	LeftBehind []string        `json:"left_behind,omitempty"`
}

// mostLayers is how many groups a chart tells apart. The others make one more layer.
const mostLayers = 7

func (p *Page) summarise(ctx context.Context, r review) (*Summary, error) {
	s := &Summary{
		Period:   picture.Period{From: p.shown.Start, To: p.shown.End},
		NotKnown: r.end.unknown().NotKnown, Findings: []pageFinding{},
	}
	if p.asked.Since != (When{}) || r.trimmed {
		s.Flags = []string{"--since", cmp.Or(p.asked.Since, AtTime(r.since)).text()}
	}
	s.Flags = append(s.Flags, "--until", cmp.Or(p.asked.Until, AtSeq(p.recorder.Last().Seq)).text())
	// The ledger is only read from here on.
	var all []Finding
	var finding sync.WaitGroup
	finding.Go(func() { all = findings.Find(r.end.State, r.Ledger, r.Notes) })
	err := p.addUp(s, r)
	finding.Wait()
	if err != nil {
		return nil, err
	}
	placer := findingPlacer{page: p, end: r.end.Now().Seq, times: map[events.Seq]PageTime{}, keys: map[string]int{}}
	s.Waste = findings.Wastes(r.Ledger, r.Notes, all)
	for i := range s.Waste {
		s.Waste[i].Nodes = nil
	}
	for _, found := range all {
		placed, err := placer.place(ctx, found)
		if err != nil {
			return nil, err
		}
		s.Findings = append(s.Findings, placed)
	}
	return s, nil
}

func (p *Page) addUp(s *Summary, r review) error {
	s.Total, _ = usageOf(r.Ledger)
	for _, by := range groupingsOf(r) {
		groups, err := groupsOf(r.Ledger, by, r.end.Policy())
		if err != nil {
			return err
		}
		s.Bills = append(s.Bills, pageBill{by, groups})
	}
	s.Leading = p.recorder.Leading()
	s.Dearest = dearestResource(s.Bills[0].Groups, s.Leading)
	s.Jobs, s.MoreJobs = p.jobsOf(r)
	return nil
}

// groupingsOf returns "type", then the logged keys of metadata that jobs have, or else the first, then "job".
func groupingsOf(r review) []string {
	logged, used := r.end.Policy().JobMetadataKeys, map[string]bool{}
	for _, record := range r.Ledger.Jobs {
		for key := range record.Job.Metadata {
			used[key] = true
		}
	}
	keys := slices.DeleteFunc(slices.Clone(logged), func(key string) bool { return !used[key] })
	if len(keys) == 0 {
		keys = slices.Clone(logged[:min(1, len(logged))])
	}
	for i, key := range keys {
		if slices.Contains(builtInGroupings, key) {
			keys[i] = ofMetadata + key
		}
	}
	return slices.Concat([]string{"type"}, keys, []string{"job"})
}

// dearestResource returns the resource whose nodes cost most. It counts an accelerator type without a price at three
// times the dearest type that has one.
func dearestResource(types []Group, leading map[string]string) string {
	guess := 1.0
	for _, group := range types {
		if group.Cost != nil {
			guess = max(guess, 3*money.Dollars(group.Spend)/group.Hours)
		}
	}
	costs := map[string]float64{events.CPU: 0}
	for _, group := range types {
		resource := cmp.Or(leading[group.Key], events.CPU)
		costs[resource] += money.Dollars(group.Spend)
		if events.IsAccelerator(resource) {
			costs[resource] += guess * group.UnpricedHours
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(costs)), func(a, b string) int {
		return cmp.Compare(costs[a], costs[b])
	})
}

// spending charts each bill.
func (s *Summary) spending(
	recorder *picture.Recorder, drawn picture.Picture, ledger money.Ledger,
) map[string]picture.Spending {
	charts := map[string]picture.Spending{}
	for _, bill := range s.Bills {
		named, keyOf := bill.Groups[:min(len(bill.Groups), mostLayers)], grouping(ledger, bill.By)
		layerOf := func(nodeType string, user money.User) int {
			key := keyOf(nodeType, user)
			if at := slices.IndexFunc(named, func(g Group) bool { return g.Key == key }); at >= 0 {
				return at
			}
			return len(named)
		}
		layering := picture.Layering{Count: len(named) + 1, Of: layerOf, InNodes: s.Total.Cost == nil}
		charts[bill.By] = recorder.Spending(drawn, ledger, layering)
	}
	return charts
}

func (p *Page) jobsOf(r review) (jobs []pageJob, more int) {
	const most = 5000
	wholes, names := r.Ledger.Wholes(), jobNames(r.Ledger)
	jobs, sums, indexOf := make([]pageJob, len(wholes)), make([]money.Sum, len(wholes)), map[money.JobRef]int{}
	for i, whole := range wholes {
		jobs[i] = p.jobOf(r, whole, names[whole.Parts[0]])
		for _, ref := range whole.Parts {
			indexOf[ref] = i
		}
	}
	for _, id := range r.Ledger.IDs() {
		for user, charge := range r.Ledger.ByUser(r.Ledger.Nodes[id]) {
			i, isJob := indexOf[user.Job]
			if !isJob {
				continue
			}
			sums[i].Add(charge)
			if nodes := jobs[i].Nodes; len(nodes) == 0 || nodes[len(nodes)-1] != id {
				jobs[i].Nodes = append(nodes, id)
			}
		}
	}
	for i := range jobs {
		jobs[i].Spend = sums[i].Spend()
	}
	slices.SortStableFunc(jobs, func(a, b pageJob) int { return money.Dearest(a.Spend, b.Spend) })
	return jobs[:min(len(jobs), most)], max(0, len(jobs)-most)
}

func (p *Page) jobOf(r review, whole *money.Whole, name string) pageJob {
	var job Job
	var held picture.Period
	for _, ref := range whole.Parts {
		job.add(r.Ledger.Jobs[ref], ref.Head == r.end.Cluster().RayID)
		if part := p.recorder.Held(ref); part.From != 0 {
			held = picture.Period{From: min(cmp.Or(held.From, part.From), part.From), To: max(held.To, part.To)}
		}
	}
	seen := p.axis.Near(whole.Seen.Wall(), whole.Seen.Seq)
	from, to := p.axis.Near(job.Started, whole.Seen.Seq), p.shown.End
	if !job.Ended.IsZero() {
		to = p.axis.Near(job.Ended, whole.Seen.Seq)
	}
	hides := func(b picture.Blind) bool { return min(b.To, to)-max(b.From, from) >= picture.Second }
	return pageJob{
		Period: cmp.Or(held, picture.Period{From: seen, To: seen}), Name: name, ID: job.Job, Metadata: job.Metadata,
		Ran: job.ran(), Unseen: slices.ContainsFunc(p.shown.Blinds, hides), WaitedS: job.WaitedS,
		Nodes: []events.NodeID{}, LeftBehind: job.LeftBehind,
	}
}

// A findingPlacer finds the times of findings on a page.
type findingPlacer struct {
	page  *Page
	end   events.Seq
	times map[events.Seq]PageTime
	keys  map[string]int
}

func (f findingPlacer) place(ctx context.Context, found Finding) (pageFinding, error) {
	axis, shown := f.page.axis, f.page.shown
	held, nodes := findings.Sightings(found)
	hint := found.Evidence[len(found.Evidence)-1]
	if found.Open {
		hint = f.end
	}
	placed := pageFinding{
		Finding: found, At: min(max(axis.Near(held, hint), shown.Start), shown.End), Sightings: []sighting{},
		Period: picture.Period{From: axis.Near(found.From, found.Evidence[0]), To: axis.Near(found.To, hint)},
	}
	// The sightings name the nodes.
	placed.Nodes = nil
	for _, node := range nodes {
		at := placed.At
		if lane := shown.Lane(node.Node); lane != nil {
			at = min(max(at, lane.Spells[0][0]), cmp.Or(lane.End, shown.End))
		}
		if node.Until != 0 && node.Until < f.end {
			until, err := f.timeOf(ctx, node.Until)
			if err != nil {
				return placed, err
			}
			at = max(shown.Start, shown.JustBefore(node.Node, until))
		}
		placed.Sightings = append(placed.Sightings, sighting{node.Node, at})
	}
	parts := append([]string{found.Code}, found.Jobs[:min(1, len(found.Jobs))]...)
	if len(nodes) > 0 {
		parts = append(parts, alias(nodes[0].Node))
	}
	placed.Key = strings.Join(parts, ".")
	f.keys[placed.Key]++
	if same := f.keys[placed.Key]; same > 1 {
		placed.Key += fmt.Sprintf(".%d", same)
	}
	return placed, nil
}

func (f findingPlacer) timeOf(ctx context.Context, seq events.Seq) (PageTime, error) {
	if at, known := f.times[seq]; known {
		return at, nil
	}
	header, err := replay.HeaderAt(ctx, f.page.history.options.Source, seq)
	f.times[seq] = f.page.axis.TimeOf(header)
	return f.times[seq], err
}
