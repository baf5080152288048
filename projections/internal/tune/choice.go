package tune

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay/sim"
)

const (
	// leastSaving is the share of the bill below which a saving may be an error of the estimate.
	leastSaving = 0.03
	// perSetting is the share that each further changed setting must save.
	perSetting = 0.015
	// Without a limit, the mean wait may grow by a share or by some seconds, whichever is more.
	moreWaitShare, moreWaitSeconds = 0.1, 5
)

// spendOf returns what an entry is ranked by: money or node-hours.
func (s *search) spendOf(e *entry) float64 {
	spend, _ := s.Books.Estimate(s.logged.run, e.run)
	if s.byMoney {
		return money.Dollars(spend)
	}
	return spend.Hours
}

func (s *search) meanWaitOf(e *entry) float64 {
	_, waited := s.Books.Estimate(s.logged.run, e.run)
	return waited / float64(max(1, s.Recording.Tasks))
}

func (s *search) cheaper(a, b *entry) int {
	return cmp.Or(cmp.Compare(s.spendOf(a), s.spendOf(b)), cmp.Compare(s.meanWaitOf(a), s.meanWaitOf(b)))
}

// waitLimit is the longest mean wait that is accepted, in seconds.
func (s *search) waitLimit() float64 {
	if s.MaxWait != nil {
		return s.MaxWait.Seconds()
	}
	now := s.meanWaitOf(s.now)
	return now + max(moreWaitSeconds, moreWaitShare*now)
}

// isSafe reports whether no trial ended work, or left it waiting, beyond what today's settings do.
func (s *search) isSafe(e *entry) bool {
	var killed, stuck int
	for _, trial := range s.now.run {
		killed, stuck = max(killed, trial.Killed), max(stuck, trial.Stuck)
	}
	return !slices.ContainsFunc(e.run, func(t sim.Trial) bool { return t.Killed > killed || t.Stuck > stuck })
}

// ranked returns the safe entries within the limit on waiting, the best first.
func (s *search) ranked() []*entry {
	limit := s.waitLimit()
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool {
		return len(e.run) == 0 || !s.isSafe(e) || s.meanWaitOf(e) > limit
	})
	score := func(e *entry) float64 { return s.spendOf(e) * (1 + perSetting*float64(len(e.settings))) }
	slices.SortStableFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(score(a), score(b)), s.cheaper(a, b))
	})
	return entries
}

// leader returns the best entry so far or, with none within the limit, the safe one that waits least.
func (s *search) leader() *entry {
	if ranked := s.ranked(); len(ranked) > 0 {
		return ranked[0]
	}
	leader := s.now
	for _, e := range s.entries {
		if len(e.run) > 0 && s.isSafe(e) && s.meanWaitOf(e) < s.meanWaitOf(leader) {
			leader = e
		}
	}
	return leader
}

// choose returns the entry to recommend or, with why there is none, nil.
func (s *search) choose(check Check) (*entry, Verdict) {
	best := s.leader()
	switch limit := s.waitLimit(); {
	case s.meanWaitOf(best) > limit:
		return nil, verdictOutOfReach
	case s.meanWaitOf(s.now) > limit:
		return best, verdictChange
	case s.spendOf(best) >= (1-leastSaving)*s.spendOf(s.now):
		return nil, verdictKeep
	case s.spendOf(best) >= (1-leastSaving-2*check.spendMiss())*s.spendOf(s.now):
		// The simulation of the other settings may miss by as much in the opposite direction.
		return nil, verdictUnsure
	}
	return best, verdictChange
}
