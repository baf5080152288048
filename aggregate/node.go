package aggregate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Node is one tenure of an instance, from the request to its termination or stop.
// The fields that every decision reads come first, to share a cache line.
type Node struct {
	ID    events.NodeID `cbor:"1,keyasint"`
	Phase Phase         `cbor:"2,keyasint,omitempty"`
	// Alive says that Ray sees Life running.
	Alive    bool            `cbor:"3,keyasint,omitempty"`
	Activity events.Activity `cbor:"4,keyasint,omitempty"`
	// Reserved says that only bundles keep it busy, and nothing runs in them.
	Reserved bool `cbor:"58,keyasint,omitempty"`
	// Worked says that the node was ever seen in use.
	Worked bool   `cbor:"5,keyasint,omitempty"`
	Type   string `cbor:"6,keyasint,omitempty"`
	// IdleSince is the log time from which Ray counts the node idle.
	IdleSince time.Duration    `cbor:"7,keyasint,omitempty"`
	InUse     events.Resources `cbor:"8,keyasint,omitempty"`
	// Recent is what was in use before, back to the policy's settle window.
	Recent  []PastUse       `cbor:"9,keyasint,omitempty"`
	Holders []events.Holder `cbor:"10,keyasint,omitempty"`
	// Nudge is the latest one, until all that it reserved is known to have been given back.
	Nudge *Nudge `cbor:"61,keyasint,omitempty"`

	// Verdict is the latest one, given at VerdictSeq. Its first reason has held since ReasonSince.
	Verdict     events.NodeVerdict `cbor:"11,keyasint,omitzero"`
	VerdictSeq  events.Seq         `cbor:"12,keyasint,omitempty"`
	ReasonSince Moment             `cbor:"13,keyasint,omitzero"`
	// Masked is a reason that was the first, and still holds behind one of higher precedence, since MaskedSince.
	Masked      events.KeepReasons `cbor:"45,keyasint,omitempty"`
	MaskedSince Moment             `cbor:"46,keyasint,omitzero"`

	// Launch is the command that asked for the node; zero if it was adopted. Purpose is what for.
	Launch   events.UUID     `cbor:"14,keyasint,omitzero"`
	Purpose  []events.Share  `cbor:"15,keyasint,omitempty"`
	Instance events.Instance `cbor:"16,keyasint,omitzero"`
	Life     events.Life     `cbor:"17,keyasint,omitzero"`
	// Subnet is the one that its launch named.
	Subnet string `cbor:"63,keyasint,omitempty"`
	// FormerLives are the Ray ids of its last few earlier lives.
	FormerLives []string `cbor:"18,keyasint,omitempty"`
	// The hashes of the config that the node was last brought in line with.
	LaunchHash string `cbor:"19,keyasint,omitempty"`
	SetupHash  string `cbor:"20,keyasint,omitempty"`
	FilesHash  string `cbor:"21,keyasint,omitempty"`

	Created Moment `cbor:"22,keyasint"`
	// Granted is when it got its instance, and Joined when Ray first saw it.
	Granted Moment `cbor:"23,keyasint,omitzero"`
	Joined  Moment `cbor:"24,keyasint,omitzero"`
	Ended   Moment `cbor:"25,keyasint,omitzero"`
	// HeartbeatSeq and HoldersSeq are where the latest of each was logged.
	HeartbeatSeq events.Seq `cbor:"26,keyasint,omitempty"`
	HoldersSeq   events.Seq `cbor:"27,keyasint,omitempty"`

	// Each of these is when the condition began, and zero while it does not hold.
	Lost     Moment `cbor:"28,keyasint,omitzero"` // Ray does not see it; an updater's success restarts this
	Missing  Moment `cbor:"29,keyasint,omitzero"` // listings lack it
	Troubled Moment `cbor:"30,keyasint,omitzero"` // its instance reports a problem
	Outdated Moment `cbor:"31,keyasint,omitzero"` // its type is gone or has another launch hash
	Unneeded Moment `cbor:"32,keyasint,omitzero"` // it is starting, and no verdict has had a use for it

	Death events.Death `cbor:"33,keyasint,omitempty"`
	// CutOff says that it was lost because the head was replaced.
	CutOff bool `cbor:"34,keyasint,omitempty"`
	// Rested says that it has been idle since work was last seen on it. IdleResets counts how often Ray's idle clock
	// has restarted since then, although no view showed work.
	Rested     bool `cbor:"44,keyasint,omitempty"`
	IdleResets int  `cbor:"35,keyasint,omitempty"`
	// DriverLeft is the log time at which its last driver went.
	DriverLeft *time.Duration `cbor:"36,keyasint,omitempty"`

	Update  Update  `cbor:"37,keyasint,omitzero"`
	Removal Removal `cbor:"38,keyasint,omitzero"`
	// Refusal is the latest drain that did not succeed, until the node is next seen busy.
	Refusal *Refusal      `cbor:"39,keyasint,omitempty"`
	Pin     *Intervention `cbor:"40,keyasint,omitempty"`
	// Dismissal is an operator's request to remove the node.
	Dismissal *Dismissal `cbor:"41,keyasint,omitempty"`
	// MergedInto is set on an ended node that turned out to be another.
	MergedInto events.NodeID `cbor:"42,keyasint,omitempty"`
	// Note describes the latest event that made no sense for this node.
	Note string `cbor:"43,keyasint,omitempty"`

	// WantedSince is since when its verdict has wanted it gone, for the same cause.
	WantedSince Moment `cbor:"47,keyasint,omitzero"`
	// Queued is since when its set-up has waited for an updater, and QueueTime how long it did so before.
	Queued    Moment        `cbor:"48,keyasint,omitzero"`
	QueueTime time.Duration `cbor:"49,keyasint,omitempty"`
	// Gated is since when its instance has waited to be admitted, and GateTime how long it did so before.
	Gated    Moment        `cbor:"70,keyasint,omitzero"`
	GateTime time.Duration `cbor:"71,keyasint,omitempty"`
	// Placed is when its instance last stopped waiting for capacity.
	Placed Moment `cbor:"72,keyasint,omitzero"`
	// Revived is when its latest life began, if that is not its first.
	Revived Moment `cbor:"50,keyasint,omitzero"`
	// YoungDeaths counts its lives in a row that ended within [Youth].
	YoungDeaths int `cbor:"51,keyasint,omitempty"`
	// DiedInARun says that other nodes of its type had died young before its latest life did.
	DiedInARun bool `cbor:"60,keyasint,omitempty"`
	// Blamed says that its failure to start has been counted against its type.
	Blamed bool `cbor:"52,keyasint,omitempty"`
	// Vacating is set from a drain for an update until Ray runs on the node again.
	Vacating *Vacating `cbor:"53,keyasint,omitempty"`
	// RestedSince is the log time since which it was idle when it was drained for an update, until work is seen on it.
	RestedSince *time.Duration `cbor:"59,keyasint,omitempty"`
	// Behind is the latest update in place that failed, until one succeeds.
	Behind *Update `cbor:"54,keyasint,omitempty"`
	// Replaces is the node that it was launched to replace. Successors counts the launches to replace this one, of
	// which the latest was at log time Succeeded.
	Replaces   events.NodeID `cbor:"55,keyasint,omitempty"`
	Successors int           `cbor:"56,keyasint,omitempty"`
	Succeeded  time.Duration `cbor:"57,keyasint,omitempty"`
	// PeerInterrupted says that a host of its replica has been interrupted.
	PeerInterrupted bool `cbor:"85,keyasint,omitempty"`
	// Selectors are those of the work that it was launched for. Ray does not report those of work that runs.
	Selectors []events.Selector `cbor:"86,keyasint,omitempty"`
	// Outlasted counts the successors that have joined.
	Outlasted int `cbor:"84,keyasint,omitempty"`
	// Instead is set if another type would have served its purpose, and was unavailable.
	Instead *Instead `cbor:"62,keyasint,omitempty"`

	// Door is whether Ray shows it closed. Closing is set for as long as tidelog means it to be.
	Door         events.Door   `cbor:"80,keyasint,omitempty"`
	Closing      *Closing      `cbor:"81,keyasint,omitempty"`
	Resize       Resize        `cbor:"82,keyasint,omitzero"`
	Interruption *Interruption `cbor:"83,keyasint,omitempty"`
}

// PastUse is what was in use on a node up to a log time.
type PastUse struct {
	_     struct{} `cbor:",toarray"`
	Until time.Duration
	InUse events.Resources
}

// Name is what people call the node: its instance id where it has one.
func (n *Node) Name() string {
	const shortRayID = 12
	switch {
	case n.Instance.ID != "":
		return n.Instance.ID
	case n.Life.InstanceID != "":
		return n.Life.InstanceID
	case n.Life.RayID != "":
		return n.Life.RayID[:min(shortRayID, len(n.Life.RayID))]
	}
	return fmt.Sprintf("node-%d", n.ID)
}

// IP returns the node's address, or "".
func (n *Node) IP() string {
	if n.Instance.IP != "" {
		return n.Instance.IP
	}
	return n.Life.IP
}

// HasDriver reports whether a driver runs on the node.
func (n *Node) HasDriver() bool {
	for i := range n.Holders {
		if n.Holders[i].Kind == events.HolderDriver {
			return true
		}
	}
	return false
}

// IsOwner reports whether the node owns actors or objects that are in use elsewhere.
func (n *Node) IsOwner() bool {
	return slices.ContainsFunc(n.Holders, func(h events.Holder) bool { return h.Owned })
}

// HasWork reports whether ending the node's raylet would end work: Ray does not show it idle, or it hosts a driver or
// owns something.
func (n *Node) HasWork() bool { return n.Activity != events.Idle || n.HasDriver() || n.IsOwner() }

// LifeBegan returns when Ray first saw the node's latest life.
func (n *Node) LifeBegan() Moment { return cmp.Or(n.Revived, n.Joined) }

// LastUsed returns the log time since which an idle node has had neither work nor a driver. An update restarts Ray's
// idle clock, but does not count as use.
func (n *Node) LastUsed() time.Duration {
	const startUp = 10 * time.Second
	if n.RestedSince != nil && n.IdleSince <= n.LifeBegan().Time+startUp {
		return *n.RestedSince
	}
	if n.DriverLeft != nil {
		return max(n.IdleSince, *n.DriverLeft)
	}
	return n.IdleSince
}

func (n *Node) rayIDs() []string {
	if n.Life.RayID == "" {
		return nil
	}
	return append(slices.Clip(n.FormerLives), n.Life.RayID)
}
