package tune

import (
	"context"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay/sim"
)

// Input is a stretch of history, and what is asked of it.
type Input struct {
	Since, Until time.Time
	Recording    *sim.Recording
	Books        Books
	// MaxWait is the longest mean wait that is accepted, or nil for a little more than today's.
	MaxWait *time.Duration
	// Progress is told how far the trials have come.
	Progress func(done, total uint64)
}

// A Verdict says what came of the trials.
type Verdict string

// The verdicts. Only Change has a recommendation.
const (
	verdictChange        Verdict = "change"
	verdictKeep          Verdict = "keep"         // nothing saves enough
	verdictUnsure        Verdict = "unsure"       // the best saving may be an error of the simulation
	verdictOutOfReach    Verdict = "out_of_reach" // nothing meets the limit on waiting
	verdictTooShort      Verdict = "too_short"
	verdictTooLittleWork Verdict = "too_little_work"
)

// A history with less than this is not tuned.
const leastLength, leastTasks = 30 * time.Minute, 10

// A Candidate is some changes to today's settings, and what the history would have come to with them.
type Candidate struct {
	Settings Settings `json:"settings"`
	money.Spend
	// Waited adds up the waits of all tasks, actors and placement groups, and MeanWait is that of one.
	Waited   float64 `json:"waited_s"`
	MeanWait float64 `json:"mean_wait_s"`
	// Unsafe says that it ended work or left some unserved, so that it is never recommended.
	Unsafe bool `json:"unsafe,omitempty"`
}

// Report is what other settings would have made of a stretch of history.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Tasks counts the tasks, actors and placement groups that were inferred.
	Tasks   int     `json:"tasks"`
	Verdict Verdict `json:"verdict"`
	// RankedBy is "cost" or "hours", and MaxWait the limit on the mean wait, in seconds.
	RankedBy string  `json:"ranked_by,omitempty"`
	MaxWait  float64 `json:"max_wait_s"`
	// Candidates has today's settings first, and then the others, the cheapest first.
	Candidates  []Candidate `json:"candidates"`
	Recommended *Candidate  `json:"recommended"`
	// Paste has the recommendation as lines of the cluster's config.
	Paste []string `json:"paste,omitempty"`
	Check Check    `json:"check,omitzero"`
	Notes []string `json:"notes,omitempty"`

	length        time.Duration
	limited, kube bool
}

// Tune tries settings on a history.
func Tune(ctx context.Context, in Input) (Report, error) {
	recording := in.Recording
	s := &search{Input: in, present: recording.Policies[len(recording.Policies)-1]}
	r := Report{
		Since: in.Since, Until: in.Until, Tasks: recording.Tasks, Candidates: []Candidate{},
		length: recording.Length, limited: in.MaxWait != nil, kube: s.present.Provider == "kuberay",
	}
	switch {
	case recording.Length < leastLength:
		r.Verdict = verdictTooShort
		return r, nil
	case recording.Tasks < leastTasks || len(s.usedTypes()) == 0:
		r.Verdict = verdictTooLittleWork
		return r, nil
	}
	if err := s.explore(ctx); err != nil {
		return Report{}, err
	}
	r.Check, r.MaxWait, r.RankedBy = in.Books.Check(s.logged.run, recording, s.now.change), s.waitLimit(), "hours"
	if s.byMoney {
		r.RankedBy = "cost"
	}
	slices.SortStableFunc(s.entries[1:], s.cheaper)
	for _, e := range s.entries {
		r.Candidates = append(r.Candidates, s.candidateOf(e))
	}
	var best *entry
	best, r.Verdict = s.choose(r.Check)
	r.Notes = s.notes()
	if best != nil {
		r.Recommended, r.Paste = new(s.candidateOf(best)), paste(best.settings, s.present)
		r.Notes = append(s.risks(best.settings), r.Notes...)
	}
	return r, nil
}

func (s *search) candidateOf(e *entry) Candidate {
	spend, waited := s.Books.Estimate(s.logged.run, e.run)
	return Candidate{
		Settings: e.settings, Spend: spend, Waited: waited, MeanWait: s.meanWaitOf(e), Unsafe: !s.isSafe(e),
	}
}

// risks returns what the trials cannot show of some settings.
func (s *search) risks(settings Settings) (risks []string) {
	if settings[consolidate] == true {
		risks = append(risks, "With consolidate, a task that is pinned to a closed node, by node affinity or a "+
			"node-id selector, fails at once. The log does not show whether any of yours are.")
	}
	changed := settings.apply(s.present)
	for _, t := range s.usedTypes() {
		if changed.Type(t.Name).MinWorkers < t.MinWorkers {
			risks = append(risks, "A lower minimum gives up "+t.Name+" nodes that the provider may not have again.")
		}
		if settings[idleMinutes] != nil && t.IdleTimeout != nil && changed.Type(t.Name).IdleTimeout == t.IdleTimeout {
			risks = append(risks, t.Name+" keeps its own idle timeout of "+words.Span(*t.IdleTimeout)+".")
		}
	}
	for _, key := range settings.keys() {
		sets := func(schedule events.Schedule) bool {
			return slices.ContainsFunc(schedule.Set, func(each events.Setting) bool { return each.Key == key })
		}
		if slices.ContainsFunc(s.present.Schedules, sets) {
			risks = append(risks, "A schedule sets "+key+" too, and still wins in its hours.")
		}
	}
	return risks
}

// notes returns what limits the answer.
func (s *search) notes() (notes []string) {
	recording := s.Recording
	if recording.CannotClose != "" {
		notes = append(notes, "consolidate was not tried: "+recording.CannotClose+".")
	} else if s.present.Consolidate {
		notes = append(notes, "Switching consolidate off was not tried: this log cannot show what that costs.")
	}
	if s.logged != s.now {
		notes = append(notes, "These settings were edited in this time, so the figures for now are estimates too.")
	}
	if recording.Watched {
		notes = append(notes, "Another autoscaler sized this cluster. The estimates are what each change makes under "+
			"tidelog's rules, added to what the log shows.")
	}
	if !recording.Started {
		notes = append(notes, "The log does not show how long a node takes to start, so a minute is assumed.")
	}
	if recording.Length < 23*time.Hour {
		notes = append(notes, "This is less than a day of history. Other hours may call for other settings.")
	}
	return notes
}
