package money

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// A JobRef names a job in a whole log, where each head of Ray gives out the same ids.
type JobRef struct {
	Head, ID string
	Since    events.Seq
}

// refOf names a job of a state's head.
func refOf(state *aggregate.State, id string) JobRef {
	return JobRef{Head: state.Cluster().RayID, ID: id, Since: state.JobSince(id)}
}

// A JobRecord is what a ledger knows of a job.
type JobRecord struct {
	Job  events.Job
	Seen aggregate.Moment
	// Waited is the time in which any of its work waited.
	Waited time.Duration
	Waits  []Wait
	// Left words what it left behind.
	Left []string
}

// A Wait is all the time that one demand of a job waited for one reason.
type Wait struct {
	Demand   events.DemandKey
	Reason   events.WaitReason
	From, To aggregate.Moment
	Length   time.Duration
}

// A job with more different waits or leftovers than this shows only the first.
const mostWaits, mostLeftovers = 200, 16

func (l *Ledger) job(ref JobRef) *JobRecord {
	if l.Jobs[ref] == nil {
		l.Jobs[ref] = &JobRecord{Job: events.Job{ID: ref.ID}}
	}
	return l.Jobs[ref]
}

func (r *JobRecord) learn(job events.Job) {
	if job.StartedMS != 0 || job.Submission != "" || len(job.Metadata) > 0 || job.Ended {
		r.Job = job
	}
}

func (r *JobRecord) append(later *JobRecord) {
	r.learn(later.Job)
	r.Seen, r.Waited = cmp.Or(r.Seen, later.Seen), r.Waited+later.Waited
	for _, wait := range later.Waits {
		r.addWait(wait)
	}
	for _, text := range later.Left {
		r.addLeftover(text)
	}
}

func (r *JobRecord) addWait(wait Wait) {
	at := slices.IndexFunc(r.Waits, func(w Wait) bool { return w.Demand == wait.Demand && w.Reason == wait.Reason })
	if at >= 0 {
		r.Waits[at].To = wait.To
		r.Waits[at].Length += wait.Length
	} else if len(r.Waits) < mostWaits {
		r.Waits = append(r.Waits, wait)
	}
}

func (r *JobRecord) addLeftover(text string) {
	if len(r.Left) < mostLeftovers && !slices.Contains(r.Left, text) {
		r.Left = append(r.Left, text)
	}
}

func (m *Meter) noteJob(job events.Job) *JobRecord {
	ref := refOf(m.state, job.ID)
	if before, known := m.refs[job.ID]; ref.Since == 0 && known && before.Head == ref.Head {
		// The commit that tells of a job's end may also drop it from the state.
		ref = before
	}
	m.refs[job.ID] = ref
	record := m.own.job(ref)
	record.learn(job)
	record.Seen = cmp.Or(record.Seen, m.now)
	return record
}

// dropJob makes the next job with this id start a new record, even if it is too brief to be in any state.
func (m *Meter) dropJob(id string) {
	m.refs[id] = JobRef{Head: m.state.Cluster().RayID, ID: id, Since: m.now.Seq + 1}
}

// noteHolders passes over a node that Ray has lost, as the ids of its jobs may be those of an earlier head.
func (m *Meter) noteHolders(node *aggregate.Node) {
	if !node.Alive {
		return
	}
	for _, holder := range node.Holders {
		if holder.Job == "" || work.App(holder) != "" {
			continue
		}
		record := m.noteJob(m.state.Job(holder.Job))
		if work.Leftover(holder) {
			record.Job.Ended, record.Job.EndedMS = true, cmp.Or(record.Job.EndedMS, holder.JobEndedMS)
		}
		// Whatever is not detached is listed for a moment after its job's end.
		if work.Leftover(holder) && holder.Detached {
			record.addLeftover(work.Name(holder) + " on " + node.Name())
		}
	}
}

// A queued is one demand of one job, as it has waited since the latest commit.
type queued struct {
	job    *JobRecord
	demand events.DemandKey
	reason events.WaitReason
}

// readQueue notes what waits from now on. That is not known while Ray does not answer.
func (m *Meter) readQueue() {
	m.waiting, m.queue = 0, m.queue[:0]
	if !m.state.Cluster().Ray.Failing.IsZero() {
		return
	}
	for _, waiting := range m.state.Demands() {
		if waiting.Demand.Kind == events.DemandRequest {
			continue
		}
		m.waiting += waiting.Demand.Count
		first := len(m.queue)
		for _, waiter := range waiting.Waiters {
			if waiter.Job == "" || work.App(waiter) != "" {
				continue
			}
			next := queued{m.noteJob(m.state.Job(waiter.Job)), waiting.Key, waiting.Verdict.Reason}
			if !slices.Contains(m.queue[first:], next) {
				m.queue = append(m.queue, next)
			}
		}
	}
}

// bookQueue accounts for the waiting from the latest commit to a moment.
func (m *Meter) bookQueue(until aggregate.Moment) {
	length := until.Since(m.now)
	m.own.Waited += float64(m.waiting) * float64(length.Milliseconds())
	if len(m.queue) == 0 || length <= 0 {
		return
	}
	counted := map[*JobRecord]bool{}
	for _, each := range m.queue {
		each.job.addWait(Wait{Demand: each.demand, Reason: each.reason, From: m.now, To: until, Length: length})
		if !counted[each.job] {
			each.job.Waited += length
			counted[each.job] = true
		}
	}
}

// A Whole is a job as users know it: a Ray job, or a submission with the Ray jobs that it started.
type Whole struct {
	Name  string
	Seen  aggregate.Moment
	Parts []JobRef
}

// IsSubmission tells the record of a submission from those of its Ray jobs.
func IsSubmission(job events.Job) bool {
	ofRay := len(job.ID) == 8 && strings.Trim(job.ID, "0123456789abcdef") == ""
	return job.Submission != "" && !ofRay
}

// Wholes returns the jobs as people know them, oldest first. Several may have one name.
func (l Ledger) Wholes() (wholes []*Whole) {
	order := func(ref JobRef) int {
		if IsSubmission(l.Jobs[ref].Job) {
			return 0
		}
		return 1
	}
	refs := slices.SortedFunc(maps.Keys(l.Jobs), func(a, b JobRef) int {
		return cmp.Or(cmp.Compare(l.Jobs[a].Seen.Seq, l.Jobs[b].Seen.Seq), order(a)-order(b), cmp.Compare(a.ID, b.ID))
	})
	type key struct {
		head, name string
		submitted  bool
	}
	latest, headed := map[key]*Whole{}, map[*Whole]bool{}
	for _, ref := range refs {
		record := l.Jobs[ref]
		k, heads := key{ref.Head, work.JobName(record.Job), record.Job.Submission != ""}, IsSubmission(record.Job)
		if latest[k] == nil || (heads && headed[latest[k]]) {
			latest[k] = &Whole{Name: k.name, Seen: record.Seen}
			wholes = append(wholes, latest[k])
		}
		latest[k].Parts, headed[latest[k]] = append(latest[k].Parts, ref), headed[latest[k]] || heads
	}
	return wholes
}
