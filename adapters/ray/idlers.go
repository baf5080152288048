package ray

import (
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// clockJitter is how far the start of Ray's idle clock moves between replies without having restarted.
	clockJitter = 250 * time.Millisecond
	// exitSlack is how far apart an exit and the restart that it causes may seem to be.
	exitSlack = time.Second
	// exitsKept covers at least a minute, since exits that come within pollPause are kept as one.
	exitsKept = 600
)

// idlers follows the idle workers of one cluster: since when each has run nothing, and what it owns.
//
// Whenever a driver, a worker process or a node ends anywhere, every raylet restarts its idle clock, so a script that
// connects every minute would keep all nodes for ever. A restart is therefore ignored if it coincides with such an exit
// on another node. A short task could coincide with the exit too. The next look at the raylet, which precedes every
// drain, detects that by the number of tasks run.
type idlers struct {
	now func() time.Time

	mu     sync.Mutex
	byID   map[string]*idler
	exits  []time.Time
	living int
	// serial orders views, restarts and looks.
	serial uint64
}

// idler is a node during one spell in which every view shows it idle.
type idler struct {
	// rayStart is when Ray's clock last started, and since is the latest time at which the node may have worked.
	rayStart, since time.Time
	// ignoring says that a restart has been ignored, so that the two differ.
	ignoring bool

	// counted is when the raylet's workers had run this many tasks. It is zero if the node may have worked since.
	counted time.Time
	tasks   int64
	owned   []events.Holder
	// asked is when the last look began, and due is when the next one may.
	asked, due time.Time
	// seen is the serial of the last view that had the node, and changed that of its last restart or look.
	seen, changed uint64
}

// observe takes in the nodes of a reply that was made between two times, and corrects their IdleFor.
func (s *idlers) observe(nodes []dispatch.RayNode, asked, answered time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	if len(nodes) < s.living {
		s.noteExit(answered)
	}
	s.living = len(nodes)
	idle := 0
	for i := range nodes {
		node := &nodes[i]
		if node.Activity != events.Idle || node.Head {
			continue
		}
		idle++
		earliest, latest := asked.Add(-node.IdleFor), answered.Add(-node.IdleFor)
		n := s.byID[node.RayID]
		switch {
		case n == nil:
			n = &idler{rayStart: latest, since: latest, changed: s.serial}
			s.byID[node.RayID] = n
		case earliest.Sub(n.rayStart) > clockJitter:
			s.restarted(n, earliest, latest)
		}
		n.seen = s.serial
		if n.ignoring {
			node.IdleFor = max(node.IdleFor, answered.Sub(n.since))
		}
	}
	if idle < len(s.byID) {
		for id, n := range s.byID {
			if n.seen != s.serial {
				delete(s.byID, id)
			}
		}
	}
}

func (s *idlers) restarted(n *idler, earliest, latest time.Time) {
	n.rayStart = latest
	next, _ := slices.BinarySearchFunc(s.exits, earliest.Add(-exitSlack), time.Time.Compare)
	switch {
	case next == len(s.exits) || s.exits[next].After(latest.Add(exitSlack)):
		n.worked(latest, s.serial)
	case n.counted.IsZero() || earliest.Before(n.counted) && !n.ignoring:
		// Without a task count from before the restart, a short task cannot be ruled out, so the idle time starts
		// anew.
		n.since = latest
	default:
		n.ignoring = true
	}
}

// worked notes that the node may have run a task, so Ray's idle clock counts again. What the node owns stays listed
// until the next look, which is due at once.
func (n *idler) worked(at time.Time, serial uint64) {
	n.since, n.ignoring, n.counted, n.due, n.changed = at, false, time.Time{}, time.Time{}, serial
}

// exited is told of each process that ends. One on an idle node may have run a task that no look will count.
func (s *idlers) exited(rayID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.noteExit(now)
	if n := s.byID[rayID]; n != nil {
		s.serial++
		n.worked(now, s.serial)
	}
}

func (s *idlers) noteExit(at time.Time) {
	if len(s.exits) == 0 || at.Sub(s.exits[len(s.exits)-1]) >= pollPause {
		s.exits = append(s.exits[max(0, len(s.exits)-exitsKept):], at)
	}
}

// wanted returns the nodes that need a look, those that have waited longest first.
func (s *idlers) wanted(most int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	type candidate struct {
		id    string
		asked time.Time
	}
	var due []candidate
	now := s.now()
	for id, n := range s.byID {
		unsure := n.counted.IsZero() || n.ignoring && n.rayStart.After(n.counted)
		if (unsure || len(n.owned) > 0) && !now.Before(n.due) {
			due = append(due, candidate{id, n.asked})
		}
	}
	slices.SortFunc(due, func(a, b candidate) int { return a.asked.Compare(b.asked) })
	var ids []string
	for _, each := range due[:min(len(due), most)] {
		ids = append(ids, each.id)
	}
	return ids
}

// beginLook returns the serial that a look which starts now must be recorded with.
func (s *idlers) beginLook() (serial uint64, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	return s.serial, s.now()
}

// record keeps what a look found, and reports whether an ignored restart was in fact caused by a task.
func (s *idlers) record(rayID string, found inspection, serial uint64, began time.Time) (clockWasWrong bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.byID[rayID]
	if n == nil {
		return false
	}
	if len(found.owned) > 0 {
		n.owned = found.owned
	}
	if serial < n.changed {
		return false
	}
	if found.err != nil {
		n.worked(s.now(), serial)
	} else {
		if !n.counted.IsZero() && found.tasks != n.tasks {
			clockWasWrong = n.ignoring
			n.worked(s.now(), serial)
		}
		n.counted, n.tasks, n.owned = s.now(), found.tasks, found.owned
	}
	n.asked, n.due, n.changed = began, began.Add(found.rest), serial
	return clockWasWrong
}

// owned returns what the idle nodes own elsewhere.
func (s *idlers) owned() map[string][]events.Holder {
	s.mu.Lock()
	defer s.mu.Unlock()
	owned := map[string][]events.Holder{}
	for id, n := range s.byID {
		if len(n.owned) > 0 {
			owned[id] = n.owned
		}
	}
	return owned
}
