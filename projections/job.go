package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// ErrNoSuchJob is wrapped when a name matches no job.
var ErrNoSuchJob = errors.New("no job matches")

// Job explains one job, or one submission with all the Ray jobs that it started.
type Job struct {
	// Job is Ray's id, or the submission's if that never called ray.init.
	Job        string        `json:"job"`
	Submission string        `json:"submission_id"`
	Metadata   events.Labels `json:"metadata,omitempty"`
	Unknown
	Running bool      `json:"running"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// WaitedS is the time in which any of its work waited, in seconds. Waits has it by demand and reason.
	WaitedS float64   `json:"waited_s"`
	Waits   []JobWait `json:"waits"`
	// Spend is its share of the Nodes that it kept, also with what it left behind.
	Spend
	Nodes      []JobNode `json:"nodes"`
	LeftBehind []string  `json:"left_behind"`
	// Findings are those that it caused or suffered from.
	Findings []Finding `json:"findings"`
	// Namesakes has the start times of earlier jobs with this name. Each new head of Ray uses the same job ids again.
	Namesakes []time.Time `json:"namesakes,omitempty"`
}

// JobWait is all the time that one demand of a job waited for one reason.
type JobWait struct {
	Demand  events.DemandKey  `json:"demand"`
	Reason  events.WaitReason `json:"reason"`
	From    time.Time         `json:"from"`
	To      time.Time         `json:"to"`
	WaitedS float64           `json:"waited_s"`
	// BlockedBy and Next are what `why --pending` said late in the wait. Only the longest waits have them.
	BlockedBy []Blocker    `json:"blocked_by,omitempty"`
	Next      string       `json:"next,omitempty"`
	Evidence  []events.Seq `json:"evidence"`

	label string
}

// JobNode is a job's share of one node.
type JobNode struct {
	Node string `json:"node"`
	Type string `json:"type"`
	Spend
}

// WhyJob explains the latest job with a submission id or a Ray job id, up to a moment.
func (h *History) WhyJob(ctx context.Context, name string, when When) (Job, error) {
	b, err := h.review(ctx, Range{Until: when})
	if err != nil {
		return Job{}, err
	}
	refs, namesakes := findJob(b.Ledger, name)
	if len(refs) == 0 {
		return Job{}, fmt.Errorf("%w %q: give a submission id or Ray's job id, "+
			"as `tidelog audit --by job` shows them; `--by app` has Serve's applications",
			ErrNoSuchJob, name)
	}
	job := Job{Unknown: b.end.unknown(), Waits: []JobWait{}, LeftBehind: []string{}, Namesakes: namesakes}
	var waits []money.Wait
	for _, ref := range refs {
		record := b.Ledger.Jobs[ref]
		job.add(record, ref.Head == b.end.Cluster().RayID)
		waits = append(waits, record.Waits...)
	}
	job.addNodes(b.Ledger, refs)
	job.Findings = slices.DeleteFunc(findings.Find(b.end.State, b.Ledger, b.Notes), func(f Finding) bool {
		return !slices.Contains(f.Jobs, cmp.Or(job.Submission, job.Job)) || f.To.Before(job.Started)
	})
	job.Waits, err = h.explainWaits(ctx, waits)
	return job, err
}

// findJob returns the parts of the latest job of a name. A submission of that name comes before a Ray job of that id.
func findJob(ledger money.Ledger, name string) (parts []money.JobRef, namesakes []time.Time) {
	all := ledger.Wholes()
	found := slices.DeleteFunc(slices.Clone(all), func(w *money.Whole) bool {
		return name == "" || ledger.Jobs[w.Parts[0]].Job.Submission != name
	})
	if len(found) == 0 {
		found = slices.DeleteFunc(all, func(w *money.Whole) bool {
			return !slices.ContainsFunc(w.Parts, func(ref money.JobRef) bool { return ref.ID == name })
		})
	}
	if len(found) == 0 {
		return nil, nil
	}
	for _, earlier := range found[:len(found)-1] {
		namesakes = append(namesakes, earlier.Seen.Wall())
	}
	return found[len(found)-1].Parts, namesakes
}

func (j *Job) add(record *money.JobRecord, headLives bool) {
	part, started := record.Job, record.Seen.Wall()
	switch {
	case money.IsSubmission(part):
		j.Job = cmp.Or(j.Job, part.Submission)
	case j.Job == "" || j.Job == j.Submission:
		j.Job = part.ID
	}
	j.Submission = part.Submission
	if len(part.Metadata) > 0 {
		j.Metadata = part.Metadata
	}
	if part.StartedMS != 0 {
		started = time.UnixMilli(part.StartedMS)
	}
	if j.Started.IsZero() || started.Before(j.Started) {
		j.Started = started
	}
	if ended := time.UnixMilli(part.EndedMS); part.EndedMS != 0 && ended.After(j.Ended) {
		j.Ended = ended
	}
	// A log of format 1 has no job's start, and its end only if it left something behind.
	j.Running = j.Running || (!part.Ended && headLives && part.StartedMS != 0)
	if j.Running {
		j.Ended = time.Time{}
	}
	j.WaitedS += record.Waited.Seconds()
	j.LeftBehind = append(j.LeftBehind, record.Left...)
}

func (j *Job) addNodes(ledger money.Ledger, refs []money.JobRef) {
	var total money.Sum
	j.Nodes = []JobNode{}
	for _, id := range ledger.IDs() {
		var sum money.Sum
		account, ran := ledger.Nodes[id], false
		for user, charge := range ledger.ByUser(account) {
			if slices.Contains(refs, user.Job) {
				sum.Add(charge)
				ran = true
			}
		}
		if ran {
			total.Join(&sum)
			j.Nodes = append(j.Nodes, JobNode{Node: account.Name, Type: account.Type, Spend: sum.Spend()})
		}
	}
	j.Spend = total.Spend()
}

// explainWaits puts the longest first, and asks the log who was in the way of those.
func (h *History) explainWaits(ctx context.Context, waits []money.Wait) ([]JobWait, error) {
	const explained = 3
	slices.SortStableFunc(waits, func(a, b money.Wait) int { return cmp.Compare(b.Length, a.Length) })
	all := make([]JobWait, len(waits))
	for i, wait := range waits {
		all[i] = JobWait{
			Demand: wait.Demand, Reason: wait.Reason, From: wait.From.Wall(), To: wait.To.Wall(),
			WaitedS: wait.Length.Seconds(), Evidence: []events.Seq{wait.From.Seq, wait.To.Seq},
			label: string(wait.Demand),
		}
		if i >= explained {
			continue
		}
		// Look at the middle of the wait first. By its end, whatever was in the way has already gone.
		for _, when := range []When{AtTime(wait.To.Wall().Add(-wait.Length / 2)), AtSeq(wait.To.Seq - 1)} {
			v, err := h.viewAt(ctx, when)
			if err != nil {
				return nil, err
			}
			if waiting := v.Demand(wait.Demand); waiting != nil && waiting.Verdict.Reason == wait.Reason {
				demand := v.explainDemand(waiting, true)
				all[i].BlockedBy, all[i].Next, all[i].label = demand.BlockedBy, demand.Next, demand.label
				break
			}
		}
	}
	return all, nil
}

func (j Job) ran() string {
	switch {
	case j.Running:
		return "has run since " + words.Clock(j.Started)
	case j.Ended.IsZero():
		return "was first seen at " + words.Clock(j.Started)
	}
	return fmt.Sprintf("ran from %s to %s", words.Clock(j.Started), words.Clock(j.Ended))
}

func (j Job) String() string {
	const mostWaits, mostNames = 8, 5
	var page words.Page
	j.writeUnknown(&page)
	who := work.DescribeJob(events.Job{ID: j.Job, Submission: j.Submission, Metadata: j.Metadata})
	page.Line("%s %s", who, j.ran())
	if len(j.Waits) == 0 {
		page.Field("waited", "no wait is logged as this job's")
	}
	for _, wait := range j.Waits[:min(len(j.Waits), mostWaits)] {
		if wait.WaitedS < 1 && j.Waits[0].WaitedS >= 1 {
			break
		}
		length := words.Span(time.Duration(wait.WaitedS * float64(time.Second)))
		page.Field("waited", fmt.Sprintf("%s from %s as %s: %s",
			length, words.Clock(wait.From), wait.Reason, wait.label))
		writeBlockers(&page, wait.BlockedBy)
		if len(wait.BlockedBy) == 0 && wait.Reason != events.WaitNodesOnTheWay && wait.Reason != events.WaitSettling {
			page.Field("advice", wait.Next)
		}
	}
	var nodes []string
	for _, node := range j.Nodes {
		nodes = append(nodes, fmt.Sprintf("%s (%s)", node.Node, node.Type))
	}
	page.Field("ran on", words.Some(nodes, mostNames))
	page.Field("cost", money.Words(j.Spend))
	page.Field("left", j.LeftBehind...)
	for _, started := range j.Namesakes {
		page.Field("note", "another job had this name at "+words.Clock(started)+"; an earlier --at finds it")
	}
	writeFindings(&page, j.Findings)
	return page.String()
}
