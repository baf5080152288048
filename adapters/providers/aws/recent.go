package aws

import (
	"maps"
	"sync"
	"time"
)

// longestLag is the time after which even a slow read is taken to show a write.
const longestLag = 5 * time.Minute

// recent is a set of instance ids, each of which leaves it after longestLag.
type recent struct {
	mu    sync.Mutex
	since map[string]time.Time
	// pruned is when the ids that have left were last deleted.
	pruned time.Time
}

func (r *recent) add(ids ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune()
	now := time.Now()
	for _, id := range ids {
		r.since[id] = now
	}
}

// take adds up to limit of the candidates that the set lacks, and returns them.
func (r *recent) take(candidates []string, limit int) (taken []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune()
	for _, id := range candidates {
		if len(taken) < limit && !r.holds(id) {
			r.since[id] = time.Now()
			taken = append(taken, id)
		}
	}
	return taken
}

func (r *recent) remove(ids ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		delete(r.since, id)
	}
}

func (r *recent) has(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holds(id)
}

func (r *recent) holds(id string) bool {
	since, present := r.since[id]
	return present && time.Since(since) < longestLag
}

func (r *recent) prune() {
	if r.since == nil {
		r.since = map[string]time.Time{}
	}
	if now := time.Now(); now.Sub(r.pruned) >= longestLag {
		maps.DeleteFunc(r.since, func(_ string, since time.Time) bool { return now.Sub(since) >= longestLag })
		r.pruned = now
	}
}
