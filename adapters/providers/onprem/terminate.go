package onprem

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

const (
	stopLimit     = 90 * time.Second
	sweepInterval = 2 * time.Second
)

// Terminate stops Ray on hosts and gives them back. A host that cannot be reached is given back all the
// same, but it owes a stop: [Provider.Run] keeps trying, and until that works the host is not used again.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	hosts, err := p.store.read(ctx)
	if err != nil {
		return err
	}
	notRunning := func(name string) bool { return hosts[name].State != running }
	names := slices.DeleteFunc(slices.Clone(instanceIDs), notRunning)
	instances := p.instances(ctx, hosts, names)
	notWorker := func(each events.Instance) bool { return each.Role != events.RoleWorker }
	if at := slices.IndexFunc(instances, notWorker); at >= 0 {
		return &events.Problem{
			Class: events.ProblemConfig, Code: "NotAWorker", Message: names[at] + " is not a worker of the cluster",
		}
	}
	unreached, err := p.stopAll(ctx, instances)
	// The retry will name all of these hosts, so none may be given back and reused before then.
	if err != nil {
		return err
	}
	err = p.editTenures(ctx, instances, func(i int, h *host) {
		h.State = terminated
		if unreached[i] != nil {
			h.Tags[stopOwedTag] = "true"
		}
	})
	if err != nil {
		return err
	}
	for i, reason := range unreached {
		if reason != nil {
			p.noteOwedStop(names[i], reason)
		}
	}
	return nil
}

// stopAll returns, for each host, why it could not be reached. It fails if one that was reached may still run Ray.
func (p *Provider) stopAll(ctx context.Context, instances []events.Instance) (unreached []error, err error) {
	unreached = make([]error, len(instances))
	var stops errgroup.Group
	stops.SetLimit(parallelHosts)
	for i, instance := range instances {
		stops.Go(func() error {
			reached, err := p.stopRay(ctx, instance)
			unreached[i] = err
			if err == nil || !reached {
				return nil
			}
			return &events.Problem{
				Class: events.ProblemUnknown, Code: "RayStillRuns", Message: fmt.Sprintf("%s: %v", instance.ID, err),
				Fix: "log in to the host and stop Ray there",
			}
		})
	}
	err = stops.Wait()
	return unreached, cmp.Or(ctx.Err(), err)
}

// editTenures changes hosts, except those that another launch has claimed in the meantime.
func (p *Provider) editTenures(ctx context.Context, instances []events.Instance, edit func(i int, h *host)) error {
	return p.store.change(ctx, func(hosts state) error {
		for i, instance := range instances {
			if h, known := hosts[instance.ID]; known && events.ParseUUID(h.Tags[raytags.LaunchID]) == instance.Launch {
				edit(i, &h)
				hosts[instance.ID] = h
			}
		}
		return nil
	})
}

func (p *Provider) stopRay(ctx context.Context, instance events.Instance) (reached bool, err error) {
	if !p.config().Policy.Updaters {
		return true, nil
	}
	provider := p.config().Provider
	headIP := p.addresses.of(ctx, []string{provider.HeadIP})[provider.HeadIP]
	// Ray's own autoscaler does not notice a worker that is the head by another name.
	// Stopping it would end the cluster.
	if instance.IP != "" && instance.IP == headIP {
		return true, nil
	}
	// A host that has left the config may serve another cluster by now.
	var onlyOf string
	if !slices.Contains(provider.WorkerIPs, instance.ID) {
		onlyOf = headIP
		if headIP == "" || net.ParseIP(headIP).IsLoopback() {
			onlyOf = provider.HeadIP
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stopLimit)
	defer cancel()
	return p.remote.StopRay(ctx, instance, onlyOf)
}

func (p *Provider) noteOwedStop(name string, reason error) {
	if p.health.failed(name, reason, &p.config().Policy) {
		p.warn(fmt.Sprintf("host %s may still run Ray, and is tried until it has been stopped: %v", name, reason))
	}
}

// Run stops Ray on hosts that owe a stop as they come back, and restores Ray's state file if it is lost.
// It returns when the context ends. A daemon that only observes must not call it.
func (p *Provider) Run(ctx context.Context) {
	var stops sync.WaitGroup
	defer stops.Wait()
	var underWay sync.Map
	slots := semaphore.NewWeighted(parallelHosts)
	for complaint := ""; ; {
		owing, err := p.owing(ctx)
		err = cmp.Or(err, p.store.restore(ctx))
		if err != nil && ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			p.warn(complaint)
		}
		for _, instance := range owing {
			if _, busy := underWay.LoadOrStore(instance.ID, true); busy {
				continue
			}
			stops.Go(func() {
				defer underWay.Delete(instance.ID)
				if slots.Acquire(ctx, 1) == nil {
					defer slots.Release(1)
					p.collectStop(ctx, instance)
				}
			})
		}
		if retry.Sleep(ctx, sweepInterval) != nil {
			return
		}
	}
}

// owing returns the hosts that owe a stop and are due for another try.
func (p *Provider) owing(ctx context.Context) ([]events.Instance, error) {
	hosts, err := p.store.read(ctx)
	if err != nil {
		return nil, err
	}
	notDue := func(name string) bool { return !hosts[name].owesStop() || p.health.resting(name) }
	names := slices.DeleteFunc(slices.Collect(maps.Keys(hosts)), notDue)
	return p.instances(ctx, hosts, names), nil
}

func (p *Provider) collectStop(ctx context.Context, instance events.Instance) {
	// An earlier try may have ended since the sweep looked, and the host may be a node again.
	if hosts, err := p.store.read(ctx); err != nil || !hosts[instance.ID].owesStop() {
		return
	}
	_, err := p.stopRay(ctx, instance)
	if err == nil {
		err = p.editTenures(ctx, []events.Instance{instance}, func(_ int, h *host) { delete(h.Tags, stopOwedTag) })
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		p.noteOwedStop(instance.ID, err)
	default:
		p.health.answered(instance.ID)
		p.warn(fmt.Sprintf("host %s is back, and no longer runs this cluster's Ray", instance.ID))
	}
}
