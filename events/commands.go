package events

// Share is the part of a demand that a node was planned to hold.
type Share struct {
	Demand DemandKey `cbor:"1,keyasint" json:"demand"`
	// Bundle is the position of a placement group's first bundle of this shape.
	Bundle int `cbor:"2,keyasint,omitempty" json:"bundle,omitempty"`
	Count  int `cbor:"3,keyasint" json:"count"`
}

// Purpose is the work for which some consecutive nodes of a launch were asked. With no shares, they are for min_workers
// or are successors.
type Purpose struct {
	Nodes  int     `cbor:"1,keyasint" json:"nodes"`
	Shares []Share `cbor:"2,keyasint,omitempty" json:"shares,omitempty"`
}

// Launch asks the provider for Count nodes in one call. They get the ids from First on. ID is the call's idempotency
// token, and a tag on its instances. Count is in hosts, also for slices.
type Launch struct {
	ID       UUID      `cbor:"1,keyasint" json:"id"`
	Type     string    `cbor:"2,keyasint" json:"type"`
	First    NodeID    `cbor:"3,keyasint" json:"first_node"`
	Count    int       `cbor:"4,keyasint" json:"count"`
	Subnet   string    `cbor:"5,keyasint,omitempty" json:"subnet,omitempty"`
	Purposes []Purpose `cbor:"6,keyasint,omitempty" json:"purposes,omitempty"`
	// Whole says that fewer than Count are of no use.
	Whole bool `cbor:"7,keyasint,omitempty" json:"whole,omitempty"`
	// Hosts, if there are any, are the only ones of the type's pool that will do.
	Hosts []string `cbor:"8,keyasint,omitempty" json:"hosts,omitempty"`
	// Replaces are nodes that may go once these have joined: more expensive ones, aged ones, or those of a fallback
	// type.
	Replaces []NodeID `cbor:"9,keyasint,omitempty" json:"replaces,omitempty"`
}

// RepeatLaunch makes the call of a launch with no known outcome again, with the same idempotency token.
type RepeatLaunch struct {
	Launch UUID `cbor:"1,keyasint" json:"launch"`
}

// AbandonLaunch stops waiting for a launch with no known outcome. An instance that turns up later is adopted.
type AbandonLaunch struct {
	Launch UUID `cbor:"1,keyasint" json:"launch"`
}

// UpdateMode says how much of a node's set-up an updater runs.
type UpdateMode string

// The modes of an update.
const (
	UpdateSetup   UpdateMode = "setup"   // everything, on a new node
	UpdateInPlace UpdateMode = "update"  // everything, on a running node whose mounts or commands changed
	UpdateSync    UpdateMode = "sync"    // files only
	UpdateRecover UpdateMode = "recover" // the start commands, and for a new head also what the node lacks
)

// Update runs an updater on a node.
type Update struct {
	ID   UUID       `cbor:"1,keyasint" json:"id"`
	Node NodeID     `cbor:"2,keyasint" json:"node"`
	Mode UpdateMode `cbor:"3,keyasint" json:"mode"`
}

// Drain asks Ray to give a node up. Ray refuses if the node is in use, unless Evict is set.
type Drain struct {
	Node   NodeID        `cbor:"1,keyasint" json:"node"`
	Reason RemovalReason `cbor:"2,keyasint" json:"reason"`
	Evict  bool          `cbor:"3,keyasint,omitempty" json:"evict,omitempty"`
	// ForUpdate means that the node stays, and an update starts Ray on it again. There is then no Reason.
	ForUpdate bool `cbor:"4,keyasint,omitempty" json:"for_update,omitempty"`
	// Reclaim drains the node even if it holds placement group bundles, provided that nothing runs in them. Ray places
	// them elsewhere.
	Reclaim bool `cbor:"5,keyasint,omitempty" json:"reclaim,omitempty"`
}

// Terminate ends a node's instance. For a node that has none yet, it cancels the request:
// an instance that is granted all the same is terminated in turn.
type Terminate struct {
	Node   NodeID        `cbor:"1,keyasint" json:"node"`
	Reason RemovalReason `cbor:"2,keyasint" json:"reason"`
}

// Nudge briefly reserves the free fractions of a node's accelerators. A raylet keeps a task in its queue for ever if
// those fractions add up to enough but no single device has room. Once their sum is too small, it passes the task to
// another node.
type Nudge struct {
	Node   NodeID    `cbor:"1,keyasint" json:"node"`
	Demand DemandKey `cbor:"2,keyasint" json:"demand"`
	// Up to Pieces times Piece of the Resource are reserved.
	Resource string `cbor:"3,keyasint" json:"resource"`
	Piece    Amount `cbor:"4,keyasint" json:"piece"`
	Pieces   int    `cbor:"5,keyasint" json:"pieces"`
	// Undo reserves nothing, and releases what an earlier try of the same nudge may have left reserved.
	Undo bool `cbor:"6,keyasint,omitempty" json:"undo,omitempty"`
}

// ReportInfeasible replaces the list of demands that Ray is told can never be met. Ray may fail their tasks.
type ReportInfeasible struct {
	Demands []DemandKey `cbor:"1,keyasint,omitempty" json:"demands"`
}
