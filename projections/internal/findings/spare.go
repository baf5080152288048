package findings

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A spare is an unbroken time in which a node was open, and the others of its type had room for all that it ran.
type spare struct {
	Type        string
	First, Last aggregate.Moment
	Timeout     time.Duration
	// Emptied is when it was first seen to run nothing, or zero.
	Emptied aggregate.Moment
	// Used is its CPU-seconds, Released the CPUs that its tasks gave back, and Peak the most that they had.
	Used, Released, Peak float64
}

// join takes in the next time, if no reading lies between them, and reports whether it did.
func (s *spare) join(next *spare) bool {
	if next.First.Since(s.Last) >= readEvery || next.First.Gaps != s.Last.Gaps {
		return false
	}
	if s.Emptied.IsZero() {
		s.Emptied = next.Emptied
	}
	s.Last, s.Peak = next.Last, max(s.Peak, next.Peak)
	s.Used, s.Released = s.Used+next.Used, s.Released+next.Released
	return true
}

// A saving is what is kept of a spare time that is over. LastAt is the real time since the log began.
type saving struct {
	Type            string
	Length, LastAt  time.Duration
	First, Last     events.Seq
	FirstMS, LastMS int64
}

func (s *spare) saving() saving {
	return saving{
		Type: s.Type, Length: s.saved(), LastAt: s.Last.Since(aggregate.Moment{}),
		First: s.First.Seq, Last: s.Last.Seq, FirstMS: s.First.WallMS, LastMS: s.Last.WallMS,
	}
}

// spares are the spare times of one node in a stretch of history.
type spares struct {
	// Ends has the first, and the last if that is another. They may go on in the stretches before and after.
	Ends    []spare
	Between []saving
}

// begin adds a time that does not join the last.
func (s *spares) begin(next *spare) {
	if len(s.Ends) < 2 {
		s.Ends = append(s.Ends, *next)
		return
	}
	if over := s.Ends[1].saving(); over.Length > 0 {
		s.Between = append(s.Between, over)
	}
	s.Ends[1] = *next
}

// savings yields those that come to anything, in order.
func (s *spares) savings(yield func(saving) bool) {
	for i := range s.Ends {
		if end := s.Ends[i].saving(); end.Length > 0 && !yield(end) {
			return
		}
		for at := 0; i == 0 && at < len(s.Between); at++ {
			if !yield(s.Between[at]) {
				return
			}
		}
	}
}

func (n *Notes) addSpare(id events.NodeID, next *spare) {
	switch earlier := n.Spares[id]; {
	case earlier == nil:
		n.Spares[id] = &spares{Ends: []spare{*next}}
	case !earlier.Ends[len(earlier.Ends)-1].join(next):
		earlier.begin(next)
	}
}

// addSpares takes over those of the stretch that follows.
func (n *Notes) addSpares(id events.NodeID, later *spares) {
	earlier := n.Spares[id]
	if earlier == nil {
		n.Spares[id] = later
		return
	}
	n.addSpare(id, &later.Ends[0])
	if len(later.Ends) > 1 {
		earlier.begin(&later.Ends[1])
		earlier.Between = append(earlier.Between, later.Between...)
	}
}
