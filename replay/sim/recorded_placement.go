package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A spreadPoll infers from where work landed whether it asked for SPREAD, which no log records. The logged placements
// are not replayed, as other settings give other nodes.
//
// By default Ray goes back to the same few nodes while they are under half full. SPREAD takes all nodes in turn, so it
// picks one of those that have gone longest without new work. Each task start is a vote for one or the other.
type spreadPoll struct {
	// Each family has its votes, and so has each shape and all work, for the families that have too few.
	byFamily map[family]*votes
	byShape  map[string]*votes
	all      votes

	candidates []*candidate
}

type votes struct{ spread, count float64 }

// A candidate is a node as it stood at the task start that is being looked at.
type candidate struct {
	*track
	// next is its first sample that is still to come, and picked when work last started on it.
	next   int
	picked time.Duration
}

func (t *tape) inferSpread(pieces []*piece) *spreadPoll {
	j := &spreadPoll{byFamily: map[family]*votes{}, byShape: map[string]*votes{}}
	coming := slices.DeleteFunc(slices.Clone(t.tracks), func(n *track) bool { return len(n.samples) == 0 })
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(p *piece) bool {
		return p.hiddenStart || p.listed || p.group != "" || len(p.each) == 0
	})
	for len(pieces) > 0 {
		at := pieces[0].started
		batch := startedBetween(pieces, at, at)
		pieces = pieces[len(batch):]
		for ; len(coming) > 0 && coming[0].samples[0].at < at; coming = coming[1:] {
			j.candidates = append(j.candidates, &candidate{track: coming[0], picked: coming[0].samples[0].at})
		}
		j.advance(at)
		landed := map[*track]int{}
		for _, p := range batch {
			landed[p.node]++
		}
		// Work that waited took what came free, and had no choice.
		if first := slices.IndexFunc(batch, func(p *piece) bool { return p.queue == nil }); first >= 0 {
			j.addVote(batch[first], landed)
		}
		for _, s := range j.candidates {
			if landed[s.track] > 0 {
				s.picked = at
			}
		}
	}
	return j
}

// advance moves the candidates to just before a time.
func (j *spreadPoll) advance(at time.Duration) {
	j.candidates = slices.DeleteFunc(j.candidates, func(s *candidate) bool {
		for s.next < len(s.samples) && s.samples[s.next].at < at {
			s.next++
		}
		return s.next == len(s.samples) && !s.alive
	})
}

// addVote takes the vote of a piece that started in one view with others.
func (j *spreadPoll) addVote(p *piece, landed map[*track]int) {
	choices := max(1, int(float64(len(j.candidates)+1)*topFraction))
	// roomy has the nodes of the same type, oldest first, that Ray's default would take.
	var roomy []*candidate
	for _, s := range j.candidates {
		before := s.samples[s.next-1]
		if s.nodeType == p.node.nodeType && before.open && s.isRoomy(before.use, p.each) {
			roomy = append(roomy, s)
		}
	}
	passedOver := slices.DeleteFunc(slices.Clone(roomy), func(s *candidate) bool { return landed[s.track] > 0 })
	at := slices.IndexFunc(roomy, func(s *candidate) bool { return s.track == p.node })
	if at < 0 || len(roomy) <= choices || len(passedOver) == 0 {
		return
	}
	fresher := 0
	for _, s := range passedOver {
		if s.picked > roomy[at].picked {
			fresher++
		}
	}
	vote := float64(fresher) / float64(len(passedOver))
	for _, copies := range landed {
		if copies > 1 {
			// SPREAD gives no node a second copy while it passes over another.
			vote = 0
		}
	}
	j.all.add(vote)
	votesOf(j.byFamily, p.family).add(vote)
	votesOf(j.byShape, p.shape).add(vote)
}

func (n *track) isRoomy(use, each events.Resources) bool {
	halfFull := func(name string) bool {
		return use.Get(name) > 0 && float64(use.Get(name)) >= spreadThreshold*float64(n.total.Get(name))
	}
	return !halfFull(events.CPU) && !halfFull(events.Memory) && n.total.Covers(use.Plus(each))
}

func votesOf[K comparable](all map[K]*votes, key K) *votes {
	if all[key] == nil {
		all[key] = &votes{}
	}
	return all[key]
}

func (v *votes) add(spread float64) { v.spread, v.count = v.spread+spread, v.count+1 }

// spreads uses the votes of the family if it has enough, else those of its shape, else those of all work. A few votes
// do not outweigh Ray's default.
func (j *spreadPoll) spreads(f family) bool {
	const enough, doubt = 5, 2
	v := &j.all
	for _, closer := range []*votes{j.byShape[f.shape], j.byFamily[f]} {
		if closer != nil && closer.count >= enough {
			v = closer
		}
	}
	return v.spread > (v.count+doubt)/2
}
