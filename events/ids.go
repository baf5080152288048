package events

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/google/uuid"
)

// Seq is a record's position in its log, counted from 1.
type Seq uint64

// NodeID names one tenure of an instance within a log, counted from 1. A tenure is one use of a machine: a stopped
// instance that is restarted, or a host that is used again, is a new node.
type NodeID uint32

// UUID identifies a log, one run of its writer (an epoch), or a command.
type UUID [16]byte

// CommandID derives a launch's or an update's id, a name-based UUID (version 5), from its writer's epoch, its step and
// its position in that step.
func CommandID(epoch UUID, step Seq, position int) UUID {
	name := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(step)), uint64(position))
	return UUID(uuid.NewSHA1(uuid.UUID(epoch), name))
}

// ParseUUID reads the form that String writes. Any other text gives the zero UUID.
func ParseUUID(text string) UUID {
	parsed, err := uuid.Parse(text)
	if err != nil {
		return UUID{}
	}
	return UUID(parsed)
}

// IsZero reports whether the id is unset.
func (u UUID) IsZero() bool { return u == UUID{} }

// String gives the usual 36 characters.
func (u UUID) String() string { return uuid.UUID(u).String() }

// MarshalJSON writes the id as a string.
func (u UUID) MarshalJSON() ([]byte, error) { return []byte(`"` + u.String() + `"`), nil }

// UnmarshalJSON reads what MarshalJSON writes.
func (u *UUID) UnmarshalJSON(data []byte) error { return (*uuid.UUID)(u).UnmarshalText(data) }

// Hash is the SHA-256 of a record.
type Hash [32]byte

// String gives the hash in hex.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }
