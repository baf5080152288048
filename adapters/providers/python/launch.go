package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// launchWait is shorter than the loop's limit, so that a slow creation is not reported as one that hangs.
	launchWait = 150 * time.Second
	// The pauses between listings while a change is awaited.
	firstLook, longestLook = 100 * time.Millisecond, 5 * time.Second
)

// errWait says that nothing can be done until a later listing, or the end of a call.
var errWait = errors.New("wait")

// Launch never orders more than Count in all, unless nodes that were ordered stay out of the listings for too long.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	config := p.options.Config()
	if config.Policy.Type(request.Type) == nil {
		message := fmt.Sprintf("node type %q is not in available_node_types", request.Type)
		return nil, &events.Problem{Class: events.ProblemConfig, Message: message}
	}
	waiting, cancel := context.WithTimeout(ctx, launchWait)
	defer cancel()
	j := &job{Provider: p, config: config, request: request}
	j.begin()
	for pauses := retry.Doubling(firstLook, longestLook); ; {
		err := j.awaitCall(waiting)
		var seen *listing
		if err == nil {
			seen, err = p.listSince(waiting, time.Now())
		}
		if err != nil {
			return j.giveUp(err)
		}
		granted, err := j.step(waiting, seen)
		if !errors.Is(err, errWait) {
			return granted, err
		}
		if j.underWay() == nil {
			_ = pauses.Wait(waiting)
		}
	}
}

// A job is one call of Launch.
type job struct {
	*Provider
	config  *clusteryaml.Config
	request dispatch.LaunchRequest
	record  *launch
	// called says that the record's problem, if it has one, has yet to be returned to the caller.
	called bool
}

// begin finds or makes the launch's record.
func (j *job) begin() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.record = j.ledger.launch(j.request.ID)
	if j.record != nil {
		j.called = j.record.Calling
		return
	}
	hosts := j.hostsOf(j.config.Policy.Type(j.request.Type))
	count := (j.request.Count + hosts - 1) / hosts
	l := &launch{ID: j.request.ID, Type: j.request.Type, Count: count, Hosts: hosts, Began: time.Now()}
	if j.request.Repeat {
		// A daemon with another data directory may have made the call.
		l.Asked, l.Calls, l.CutOff, l.Began, l.Ended = l.Count, 1, true, j.started, j.started
		for _, id := range slices.Sorted(maps.Keys(j.ledger.Nodes)) {
			if j.ledger.Nodes[id].Launch == l.ID && l.hasRoom() {
				l.Nodes = append(l.Nodes, id)
			}
		}
	}
	j.record, j.ledger.Launches = l, append(j.ledger.Launches, l)
}

func (j *job) underWay() chan struct{} {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.record.answered
}

func (j *job) awaitCall(ctx context.Context) error {
	if answered := j.underWay(); answered != nil {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// step takes a listing that began after the last call ended, and returns the launch's outcome or errWait.
func (j *job) step(ctx context.Context, seen *listing) ([]events.Instance, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	l := j.record
	if l.Calling {
		return nil, errWait
	}
	if l.Settled {
		if granted := j.granted(seen); len(granted) > 0 {
			return granted, nil
		}
		// The launch was refused, but the daemon asks again, so it starts afresh.
		*l = launch{ID: l.ID, Type: l.Type, Count: l.Count, Hosts: l.Hosts, Began: l.Began}
	}
	l.Asked = max(l.Asked, len(l.Nodes))
	if l.returned > 0 && len(l.Promised) == 0 {
		// The provider named fewer nodes than it was asked for, and they are real. So that is all that it made.
		l.Asked, l.returned = max(l.Asked-l.shortBy, len(l.Nodes)), 0
	}
	switch class := cmp.Or(l.Problem, &events.Problem{}).Class; {
	case len(l.Nodes)+len(l.Promised) >= l.Count, isRefusal(class):
		return j.settle(seen)
	case class != "" && j.called:
		return nil, new(*l.Problem)
	case class == events.ProblemThrottled, class == "" && !l.CutOff && l.Asked < l.Count:
	case j.awaits(l, seen), j.mayBeOwed(l, seen):
		return nil, errWait
	case l.CutOff:
		l.Asked, l.Spent = len(l.Nodes)+len(l.Promised), max(0, l.Calls-len(l.Nodes))
	case class == "" && l.Calls-l.Spent == len(l.Nodes) && len(l.Nodes) > 0:
		// Each call has made one node.
		j.ledger.OneAtATime, l.Asked = true, len(l.Nodes)
	default:
		return j.settle(seen)
	}
	if j.mayChange(seen) && ctx.Err() == nil {
		return nil, cmp.Or(j.ask(seen), errWait)
	}
	return nil, errWait
}

func isRefusal(class events.ProblemClass) bool {
	return class != "" && class != events.ProblemUnknown && class != events.ProblemThrottled
}

// settle ends the launch with what it has got.
func (j *job) settle(seen *listing) ([]events.Instance, error) {
	l := j.record
	for _, id := range l.Promised {
		if known := j.ledger.Nodes[id]; l.hasRoom() && (known == nil || !known.Ended.IsZero()) {
			l.Nodes = append(l.Nodes, id)
			j.ledger.Nodes[id] = &entry{Launch: l.ID, Type: l.Type, Missing: time.Now()}
		}
	}
	l.Settled, l.Promised, j.ledger.dirty = true, nil, true
	granted := j.granted(seen)
	j.ledger.flush()
	switch {
	case len(granted) > 0:
		return granted, nil
	case l.Problem == nil:
		return nil, &events.Problem{
			Class: events.ProblemCapacity, Message: "the provider reported no error, and made no node", Fix: seeOutput,
		}
	case l.Problem.Class == events.ProblemUnknown:
		// No node has come of it, so the outcome is no longer open.
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: l.Problem.Code, Message: l.Problem.Message, Fix: seeOutput,
		}
	}
	refusal := *l.Problem
	refusal.TooMany = refusal.Class == events.ProblemQuota && l.Count > 1
	return nil, &refusal
}

// granted leaves out the nodes that were listed but do not work, if the launch's call failed.
func (j *job) granted(seen *listing) (instances []events.Instance) {
	for _, id := range j.record.Nodes {
		listed := seen.byID[id]
		if !listed.works() && j.record.Problem != nil && j.ledger.Nodes[id] != nil && j.ledger.Nodes[id].Listed {
			continue
		}
		if !listed.exists() {
			listed = node{ID: id, State: events.InstancePending}
		}
		for host, each := range j.instancesOf(j.config, listed) {
			each.Role, each.Type, each.Launch = events.RoleWorker, j.record.Type, j.record.ID
			if each.State != events.InstanceGone && host < max(1, j.record.Hosts) {
				instances = append(instances, each)
			}
		}
	}
	return instances
}

// giveUp answers when the time is up or a listing has failed. A call that is under way goes on.
func (j *job) giveUp(err error) ([]events.Instance, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	l, problem := j.record, classify(err)
	if errors.Is(err, context.DeadlineExceeded) {
		problem.Code, problem.Message = "StillLaunching", "the provider has yet to list the nodes"
	}
	switch {
	case l.Calls == 0 && problem.Class == events.ProblemUnknown:
		problem.Class = events.ProblemThrottled
	case l.Calls == 0:
	case !l.hasRoom() && l.Problem == nil && j.latest != nil:
		// If the call fails after all, listings will say so.
		return j.settle(j.latest)
	default:
		// Whatever is wrong with the listing, nodes may have been made.
		problem.Class = events.ProblemUnknown
	}
	return nil, problem
}
