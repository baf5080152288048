// Package dispatch runs the loop that turns observations into commits and commits into actions.
// The daemon and the simulator both run it, and differ only in the ports that they plug in.
//
// The comments on the ports are their contracts. Ports never gain methods; optional abilities are
// separate interfaces. Every method may be called from several goroutines, and returns soon after
// its context ends.
package dispatch

import (
	"context"
	"errors"
	"io"

	"github.com/tidelog/tidelog/events"
)

// ErrFenced means that another writer has taken the log over. The loop ends, and its updaters with it.
var ErrFenced = errors.New("another daemon has taken over the log")

// Log stores records.
type Log interface {
	// Append stores a record as seq, provided that the log ends at seq-1, and returns once it is on disk.
	// It succeeds too if the same bytes are already stored as seq, and wraps ErrFenced if others are.
	// After any other error the record may or may not be stored, and the loop repeats the call.
	Append(ctx context.Context, seq events.Seq, record events.Record) error
}

// Leased is a Log that other daemons stand by for.
type Leased interface {
	// CheckLease returns an error unless this daemon is certain to be the only leader now. It is
	// asked just before each action and must not block. It wraps ErrFenced once the lease is lost for good.
	CheckLease() error
}

// Provider makes and ends the machines of one cluster. It never touches another cluster's.
//
// An error that is, or wraps, an *events.Problem gets the response of its class. Any other error
// is events.ProblemUnknown. Errors are logged, so they must hold nothing from the recipe.
type Provider interface {
	// List returns all of the cluster's instances, or an error; never a part of them. It may lag behind
	// Launch and Terminate. Instances that have ended may be left out, but listing them as gone tells
	// tidelog sooner, and why.
	List(ctx context.Context) ([]events.Instance, error)
	// Launch makes up to Count instances, and marks each with the request's ID, which List reports.
	// Granting fewer is no error; granting none is. A repeat of a request, also by a later process,
	// returns the instances of the first call and makes no more than Count in all.
	Launch(ctx context.Context, request LaunchRequest) ([]events.Instance, error)
	// Terminate ends or stops instances. An id that is unknown or already gone is a success.
	// After an error the call is repeated for all of them, each on its own.
	Terminate(ctx context.Context, instanceIDs []string) error
}

// Sweeper is a Provider that keeps workers stopped, and lists each with its prospect.
type Sweeper interface {
	// Sweep terminates those of the instances that are still this cluster's stopped workers and cannot be reused.
	// It returns those that it has terminated, along with an error if any other may be left.
	Sweep(ctx context.Context, instanceIDs []string) (terminated []string, err error)
}

// Pricer is a Provider that can look up what its node types cost.
type Pricer interface {
	// Prices returns those of the types that have no price written. It is called after each edit and every hour.
	// With an error it returns those that it could look up, and the problem's Fix says what to grant.
	Prices(ctx context.Context) ([]events.Price, error)
}

// LaunchRequest is one call to a provider.
type LaunchRequest struct {
	// ID is the idempotency token.
	ID    events.UUID
	Type  string
	Count int
	// Subnet is one of the type's subnets, or "" if it lists none.
	Subnet string
	// Repeat says that an earlier call with this ID may have taken effect.
	Repeat bool
	// Whole says that fewer than Count are of no use. A provider that can should then grant all or none.
	Whole bool
	// Hosts, if there are any, are the only instances of the type's pool that may be granted.
	Hosts []string
	// RayVersion is the head's. The tags that Ray's own autoscaler would accept depend on it.
	RayVersion events.RayVersion
}

// Updater installs and starts Ray on a node.
type Updater interface {
	// Update returns once Ray has been started, without waiting for the node to join. It can be cut
	// off at any point and run again. Its error is logged, so it holds no command's text or output.
	Update(ctx context.Context, request UpdateRequest) error
}

// UpdateRequest is one run of an updater.
type UpdateRequest struct {
	// Node differs for each tenure of an instance, so it tells a reused machine or address from the earlier one.
	Node     events.NodeID
	Instance events.Instance
	Mode     events.UpdateMode
	// NoRestart leaves out the start commands of an update in place.
	NoRestart bool
	// NewHead marks a recovery after the head was replaced. `ray up` may have brought new files and commands, so the
	// node gets what it lacks of those before Ray starts.
	NewHead bool
	// RayVersion is the head's, as in a [LaunchRequest].
	RayVersion events.RayVersion
	// HeadIP is the address that the head has given Ray, for a provider that does not list it.
	HeadIP string
	// InUse, if set, reports whether Ray has work on the node now. It is asked just before any step that
	// would end Ray's processes there, and that step and the start commands are then left out.
	InUse func() bool
	// Step is called as each step begins, with its place in the config, such as "worker_setup_commands[2]".
	Step func(name string)
	// Output takes what the commands print. It is kept beside the log, not in it.
	Output io.Writer
}
