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
	"github.com/tidelog/tidelog/adapters/internal/raytags"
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

// Launch never orders more than Count in all, unless listings have gone on lacking nodes that were ordered.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	config := p.options.Config()
	if config.Policy.Type(request.Type) == nil {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Message: fmt.Sprintf("node type %q is not in available_node_types", request.Type),
		}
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
	// called says that the record's problem, if it has one, is news to the caller.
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
	l := &launch{ID: j.request.ID, Type: j.request.Type, Count: (j.request.Count + hosts - 1) / hosts, Began: time.Now()}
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
		// It was refused, and the daemon has not heard that or doubts it.
		*l = launch{ID: l.ID, Type: l.Type, Count: l.Count, Began: l.Began}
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
	case j.awaits(l, seen):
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

// granted leaves out the nodes that came to nothing when the launch's call failed.
func (j *job) granted(seen *listing) (instances []events.Instance) {
	for _, id := range j.record.Nodes {
		listed := seen.byID[id]
		if !listed.works() && j.record.Problem != nil && j.ledger.Nodes[id] != nil && j.ledger.Nodes[id].Listed {
			continue
		}
		if !listed.exists() {
			listed = node{ID: id, State: events.InstancePending}
		}
		for _, each := range j.instancesOf(j.config, listed) {
			each.Role, each.Type, each.Launch = events.RoleWorker, j.record.Type, j.record.ID
			if each.State != events.InstanceGone {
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

// ask starts the next call, which restarts stopped nodes or makes new ones.
func (j *job) ask(seen *listing) error {
	l, count := j.record, j.record.Count-j.record.Asked
	reused := j.reusable(seen, count)
	switch batch := seen.session.traits.Batch; {
	case len(reused) > 0:
		count = len(reused)
	case j.ledger.OneAtATime:
		count = 1
	case batch > 0:
		count = min(count, batch)
	}
	before := *l
	l.Asked, l.Calls, l.Began, l.Calling, l.Problem, l.CutOff = l.Asked+count, l.Calls+1, time.Now(), true, nil, false
	l.First = cmp.Or(l.First, l.Began)
	if err := j.ledger.save(); err != nil {
		*l = before
		return &events.Problem{Class: events.ProblemThrottled, Message: err.Error(), Fix: "make room in the data directory"}
	}
	for _, id := range reused {
		j.restarting[id] = true
	}
	j.called, l.answered = true, make(chan struct{})
	go func() {
		var made []string
		var err error
		if len(reused) > 0 {
			made, err = j.restart(seen.session, reused)
		} else {
			err = seen.session.do(j.ctx, j.creating("create", j.order(count), &made))
		}
		j.noteAnswer(count, reused, made, err)
	}()
	return nil
}

func (j *job) creating(op string, args, result any) call {
	limit := j.config.Policy.StartTimeoutOf(j.config.Policy.Type(j.request.Type))
	return call{op: op, args: args, result: result, limit: limit, change: true}
}

// tags are those that Ray's own launcher gives, and the launch's id. The provider adds the cluster's name.
func (j *job) tags() map[string]string {
	tags := raytags.Worker{
		Cluster: j.config.Policy.Cluster, Type: j.request.Type, Launch: j.request.ID,
		LaunchHash: j.config.Type(j.request.Type).LaunchHash.For(j.request.RayVersion),
	}.Tags()
	delete(tags, raytags.Cluster)
	return tags
}

func (j *job) order(count int) order {
	nodeType, recipe := j.config.Policy.Type(j.request.Type), j.config.Type(j.request.Type)
	made := order{
		NodeConfig: recipe.NodeConfig, Tags: j.tags(), Count: count,
		Resources: map[string]float64{}, Labels: map[string]string{},
	}
	maps.Copy(made.Resources, nodeType.Resources.Floats())
	maps.Copy(made.Resources, recipe.Resources)
	maps.Copy(made.Labels, nodeType.Labels)
	return made
}

func (j *job) noteAnswer(count int, reused, made []string, err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	l := j.record
	close(l.answered)
	l.Calling, l.Ended, l.answered = false, time.Now(), nil
	for _, id := range made {
		if known := j.ledger.Nodes[id]; known == nil || !known.Missing.IsZero() || !known.Ended.IsZero() {
			l.Promised = append(l.Promised, id)
		}
	}
	for _, id := range reused {
		delete(j.restarting, id)
	}
	switch {
	case err != nil:
		l.Problem, l.CutOff = classify(err), isCutOff(err)
		// The ledger is no place for a secret either.
		l.Problem.Message = clusteryaml.Redact(l.Problem.Message, j.config)
		if l.Problem.Class == events.ProblemThrottled {
			l.Asked -= count
		}
	case len(reused) > 0:
		l.Asked, l.reuseFailed = l.Asked-count+len(made), len(made) < count
	default:
		l.returned, l.shortBy = len(made), count-len(made)
	}
	// After the daemon's end the file must go on saying that the call was cut off, and may be another's by now.
	if j.ctx.Err() == nil {
		j.ledger.dirty = true
		j.ledger.flush()
	}
}
