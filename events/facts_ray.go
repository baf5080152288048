package events

import (
	"slices"
	"time"
)

// RayClusterChanged reports a Ray head that is new to the log. It knows none of the earlier nodes.
type RayClusterChanged struct {
	ClusterID string `cbor:"1,keyasint" json:"cluster_id"`
	Session   string `cbor:"2,keyasint,omitempty" json:"session,omitempty"`
}

// RayIdentified says whether the current Ray head is this cluster's own.
type RayIdentified struct {
	// Doubt is why it may not be, or "" if it is.
	Doubt string `cbor:"1,keyasint,omitempty" json:"doubt,omitempty"`
	// Address is the head's IP and port.
	Address string `cbor:"2,keyasint,omitempty" json:"address"`
}

// RayVersionSeen names the current head's version of Ray.
type RayVersionSeen struct {
	Version RayVersion `cbor:"1,keyasint,omitempty" json:"version"`
}

// RayCallsFailing replaces the list of calls to the current head's Ray that keep failing while it can be viewed.
type RayCallsFailing struct {
	Calls []FailingCall `cbor:"1,keyasint,omitempty" json:"calls"`
}

// FailingCall is one of Ray's methods, with the first error of its run of failures.
type FailingCall struct {
	Call  string `cbor:"1,keyasint,omitempty" json:"call"`
	Error string `cbor:"2,keyasint,omitempty" json:"error"`
	// Unknown says that this Ray has no such call, or none that tidelog understands.
	Unknown bool `cbor:"3,keyasint,omitempty" json:"unknown,omitempty"`
}

// RivalChanged names another autoscaler that is live in the cluster, or says with "" that there is none.
type RivalChanged struct {
	Rival string `cbor:"1,keyasint,omitempty" json:"rival"`
}

// Life is one run of Ray on a node.
type Life struct {
	// RayID is Ray's node id in hex.
	RayID string `cbor:"1,keyasint" json:"ray_id"`
	// InstanceID and Type are what the node says of itself; either may be empty.
	InstanceID string `cbor:"2,keyasint,omitempty" json:"instance_id,omitempty"`
	Type       string `cbor:"3,keyasint,omitempty" json:"type,omitempty"`
	IP         string `cbor:"4,keyasint,omitempty" json:"ip,omitempty"`
	Head       bool   `cbor:"5,keyasint,omitempty" json:"head,omitempty"`
	// Total leaves out the resources that name the node or a placement group, and Labels the node's id.
	Total  Resources `cbor:"6,keyasint,omitempty" json:"total"`
	Labels Labels    `cbor:"7,keyasint,omitempty" json:"labels,omitempty"`
	// StartedMS is Unix time in milliseconds, or 0 if unknown.
	StartedMS int64 `cbor:"8,keyasint,omitempty" json:"started_ms,omitempty"`
}

// RayJoined says that Ray sees a node alive, or that its totals or labels changed.
// An id that the log does not know yet makes a node with no instance.
type RayJoined struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	Life Life   `cbor:"2,keyasint" json:"life"`
}

// Activity is what Ray reports that a living node is doing.
type Activity uint8

// The activities.
const (
	Busy     Activity = iota // it runs a task or an actor, or holds an object or a placement group
	Idle                     // it holds none of these
	Draining                 // it takes no new work
)

// String gives "busy", "idle" or "draining".
func (a Activity) String() string {
	switch a {
	case Idle:
		return "idle"
	case Draining:
		return "draining"
	default:
		return "busy"
	}
}

// MarshalJSON writes the activity's name.
func (a Activity) MarshalJSON() ([]byte, error) { return []byte(`"` + a.String() + `"`), nil }

// Heartbeat is a change in what Ray reports of a node. A view that shows the same is logged only as a ViewSeen.
type Heartbeat struct {
	Node     NodeID    `cbor:"1,keyasint" json:"node"`
	Activity Activity  `cbor:"2,keyasint,omitempty" json:"activity"`
	InUse    Resources `cbor:"3,keyasint,omitempty" json:"in_use"`
	// IdleFor is Ray's idle clock.
	IdleFor time.Duration `cbor:"4,keyasint,omitempty" json:"idle_for_ns,omitempty"`
	// Reserved says that only bundles keep it busy, and nothing runs in them. It is logged for the hosts of replicas.
	Reserved bool `cbor:"5,keyasint,omitempty" json:"reserved,omitempty"`
	Door     Door `cbor:"6,keyasint,omitempty" json:"door,omitempty"`
}

// Death is the cause that Ray gives for the end of a life.
type Death string

// The causes of death. It is empty when Ray no longer lists the node or gives no cause.
const (
	DeathExpected   Death = "expected"
	DeathUnexpected Death = "unexpected"
	DeathPreempted  Death = "preempted"
	DeathIdleDrain  Death = "idle_drain"
)

// RayLost says that Ray no longer sees a node alive.
type RayLost struct {
	Node  NodeID `cbor:"1,keyasint" json:"node"`
	Death Death  `cbor:"2,keyasint,omitempty" json:"death,omitempty"`
}

// DemandChanged gives the demands that are new or changed, and those that no longer wait.
type DemandChanged struct {
	Set  []Demand    `cbor:"1,keyasint,omitempty" json:"set,omitempty"`
	Gone []DemandKey `cbor:"2,keyasint,omitempty" json:"gone,omitempty"`
}

// DemandOmitted is a change in how many of Ray's demands are too large, or too many, to be logged.
// Nothing is launched for them.
type DemandOmitted struct {
	Count int `cbor:"1,keyasint,omitempty" json:"count"`
}

// HolderKind says what sort of thing keeps a node in use.
type HolderKind string

// The kinds of holder.
const (
	HolderActor          HolderKind = "actor"
	HolderTask           HolderKind = "task"
	HolderPlacementGroup HolderKind = "placement_group"
	HolderDriver         HolderKind = "driver"
	HolderObjects        HolderKind = "objects"
)

// Holder is something on a node that keeps it in use. Alike things of one job are one holder.
type Holder struct {
	Kind HolderKind `cbor:"1,keyasint" json:"kind"`
	// Name is an actor's or group's name (else the group's id), a task's function or a driver's pid.
	// It is never a command line, which may hold secrets.
	Name string `cbor:"2,keyasint,omitempty" json:"name"`
	// Class is an actor's class.
	Class    string `cbor:"3,keyasint,omitempty" json:"class,omitempty"`
	Job      string `cbor:"4,keyasint,omitempty" json:"job"`
	JobEnded bool   `cbor:"5,keyasint,omitempty" json:"job_ended,omitempty"`
	// JobEndedMS is Unix time in milliseconds, or 0 if unknown.
	JobEndedMS int64 `cbor:"6,keyasint,omitempty" json:"job_ended_ms,omitempty"`
	Detached   bool  `cbor:"7,keyasint,omitempty" json:"detached,omitempty"`
	// Count is the number of actors, tasks, bundles or objects, and Bytes the size of the objects.
	Count int   `cbor:"8,keyasint,omitempty" json:"count,omitempty"`
	Bytes int64 `cbor:"9,keyasint,omitempty" json:"bytes,omitempty"`
	// Owned says that the actors or objects are in use elsewhere, and would end with their owner on this node.
	Owned bool `cbor:"10,keyasint,omitempty" json:"owned,omitempty"`
	// Namespace is that of a named actor or group. ID is Ray's id of a group, or of a detached actor without a name.
	Namespace string `cbor:"11,keyasint,omitempty" json:"namespace,omitempty"`
	ID        string `cbor:"12,keyasint,omitempty" json:"id,omitempty"`
	// App is the Serve application that it belongs to, or [ServeItself].
	// Serve outlives the job that started it, so what has an App is never JobEnded.
	App string `cbor:"13,keyasint,omitempty" json:"app,omitempty"`
	// Resources are what each actor or task reserves, or all of a group's bundles on the node.
	// What runs inside a group has none of its own.
	Resources Resources `cbor:"14,keyasint,omitempty" json:"resources,omitempty"`
}

// Alike reports whether two holders differ in nothing but their counts.
func (h Holder) Alike(other Holder) bool {
	return h.Kind == other.Kind && h.Name == other.Name && h.Class == other.Class && h.Job == other.Job &&
		h.JobEnded == other.JobEnded && h.JobEndedMS == other.JobEndedMS && h.Detached == other.Detached &&
		h.Bytes == other.Bytes && h.Owned == other.Owned && h.Namespace == other.Namespace && h.ID == other.ID &&
		h.App == other.App && slices.Equal(h.Resources, other.Resources)
}

// ServeItself is the application of Serve's controller and proxies.
const ServeItself = "(serve)"

// HoldersChanged replaces the list of what holds a node.
type HoldersChanged struct {
	Node    NodeID   `cbor:"1,keyasint" json:"node"`
	Holders []Holder `cbor:"2,keyasint,omitempty" json:"holders"`
}

// Nudged is the outcome of a Nudge.
type Nudged struct {
	Node  NodeID `cbor:"1,keyasint" json:"node"`
	Error string `cbor:"2,keyasint,omitempty" json:"error,omitempty"`
	// Held says that some of what was reserved may not have been given back.
	Held bool `cbor:"3,keyasint,omitempty" json:"held,omitempty"`
}

// DrainAnswered is the outcome of a Drain.
type DrainAnswered struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	// RayID is the life that was asked. The answer says nothing about a later one.
	RayID    string `cbor:"2,keyasint" json:"ray_id"`
	Accepted bool   `cbor:"3,keyasint,omitempty" json:"accepted"`
	// Unanswered means that the call failed, so Ray may or may not have drained the node.
	Unanswered bool   `cbor:"4,keyasint,omitempty" json:"unanswered,omitempty"`
	Message    string `cbor:"5,keyasint,omitempty" json:"message,omitempty"`
	// Unchecked means that Ray was not asked, as the node's drivers or what it owns could not be looked up.
	Unchecked bool `cbor:"6,keyasint,omitempty" json:"unchecked,omitempty"`
}
