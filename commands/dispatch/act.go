package dispatch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// providerTimeout allows for a provider that waits on its rate limit or on an instance that is stopping.
	providerTimeout = 3 * time.Minute
	// drainTimeout ends the drain of a frozen raylet, which would hang.
	drainTimeout = 10 * time.Second
	// recoveryTimeout is shorter than a start's, as a recovery installs nothing.
	recoveryTimeout = 5 * time.Minute
	// drainsAtOnce keeps the scale-down of a large cluster from flooding its head.
	drainsAtOnce = 32
)

// act starts the commands of a step that is in the log.
func (l *Loop) act(decided []events.Event) {
	var batch []*aggregate.Node
	for _, event := range decided {
		switch command := event.(type) {
		case *events.Launch:
			l.launch(*command, false)
		case *events.RepeatLaunch:
			if launch := l.state.Launch(command.Launch); launch != nil {
				l.launch(launch.Command, launch.Uncertain)
			}
		case *events.Update:
			l.update(command)
		case *events.Drain:
			l.drains.waiting = append(l.drains.waiting, drain{node: command.Node, request: DrainRequest{
				RayID: l.state.Node(command.Node).Life.RayID, Evict: command.Evict, Message: "tidelog: " + string(command.Reason),
			}})
		case *events.Terminate:
			// One bad instance can fail a whole call, so after a failure each goes on its own.
			if node := l.state.Node(command.Node); node.Removal.Failures > 0 {
				l.terminate([]*aggregate.Node{node})
			} else if node.Instance.ID != "" {
				batch = append(batch, node)
			}
		}
	}
	if len(batch) > 0 {
		l.terminate(batch)
	}
	l.startDrains()
	for id, updater := range l.updaters {
		if node := l.state.Node(id); node == nil || node.Phase >= aggregate.Terminating {
			updater.cancel(errUnwanted)
		}
	}
}

var errUnwanted = errors.New("the node is being removed")

func (l *Loop) launch(command events.Launch, repeat bool) {
	request := LaunchRequest{ID: command.ID, Type: command.Type, Count: command.Count, Subnet: command.Subnet, Repeat: repeat}
	l.start(providerTimeout, func(ctx context.Context) func() {
		var granted []events.Instance
		err := l.checkLease()
		if err != nil {
			err = &events.Problem{Class: events.ProblemThrottled, Message: err.Error()}
		} else if granted, err = l.options.Provider.Launch(ctx, request); err == nil && len(granted) == 0 {
			err = &events.Problem{Class: events.ProblemCapacity, Message: "the provider granted no instance"}
		}
		if err != nil {
			return l.noting(&events.LaunchFailed{Launch: command.ID, Problem: l.problemOf(ctx, err)})
		}
		return func() {
			l.observeGrant(command.ID, granted)
			l.journal.Note(&events.LaunchSucceeded{Launch: command.ID, Granted: len(granted)})
			l.provider.next = min(l.provider.next, max(l.now()+startingListInterval, l.provider.rested))
		}
	})
}

func (l *Loop) terminate(nodes []*aggregate.Node) {
	ids, instanceIDs := make([]events.NodeID, len(nodes)), make([]string, len(nodes))
	for i, node := range nodes {
		ids[i], instanceIDs[i] = node.ID, node.Instance.ID
	}
	l.start(providerTimeout, func(ctx context.Context) func() {
		err := l.checkLease()
		if err == nil {
			err = l.options.Provider.Terminate(ctx, instanceIDs)
		}
		outcomes := make([]events.Event, len(ids))
		for i, id := range ids {
			if outcomes[i] = (&events.Terminated{Node: id}); err != nil {
				outcomes[i] = &events.TerminateFailed{Node: id, Problem: l.problemOf(ctx, err)}
			}
		}
		return l.noting(outcomes...)
	})
}

// noting returns a result that notes facts.
func (l *Loop) noting(facts ...events.Event) func() {
	return func() {
		for _, fact := range facts {
			l.journal.Note(fact)
		}
	}
}

type drain struct {
	node    events.NodeID
	request DrainRequest
}

type drainQueue struct {
	waiting []drain
	running int
}

func (l *Loop) startDrains() {
	for ; len(l.drains.waiting) > 0 && l.drains.running < drainsAtOnce; l.drains.running++ {
		next := l.drains.waiting[0]
		l.drains.waiting = slices.Delete(l.drains.waiting, 0, 1)
		l.start(drainTimeout, func(ctx context.Context) func() {
			var answer DrainAnswer
			err := l.checkLease()
			if err == nil {
				answer, err = l.options.Ray.Drain(ctx, next.request)
			}
			fact := &events.DrainAnswered{Node: next.node, RayID: next.request.RayID, Accepted: answer.Accepted, Message: clip(answer.Message)}
			if err != nil {
				fact.Accepted, fact.Unanswered, fact.Message = false, true, l.problemOf(ctx, err).Error()
			}
			return func() {
				l.journal.Note(fact)
				l.drains.running--
				l.ray.next = min(l.ray.next, l.ray.rested)
			}
		})
	}
}

func (l *Loop) update(command *events.Update) {
	node, policy := l.state.Node(command.Node), l.state.Policy()
	request := UpdateRequest{
		Node: node.ID, Instance: node.Instance, Mode: command.Mode, NoRestart: policy.NoRestart && command.Mode == events.UpdateInPlace,
		Output: io.Discard,
		Step: func(name string) {
			l.post(l.noting(&events.UpdaterStep{Node: command.Node, Update: command.ID, Step: clip(name)}))
		},
	}
	timeout := policy.StartTimeout
	if nodeType := policy.Type(node.Type); nodeType != nil && nodeType.StartTimeout != nil {
		timeout = *nodeType.StartTimeout
	}
	switch command.Mode {
	case events.UpdateSetup:
		// The start deadline comes first and names the step. This one only ends an updater whose node has joined.
		timeout *= 2
	case events.UpdateRecover:
		timeout = min(timeout, recoveryTimeout)
	}
	l.updaters[node.ID] = l.start(timeout, func(ctx context.Context) func() {
		exit := &events.UpdaterExited{Node: command.Node, Update: command.ID}
		if l.options.Output != nil {
			output := l.options.Output(command.Node)
			defer output.Close()
			request.Output = output
		}
		if l.checkLease() != nil {
			exit.Interrupted = true
		} else if err := l.options.Updater.Update(ctx, request); errors.Is(context.Cause(ctx), errUnwanted) {
			exit.Interrupted = true
		} else if err != nil {
			exit.Error = l.problemOf(ctx, err).Error()
		}
		return func() {
			delete(l.updaters, command.Node)
			l.journal.Note(exit)
		}
	})
}
