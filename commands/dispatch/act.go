package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// providerTimeout allows for a provider that waits on its rate limit or on an instance that is stopping.
	providerTimeout = 3 * time.Minute
	// drainTimeout ends the drain of a frozen raylet, which would hang.
	drainTimeout = 10 * time.Second
	nudgeTimeout = 15 * time.Second
	// recoveryTimeout is shorter than a start's, as a recovery beside the same head installs nothing.
	recoveryTimeout = 5 * time.Minute
)

// act starts the commands of a step that is in the log.
func (l *Loop) act(decided []events.Event, p permit) {
	var batch []*aggregate.Node
	for _, event := range decided {
		switch command := event.(type) {
		case *events.Launch:
			l.launch(*command, false, p)
		case *events.RepeatLaunch:
			if launch := l.state.Launch(command.Launch); launch != nil {
				l.launch(launch.Command, launch.Uncertain, p)
			}
		case *events.Update:
			l.update(command, p)
		case *events.Drain:
			l.drain(command, p)
		case *events.Nudge:
			l.nudge(*command, p)
		case *events.Close:
			l.resize(command.Node, "close", Closer.CloseNode, p)
		case *events.Reopen:
			l.resize(command.Node, "reopen", Closer.Reopen, p)
		case *events.Forewarn:
			l.forewarn(command.Node, p)
		case *events.Expire:
			l.expire(command.Job, p)
		case *events.Sweep:
			l.sweep(command, p)
		case *events.Terminate:
			// One bad instance can fail a whole call, so after a failure each goes on its own.
			switch node := l.state.Node(command.Node); {
			case node.Instance.ID == "":
			case node.Removal.Failures > 0:
				l.terminate([]*aggregate.Node{node}, p)
			default:
				batch = append(batch, node)
			}
		}
	}
	if len(batch) > 0 {
		l.terminate(batch, p)
	}
	l.reviseCalls()
}

var (
	errUnwanted = errors.New("the node is being removed")
	errJoined   = errors.New("a node joined Ray before the provider had answered")
)

// reviseCalls cancels the updaters and terminate calls that are no longer wanted, and tells the other updaters whether
// their nodes are in use.
func (l *Loop) reviseCalls() {
	for id, u := range l.updaters {
		node := l.state.Node(id)
		if node == nil || node.Phase >= aggregate.Terminating {
			u.cancel(errUnwanted)
			continue
		}
		u.inUse.Store(node.Alive && node.HasWork())
	}
	for id, call := range l.terminating {
		// The call may still be waiting for the provider's rate limit.
		if node := l.state.Node(id); node != nil && node.Alive && node.Removal.Rejoined {
			call.cancel(errJoined)
		}
	}
}

func (l *Loop) launch(command events.Launch, repeat bool, p permit) {
	request := LaunchRequest{
		ID: command.ID, Type: command.Type, Count: command.Count, Subnet: command.Subnet, Repeat: repeat,
		Whole: command.Whole, Hosts: command.Hosts, RayVersion: l.state.Cluster().RayVersion,
	}
	notRun := []events.NotRun{{Command: "launch", Launch: command.ID}}
	l.startChecked(p, providerTimeout, notRun, func(ctx context.Context) func() {
		granted, err := l.options.Provider.Launch(ctx, request)
		if err == nil && len(granted) == 0 {
			err = &events.Problem{Class: events.ProblemCapacity, Message: "the provider granted no instance"}
		}
		if err != nil {
			return l.noting(&events.LaunchFailed{Launch: command.ID, Problem: l.problemOf(ctx, err)})
		}
		return func() {
			l.observer.Grant(command.ID, granted)
			l.journal.Note(&events.LaunchSucceeded{Launch: command.ID, Granted: len(granted)})
			l.provider.next = min(l.provider.next, max(l.now()+startingListInterval, l.provider.rested))
		}
	})
}

func (l *Loop) terminate(nodes []*aggregate.Node, p permit) {
	instanceIDs, notRun := make([]string, len(nodes)), make([]events.NotRun, len(nodes))
	for i, node := range nodes {
		instanceIDs[i], notRun[i] = node.Instance.ID, events.NotRun{Command: "terminate", Node: node.ID}
	}
	call := l.startChecked(p, providerTimeout, notRun, func(ctx context.Context) func() {
		err := l.options.Provider.Terminate(ctx, instanceIDs)
		outcomes := make([]events.Event, len(notRun))
		for i, each := range notRun {
			outcomes[i] = &events.Terminated{Node: each.Node}
			if err != nil {
				outcomes[i] = &events.TerminateFailed{Node: each.Node, Problem: l.problemOf(ctx, err)}
			}
		}
		return l.noting(outcomes...)
	})
	for _, node := range nodes {
		if !node.Alive {
			l.terminating[node.ID] = call
		}
	}
	call.ended = func() {
		for _, each := range notRun {
			delete(l.terminating, each.Node)
		}
	}
}

func (l *Loop) sweep(command *events.Sweep, p permit) {
	instanceIDs := make([]string, len(command.Workers))
	for i, worker := range command.Workers {
		instanceIDs[i] = worker.Instance
	}
	l.startChecked(p, providerTimeout, []events.NotRun{{Command: "sweep"}}, func(ctx context.Context) func() {
		sweeper, able := l.options.Provider.(Sweeper)
		if !able {
			problem := events.Problem{Class: events.ProblemConfig, Message: "this provider cannot end a stopped worker"}
			return l.noting(&events.Swept{Problem: problem})
		}
		terminated, err := sweeper.Sweep(ctx, instanceIDs)
		if err != nil {
			return l.noting(&events.Swept{Terminated: terminated, Problem: l.problemOf(ctx, err)})
		}
		return l.noting(&events.Swept{Terminated: terminated})
	})
}

// noting returns a call's result that adds some facts to the step.
func (l *Loop) noting(facts ...events.Event) func() {
	return func() {
		for _, fact := range facts {
			l.journal.Note(fact)
		}
	}
}

func (l *Loop) drain(command *events.Drain, p permit) {
	request := DrainRequest{
		RayID: l.state.Node(command.Node).Life.RayID, Evict: command.Evict, Reclaim: command.Reclaim,
		Message: "tidelog: " + string(command.Reason),
	}
	if command.ForUpdate {
		request.Message = "tidelog: restarting for an update"
	}
	notRun := []events.NotRun{{Command: "drain", Node: command.Node}}
	l.startChecked(p, drainTimeout, notRun, func(ctx context.Context) func() {
		answer, err := l.options.Ray.Drain(ctx, request)
		fact := &events.DrainAnswered{
			Node: command.Node, RayID: request.RayID, Accepted: answer.Accepted, Unchecked: answer.Unchecked,
			Message: l.clean(answer.Message),
		}
		if err != nil {
			fact.Accepted, fact.Unanswered, fact.Message = false, true, l.textOf(ctx, err)
		}
		return func() {
			l.journal.Note(fact)
			if node := l.state.Node(command.Node); node != nil && node.Alive && len(answer.Owned) > 0 {
				l.observer.HoldersOf(node, answer.Owned)
			}
			l.ray.next = min(l.ray.next, l.ray.rested)
		}
	})
}

func (l *Loop) forewarn(id events.NodeID, p permit) {
	node := l.state.Node(id)
	rayID, deadline := node.Life.RayID, time.Time{}
	if ms := node.Interruption.DeadlineMS; ms > 0 {
		deadline = time.UnixMilli(ms)
	}
	l.startChecked(p, drainTimeout, []events.NotRun{{Command: "forewarn", Node: id}}, func(ctx context.Context) func() {
		forewarner, able := l.options.Ray.(Forewarner)
		if !able {
			return l.noting(&events.Forewarned{Node: id, Error: "this Ray cannot be told of a node's end"})
		}
		return l.noting(&events.Forewarned{Node: id, Error: l.textOf(ctx, forewarner.Forewarn(ctx, rayID, deadline))})
	})
}

func (l *Loop) nudge(command events.Nudge, p permit) {
	rayID, notRun := l.state.Node(command.Node).Life.RayID, []events.NotRun{{Command: "nudge", Node: command.Node}}
	l.startChecked(p, nudgeTimeout, notRun, func(ctx context.Context) func() {
		nudger, able := l.options.Ray.(Nudger)
		if !able {
			return l.noting(&events.Nudged{Node: command.Node, Error: "this Ray cannot be nudged"})
		}
		held, err := nudger.Nudge(ctx, rayID, command)
		return l.noting(&events.Nudged{Node: command.Node, Held: held, Error: l.textOf(ctx, err)})
	})
}
