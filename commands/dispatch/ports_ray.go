package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

// Ray is the cluster's head. It may start late, stop and come back as a new cluster.
type Ray interface {
	// View reads nodes and demand from one reply. The loop paces the calls by how long they take.
	View(ctx context.Context) (RayView, error)
	// Holders says what holds each of the living nodes, by Ray id; nodes that nothing holds are left out.
	// It lists a node's drivers first, and of an idle node also what it owns elsewhere.
	// The loop paces these calls too, and no decision waits for one.
	Holders(ctx context.Context) (map[string][]events.Holder, error)
	// Drain asks Ray to give a node up. Unless it is an eviction, a node that hosts a driver or owns
	// something elsewhere is refused without asking. The head is always refused. An error leaves the outcome open.
	Drain(ctx context.Context, request DrainRequest) (DrainAnswer, error)
	// Report replaces what `ray status` shows of the autoscaler, and tells drivers the news.
	Report(ctx context.Context, report Report) error
}

// Claimant is a Ray whose View also claims the cluster for this daemon, so that no second one acts on it.
type Claimant interface {
	// WatchOnly gives the claim up and stops all writes to Ray, or lets them go on. It must not block.
	WatchOnly(only bool)
}

// Nudger is a Ray whose raylets can be made to pass on work for which none of their devices has room. See
// [events.Nudge].
type Nudger interface {
	// Nudge reserves pieces of a node's resource, waits for its raylet to hand on the work that no longer fits, and
	// gives them back. held says that an error may have left some reserved.
	Nudge(ctx context.Context, rayID string, nudge events.Nudge) (held bool, err error)
}

// ErrCannotResize is wrapped by the errors of a Closer whose Ray has no way to resize a node.
var ErrCannotResize = errors.New("this version of Ray cannot resize a node")

// Closer is a Ray whose nodes can be closed to new work. A node stays closed when its caller has gone, and
// every view shows that in its Door, also to a caller that did not close it.
type Closer interface {
	// CloseNode lowers a node's CPUs to those in use. It harms nothing that runs. Work that needs no CPU, or runs in a
	// bundle, still starts there. A task with a hard node affinity fails if it needs more CPUs than are left. The head
	// is always refused.
	CloseNode(ctx context.Context, rayID string) error
	// Reopen gives a node the CPUs that it started with. It also works beside another autoscaler.
	Reopen(ctx context.Context, rayID string) error
	// Admit starts the tasks that are aimed at closed nodes by node affinity, and no other work. A raylet that has
	// enough CPUs in use queues them, and reports no demand. The nodes stay as closed or as open as they were.
	Admit(ctx context.Context, rayIDs []string) error
}

// Forewarner is a Ray that can be told that a node is about to end.
type Forewarner interface {
	// Forewarn drains a node whatever runs on it. Its work goes on, and its raylet exits once it is idle.
	// The deadline is zero if it is not known. The head is always refused.
	Forewarn(ctx context.Context, rayID string, deadline time.Time) error
}

// Expirer is a Ray in which what nobody uses can be ended. Each call reads Ray's tables again, and ends nothing that it
// is unsure of.
type Expirer interface {
	// EndLeftovers ends the actors and placement groups of a job that has ended, running or waiting, Serve's aside.
	// It spares those that have been used within unused, and describes them in inUse.
	EndLeftovers(ctx context.Context, job string, unused time.Duration) (ended []events.Holder, inUse string, err error)
	// DropRequest clears request_resources, unless a driver has run within unused, which inUse then describes.
	DropRequest(ctx context.Context, unused time.Duration) (inUse string, err error)
}

// Bookkeeper is a Ray that also knows its jobs, and whose work waits.
type Bookkeeper interface {
	// Work is called in place of Holders, and its answer includes the holders.
	Work(ctx context.Context) (RayWork, error)
}

// RayWork is what runs and waits in a cluster, and whose it is. The loop never changes it.
type RayWork = observe.Work

// RayView is the cluster at one moment. The loop never changes it, so successive views may share memory.
type RayView = observe.View

// RayNode is a living node.
type RayNode = observe.Node

// DrainRequest names a node to give up.
type DrainRequest struct {
	RayID string
	// Evict drains the node even if it is in use. It is terminated next, so its deadline is now. A task keeps its retry
	// if its raylet gets SIGTERM after the deadline.
	Evict bool
	// Reclaim drains it in spite of placement groups, if [RayNode] says that it is only reserved. It then takes no
	// new work, and stays in the view until it is terminated.
	Reclaim bool
	Message string
}

// DrainAnswer is Ray's reply to a drain.
type DrainAnswer struct {
	Accepted bool
	Message  string
	// Owned is what the node owns elsewhere, if that is why it was refused.
	Owned []events.Holder
	// Unchecked says that it was refused because its drivers or what it owns could not be looked up.
	Unchecked bool
}

// Report is the autoscaler's status, as Ray's own tools show it.
type Report struct {
	Policy events.Policy
	// Learnt is, by type, what its latest node had.
	Learnt map[string]events.Resources
	// Pending has one entry for each node that is starting.
	Pending  []PendingNode
	Failures []Failure
	// Infeasible is demand that no node type can ever hold.
	Infeasible []events.Demand
	// Error is what keeps tidelog from working, or "".
	Error string
	// News holds lines for drivers that no earlier report held.
	News []News
}

// PendingNode is a node that has not joined. Its InstanceID is empty until the provider grants it.
type PendingNode struct {
	Type, InstanceID, IP string
	// Phase is its state, with the updater's step or the provider's complaint.
	Phase     string
	Requested time.Time
}

// Failure is the latest failure to start nodes of a type.
type Failure struct {
	Type   string
	Reason string
	At     time.Time
}

// News is a line that drivers print.
type News struct {
	Text    string
	Warning bool
}
