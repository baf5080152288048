package tune

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/replay/sim"
)

// mostTypes and mostShapes bound what is tried to the types that cost most and the shapes that waited longest.
const mostTypes, mostShapes = 3, 2

// A search changes one kind of setting at a time, each from the best that it has so far.
type search struct {
	Input
	present events.Policy
	// logged is the run of the settings that the log had. It is the same entry as now, unless they were edited during
	// the history.
	logged, now *entry
	entries     []*entry
	// byMoney says that all workers have a price, and that some are not free.
	byMoney bool

	round, rounds int
}

func (s *search) entryOf(settings Settings) *entry {
	at := slices.IndexFunc(s.entries, func(e *entry) bool { return e.settings.String() == settings.String() })
	if at < 0 {
		change := func(policy events.Policy) events.Policy { return settings.apply(tunedAs(s.present, policy)) }
		at, s.entries = len(s.entries), append(s.entries, &entry{settings: settings, change: change})
	}
	return s.entries[at]
}

func (s *search) explore(ctx context.Context) error {
	s.now = s.entryOf(Settings{})
	s.logged = s.now
	edited := func(earlier events.Policy) bool { return !sameTuning(earlier, tunedAs(s.present, earlier)) }
	if slices.ContainsFunc(s.Recording.Policies, edited) {
		s.logged = &entry{change: unchanged}
	}
	types := min(mostTypes, len(s.Recording.Peaks))
	rounds := []func() []Settings{s.timeoutsAndClosing, s.readiness, s.clusterTimeouts}
	for i := range types {
		rounds = append(rounds, func() []Settings { return s.typeTimeouts(i) })
	}
	s.rounds = len(rounds) + 1
	for _, round := range rounds {
		entries := []*entry{s.logged, s.now}
		for _, settings := range round() {
			entries = append(entries, s.entryOf(settings))
		}
		if err := s.try(ctx, entries, 1); err != nil {
			return err
		}
	}
	return s.confirm(ctx)
}

// confirm runs more trials of the finalists, as the best of many single trials is often only the luckiest.
func (s *search) confirm(ctx context.Context) error {
	const finalists = 3
	if !s.Recording.Varies() {
		return nil
	}
	best := append(s.ranked(), s.now)
	entries := append([]*entry{s.logged, s.now, s.leader()}, best[:min(len(best), finalists)]...)
	err := s.try(ctx, entries, sim.Draws)
	for err == nil && len(s.leader().run) < sim.Draws {
		s.round = s.rounds
		err = s.try(ctx, []*entry{s.leader()}, sim.Draws)
	}
	return err
}

// try takes a round, in which each entry gets a number of trials.
func (s *search) try(ctx context.Context, entries []*entry, trials int) error {
	err := play(ctx, s.Recording, entries, trials, func(done, total uint64) {
		all := uint64(s.rounds) * total
		s.Progress(min(all, uint64(s.round)*total+done), all)
	})
	s.round++
	s.byMoney = s.Books.Workers.UnpricedHours == 0 && s.now.run.mean(costOf) > 0 &&
		!slices.ContainsFunc(s.entries, func(e *entry) bool { return e.run.mean(unpricedOf) > 0 })
	return err
}

// timeoutsAndClosing never tries switching consolidate off. With few nodes open, SPREAD looks like Ray's default, so
// such a log cannot show what that would cost.
func (s *search) timeoutsAndClosing() []Settings {
	bases := []Settings{{}}
	if s.Recording.CannotClose == "" && !s.present.Consolidate {
		bases = append(bases, Settings{}.with(consolidate, true, s.present))
	}
	return slices.Concat(bases, s.withTimeouts(bases...))
}

func (s *search) clusterTimeouts() []Settings { return s.withTimeouts(s.leader().settings) }

func (s *search) withTimeouts(bases ...Settings) (all []Settings) {
	inherits := func(t events.NodeType) bool { return t.IdleTimeout == nil }
	if !slices.ContainsFunc(s.usedTypes(), inherits) {
		return nil
	}
	for _, base := range bases {
		for _, timeout := range timeouts {
			all = append(all, base.with(idleMinutes, timeout.Minutes(), s.present))
		}
	}
	return all
}

// typeTimeouts tries the idle timeouts of one type. Rank 0 is the dearest.
func (s *search) typeTimeouts(rank int) (all []Settings) {
	types := s.dearestTypes()
	if rank >= len(types) || (len(types) == 1 && types[0].IdleTimeout == nil) {
		return nil
	}
	base := s.leader().settings
	for _, timeout := range timeouts {
		all = append(all, base.with(advice.OfType(types[rank].Name, idleSeconds), timeout.Seconds(), s.present))
	}
	return all
}

// readiness tries minimums and headroom. They cut waiting, so they may bring cheaper settings within the limit on it.
func (s *search) readiness() (all []Settings) {
	bases := []Settings{s.leader().settings}
	if cheapest := slices.MinFunc(s.entries, s.cheaper); s.isSafe(cheapest) {
		bases = append(bases, cheapest.settings)
	}
	for _, base := range bases {
		for _, t := range s.dearestTypes() {
			for _, minimum := range s.minimumsOf(t) {
				all = append(all, base.with(advice.OfType(t.Name, minWorkers), minimum, s.present))
			}
		}
		for _, list := range s.headrooms() {
			all = append(all, base.with(headroom, list, s.present))
		}
	}
	return all
}

// minimumsOf returns lower and higher ones, in whole replicas and within the limits.
func (s *search) minimumsOf(t events.NodeType) (minimums []int) {
	step, left := t.Workers(max(1, t.Hosts)), s.present.MaxWorkers
	for _, other := range s.present.Types {
		if other.Name != t.Name {
			left -= other.MinWorkers
		}
	}
	for _, count := range []int{0, t.MinWorkers / 2, t.MinWorkers + step, t.Workers(s.Recording.Peaks[t.Name]) / 2} {
		if count <= min(t.MaxWorkers, left) {
			minimums = append(minimums, count-count%step)
		}
	}
	return minimums
}

func (s *search) headrooms() [][]events.Headroom {
	lists := [][]events.Headroom{{}}
	for _, queued := range s.Recording.Queued[:min(mostShapes, len(s.Recording.Queued))] {
		others := slices.DeleteFunc(slices.Clone(s.present.Headroom), func(h events.Headroom) bool {
			return slices.Equal(h.Resources, queued.Resources)
		})
		for _, count := range []int{1, min(queued.Usual, mostHeadroom)} {
			room := events.Headroom{Resources: queued.Resources, Count: count}
			lists = append(lists, append(slices.Clip(others), room))
		}
	}
	return lists
}

const mostHeadroom = 1000

// usedTypes returns those of today's types that had workers.
func (s *search) usedTypes() (types []events.NodeType) {
	for _, name := range slices.Sorted(maps.Keys(s.Recording.Peaks)) {
		if t := s.present.Type(name); t != nil {
			types = append(types, *t)
		}
	}
	return types
}

func (s *search) dearestTypes() []events.NodeType {
	types, spent := s.usedTypes(), s.now.run[0].Hours
	if s.byMoney {
		spent = s.now.run[0].Cost
	}
	slices.SortStableFunc(types, func(a, b events.NodeType) int { return cmp.Compare(spent[b.Name], spent[a.Name]) })
	return types[:min(len(types), mostTypes)]
}
