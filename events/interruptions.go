package events

import "time"

// Notice is the way in which a node's end was announced.
type Notice string

// The kinds of notice.
const (
	NoticeSpot       Notice = "spot"       // the cloud takes a spot instance back
	NoticeDisruption Notice = "disruption" // Kubernetes evicts, preempts or deletes its pod
	NoticeDrain      Notice = "drain"      // someone else has drained it in Ray
)

// Interrupted says that a node will end, whatever tidelog does.
type Interrupted struct {
	Node   NodeID `cbor:"1,keyasint" json:"node"`
	Notice Notice `cbor:"2,keyasint" json:"notice"`
	// DeadlineMS is when, as Unix time in milliseconds, or 0 if that is not known. Left is the time until then.
	DeadlineMS int64         `cbor:"3,keyasint,omitempty" json:"deadline_ms,omitempty"`
	Left       time.Duration `cbor:"4,keyasint,omitempty" json:"left_ns,omitempty"`
}

// Forewarn drains an interrupted node, and tells Ray when it will end. It takes no new work, and what runs goes on.
type Forewarn struct {
	Node NodeID `cbor:"1,keyasint" json:"node"`
}

// Forewarned is the outcome of a Forewarn.
type Forewarned struct {
	Node  NodeID `cbor:"1,keyasint" json:"node"`
	Error string `cbor:"2,keyasint,omitempty" json:"error,omitempty"`
}
