package events

import "time"

// DaemonStarted opens a writer's epoch. Commands of earlier epochs will get no outcome.
type DaemonStarted struct {
	Version string `cbor:"1,keyasint,omitempty" json:"version,omitempty"`
	Host    string `cbor:"2,keyasint,omitempty" json:"host,omitempty"`
	// Crash is how the previous daemon ended, if a supervisor has restarted it.
	Crash string `cbor:"3,keyasint,omitempty" json:"crash,omitempty"`
}

// DaemonStopped closes an epoch in good order. The nodes stay, and closed ones are reopened.
type DaemonStopped struct{}

// Gap is time that passed outside log time, because no daemon ran or the machine was suspended.
type Gap struct {
	Length time.Duration `cbor:"1,keyasint" json:"length_ns"`
	// Cause is "restart" or "suspend".
	Cause string `cbor:"2,keyasint" json:"cause"`
}

// ConfigChanged puts a policy in force.
type ConfigChanged struct {
	Policy Policy `cbor:"1,keyasint" json:"policy"`
}

// ConfigRejected reports an edit that could not be used. The last good policy stays in force.
type ConfigRejected struct {
	Error string `cbor:"1,keyasint" json:"error"`
}

// View names one of the two sources of truth about the cluster.
type View string

// The views.
const (
	ViewRay      View = "ray"
	ViewProvider View = "provider"
)

// ViewSeen says that a view was read in full, and showed no change that is not in the log.
// For Ray it therefore says that every node not logged as lost was heard from.
type ViewSeen struct {
	View View `cbor:"1,keyasint" json:"view"`
	// Age is how long before this commit it was read.
	Age time.Duration `cbor:"2,keyasint,omitempty" json:"age_ns,omitempty"`
	// Nodes is how many living nodes it showed.
	Nodes int `cbor:"3,keyasint,omitempty" json:"nodes"`
}

// ViewFailed says that a view cannot be read. It is in doubt until the next ViewSeen.
type ViewFailed struct {
	View    View    `cbor:"1,keyasint" json:"view"`
	Problem Problem `cbor:"2,keyasint" json:"problem"`
}

// NotRun says that a command's call was not made, because its decision had grown old, an append had failed or the lease
// was in doubt. The command is taken back, and decided again on a new view of Ray.
type NotRun struct {
	// Command is the name of its kind. Launch, Node or Job says what it concerned.
	Command string `cbor:"1,keyasint" json:"command"`
	Launch  UUID   `cbor:"2,keyasint,omitzero" json:"launch,omitzero"`
	Node    NodeID `cbor:"3,keyasint,omitempty" json:"node,omitempty"`
	Why     string `cbor:"4,keyasint,omitempty" json:"why"`
	Job     string `cbor:"5,keyasint,omitempty" json:"job,omitempty"`
}

// CheckpointPart is one piece of the folded state. The parts of a checkpoint are consecutive commits.
type CheckpointPart struct {
	Index int    `cbor:"1,keyasint" json:"index"`
	Count int    `cbor:"2,keyasint" json:"count"`
	Data  []byte `cbor:"3,keyasint" json:"-"`
}

// Repaired says that the log was rebuilt after damage. Records From to To are lost; both are 0 if none is.
type Repaired struct {
	From Seq    `cbor:"1,keyasint,omitempty" json:"lost_from,omitempty"`
	To   Seq    `cbor:"2,keyasint,omitempty" json:"lost_to,omitempty"`
	By   Author `cbor:"3,keyasint" json:"by"`
}
