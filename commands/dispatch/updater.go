package dispatch

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

// An updater is the call that sets one node up.
type updater struct {
	*call
	// spared says that the updater has been told that the node is in use.
	inUse, spared atomic.Bool
}

func (u *updater) askInUse() bool {
	u.spared.CompareAndSwap(false, u.inUse.Load())
	return u.spared.Load()
}

func (l *Loop) update(command *events.Update, p permit) {
	node, policy, running := l.state.Node(command.Node), l.state.Policy(), &updater{}
	request := UpdateRequest{
		Node: node.ID, Instance: node.Instance, Mode: command.Mode, Output: io.Discard, InUse: running.askInUse,
		RayVersion: l.state.Cluster().RayVersion,
		// A node that has been drained for the update needs its Ray started, whatever the config says by now.
		NoRestart: command.Mode == events.UpdateInPlace && node.Alive,
		Step: func(name string) {
			l.post(l.noting(&events.UpdaterStep{Node: command.Node, Update: command.ID, Step: observe.Clip(name)}))
		},
	}
	isHead := func(n *aggregate.Node) bool { return n.Alive && n.Life.Head }
	if at := slices.IndexFunc(l.state.Nodes(), isHead); at >= 0 {
		request.HeadIP = l.state.Nodes()[at].Life.IP
	}
	timeout := policy.StartTimeoutOf(policy.Type(node.Type))
	switch {
	case command.Mode == events.UpdateSetup:
		// The start deadline runs out first, and its verdict names the step. This timeout only ends an updater whose
		// node has joined.
		timeout *= 2
	case command.Mode != events.UpdateRecover:
	case node.Update.SetupHash != node.SetupHash:
		// The commands have changed, which the node's tags need not show.
		request.Mode = events.UpdateInPlace
	case node.MeetsNewHead():
		request.NewHead = true
	default:
		timeout = min(timeout, recoveryTimeout)
	}
	notRun := []events.NotRun{{Command: "update", Node: node.ID}}
	running.call = l.startChecked(p, timeout, notRun, func(ctx context.Context) func() {
		exit := &events.UpdaterExited{Node: command.Node, Update: command.ID}
		if l.options.Output != nil {
			output := l.options.Output(command.Node)
			defer output.Close()
			request.Output = output
		}
		err := l.options.Updater.Update(ctx, request)
		switch {
		case errors.Is(context.Cause(ctx), errUnwanted):
			exit.Interrupted = true
		case err != nil:
			exit.Error = l.textOf(ctx, err)
		case request.Mode == events.UpdateInPlace && !request.NoRestart:
			// The updater left out the restart, so the update must be done again.
			exit.Interrupted = running.spared.Load()
		}
		return l.noting(exit)
	})
	l.updaters[node.ID], running.ended = running, func() { delete(l.updaters, command.Node) }
}
