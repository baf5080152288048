package observe

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// mostStopped bounds the stopped workers that are logged. Further ones come up as these are swept or reused.
const mostStopped = 20_000

// stopped notes how a listing's stopped workers differ from the state's. One that is still a node does not count.
func (o *Observer) stopped(listing []events.Instance) {
	known := make(map[string]events.StoppedWorker, len(o.state.Stopped()))
	for _, each := range o.state.Stopped() {
		known[each.Worker.Instance] = each.Worker
	}
	var change events.StoppedChanged
	listed := map[string]bool{}
	for i := range listing {
		instance := &listing[i]
		if instance.Stopped == "" || instance.State != events.InstanceGone || instance.Role != events.RoleWorker {
			continue
		}
		node := o.state.NodeOfInstance(instance.ID)
		if (node != nil && node.Phase != aggregate.Terminated) || len(listed) >= mostStopped {
			continue
		}
		listed[instance.ID] = true
		worker := events.StoppedWorker{Instance: instance.ID, Type: Clip(instance.Type), Prospect: instance.Stopped}
		worker.Condition = instance.Condition
		was, seen := known[instance.ID]
		if seen && worker.Condition.Unmatched {
			// The provider knows only the config in force. The hash tells which edit would make the worker reusable.
			worker.Condition.LaunchHash, worker.Condition.Unmatched = was.Condition.LaunchHash, was.Condition.Unmatched
		}
		if was != worker {
			change.Set = append(change.Set, worker)
		}
	}
	for _, each := range o.state.Stopped() {
		if !listed[each.Worker.Instance] {
			change.Gone = append(change.Gone, each.Worker.Instance)
		}
	}
	if len(change.Set)+len(change.Gone) > 0 {
		o.note(&change)
	}
}
