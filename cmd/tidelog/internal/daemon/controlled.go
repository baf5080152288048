package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/control"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// controlled is a daemon as its control socket sees it.
type controlled struct{ *Daemon }

func (d controlled) Stop() { d.stop() }

func (d controlled) Health() control.Health {
	health := control.Health{PID: os.Getpid(), Ready: d.ready.Load(), Standby: d.standby.Load()}
	if address := d.metrics.Load(); address != nil {
		health.Metrics = *address
	}
	if stalled := d.stalled.Load(); stalled != nil {
		health.Problems = append(health.Problems, "the log cannot be written, so nothing is launched or removed: "+(*stalled).Error())
	}
	if log := d.log.Load(); log != nil {
		if err := log.Health(); err != nil {
			health.Problems = append(health.Problems, err.Error())
		}
	}
	return health
}

func (d controlled) notLeading() error {
	if d.standby.Load() {
		return errors.New("this daemon is standing by; ask the leader, or read the log with --from and the NATS URL")
	}
	return errors.New("the daemon is starting or stopping; ask again")
}

func (d controlled) Source() (events.Source, error) {
	if log := d.log.Load(); log != nil {
		return log, nil
	}
	return nil, d.notLeading()
}

func (d controlled) Intervene(ctx context.Context, request control.Intervention) (control.Outcome, error) {
	loop := d.loop.Load()
	if loop == nil {
		return control.Outcome{}, d.notLeading()
	}
	if stalled := d.stalled.Load(); stalled != nil {
		return control.Outcome{}, fmt.Errorf("nothing was done, as the log cannot be written: %w", *stalled)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var name string
	seq, err := loop.Intervene(func(state *aggregate.State) (fact events.Event, err error) {
		fact, name, err = factOf(request, state)
		return fact, err
	}).Wait(ctx)
	if err != nil {
		return control.Outcome{}, err
	}
	return control.Outcome{Action: request.Action, Node: name, Seq: seq}, nil
}

// factOf turns a request into its fact and the name of its node, or says why it would have no effect.
func factOf(request control.Intervention, state *aggregate.State) (events.Event, string, error) {
	if state.Policy().ReadOnly && request.Action != control.Resume && request.Action != control.Unpin {
		return nil, "", fmt.Errorf("tidelog only watches this cluster, so %s would have no effect on the autoscaler that sizes it", request.Action)
	}
	switch request.Action {
	case control.Pause:
		return &events.Paused{Launches: request.Launches, Removals: request.Removals, For: request.For, By: request.By}, "", nil
	case control.Resume:
		return &events.Resumed{By: request.By}, "", nil
	}
	node, err := projections.Find(state, request.Node)
	if err != nil {
		return nil, "", err
	}
	name, rival := node.Name(), state.Cluster().Rival
	switch role := state.RoleOf(node); {
	case role != events.RoleWorker:
		return nil, "", fmt.Errorf("%s is the cluster's %s node, which tidelog never removes", name, role)
	case request.Action == control.Unpin:
		return &events.Unpinned{Node: node.ID, By: request.By}, name, nil
	case request.Action == control.Pin && node.Phase.Leaving():
		return nil, "", fmt.Errorf("it is too late to pin %s: it is already %s", name, node.Phase)
	case request.Action == control.Pin:
		return &events.Pinned{Node: node.ID, For: request.For, By: request.By}, name, nil
	case request.Action != control.Remove:
		return nil, "", fmt.Errorf("this daemon does not know the action %q", request.Action)
	case rival != "":
		return nil, "", fmt.Errorf("tidelog removes nothing while another autoscaler is live: %s", rival)
	case node.Pin.InForce(state.Now()) && !request.Force:
		return nil, "", fmt.Errorf("%s is pinned: unpin it first, or add --force", name)
	}
	return &events.RemovalRequested{Node: node.ID, Force: request.Force, By: request.By}, name, nil
}
