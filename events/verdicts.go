package events

import "time"

// NodeVerdict is a change in why a node is kept. A node on its way out may have no reason left.
type NodeVerdict struct {
	Node    NodeID      `cbor:"1,keyasint" json:"node"`
	Reasons KeepReasons `cbor:"2,keyasint,omitempty" json:"reasons"`
	// Due is the log time of the node's next deadline, or zero.
	Due time.Duration `cbor:"3,keyasint,omitempty" json:"due_ns,omitempty"`
	// Wanted is a removal that waits for the reasons to end.
	Wanted RemovalReason `cbor:"4,keyasint,omitempty" json:"wanted,omitempty"`
	// Shares are the node's part of request_resources and of pending placement groups. Later decisions
	// start from them, so that a tight packing, once found, is not lost.
	Shares []Share `cbor:"5,keyasint,omitempty" json:"holds,omitempty"`
	// UpdateWaits is what keeps back an update that would restart Ray on the node.
	UpdateWaits KeepReasons `cbor:"6,keyasint,omitempty" json:"update_waits,omitempty"`
}

// TypeVerdict says how one node type fared for a demand.
type TypeVerdict struct {
	Type   string     `cbor:"1,keyasint" json:"type"`
	Reason TypeReason `cbor:"2,keyasint" json:"reason"`
	// Detail names the missing resource or label.
	Detail string `cbor:"3,keyasint,omitempty" json:"detail,omitempty"`
	// Retry is the log time at which an unavailable type is tried again, or zero.
	Retry time.Duration `cbor:"4,keyasint,omitempty" json:"retry_ns,omitempty"`
}

// DemandVerdict is a change in why a demand waits. If its tasks wait for different reasons, Reason is that of the ones
// which are furthest from running.
type DemandVerdict struct {
	Demand DemandKey     `cbor:"1,keyasint" json:"demand"`
	Reason WaitReason    `cbor:"2,keyasint" json:"reason"`
	Types  []TypeVerdict `cbor:"3,keyasint,omitempty" json:"types,omitempty"`
	// Echo says that Ray Data has copied it from a node or a type, whether or not it is served.
	Echo bool `cbor:"4,keyasint,omitempty" json:"ray_data_echo,omitempty"`
}

// Shortfall is a change in how many copies of a demand find no room on the nodes that run or start.
// Later decisions launch only for a shortfall that has lasted.
type Shortfall struct {
	Demand DemandKey `cbor:"1,keyasint" json:"demand"`
	// Now counts against what is free now, and AtPeak against the most that each node had free lately.
	Now    int `cbor:"2,keyasint,omitempty" json:"now"`
	AtPeak int `cbor:"3,keyasint,omitempty" json:"at_peak"`
}

// Fit is a change in whether running nodes seem to have room for a demand of which Ray has lately placed nothing.
type Fit struct {
	Demand DemandKey `cbor:"1,keyasint" json:"demand"`
	Fits   bool      `cbor:"2,keyasint,omitempty" json:"fits"`
}

// FitExpired says that Ray has not placed a demand in the room that it seemed to have.
type FitExpired struct {
	Demand DemandKey `cbor:"1,keyasint" json:"demand"`
	// Types are those of the idle nodes that did not take it. With none, the room was on nodes in use.
	Types []string `cbor:"2,keyasint,omitempty" json:"types,omitempty"`
}

// Outcome says that a node has failed to start or has proved itself, which counts against or for its type.
type Outcome struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
	// Failure is why it will never join. Without one, the node has served.
	Failure RemovalReason `cbor:"2,keyasint,omitempty" json:"failure,omitempty"`
}

// Advice is a change in how many nodes of a type tidelog would launch, were it allowed to.
type Advice struct {
	Type   string `cbor:"1,keyasint" json:"type"`
	Launch int    `cbor:"2,keyasint,omitempty" json:"launch"`
}

// HeadroomShort is a change in how much of the headroom no node has room for, and none is planned for.
type HeadroomShort struct {
	Shares []Share `cbor:"1,keyasint,omitempty" json:"short"`
}
