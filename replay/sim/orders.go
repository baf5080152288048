package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A decision is one step of the daemon, and how the world stood at the first attempt to append it.
type decision struct {
	at     time.Duration
	views  views
	policy events.Policy
	// prices are those that the log had with it.
	prices []events.Price
	// failed says that an append of it has failed.
	failed bool
}

// An order is a command in the log.
type order struct {
	*decision
	reason events.RemovalReason
	// held is the pin or pause that was on its node, or "".
	held string
	// finishes says that the node's removal had begun before.
	finishes bool
}

// A launchOrder is a launch in the log, with the decisions that first and last called for it.
type launchOrder struct {
	command       *events.Launch
	first, latest *decision
}

// The calls that concern one node.
const (
	drainCall, terminateCall, updateCall = "drain", "terminate", "update"
	closeCall, forewarnCall              = "close", "forewarn"
)

type orderKey struct {
	verb string
	node events.NodeID
}

// orders is what the world has read in the records that the daemon appends.
type orders struct {
	// attempt is the latest record that the daemon has tried to append.
	attempt struct {
		pieces   events.Joiner
		record   events.Record
		commit   events.Commit
		decision *decision
	}
	// stored is the latest decision in the log.
	stored     *decision
	launches   map[events.UUID]*launchOrder
	latest     map[orderKey]order
	sweep      sweepOrder
	nodeOfLife map[string]events.NodeID
	// leaving has the nodes whose removal has begun.
	leaving map[events.NodeID]bool
	// expiries and warnings are by job, with the request's under "".
	expiries map[string]order
	warnings map[string]time.Duration
	// prices has the latest look-up of each type.
	prices []events.Price
}

func newOrders() orders {
	return orders{
		stored: &decision{}, launches: map[events.UUID]*launchOrder{}, latest: map[orderKey]order{},
		nodeOfLife: map[string]events.NodeID{}, leaving: map[events.NodeID]bool{},
		expiries: map[string]order{}, warnings: map[string]time.Duration{},
	}
}

// node returns the id under which the log knows the machine, or 0.
func (m *machine) node() events.NodeID {
	if len(m.nodes) == 0 {
		return 0
	}
	return m.nodes[len(m.nodes)-1]
}

func (w *world) decisionNow() *decision {
	return &decision{at: w.clock.now, views: w.watch.views, policy: w.policy}
}

func (w *world) noteAttempt(record events.Record) {
	attempt := &w.watch.attempt
	if bytes.Equal(record, attempt.record) {
		return
	}
	commit, err := record.Open()
	if err == nil {
		commit, err = attempt.pieces.Join(commit)
	}
	if err != nil {
		w.fail("a record cannot be read: %v", err)
	}
	attempt.record, attempt.commit = record, commit
	if commit.Part == 0 {
		attempt.decision = w.decisionNow()
	}
}

// noteStored reads the record that has just been stored.
func (w *world) noteStored() {
	o := &w.watch.orders
	o.stored = o.attempt.decision
	for _, event := range o.attempt.commit.Events {
		w.noteCodes(event)
		w.watch.interventions.note(event, o.stored.at)
		switch e := event.(type) {
		case *events.InstanceSeen:
			if m := w.cloud.byID[e.Instance.ID]; m != nil && m.node() != e.Node {
				m.nodes = append(m.nodes, e.Node)
			}
		case *events.RayJoined:
			o.nodeOfLife[e.Life.RayID] = e.Node
			delete(o.leaving, e.Node)
		case *events.Launch:
			o.launches[e.ID] = &launchOrder{command: e, first: o.stored, latest: o.stored}
		case *events.RepeatLaunch:
			if launch := o.launches[e.Launch]; launch != nil {
				launch.latest = o.stored
			}
		case *events.Sweep:
			o.sweep = sweepOrder{decision: o.stored, held: w.watch.interventions.holding(0, o.stored.at)}
		case *events.Drain:
			w.noteOrder(orderKey{drainCall, e.Node}, e.Reason)
		case *events.Terminate:
			w.noteOrder(orderKey{terminateCall, e.Node}, e.Reason)
		case *events.Update:
			w.noteOrder(orderKey{updateCall, e.Node}, "")
		case *events.PricesSeen:
			outdated := func(old events.Price) bool {
				return slices.ContainsFunc(e.Prices, func(price events.Price) bool { return price.Type == old.Type })
			}
			o.prices = append(slices.DeleteFunc(slices.Clone(o.prices), outdated), e.Prices...)
		case *events.Close:
			w.noteOrder(orderKey{closeCall, e.Node}, e.Reason)
		case *events.Forewarn:
			w.noteOrder(orderKey{forewarnCall, e.Node}, "")
		case *events.Expire:
			o.expiries[e.Job] = order{decision: o.stored, held: w.holdOnLeftovers(e.Job, o.stored.at)}
		case *events.ExpiryWarning:
			o.warnings[e.Job] = o.stored.at
			if e.Withdrawn {
				delete(o.warnings, e.Job)
			}
		}
	}
	o.stored.prices = o.prices
}

func (w *world) noteOrder(key orderKey, reason events.RemovalReason) {
	o := &w.watch.orders
	o.latest[key] = order{
		decision: o.stored, reason: reason, finishes: o.leaving[key.node],
		held: w.watch.interventions.holding(key.node, o.stored.at),
	}
	if key.verb == drainCall || key.verb == terminateCall {
		o.leaving[key.node] = true
	}
}
