package events

// Door says whether tidelog has closed a node to new work, by lowering its CPUs in Ray to those in use.
type Door uint8

// The states of a door.
const (
	DoorOpen   Door = iota
	DoorAjar        // it was closed, and CPUs that have come free since can take work again
	DoorClosed      // it has no CPU to give
)

// String gives "open", "ajar" or "closed".
func (d Door) String() string {
	switch d {
	case DoorAjar:
		return "ajar"
	case DoorClosed:
		return "closed"
	default:
		return "open"
	}
}

// MarshalJSON writes the state's name.
func (d Door) MarshalJSON() ([]byte, error) { return []byte(`"` + d.String() + `"`), nil }

// Close lowers a node's CPUs in Ray to those in use. It is repeated as they come free.
type Close struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	// Reason is why the node is to be removed once it is idle.
	Reason RemovalReason `cbor:"2,keyasint" json:"reason"`
	// Again says that it was closed before, and has not been reopened.
	Again bool `cbor:"3,keyasint,omitempty" json:"again,omitempty"`
}

// Reopen gives a closed node its CPUs back.
type Reopen struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	// Needed says that the plan has work for it. Otherwise no rule proposes to close it any more.
	Needed bool `cbor:"2,keyasint,omitempty" json:"needed,omitempty"`
}

// Resized is the outcome of a Close or a Reopen.
type Resized struct {
	Node  NodeID `cbor:"1,keyasint" json:"node"`
	Error string `cbor:"2,keyasint,omitempty" json:"error,omitempty"`
	// Unsupported says that this Ray cannot resize any node.
	Unsupported bool `cbor:"3,keyasint,omitempty" json:"unsupported,omitempty"`
}
