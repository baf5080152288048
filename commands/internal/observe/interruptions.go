package observe

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// For ownDrainLasts after a drain of tidelog's was refused or got no answer, a node that drains is taken to do so for
// that call.
const ownDrainLasts = time.Minute

// noteDrain notes a drain, unless it is tidelog's own or that of the autoscaler which it watches.
func (o *Observer) noteDrain(node *aggregate.Node, deadlineMS int64) {
	unanswered := node.Refusal != nil && o.state.Now().Time-node.Refusal.At.Time < ownDrainLasts
	watched := o.state.Policy().ReadOnly || o.state.Cluster().Rival != ""
	if node.Vacating == nil && !unanswered && !watched {
		o.noteInterruption(node, events.NoticeDrain, deadlineMS)
	}
}

// noteInterruption logs the first notice that a worker gets. Ray too keeps the first deadline.
func (o *Observer) noteInterruption(node *aggregate.Node, notice events.Notice, deadlineMS int64) {
	if node.Interruption != nil || node.Phase.Leaving() || o.state.RoleOf(node) != events.RoleWorker {
		return
	}
	fact := &events.Interrupted{Node: node.ID, Notice: notice}
	if deadlineMS > 0 {
		fact.DeadlineMS, fact.Left = deadlineMS, max(0, time.UnixMilli(deadlineMS).Sub(o.state.Now().Wall()))
	}
	o.note(fact)
}
