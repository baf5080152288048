package onprem

import (
	"sync"
	"time"

	"github.com/tidelog/tidelog/events"
)

// longestRest caps a host's back-off. A try costs only a login, and a host that is back should soon be noticed.
const longestRest = time.Minute

// health remembers which hosts did not answer. A restart forgets it, at the cost of one more try each.
type health struct {
	mutex sync.Mutex
	hosts map[string]failure
}

type failure struct {
	reason string
	rest   time.Duration
	until  time.Time
}

// failed doubles the host's back-off, and reports whether the reason has changed.
func (h *health) failed(name string, reason error, policy *events.Policy) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	before := h.hosts[name]
	doubled := max(2*before.rest, policy.BackoffMin)
	rest := min(doubled, policy.BackoffMax, longestRest)
	h.hosts[name] = failure{reason: reason.Error(), rest: rest, until: time.Now().Add(rest)}
	return before.reason != reason.Error()
}

func (h *health) answered(name string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.hosts, name)
}

// lastFailure is empty for a host that answered its last try, or has had none.
func (h *health) lastFailure(name string) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.hosts[name].reason
}

func (h *health) resting(name string) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return time.Now().Before(h.hosts[name].until)
}
