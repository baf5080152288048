// Package commands decides. From a cluster's state it derives the commands to run and a verdict for
// every node and every waiting demand, and it seals each step's events into records.
//
// Deciding is pure: the same state gives the same decision on any machine.
package commands

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// PolicyVersion names these rules. It goes up whenever the same state could give another decision.
const PolicyVersion = 1

// Decision is the outcome of one step.
type Decision struct {
	// Events are the commands, then the verdicts that changed.
	Events []events.Event
	// Wake is the log time by which to decide again even if nothing happens, or zero.
	Wake time.Duration
	// Settling says that the next view of Ray matters even if it shows no change.
	Settling bool
	// Missing says the same of the next listing.
	Missing bool
}

// Decide runs the rules on a state, which it does not change.
func Decide(state *aggregate.State) Decision { return decide(state).Decision }

// decide is the order of the rules. A node that an earlier rule removes is gone for the later ones.
func decide(state *aggregate.State) *decision {
	d := newDecision(state)
	d.finishRemovals()
	d.obeyOperator()
	d.removeDeadInstances()
	d.enforceStartDeadlines()
	d.recoverLostNodes()
	d.replaceOutdated()
	d.enforceMaximums()
	d.startIdleClocks()

	d.readDemand()
	d.settleDemand()
	d.placeDemand()

	d.keepMinimums()
	d.removeIdle()
	d.cancelUnneeded()
	d.terminateDrained()
	d.settleLaunches()
	d.launch()
	d.runUpdaters()
	d.reportInfeasible()

	d.judgeNodes()
	d.judgeDemand()
	return d
}
