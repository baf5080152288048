package events

import "time"

// Author is the person behind an intervention.
type Author struct {
	User string `cbor:"1,keyasint,omitempty" json:"user"`
	Why  string `cbor:"2,keyasint,omitempty" json:"why,omitempty"`
}

// Pinned keeps a node, for a time or, where For is zero, until it is unpinned.
type Pinned struct {
	Node NodeID        `cbor:"1,keyasint" json:"node"`
	For  time.Duration `cbor:"2,keyasint,omitempty" json:"for_ns,omitempty"`
	By   Author        `cbor:"3,keyasint" json:"by"`
}

// Unpinned ends a pin.
type Unpinned struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	By   Author `cbor:"2,keyasint" json:"by"`
}

// RemovalRequested asks for a node to go as soon as it is idle or, with Force, at once.
type RemovalRequested struct {
	Node  NodeID `cbor:"1,keyasint" json:"node"`
	Force bool   `cbor:"2,keyasint,omitempty" json:"force,omitempty"`
	By    Author `cbor:"3,keyasint" json:"by"`
	// Within, unless it is zero, has the node closed now, and what is left on it evicted after that long.
	Within time.Duration `cbor:"4,keyasint,omitempty" json:"within_ns,omitempty"`
}

// RemovalCancelled takes back a request whose removal has not begun.
type RemovalCancelled struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	By   Author `cbor:"2,keyasint" json:"by"`
}

// Paused stops launches, removals or both, for a time or, where For is zero, until Resumed.
type Paused struct {
	Launches bool          `cbor:"1,keyasint,omitempty" json:"launches"`
	Removals bool          `cbor:"2,keyasint,omitempty" json:"removals"`
	For      time.Duration `cbor:"3,keyasint,omitempty" json:"for_ns,omitempty"`
	By       Author        `cbor:"4,keyasint" json:"by"`
}

// Resumed ends all pauses.
type Resumed struct {
	By Author `cbor:"1,keyasint" json:"by"`
}
