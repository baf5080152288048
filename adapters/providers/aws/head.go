package aws

import (
	"sync"

	"github.com/tidelog/tidelog/events"
)

// headWatch notices `ray down`, which ends the head and the workers together but does not stop tidelog.
// A worker launched in the head's last seconds would have nobody left to remove it.
type headWatch struct {
	mu         sync.Mutex
	seen, gone bool
}

func (h *headWatch) observe(listed []events.Instance) {
	var live, ending bool
	for i := range listed {
		if each := &listed[i]; each.Role == events.RoleHead {
			live, ending = live || each.State != events.InstanceGone, ending || each.State == events.InstanceGone
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen = h.seen || live
	h.gone = h.seen && ending && !live
}

func (h *headWatch) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.gone {
		return nil
	}
	return &events.Problem{
		Class: events.ProblemConfig, Code: "HeadGone",
		Message: "the cluster's head instance is stopped or terminated",
		Fix:     "run `ray up`, or `tidelog stop` if the cluster is meant to be down",
	}
}
