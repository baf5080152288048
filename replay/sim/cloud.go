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
	// listedAfterEnd is how long an instance that has ended stays in listings, as on EC2.
	listedAfterEnd = time.Hour
	// keptAfterEnd is how long it stays in cloud.machines, which every step scans.
	keptAfterEnd = 2 * time.Minute
)

// cloud is a provider and an updater.
type cloud struct {
	*world
	machines []*machine
	// departed have left the machines, and are still listed.
	departed []*machine
	stopped  []stoppedWorker
	byID     map[string]*machine
	byLaunch map[events.UUID][]*machine
	// launched counts, by type, the instances that launches have made.
	launched map[string]int
	// launchedIn counts them by subnet.
	launchedIn map[string]int
	made       int
	// onBill counts the instances that exist by type, and under "" those of all types, where a slice is one.
	onBill map[string]int
	// units counts the single nodes and the replicas that launches have made.
	units int
	// stock is, by type, how many instances can exist at once now, if there is a limit.
	stock map[string]*int
	// hostsOf has the machines of each TPU slice.
	hostsOf map[string][]*machine
}

type machine struct {
	events.Instance
	born, died time.Duration
	// delisted is when the config stopped listing it, noticed when it got its notice, and billedTo how far it is paid.
	delisted, noticed, billedTo time.Duration
	subnet                      string
	// slice is the id of the TPU of which it is a host, or "".
	slice string
	// unlisted says that it went without a trace.
	unlisted bool
	life     *life
	// ordered is when its launch was decided, which fixes the node_config that it has.
	ordered time.Duration
	// nodes are the ids that the log has given it, the latest last.
	nodes []events.NodeID
}

func (m *machine) gone() bool { return m.State == events.InstanceGone }

// alive reports whether a raylet runs on the machine.
func (m *machine) alive() bool { return m.life != nil && !m.life.dead }

// unit names what the machine is launched and removed with: its replica, or itself.
func (m *machine) unit() string { return cmp.Or(m.Replica, m.ID) }

func (c *cloud) living() []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), (*machine).gone)
}

// billed counts the instances of a type that exist, or with "" those of all types, where a slice is one.
func (c *cloud) billed(nodeType string) int { return c.onBill[nodeType] }

func (c *cloud) addToBill(m *machine, count int) {
	c.onBill[m.Type] += count
	if !m.follows() {
		c.onBill[""] += count
	}
}

func countOf(machines []*machine, nodeType string) (count int) {
	for _, m := range machines {
		if !m.gone() && ((nodeType == "" && !m.follows()) || m.Type == nodeType) {
			count++
		}
	}
	return count
}

func (c *cloud) hosts(nodeType string) int {
	return max(1, cmp.Or(c.policy.Type(nodeType), &events.NodeType{}).Hosts)
}

// createAt makes the instance at a position in a batch, whose consecutive instances form the replicas.
func (c *cloud) createAt(position int, nodeType string, launch events.UUID) *machine {
	m := c.create(nodeType, launch)
	switch t, hosts := c.policy.Type(nodeType), c.hosts(nodeType); {
	case t != nil && t.Slice:
		c.joinSlice(m, c.made-position%hosts, position%hosts)
	case hosts > 1:
		m.Replica = fmt.Sprintf("%s-%d", nodeType, c.made-position%hosts)
	}
	c.addToBill(m, 1)
	return m
}

func (c *cloud) create(nodeType string, launch events.UUID) *machine {
	c.made++
	c.noteChange()
	hash := fnv.New32a()
	fmt.Fprint(hash, c.scenario.name, c.made*7919)
	m := &machine{born: c.clock.now, billedTo: c.clock.now, Instance: events.Instance{
		ID:   fmt.Sprintf("i-%08x", hash.Sum32()*2654435761),
		IP:   fmt.Sprintf("10.%d.%d.%d", c.made/62500, c.made/250%250, c.made%250+2),
		Type: nodeType, Role: events.RoleWorker, State: events.InstancePending, Launch: launch,
		StartedMS: c.trueTime().UnixMilli(),
	}}
	for c.byID[m.ID] != nil {
		m.ID += "0"
	}
	c.machines, c.byID[m.ID] = append(c.machines, m), m
	return m
}

func (c *cloud) boot(m *machine) {
	delay := c.scenario.kinds[m.Type].boot
	if f := c.strikesIn(slowBoot, m.Type, m.subnet); f != nil {
		delay += time.Duration(f.By)
	}
	if c.strikes(addressReused, m.Type) != nil {
		leftAddress := func(old *machine) bool { return old.State == events.InstanceGone && old.IP != "" }
		if at := slices.IndexFunc(c.machines, leftAddress); at >= 0 {
			m.IP, c.machines[at].IP = c.machines[at].IP, ""
		}
	}
	switch gate, full := c.strikes(gated, m.Type), c.strikes(unschedulable, m.Type); {
	case gate != nil:
		m.Gated = true
		c.queue(m, "SchedulingGated", "the pod has a scheduling gate", gate.By, delay)
	case full != nil:
		c.queue(m, "Unschedulable", "0/3 nodes are available", full.By, delay)
	default:
		c.run(m, delay)
	}
}

// queue keeps an instance from booting for a time or, without one, for good.
func (c *cloud) queue(m *machine, code, message string, wait span, boot time.Duration) {
	m.Problem = events.Problem{Class: events.ProblemCapacity, Code: code, Message: message}
	if wait > 0 {
		c.clock.after(time.Duration(wait), func() {
			m.Problem, m.Gated = events.Problem{}, false
			c.run(m, boot)
		})
	}
}

func (c *cloud) run(m *machine, delay time.Duration) {
	if c.strikesIn(takenBack, m.Type, m.subnet) != nil {
		c.clock.after(delay/4, func() {
			if m.State == events.InstancePending {
				c.end(m)
				// EC2 does not always report when such an instance ended.
				m.Problem, m.EndedMS = *soldOut("Server.", m.Type), 0
			}
		})
		return
	}
	c.clock.after(delay, func() {
		if m.State == events.InstancePending {
			m.State = events.InstanceRunning
			if !c.scenario.policy.Updaters {
				c.ray.start(m)
			}
		}
	})
}

func (c *cloud) end(m *machine) {
	if m.State != events.InstanceGone {
		c.noteExcess()
		c.bill(m)
		c.addToBill(m, -1)
		c.noteChange()
		m.State, m.died, m.EndedMS = events.InstanceGone, c.clock.now, c.trueTime().UnixMilli()
		c.ray.kill(m)
		for _, other := range c.restOfSlice(m) {
			other.Preempted, other.unlisted = m.Preempted, m.unlisted
			c.end(other)
		}
	}
}

// reach simulates a call's way to the cloud. A call that was in flight when its daemon died may still arrive.
func (c *cloud) reach(ctx context.Context, nodeType string) error {
	if err := c.clock.sleep(ctx, callTime); err != nil && c.dice.IntN(2) == 0 {
		return err
	}
	if c.strikes(throttled, nodeType) != nil {
		return &events.Problem{
			Class: events.ProblemThrottled, Code: "RequestLimitExceeded", Message: "Request limit exceeded.",
		}
	}
	return nil
}

func (c *cloud) List(ctx context.Context) ([]events.Instance, error) {
	c.clock.onlyRead()
	began := c.clock.now
	listing, err := c.list(ctx)
	if ctx.Err() == nil {
		c.watch.views.listing = reading{began: began, good: err == nil}
	}
	return listing, err
}

func (c *cloud) list(ctx context.Context) ([]events.Instance, error) {
	if err := cmp.Or(c.slowRead(ctx, quietListTime), c.reach(ctx, "")); err != nil {
		return nil, err
	}
	if c.strikes(listingFails, "") != nil {
		return nil, &events.Problem{
			Class: events.ProblemUnknown, Code: "Unavailable", Message: "The server is overloaded.",
			Fix: "see whether the provider reports an outage",
		}
	}
	if f := c.strikes(listingLags, ""); f != nil {
		return c.listAsOf(c.clock.now - time.Duration(f.By)), c.clock.sleep(ctx, callTime)
	}
	listing := c.answers.listing.get(c.clock, c.listNow)
	return listing, c.clock.sleep(ctx, callTime)
}

// listNow returns a listing, which holds until an instance that has ended moves in it or leaves it.
func (c *cloud) listNow() (listing []events.Instance, until time.Duration) {
	listing, until = c.listAsOf(c.clock.now), never
	for _, m := range c.machines {
		if m.gone() {
			until = min(until, m.died+keptAfterEnd)
		}
	}
	for _, m := range c.departed {
		until = min(until, m.died+listedAfterEnd)
	}
	return listing, until
}

func (c *cloud) listAsOf(asOf time.Duration) []events.Instance {
	c.forgetEnded()
	listing := append(make([]events.Instance, 0, 1+len(c.machines)+len(c.departed)), events.Instance{
		ID: headID, Type: headID, Role: events.RoleHead, State: events.InstanceRunning, IP: headIP,
	})
	for _, m := range slices.Concat(c.departed, c.machines) {
		instance := m.listed()
		if m.State == events.InstanceGone && m.died > asOf {
			instance.State, instance.Preempted, instance.EndedMS = events.InstanceRunning, false, 0
		}
		if m.noticed > asOf || instance.State == events.InstanceGone {
			instance.Notice, instance.DeadlineMS = "", 0
		}
		if m.born <= asOf && !m.unlisted {
			listing = append(listing, instance)
		}
	}
	return append(listing, c.listStopped()...)
}

func (c *cloud) forgetEnded() {
	c.machines = slices.DeleteFunc(c.machines, func(m *machine) bool {
		departs := m.gone() && c.clock.now-m.died > keptAfterEnd
		if departs {
			c.departed = append(c.departed, m)
		}
		return departs
	})
	c.departed = slices.DeleteFunc(c.departed, func(m *machine) bool { return c.clock.now-m.died > listedAfterEnd })
}

func (c *cloud) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	decided := c.beginLaunch(request)
	if err := c.reach(ctx, request.Type); err != nil {
		return nil, err
	}
	if _, repeated := c.byLaunch[request.ID]; !repeated {
		if problem := c.refusal(request); problem != nil {
			return nil, problem
		}
		c.grant(request, c.available(request), decided)
	}
	var granted []events.Instance
	for _, m := range c.byLaunch[request.ID] {
		granted = append(granted, m.listed())
	}
	if c.strikes(lostReply, request.Type) != nil {
		return nil, errors.New("connection reset by peer")
	}
	return granted, c.clock.sleep(ctx, callTime)
}

func (c *cloud) refusal(request dispatch.LaunchRequest) *events.Problem {
	kind, count := c.scenario.kinds[request.Type], c.available(request)
	switch {
	case c.strikesIn(refused, request.Type, request.Subnet) != nil:
		return &events.Problem{
			Class: events.ProblemConfig, Code: "InvalidParameterValue", Message: "The request is not valid here.",
		}
	case kind.largestCall > 0 && request.Count > kind.largestCall:
		return &events.Problem{
			Class: events.ProblemConfig, Code: "ResourceCountExceeded", Message: "One call cannot have so many.",
			TooMany: true,
		}
	case kind.isQuota && count < request.Count:
		return &events.Problem{
			Class: events.ProblemQuota, Code: "VcpuLimitExceeded", Message: "The quota is too low.", TooMany: true,
		}
	case c.strikesIn(noCapacity, request.Type, request.Subnet) != nil || count == 0:
		return soldOut("", request.Type)
	}
	return nil
}

func soldOut(prefix, nodeType string) *events.Problem {
	return &events.Problem{
		Class: events.ProblemCapacity, Code: prefix + "InsufficientInstanceCapacity",
		Message: "There is no capacity for " + nodeType + ".",
	}
}

// available returns how many instances of a request the stock allows, in whole replicas.
func (c *cloud) available(request dispatch.LaunchRequest) int {
	kind, count := c.scenario.kinds[request.Type], request.Count
	if stock := c.stock[request.Type]; stock != nil {
		inStock := max(0, *stock-c.billed(request.Type))
		count = min(count, inStock)
	}
	if count < request.Count && request.Whole && !kind.ignoresWhole {
		return 0
	}
	return count - count%c.hosts(request.Type)
}

func (c *cloud) grant(request dispatch.LaunchRequest, count int, decided *decision) {
	hosts := c.hosts(request.Type)
	if f := c.strikes(shortGrant, request.Type); f != nil {
		granted := max(1, f.Grant) * hosts
		count = min(count, granted)
	}
	for i := range count {
		m := c.createAt(i, request.Type, request.ID)
		m.ordered, m.subnet = decided.at, request.Subnet
		c.byLaunch[request.ID] = append(c.byLaunch[request.ID], m)
		c.launched[request.Type]++
		c.launchedIn[request.Subnet]++
		c.boot(m)
	}
	c.units += count / hosts
	c.checkLimits(request.Type, decided)
	c.checkCaps(request.Type, decided)
	c.noteExcess()
}

func (c *cloud) Terminate(ctx context.Context, ids []string) error {
	calls := make([]call, 0, len(ids))
	for _, id := range ids {
		if m := c.byID[id]; m != nil {
			calls = append(calls, c.beginTerminate(m))
		} else {
			c.fail("%s was terminated, and is no worker", id)
		}
	}
	if err := c.reachToTerminate(ctx); err != nil {
		return err
	}
	for _, each := range calls {
		c.checkWorkMayEnd(each)
		for _, other := range c.restOfSlice(each.machine) {
			along := each
			along.machine = other
			c.checkWorkMayEnd(along)
		}
		c.end(each.machine)
	}
	return c.clock.sleep(ctx, callTime)
}

func (c *cloud) reachToTerminate(ctx context.Context) error {
	if err := c.reach(ctx, ""); err != nil {
		return err
	}
	if c.strikes(terminateFails, "") != nil {
		return &events.Problem{
			Class: events.ProblemUnknown, Code: "InternalError", Message: "An internal error has occurred.",
		}
	}
	return nil
}
