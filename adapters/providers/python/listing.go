package python

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// A listing is one call for the cluster's nodes. It does not change once done is closed.
type listing struct {
	began   time.Time
	done    chan struct{}
	err     error
	session *session
	nodes   []node
	byID    map[string]node
}

// List joins the listing under way, if there is one.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	p.announceHosts()
	if _, err := p.listSince(ctx, time.Time{}); err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	seen, config := p.latest, p.options.Config()
	p.reported = true
	instances := make([]events.Instance, 0, len(seen.nodes))
	for _, each := range seen.nodes {
		known := cmp.Or(p.ledger.Nodes[each.ID], &entry{})
		// A node gets its type when it is first listed, so one whose tags cannot be read waits until they can.
		readable := each.Tags != nil || known.Type != ""
		// A deletion that a listing shows can still fail, so the node counts as ended only once the call has returned.
		if readable && (each.exists() || known.ending == 0) {
			instances = append(instances, p.instancesOf(config, each)...)
		}
	}
	for _, each := range p.takenBack(seen) {
		instances = append(instances, p.instancesOf(config, each)...)
	}
	return instances, nil
}

// listSince returns a listing that began no earlier than a time. There is one at a time.
func (p *Provider) listSince(ctx context.Context, earliest time.Time) (*listing, error) {
	for {
		p.mutex.Lock()
		if p.listing == nil {
			p.listing = &listing{began: time.Now(), done: make(chan struct{})}
			go p.list(p.listing)
		}
		current := p.listing
		p.mutex.Unlock()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-current.done:
		}
		if !current.began.Before(earliest) {
			return current, current.err
		}
	}
}

func (p *Provider) list(seen *listing) {
	defer close(seen.done)
	defer p.listed()
	var err error
	seen.session, err = p.open()
	if err == nil {
		err = seen.session.do(p.ctx, call{op: "nodes", result: &seen.nodes, limit: p.options.Patience})
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.listing = nil
	if err != nil {
		problem := classify(err)
		problem.Fix = cmp.Or(problem.Fix, seeOutput)
		seen.err = problem
		return
	}
	seen.byID = make(map[string]node, len(seen.nodes))
	seen.nodes = slices.DeleteFunc(seen.nodes, func(each node) bool {
		_, repeated := seen.byID[each.ID]
		seen.byID[each.ID] = each
		return repeated
	})
	p.warnOfUnreadable(seen)
	p.enter(seen, p.latest == nil || p.latest.session != seen.session)
	p.countHosts(seen)
	p.latest = seen
	p.ledger.flush()
}

// warnOfUnreadable warns once of each node whose tags have never been readable. It says nothing in a node's first
// listing, as the node has usually just ended.
func (p *Provider) warnOfUnreadable(seen *listing) {
	for _, each := range seen.nodes {
		known := p.ledger.Nodes[each.ID]
		if each.Tags == nil && known != nil && known.Type == "" && !known.warned {
			known.warned = true
			p.options.Warn("the tags of node " + each.ID + " cannot be read, so it is left alone; " + seeOutput)
		}
	}
}

// takenBack returns the nodes that were listed while their creation went on to fail.
func (p *Provider) takenBack(seen *listing) (nodes []node) {
	for _, l := range p.ledger.Launches {
		for _, id := range l.Nodes {
			_, listed := seen.byID[id]
			known := p.ledger.Nodes[id]
			if !listed && known != nil && known.Launch == l.ID && p.lateProblem(known) != nil {
				nodes = append(nodes, node{ID: id, State: events.InstanceGone})
			}
		}
	}
	return nodes
}

// lateProblem returns the refusal of a node's launch, if the node went missing with it.
func (p *Provider) lateProblem(known *entry) *events.Problem {
	forgetful := p.latest.session.traits.loose()
	if known.Missing.IsZero() || known.Ran || known.Forgotten && forgetful || time.Since(known.Missing) > time.Hour {
		return nil
	}
	switch l := p.ledger.launch(known.Launch); {
	case l == nil || !known.Ended.IsZero():
	case l.Problem != nil && l.Problem.Class != events.ProblemUnknown:
		return l.Problem
	case l.CutOff && known.Listed && !forgetful:
		return &events.Problem{
			Class:   events.ProblemCapacity,
			Message: "the cloud gave up creating it, mostly for want of capacity; its own words were lost in a restart",
		}
	}
	return nil
}

// instancesOf returns one instance for each of a node's hosts.
func (p *Provider) instancesOf(config *clusteryaml.Config, listed node) []events.Instance {
	instance := raytags.Instance(listed.ID, listed.Tags)
	instance.State, instance.Preempted, instance.StartedMS = listed.State, listed.Preempted, listed.StartedMS
	instance.Loose = p.latest.session.traits.loose()
	known := p.ledger.Nodes[listed.ID]
	if known != nil && known.Type != "" {
		instance.Launch, instance.Type = known.Launch, cmp.Or(instance.Type, known.Type)
		if listed.Tags[raytags.Kind] == "" {
			instance.Role = events.RoleWorker
		}
		if late := p.lateProblem(known); late != nil && listed.State == events.InstanceGone {
			instance.Problem = *late
		}
	}
	if listed.Failure != nil {
		instance.Problem = *classify(listed.Failure)
	}
	if listed.State == stopped {
		instance.State = events.InstanceGone
		if instance.Role == events.RoleWorker && !p.restarting[listed.ID] {
			instance.Stopped, instance.Condition = p.prospect(config, listed)
		}
	}
	return p.spread(config, instance, listed, known)
}
