package python

import (
	"cmp"
	"maps"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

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
		return &events.Problem{Class: events.ProblemThrottled, Message: err.Error(), Fix: "make room on its disk"}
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
		l.Problem.Code = clusteryaml.Redact(l.Problem.Code, j.config)
		l.Problem.Message = clusteryaml.Redact(l.Problem.Message, j.config)
		if l.Problem.Class == events.ProblemThrottled {
			l.Asked -= count
		}
	case len(reused) > 0:
		l.Asked, l.reuseFailed = l.Asked-count+len(made), len(made) < count
	default:
		l.returned, l.shortBy = len(made), count-len(made)
	}
	// Once the daemon is stopping, the file must keep the call as cut off, and may already belong to the next daemon.
	if j.ctx.Err() == nil {
		j.ledger.dirty = true
		j.ledger.flush()
	}
}
