package python

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

// A removal sorts the nodes of one call of Terminate by what is done with them.
type removal struct {
	session                    *session
	deleted, stopped, unlisted []string
}

// Terminate passes on only workers that this cluster's listings or launches have had, since providers end whatever
// they are given. Any host of a slice stands for all of it.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	r, err := p.beginRemoval(ctx, instanceIDs)
	if err != nil {
		return err
	}
	// A stop can take a minute, so they run concurrently.
	errs := make([]error, len(r.stopped))
	var stops sync.WaitGroup
	for i, id := range r.stopped {
		stops.Go(func() { errs[i] = p.endListed(ctx, r.session, p.changing("stop", named{"node_id": id}), id) })
	}
	if len(r.deleted) > 0 {
		err = p.endListed(ctx, r.session, p.changing("terminate", named{"ids": r.deleted}), r.deleted...)
	}
	stops.Wait()
	err = cmp.Or(err, cmp.Or(errs...))
	for _, id := range r.unlisted {
		err = cmp.Or(p.endUnlisted(ctx, r.session, id), err)
	}
	return err
}

func (p *Provider) changing(op string, args any) call {
	return call{op: op, args: args, limit: p.changeLimit(), change: true}
}

// beginRemoval lists first, as a provider's methods read what its last listing left behind.
func (p *Provider) beginRemoval(ctx context.Context, instanceIDs []string) (*removal, error) {
	for pauses := retry.Doubling(firstLook, longestLook); ; _ = pauses.Wait(ctx) {
		seen, err := p.listSince(ctx, time.Now())
		if err != nil {
			return nil, err
		}
		if r := p.sort(seen, instanceIDs); r != nil {
			return r, nil
		}
	}
}

// sort decides whether each node is stopped or deleted, and marks it as ending. It returns nil if that must wait for a
// later listing.
func (p *Provider) sort(seen *listing, instanceIDs []string) *removal {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	r, config := &removal{session: seen.session}, p.options.Config()
	sorted := map[string]bool{}
	for _, instanceID := range instanceIDs {
		id, _ := p.splitHost(instanceID)
		listed, isListed := seen.byID[id]
		known, kind := p.ledger.Nodes[id], listed.Tags[raytags.Kind]
		prospect, _ := p.prospect(config, listed)
		nodeType := config.Policy.Type(listed.Tags[raytags.Type])
		switch {
		case sorted[id] || known == nil || kind != raytags.KindWorker && (kind != "" || known.Type == ""):
		case !listed.exists() && known.ending > 0:
			// Another call is ending it, and may yet fail.
			return nil
		case !listed.exists():
			if !isListed || !known.Listed {
				r.unlisted = append(r.unlisted, id)
			}
		case seen.session.traits.Stops && listed.State == events.InstanceRunning && !prospect.Useless() &&
			nodeType != nil && !nodeType.Slice && len(listed.Addresses) <= 1:
			r.stopped = append(r.stopped, id)
		default:
			r.deleted = append(r.deleted, id)
		}
		sorted[id] = true
	}
	all := slices.Concat(r.deleted, r.stopped, r.unlisted)
	if len(all) > 0 && !p.mayChange(seen) {
		return nil
	}
	for _, id := range all {
		p.ledger.Nodes[id].ending++
	}
	return r
}

// noteEnd takes the outcome of a call that sort has announced.
func (p *Provider) noteEnd(id string, ended bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if known := p.ledger.Nodes[id]; known != nil && known.ending > 0 {
		known.ending--
		if ended {
			known.Ended, p.ledger.dirty = time.Now(), true
		}
	}
}

// endListed ignores an error if the nodes are gone: many providers raise for a node that has just ended.
func (p *Provider) endListed(ctx context.Context, through *session, how call, ids ...string) error {
	err := through.do(ctx, how)
	var seen *listing
	if err != nil {
		seen, _ = p.listSince(ctx, time.Now())
	}
	left := false
	for _, id := range ids {
		// A provider that has been built anew may merely have forgotten the node.
		gone := err == nil || seen != nil && seen.session == through && !seen.byID[id].exists()
		p.noteEnd(id, gone)
		left = left || !gone
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.ledger.flush()
	if left && ctx.Err() != nil {
		return ctx.Err()
	}
	if left {
		return classify(err)
	}
	return nil
}

// endUnlisted asks even for a node that listings lack, as they may lag, or the provider may have forgotten it.
func (p *Provider) endUnlisted(ctx context.Context, through *session, id string) error {
	err := through.do(ctx, p.changing("terminate_unlisted", named{"node_id": id}))
	p.mutex.Lock()
	known := *cmp.Or(p.ledger.Nodes[id], &entry{Listed: true})
	p.mutex.Unlock()
	mayYetCome := !known.Listed && time.Since(known.Missing) < p.options.Config().Policy.VanishTimeout
	if err != nil && (isCutOff(err) || mayYetCome || classify(err).Class == events.ProblemThrottled) {
		p.noteEnd(id, false)
		return classify(err)
	}
	if err != nil && known.Forgotten {
		p.options.Warn("the provider has not listed " + id + " since it was started anew, and cannot terminate it (" +
			err.Error() + "): if the machine still runs, end it by hand")
	}
	p.noteEnd(id, true)
	return nil
}
