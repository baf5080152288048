package events

// ProblemClass sorts a provider's errors by the response that they call for.
type ProblemClass string

// The classes of problem. After the last four a launch moves on to the next subnet, and backs off after the last.
const (
	// ProblemUnknown leaves the outcome open: the call may have taken effect. A launch is repeated as it was.
	ProblemUnknown ProblemClass = "unknown"
	// ProblemThrottled means that the call had no effect and should be repeated later.
	ProblemThrottled ProblemClass = "throttled"
	// ProblemCapacity means that the subnet or zone has no such machine now. Another type is tried.
	ProblemCapacity ProblemClass = "capacity"
	// ProblemQuota means that the account may have no more. The type backs off.
	ProblemQuota ProblemClass = "quota"
	// ProblemDenied means that credentials or permissions were refused. The type backs off, and a person is needed.
	ProblemDenied ProblemClass = "denied"
	// ProblemConfig means that the request itself is wrong. The type backs off, and a person is needed.
	ProblemConfig ProblemClass = "config"
)

// Problem is an outside system's own account of a failure. Adapters return *Problem as an error.
type Problem struct {
	Class ProblemClass `cbor:"1,keyasint,omitempty" json:"class"`
	// Code and Message are the system's own words.
	Code    string `cbor:"2,keyasint,omitempty" json:"code,omitempty"`
	Message string `cbor:"3,keyasint,omitempty" json:"message,omitempty"`
	// Fix tells an operator what to change.
	Fix string `cbor:"4,keyasint,omitempty" json:"fix,omitempty"`
	// TooMany says that a launch was refused whole, where a smaller one may be granted. Half are then asked for.
	TooMany bool `cbor:"5,keyasint,omitempty" json:"too_many,omitempty"`
}

// Error gives the code and the message.
func (p Problem) Error() string {
	if p.Code == "" || p.Message == "" {
		return p.Code + p.Message
	}
	return p.Code + ": " + p.Message
}

// Role is an instance's part in the cluster.
type Role string

// The roles. Only workers are ever updated or removed.
const (
	RoleWorker    Role = "worker"
	RoleHead      Role = "head"
	RoleUnmanaged Role = "unmanaged"
)

// InstanceState is the state of a machine as its provider reports it.
type InstanceState string

// The states of an instance.
const (
	InstancePending InstanceState = "pending" // it exists but cannot be set up yet
	InstanceRunning InstanceState = "running"
	InstanceFailed  InstanceState = "failed" // it will never work again, and waits to be terminated
	InstanceGone    InstanceState = "gone"   // it is terminated or stopped, or on its way there
)

// Instance is a machine, pod or process as its provider reports it.
type Instance struct {
	ID    string        `cbor:"1,keyasint" json:"id"`
	Type  string        `cbor:"2,keyasint,omitempty" json:"type"`
	Role  Role          `cbor:"3,keyasint,omitempty" json:"role"`
	State InstanceState `cbor:"4,keyasint,omitempty" json:"state"`
	IP    string        `cbor:"5,keyasint,omitempty" json:"ip,omitempty"`
	// Launch is the id of the command that made or last restarted it; zero if someone else did.
	Launch UUID `cbor:"6,keyasint,omitzero" json:"launch,omitzero"`
	// SetUp means that its tags say an updater finished on it. It matters only on adoption.
	SetUp bool `cbor:"7,keyasint,omitempty" json:"set_up,omitempty"`
	// Replica is shared by the hosts of one multi-host replica.
	Replica string `cbor:"8,keyasint,omitempty" json:"replica,omitempty"`
	// Preempted means that a failed or gone instance was taken back by the provider.
	Preempted bool `cbor:"9,keyasint,omitempty" json:"preempted,omitempty"`
	// Problem is why it does not start, or why it ended. It must not vary from one listing to the next without cause.
	Problem Problem `cbor:"10,keyasint,omitzero" json:"problem,omitzero"`
	// StartedMS is when this tenure began, as Unix time in milliseconds, or 0 if unknown.
	StartedMS int64 `cbor:"11,keyasint,omitempty" json:"started_ms,omitempty"`
	// Delisted means that the config no longer lists this host. It may still be running work.
	Delisted bool `cbor:"12,keyasint,omitempty" json:"delisted,omitempty"`
	// EndedMS is when a failed or gone instance ended by the provider's account, in the same form as StartedMS.
	EndedMS int64 `cbor:"13,keyasint,omitempty" json:"ended_ms,omitempty"`
	// Gated means that a queue has yet to admit it. Its start deadline does not run meanwhile.
	Gated bool `cbor:"20,keyasint,omitempty" json:"gated,omitempty"`
	// Stopped is set for a worker that is gone, but only stopped. It is what [Policy.ProspectOf] gives for its
	// Condition.
	Stopped   Prospect  `cbor:"14,keyasint,omitempty" json:"stopped,omitempty"`
	Condition Condition `cbor:"30,keyasint,omitzero" json:"condition,omitzero"`
	// Notice says that the provider is about to end an instance that still runs. DeadlineMS is when, in the same
	// form as StartedMS. Only the first deadline counts.
	Notice     Notice `cbor:"40,keyasint,omitempty" json:"notice,omitempty"`
	DeadlineMS int64  `cbor:"41,keyasint,omitempty" json:"deadline_ms,omitempty"`
	// Loose says that its provider may give several instances one address, report no address, or lose track of the
	// machine.
	Loose bool `cbor:"50,keyasint,omitempty" json:"loose,omitempty"`
}

// InstanceSeen gives a node its instance, or reports a change in it.
// For a node that no launch of this log asked for, it is an adoption.
type InstanceSeen struct {
	Node     NodeID   `cbor:"1,keyasint" json:"node"`
	Instance Instance `cbor:"2,keyasint" json:"instance"`
}

// InstanceMissing says that a good listing lacked a node's instance. By itself that proves nothing.
type InstanceMissing struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
}

// NodeMerged says that a node turned out to be another one, seen before the two could be matched.
type NodeMerged struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	Into NodeID `cbor:"2,keyasint" json:"into"`
}

// LaunchSucceeded settles a launch. The nodes that have no instance by now were not granted.
type LaunchSucceeded struct {
	Launch  UUID `cbor:"1,keyasint" json:"launch"`
	Granted int  `cbor:"2,keyasint" json:"granted"`
}

// LaunchFailed is the error of a launch call. Its class says whether the launch is settled.
type LaunchFailed struct {
	Launch  UUID    `cbor:"1,keyasint" json:"launch"`
	Problem Problem `cbor:"2,keyasint" json:"problem"`
}

// Terminated says that the provider has accepted the end of a node's instance.
type Terminated struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
}

// TerminateFailed is the error of a terminate call.
type TerminateFailed struct {
	Node    NodeID  `cbor:"1,keyasint" json:"node"`
	Problem Problem `cbor:"2,keyasint" json:"problem"`
}

// UpdaterStep says that an updater began a step. Step names a place in the config, never a command's text.
type UpdaterStep struct {
	Node   NodeID `cbor:"1,keyasint" json:"node"`
	Update UUID   `cbor:"2,keyasint" json:"update"`
	Step   string `cbor:"3,keyasint" json:"step"`
}

// UpdaterExited is the outcome of an Update. Error is empty on success.
type UpdaterExited struct {
	Node   NodeID `cbor:"1,keyasint" json:"node"`
	Update UUID   `cbor:"2,keyasint" json:"update"`
	Error  string `cbor:"3,keyasint,omitempty" json:"error,omitempty"`
	// Interrupted means that tidelog itself cut the updater off, which says nothing about the node.
	Interrupted bool `cbor:"4,keyasint,omitempty" json:"interrupted,omitempty"`
}
