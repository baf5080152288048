package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// callTime is how long a call to the cloud takes each way.
	callTime = 200 * time.Millisecond
	// listedAfterEnd is how long an instance that has ended stays in listings.
	listedAfterEnd = 2 * time.Minute
)

// cloud is a provider and an updater.
type cloud struct {
	*world
	machines []*machine
	byID     map[string]*machine
	byLaunch map[events.UUID][]*machine
	// launched counts, by type, the instances that launches have made.
	launched map[string]int
	made     int
}

type machine struct {
	events.Instance
	born, died time.Duration
	// unlisted says that it went without a trace.
	unlisted bool
	life     *life
}

func (c *cloud) living() []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return m.State == events.InstanceGone })
}

func (c *cloud) create(nodeType string, launch events.UUID) *machine {
	c.made++
	hash := fnv.New32a()
	fmt.Fprint(hash, c.scenario.name, c.made*7919)
	m := &machine{born: c.clock.now, Instance: events.Instance{
		ID: fmt.Sprintf("i-%08x", hash.Sum32()*2654435761), Type: nodeType, Role: events.RoleWorker, State: events.InstancePending, Launch: launch,
		IP: fmt.Sprintf("10.%d.%d.%d", c.made/62500, c.made/250%250, c.made%250+2), StartedMS: c.trueTime().UnixMilli(),
	}}
	for c.byID[m.ID] != nil {
		m.ID += "0"
	}
	c.machines, c.byID[m.ID] = append(c.machines, m), m
	return m
}

func (c *cloud) boot(m *machine) {
	delay := c.scenario.kinds[m.Type].boot
	if f := c.strikes(slowBoot, m.Type); f != nil {
		delay += time.Duration(f.By)
	}
	if c.strikes(addressReused, m.Type) != nil {
		if at := slices.IndexFunc(c.machines, func(old *machine) bool { return old.State == events.InstanceGone && old.IP != "" }); at >= 0 {
			m.IP, c.machines[at].IP = c.machines[at].IP, ""
		}
	}
	if c.strikes(unschedulable, m.Type) != nil {
		m.Problem = events.Problem{Class: events.ProblemCapacity, Code: "Unschedulable", Message: "0/3 nodes are available"}
		return
	}
	c.clock.after(delay, func() {
		if m.State == events.InstancePending {
			if m.State = events.InstanceRunning; !c.scenario.policy.Updaters {
				c.ray.start(m)
			}
		}
	})
}

func (c *cloud) end(m *machine) {
	if m.State != events.InstanceGone {
		m.State, m.died = events.InstanceGone, c.clock.now
		c.ray.kill(m)
	}
}

// reach carries a call to the cloud. One that was on its way when its daemon died may still arrive.
func (c *cloud) reach(ctx context.Context, nodeType string) error {
	if err := c.clock.sleep(ctx, callTime); err != nil && c.dice.IntN(2) == 0 {
		return err
	}
	if c.strikes(throttled, nodeType) != nil {
		return &events.Problem{Class: events.ProblemThrottled, Code: "RequestLimitExceeded", Message: "Request limit exceeded."}
	}
	return nil
}

func (c *cloud) List(ctx context.Context) ([]events.Instance, error) {
	if err := c.reach(ctx, ""); err != nil {
		return nil, err
	}
	if c.strikes(listingFails, "") != nil {
		return nil, &events.Problem{Class: events.ProblemUnknown, Code: "Unavailable", Message: "The server is overloaded."}
	}
	asOf := c.clock.now
	if f := c.strikes(listingLags, ""); f != nil {
		asOf -= time.Duration(f.By)
	}
	c.machines = slices.DeleteFunc(c.machines, func(m *machine) bool {
		return m.State == events.InstanceGone && c.clock.now-m.died > listedAfterEnd
	})
	listing := make([]events.Instance, 0, len(c.machines))
	for _, m := range c.machines {
		instance := m.Instance
		if m.State == events.InstanceGone && m.died > asOf {
			instance.State, instance.Preempted = events.InstanceRunning, false
		}
		if m.born <= asOf && !m.unlisted {
			listing = append(listing, instance)
		}
	}
	return listing, c.clock.sleep(ctx, callTime)
}

func (c *cloud) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	c.checkLaunchCall(request)
	if err := c.reach(ctx, request.Type); err != nil {
		return nil, err
	}
	if _, repeated := c.byLaunch[request.ID]; !repeated {
		if c.strikes(noCapacity, request.Type) != nil {
			return nil, &events.Problem{Class: events.ProblemCapacity, Code: "InsufficientInstanceCapacity", Message: "There is no capacity for " + request.Type + "."}
		}
		c.grant(request)
	}
	var granted []events.Instance
	for _, m := range c.byLaunch[request.ID] {
		granted = append(granted, m.Instance)
	}
	if c.strikes(lostReply, request.Type) != nil {
		return nil, errors.New("connection reset by peer")
	}
	return granted, c.clock.sleep(ctx, callTime)
}

func (c *cloud) grant(request dispatch.LaunchRequest) {
	hosts, count := max(1, cmp.Or(c.policy.Type(request.Type), &events.NodeType{}).Hosts), request.Count
	if f := c.strikes(shortGrant, request.Type); f != nil {
		count = min(count, max(1, f.Grant)*hosts)
	}
	for i := range count {
		m := c.create(request.Type, request.ID)
		if hosts > 1 {
			m.Replica = fmt.Sprintf("%s-%d", request.Type, c.made-i%hosts)
		}
		c.byLaunch[request.ID] = append(c.byLaunch[request.ID], m)
		c.launched[request.Type]++
		c.boot(m)
	}
	c.checkFleet()
}

func (c *cloud) Terminate(ctx context.Context, ids []string) error {
	for _, id := range ids {
		c.checkRemoval(c.byID[id])
	}
	if err := c.reach(ctx, ""); err != nil {
		return err
	}
	if c.strikes(terminateFails, "") != nil {
		return &events.Problem{Class: events.ProblemUnknown, Code: "InternalError", Message: "An internal error has occurred."}
	}
	for _, id := range ids {
		c.end(c.byID[id])
	}
	return c.clock.sleep(ctx, callTime)
}

func (c *cloud) Update(ctx context.Context, request dispatch.UpdateRequest) error {
	const forever = 100 * longestStory
	m := c.byID[request.Instance.ID]
	step := func(name, output string, length time.Duration) error {
		request.Step(name)
		fmt.Fprintln(request.Output, output)
		err := c.clock.sleep(ctx, length)
		if err == nil && m.State != events.InstanceRunning {
			// A machine that is gone does not refuse; it just never answers.
			err = c.clock.sleep(ctx, forever)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	if err := step("ssh", "up 0 min", time.Second); err != nil || request.Mode == events.UpdateSync {
		return err
	}
	if request.Mode != events.UpdateRecover {
		const name = "worker_setup_commands[0]"
		length, output := c.scenario.kinds[m.Type].setup, "Successfully installed ray"
		if c.strikes(setupHangs, m.Type) != nil {
			length, output = forever, "Waiting for cache lock: Could not get lock /var/lib/dpkg/lock-frontend"
		} else if c.strikes(setupFails, m.Type) != nil {
			return errors.Join(step(name, "bash: pipp: command not found", time.Second), errors.New(name+" failed with exit status 127"))
		}
		if err := step(name, output, length); err != nil {
			return err
		}
	}
	if err := step("worker_start_ray_commands[0]", "Ray runtime started.", time.Second); err != nil {
		return err
	}
	m.SetUp = true
	c.ray.start(m)
	return nil
}
