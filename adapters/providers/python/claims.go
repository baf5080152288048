package python

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// enter brings the ledger up to date with a listing. rebuilt says that it is the session's first listing.
func (p *Provider) enter(seen *listing, rebuilt bool) {
	book := p.ledger
	for _, each := range seen.nodes {
		if each.exists() {
			p.enterNode(seen, each)
		}
	}
	for id, known := range book.Nodes {
		listed, isListed := seen.byID[id]
		ended := !known.Ended.IsZero() && known.Ended.Before(seen.began)
		switch {
		case listed.exists():
		case ended, known.Listed && listed.State == stopped:
			// Its id may come back as another node.
			delete(book.Nodes, id)
			book.dirty = true
		case known.Missing.IsZero():
			known.Missing, known.Forgotten = seen.began, rebuilt && !isListed
			book.dirty = true
		}
	}
	book.forgetOld(seen.began)
}

func (p *Provider) enterNode(seen *listing, listed node) {
	book, tagged := p.ledger, raytags.Instance(listed.ID, listed.Tags)
	known := book.Nodes[listed.ID]
	if known == nil || p.isAnother(known, listed) {
		if known != nil && known.Forgotten {
			p.options.Warn("the provider has forgotten " + listed.ID + " at " + known.Address +
				", and given its id to a new node: if the old machine still runs, end it by hand")
		}
		known = &entry{Launch: tagged.Launch}
		book.Nodes[listed.ID], p.reported = known, false
		p.claim(seen, listed, known)
	}
	address := known.Address
	if len(listed.Addresses) > 0 {
		address = cmp.Or(listed.Addresses[0], address)
	}
	book.dirty = book.dirty || !known.Listed || !known.Missing.IsZero() || address != known.Address
	known.Listed, known.Missing, known.Forgotten, known.Address = true, time.Time{}, false, address
	known.Ran = known.Ran || listed.State == events.InstanceRunning
	if tagged.Role == events.RoleWorker && known.Type == "" {
		known.Type = tagged.Type
	}
}

// isAnother reports whether a known id is now that of a new node. Absence from one listing is not enough, as a mistake
// would restart Ray on a busy node.
func (p *Provider) isAnother(known *entry, listed node) bool {
	if tagged := events.ParseUUID(listed.Tags[raytags.LaunchID]); tagged != known.Launch {
		if maker := p.ledger.launch(tagged); maker != nil && !maker.Settled && maker.hasRoom() {
			return true
		}
	}
	if !known.Listed || known.Missing.IsZero() && known.Ended.IsZero() {
		return false
	}
	moved := len(listed.Addresses) > 0 && listed.Addresses[0] != "" && known.Address != "" &&
		listed.Addresses[0] != known.Address
	return p.isPromised(listed.ID) || moved && known.Forgotten
}

// claim gives a new node to the launch that made it, if one may have.
func (p *Provider) claim(seen *listing, listed node, known *entry) {
	maker := p.makerOf(seen, listed)
	if maker == nil {
		return
	}
	known.Launch, known.Type = maker.ID, maker.Type
	p.ledger.Lag = max(p.ledger.Lag/2, time.Since(cmp.Or(maker.First, maker.Began)), time.Millisecond)
	maker.Promised = slices.DeleteFunc(maker.Promised, func(id string) bool { return id == listed.ID })
	if !maker.Settled {
		maker.Nodes = append(maker.Nodes, listed.ID)
	}
}

// makerOf goes by the ids that the provider returned, then by the launch's tag, and then by type. Nodes of one type
// are alike, so a mix-up between launches changes no count.
func (p *Provider) makerOf(seen *listing, listed node) *launch {
	tagged, policy := raytags.Instance(listed.ID, listed.Tags), &p.options.Config().Policy
	var candidates []*launch
	for _, each := range p.ledger.Launches {
		late := each.Settled && time.Since(each.Began) > policy.StartTimeoutOf(policy.Type(each.Type))
		if each.hasRoom() && each.Calls > 0 && !late {
			candidates = append(candidates, each)
		}
	}
	promised := func(l *launch) bool { return slices.Contains(l.Promised, listed.ID) }
	named := func(l *launch) bool { return l.ID == tagged.Launch }
	awaited := func(l *launch) bool { return p.awaits(l, seen) }
	ofType := func(l *launch) bool {
		return !seen.session.traits.KeepsTags && tagged.Role == events.RoleWorker && l.Type == tagged.Type
	}
	// After a crash between creating a node and tagging it, the node has no type. It is matched only if all awaited
	// launches are of one type.
	kind := listed.Tags[raytags.Kind]
	bare := func(l *launch) bool {
		// The node appeared at some time since the previous listing.
		awaited := func(l *launch) bool { return p.awaits(l, cmp.Or(p.latest, seen)) }
		rival := func(other *launch) bool { return other.Type != l.Type && awaited(other) }
		return listed.Tags[raytags.Type] == "" && (kind == "" || kind == raytags.KindWorker) &&
			!seen.session.traits.KeepsTags && awaited(l) && !slices.ContainsFunc(candidates, rival)
	}
	for _, made := range []func(*launch) bool{
		promised, named,
		func(l *launch) bool { return ofType(l) && awaited(l) && len(l.Promised)+len(l.Nodes) == 0 },
		func(l *launch) bool { return ofType(l) && awaited(l) && len(l.Promised) == 0 },
		func(l *launch) bool { return ofType(l) && awaited(l) },
		func(l *launch) bool { return ofType(l) && !l.Settled },
		ofType, bare,
	} {
		if at := slices.IndexFunc(candidates, made); at >= 0 {
			return candidates[at]
		}
	}
	return nil
}

// unknownLagTimeouts is the lag, in vanish timeouts, that is assumed of a provider that has yet to list a new node.
// Some list a node only once it has booted.
const unknownLagTimeouts = 4

// awaits reports whether nodes of a launch may still turn up after this listing.
func (p *Provider) awaits(l *launch, seen *listing) bool {
	if l.Calling || l.Settled || l.Asked <= len(l.Nodes) {
		return l.Calling
	}
	policy := &p.options.Config().Policy
	lag := 2 * p.ledger.Lag
	switch stated := seen.session.traits.ListingLag; {
	case stated != nil:
		lag = time.Duration(*stated * float64(time.Second))
	case l.Problem != nil && !l.CutOff && l.Calls == 1:
		// The provider itself says that the call failed.
		lag = 0
	case lag == 0:
		lag = unknownLagTimeouts * policy.VanishTimeout
	}
	lag = min(lag, policy.StartTimeoutOf(policy.Type(l.Type)))
	return seen.began.Before(l.Ended.Add(policy.VanishTimeout)) || seen.began.Before(l.Began.Add(lag))
}

// mayBeOwed reports whether a slower launch of the same type may have been given this one's nodes. Its own, which are
// still to come, then make up for them.
func (p *Provider) mayBeOwed(l *launch, seen *listing) bool {
	patience := p.options.Config().Policy.VanishTimeout
	return !seen.session.traits.KeepsTags && slices.ContainsFunc(p.ledger.Launches, func(other *launch) bool {
		overlaps := other != l && other.Type == l.Type && other.First.Before(l.Ended.Add(patience))
		return overlaps && len(other.Nodes) > 0 && (other.Calling || seen.began.Before(other.Ended.Add(patience)))
	})
}

// mayChange reports whether a batching provider's listings show all earlier changes. Its next request is the counts
// of a listing, so it would otherwise undo them.
func (p *Provider) mayChange(seen *listing) bool {
	if !seen.session.traits.Batching {
		return true
	}
	for _, known := range p.ledger.Nodes {
		if known.ending > 0 || time.Since(known.Ended).Abs() < p.options.Config().Policy.VanishTimeout {
			return false
		}
	}
	return !slices.ContainsFunc(p.ledger.Launches, func(l *launch) bool { return p.awaits(l, seen) })
}
